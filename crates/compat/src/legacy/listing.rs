//! The lists of counters, and `ctrl`, which prints rocprofv2's.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::Path;
use std::process::{self, ExitCode};

use anyhow::Result;
use wavetap_counters::{Definition, Source, blocks};
use wavetap_frontend::text::printable;
use wavetap_model::Device;

use super::metrics::Metrics;
use crate::Tool;
use crate::rocprofv2;
use crate::rocprofv3::Console;

pub const CTRL: Tool = Tool { name: "ctrl", command, main };

fn command() -> clap::Command {
    clap::Command::new("ctrl").about("List the GPUs' counters, as rocprofv2 --list-counters does")
}

fn main(arguments: &[OsString]) -> ExitCode {
    match command().try_get_matches_from(arguments) {
        Ok(_) => rocprofv2::main(&["rocprofv2".into(), "--list-counters".into()]),
        Err(usage) => super::status(Err(usage.into())),
    }
}

/// Which counters to list.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    /// This and the next are rocprof's.
    Basic,
    Derived,
    All,
}

impl Listing {
    /// Ends the process with the status 1. AMD's tools do, and scripts take 0 for a failure.
    pub fn print(self, definitions: Option<&Path>) -> Result<()> {
        let (Metrics { machine, library }, mut text) = (Metrics::new(definitions)?, String::new());
        for gpu in machine.gpus().filter(|gpu| gpu.is_visible) {
            for counter in library.gpu_counters(&gpu.device).definitions() {
                self.describe(counter, &gpu.device, &mut text)?;
            }
        }
        Console::Out.print(text.as_bytes())?;
        process::exit(1)
    }

    fn describe(self, counter: &Definition, gpu: &Device, out: &mut String) -> std::fmt::Result {
        let name = printable(&counter.name);
        let description = printable(&counter.description);
        let head = match self {
            Listing::All => format!("\n  {}:{} : {name}", gpu.name, gpu.kind_index),
            _ => format!("\n  gpu-agent{} : {name}", gpu.kind_index),
        };
        match (&counter.source, self) {
            (Source::Expression(expression), Listing::Derived | Listing::All) => {
                writeln!(out, "{head} : {description}\n      {name} = {}", printable(expression))
            }
            (Source::Metric, Listing::Basic | Listing::All) => {
                writeln!(out, "{head} : {description}")
            }
            (Source::Event(event), Listing::Basic | Listing::All) => {
                let last = blocks::shape(&event.block, gpu).last().map_or(0, |(_, size)| size - 1);
                let instances = if last > 0 { format!("[0-{last}]") } else { String::new() };
                let again = if self == Listing::All {
                    format!(" : {description}\n")
                } else {
                    String::new()
                };
                writeln!(out, "{head}{again}{instances} : {description}")?;
                let block = printable(&event.block);
                match (blocks::limit(&event.block), self) {
                    (None, _) => writeln!(out, "      block {block}"),
                    (Some(limit), Listing::Basic) => {
                        writeln!(out, "      block {block} has {limit} counters")
                    }
                    (Some(limit), _) => {
                        writeln!(
                            out,
                            "      block {block} can only handle {limit} counters at a time"
                        )
                    }
                }
            }
            _ => Ok(()),
        }
    }
}
