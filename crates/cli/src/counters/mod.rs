//! `wavetap counters`.

pub mod collect;
mod kernels;
mod passes;
mod readings;
mod samples;
mod sheet;

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::json;
use wavetap_model::{Event, Kind, Naming, Source};

use crate::selection::{self, KernelNames, Traces};
use crate::text;
pub use passes::{tell_of_passes, warning_of_passes};
use sheet::Sheet;

/// What this command shows.
pub const KINDS: [Kind; 3] = [Kind::Counter, Kind::Reading, Kind::Sample];

/// Whether a trace has any of those, other than the program's own counters.
pub fn has_measured_gpus(trace: &dyn Source) -> Result<bool> {
    let catalog = trace.catalog();
    let mut found = catalog.has(Kind::Counter) || catalog.has(Kind::Sample);
    for process in catalog.processes.iter().filter(|process| process.kept(Kind::Reading) > 0) {
        trace.read(process.id, Kind::Reading.into(), &mut |events| {
            found |=
                events.iter().any(|it| matches!(it, Event::Reading(it) if it.device.is_some()));
            Ok(())
        })?;
    }
    Ok(found)
}

/// Show hardware counters and PC samples, and what holds each kernel back
#[derive(Args)]
pub struct Counters {
    #[command(flatten)]
    traces: Traces,
    /// Show only this table [default: all; as CSV, dispatches or else the first that has rows]
    #[arg(long)]
    table: Option<Subject>,
    /// Rows in each table [default: 20; as CSV or JSON, all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// The peak bandwidth of the GPU's memory, where wavetap does not know it
    #[arg(long, value_name = "GB_PER_SECOND", value_parser = clap::value_parser!(u32).range(1..))]
    peak_bandwidth: Option<u32>,
    #[command(flatten)]
    names: KernelNames,
    /// How to print the tables
    #[arg(short, long, default_value = "text", ignore_case = true)]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Csv,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Subject {
    /// What holds each kernel back
    Kernels,
    /// Each dispatch's counters, from all passes
    Dispatches,
    /// Counters of whole GPUs, and NVTX counters
    Devices,
    /// PC samples by kernel
    SampledKernels,
    /// PC samples by source line
    Lines,
    /// PC samples by instruction
    Instructions,
}

impl Counters {
    pub fn run(self) -> Result<()> {
        let (trace, naming) = (selection::open(&self.traces.paths)?, self.names.naming());
        let (mut sheets, disagreements) =
            selection::with_view(&trace, None, naming, "Reading", |view| {
                self.sheets(view, naming)
            })?;
        sheets.retain(|sheet| self.table.is_none_or(|table| table == sheet.subject));
        let mut out = BufWriter::new(io::stdout().lock());
        if self.json || self.format == Format::Json {
            let notes =
                json!({ "disagreements": disagreements, "missing": trace.catalog().missing() });
            sheet::write_json(&mut out, sheets, self.top, &notes)?;
            return Ok(out.flush()?);
        }
        sheets.retain(|sheet| sheet.count > 0);
        if sheets.is_empty() {
            text::tell(
                "There are no such counters or samples. `wavetap record --pmc overview` collects some.",
            );
        } else if self.format == Format::Csv {
            let at = sheets.iter().position(|sheet| sheet.subject == Subject::Dispatches);
            sheets.swap_remove(at.unwrap_or(0)).write_csv(&mut out, self.top)?;
        } else {
            let tables = sheets.into_iter().map(|sheet| sheet.into_text(self.top.unwrap_or(20)));
            write!(out, "{}", tables.collect::<Result<Vec<_>>>()?.join("\n"))?;
        }
        out.flush()?;
        disagreements.iter().for_each(|sentence| text::tell(format_args!("warning: {sentence}")));
        text::tell_what_is_missing(trace.catalog());
        Ok(())
    }

    /// Also gives the ways in which passes disagree.
    fn sheets(&self, trace: &dyn Source, naming: Naming) -> Result<(Vec<Sheet>, Vec<String>)> {
        let mut kernels =
            kernels::Kernels::new(self.peak_bandwidth.map(|peak| f64::from(peak) * 1e9));
        let (dispatches, disagreements) = passes::join(trace, naming, &mut kernels)?;
        let mut sheets = vec![kernels.into_sheet(), dispatches, readings::sheet(trace)?];
        sheets.extend(samples::sheets(trace, naming)?);
        Ok((sheets, disagreements))
    }
}

/// Numbers things in the order of their coming, so that records on disk can refer to them.
struct Numbering<T> {
    numbers: HashMap<T, usize>,
    all: Vec<T>,
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    fn new() -> Numbering<T> {
        Numbering { numbers: HashMap::new(), all: Vec::new() }
    }

    fn number(&mut self, thing: T) -> usize {
        *self.numbers.entry(thing).or_insert_with_key(|thing| {
            self.all.push(thing.clone());
            self.all.len() - 1
        })
    }
}
