//! What a GPU offers beyond tracing. Every listing of counters or of sampling asks here.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use comfy_table::{Table, presets};
use serde_json::{Value, json};
use wavetap_counters::{Definition, GpuCounters, Library, Source, nvidia};
use wavetap_devices::Agent;
use wavetap_model::Device;

use crate::text;

pub const NO_SAMPLING: &str = "wavetap samples the program counter only on NVIDIA's GPUs";
pub const NO_SPM: &str = "wavetap offers no streaming counters (--spm, --spm-config)";

#[derive(Args, Default)]
pub struct Definitions {
    /// Also know the counters that this YAML file defines
    #[arg(short = 'E', long, value_name = "FILE")]
    pub extra_counters: Vec<PathBuf>,
}

impl Definitions {
    pub fn library(&self) -> Result<Library> {
        let mut library = Library::installed()?;
        for path in &self.extra_counters {
            if library.add_file(path)?.is_empty() {
                text::tell(format_args!("warning: {} defines no counters.", path.display()));
            }
        }
        Ok(library)
    }
}

/// The least and the most cycles between samples, if the GPU can be sampled.
pub fn sampling_cycles(gpu: &Device) -> Option<RangeInclusive<u64>> {
    nvidia::is_architecture(&gpu.name).then_some(1 << 5..=1 << 31)
}

/// As AMD's tools write them. `None` if the counter's definition is faulty.
pub fn dimensions(gpu_counters: &GpuCounters, counter: &Definition) -> Option<String> {
    let layout = gpu_counters.layout(&counter.name).ok()?;
    let each =
        layout.dimensions().rev().map(|(name, first, last)| format!("{name}[{first}:{last}]"));
    let all: Vec<_> = each.collect();
    Some(if all.is_empty() { "DIMENSION_INSTANCE[0:0]".into() } else { all.join(" ") })
}

/// The counters whose names contain `word`.
pub fn list(library: &Library, gpus: &[&Agent], word: &str, as_json: bool) -> Result<()> {
    let mut out = io::stdout().lock();
    let word = word.to_lowercase();
    let is_wanted = |counter: &&Definition| {
        counter.source != Source::Constant && counter.name.to_lowercase().contains(&word)
    };
    if as_json {
        let listing = |gpu: &&Agent| {
            let gpu_counters = library.gpu_counters(&gpu.device);
            let counters = gpu_counters.definitions().filter(is_wanted);
            let counters: Value = counters.map(|counter| object(&gpu_counters, counter)).collect();
            json!({ "index": gpu.device.kind_index, "name": gpu.device.name, "counters": counters })
        };
        return Ok(writeln!(
            out,
            "{:#}",
            json!({ "gpus": Value::from_iter(gpus.iter().map(listing)) })
        )?);
    }
    for alike in gpus.chunk_by(|a, b| a.device.name == b.device.name) {
        let numbers: Vec<_> = alike.iter().map(|gpu| gpu.device.kind_index.to_string()).collect();
        let gpu_counters = library.gpu_counters(&alike[0].device);
        let mut table = Table::new();
        let rows = gpu_counters.definitions().filter(is_wanted).map(row);
        table
            .load_style(presets::NOTHING)
            .set_header(["name", "block", "description"])
            .add_rows(rows);
        writeln!(
            out,
            "GPU {}: {}\n{}",
            numbers.join(", "),
            alike[0].device.name,
            table.trim_fmt()
        )?;
    }
    Ok(())
}

fn row(counter: &Definition) -> [String; 3] {
    let block = match &counter.source {
        Source::Event(event) => &event.block,
        Source::Expression(_) => "derived",
        Source::Metric | Source::Constant | Source::Reporter(_) => "",
    };
    [&counter.name, block, &counter.description].map(|cell| text::shortened(cell, 100))
}

fn object(gpu_counters: &GpuCounters, counter: &Definition) -> Value {
    let (event, expression) = match &counter.source {
        Source::Event(event) => (Some(event), None),
        Source::Expression(expression) => (None, Some(expression)),
        Source::Metric | Source::Constant | Source::Reporter(_) => (None, None),
    };
    json!({
        "name": counter.name,
        "description": counter.description,
        "block": event.map(|event| &event.block),
        "event": event.map(|event| event.number),
        "expression": expression,
        "dimensions": dimensions(gpu_counters, counter),
    })
}
