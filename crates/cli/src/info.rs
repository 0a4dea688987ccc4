//! `wavetap info`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use nix::sys::signal::Signal;
use wavetap_engine::{Keep, json};
use wavetap_frontend::{gpu_error, reading, text};
use wavetap_model::{DeviceKind, Ending, Process, Source};

use crate::traces::Traces;

/// Show a trace's processes and devices, how each process ended, and what was kept and lost
#[derive(Args)]
pub struct Info {
    #[command(flatten)]
    traces: Traces,
    /// Print JSON, with times in nanoseconds
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(self) -> Result<()> {
        let job = self.traces.open(Keep::All)?;
        reading::tell_warnings(&job);
        let mut out = io::stdout().lock();
        if self.json {
            return Ok(writeln!(out, "{}", text::json(&json::info(&job)?)?)?);
        }
        let trace = job.source()?;
        let catalog = trace.catalog();
        for process in &catalog.processes {
            match text::printable(&process.host.name) {
                host if host.is_empty() => writeln!(out, "{}", process.label())?,
                host => writeln!(out, "{} on {host}", process.label())?,
            }
            for (title, value) in details(process) {
                writeln!(out, "  {title:<9}{}", text::shortened(&value, 200))?;
            }
            writeln!(out)?;
        }
        let missing = catalog.missing();
        if missing.is_empty() {
            writeln!(out, "Nothing is missing.")?;
        }
        Ok(missing
            .iter()
            .try_for_each(|sentence| writeln!(out, "Missing: {}", text::printable(sentence)))?)
    }
}

fn details(process: &Process) -> Vec<(&'static str, String)> {
    let counts = process.counts.iter().map(|(kind, count)| {
        let lost = if count.lost > 0 { format!(" ({} lost)", count.lost) } else { String::new() };
        format!("{} {}{lost}", count.kept, kind.plural().replace('_', " "))
    });
    let gpus = process.devices.iter().filter(|device| device.kind == DeviceKind::Gpu).map(|gpu| {
        let label = gpu.label.as_ref().map_or(String::new(), |label| format!(" \"{label}\""));
        let name = match &*gpu.product {
            "" => gpu.name.clone(),
            product => format!("{product} ({})", gpu.name),
        };
        ("GPU", format!("{}: {name}{label}", gpu.kind_index))
    });
    let life =
        format!("{} after {}", ending(process.ending), text::duration(process.span.nanos() as f64));
    let error = process.error.as_ref();
    let mut details = vec![
        ("file", process.file.display().to_string()),
        ("command", process.command.join(" ")),
        ("ending", life),
        ("error", error.map(|error| gpu_error::describe(process, error)).unwrap_or_default()),
        ("suspects", error.and_then(gpu_error::suspects).unwrap_or_default()),
        ("paused", pauses(process)),
        ("traced", process.runtimes.join(", ")),
    ];
    details.extend(gpus.chain([("events", counts.collect::<Vec<_>>().join(", "))]));
    details.retain(|(_, value)| !value.is_empty());
    details
}

fn pauses(process: &Process) -> String {
    let time = process.pauses.iter().map(|pause| pause.nanos() as f64).sum();
    match process.pauses.len() {
        0 => String::new(),
        1 => format!("once, for {}", text::duration(time)),
        count => format!("{count} times, for {} in all", text::duration(time)),
    }
}

fn ending(ending: Ending) -> String {
    match ending {
        Ending::Unrecorded => "the trace ends".into(),
        Ending::NotSeen => "still running".into(),
        Ending::Exited(status) => format!("exited with status {status}"),
        Ending::Signalled(number) => match Signal::try_from(number) {
            Ok(signal) => format!("killed by {signal}"),
            Err(_) => format!("killed by signal {number}"),
        },
        Ending::Exec => "became another program".into(),
        Ending::Gone => "ended without exiting, most likely by a signal,".into(),
    }
}
