//! `wavetap info`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use nix::sys::signal::Signal;
use serde_json::{Map, Value, json};
use wavetap_model::{Catalog, Device, DeviceKind, Ending, Process, Source};

use crate::selection::{self, Traces};
use crate::{gpu_error, text};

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
        let trace = selection::open(&self.traces.paths)?;
        let (catalog, mut out) = (trace.catalog(), io::stdout().lock());
        if self.json {
            return Ok(writeln!(out, "{}", text::json(&as_json(catalog))?)?);
        }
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

fn as_json(catalog: &Catalog) -> Value {
    let processes: Vec<Value> = catalog.processes.iter().map(process_json).collect();
    json!({ "processes": processes, "missing": catalog.missing() })
}

fn process_json(process: &Process) -> Value {
    let counts = process.counts.iter().map(|(kind, count)| {
        (kind.plural().into(), json!({ "kept": count.kept, "lost": count.lost }))
    });
    json!({
        "file": process.file.to_string_lossy(),
        "host": process.host.name,
        "pid": process.pid,
        "parent_pid": process.parent_pid,
        "exec_count": process.exec_count,
        "rank": process.rank.map(|rank| rank.index),
        "world_size": process.rank.and_then(|rank| rank.size),
        "command": process.command,
        "environment": process.environment,
        "start_ns": process.span.start.0,
        "end_ns": process.span.end.0,
        "wall_offset_ns": process.host.wall_offset,
        "ending": match process.ending {
            Ending::NotSeen => json!({ "how": "running" }),
            Ending::Exited(status) => json!({ "how": "exit", "status": status }),
            Ending::Signalled(signal) => json!({ "how": "signal", "signal": signal }),
            Ending::Exec => json!({ "how": "exec" }),
            Ending::Gone | Ending::Unrecorded => json!({ "how": "unknown" }),
        },
        "error": process.error.as_ref().map(gpu_error::as_json),
        "watermark_ns": process.watermark.map(|time| time.0),
        "pauses_ns": Vec::from_iter(process.pauses.iter().map(|it| [it.start.0, it.end.0])),
        "runtimes": process.runtimes,
        "devices": process.devices.iter().map(device_json).collect::<Value>(),
        "counts": counts.collect::<Map<_, _>>(),
    })
}

fn device_json(device: &Device) -> Value {
    json!({
        "id": device.id.0,
        "kind": if device.kind == DeviceKind::Gpu { "GPU" } else { "CPU" },
        "index": device.kind_index,
        "name": device.name,
        "vendor": device.vendor,
        "product": device.product,
        "label": device.label,
        "properties": device.properties,
    })
}
