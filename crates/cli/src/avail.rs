//! `wavetap avail`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use comfy_table::{Table, presets};
use offers::Definitions;
use serde_json::{Value, json};
use wavetap_devices::Agent;
use wavetap_frontend::machine::{gpus, machine};
use wavetap_frontend::{offers, text};

/// List this machine's GPUs, or their counters
#[derive(Args)]
pub struct Avail {
    /// Show all that is known of the GPU with this number
    #[arg(short, long, value_name = "GPU")]
    device: Option<u32>,
    /// List hardware counters: all, or those whose names contain a word
    #[arg(long, value_name = "WORD", num_args = 0..=1, default_missing_value = "")]
    counters: Option<String>,
    #[command(flatten)]
    definitions: Definitions,
    /// Read a copy of /sys/class/kfd/kfd/topology instead [default: $WAVETAP_TOPOLOGY]
    #[arg(long, value_name = "DIR")]
    topology: Option<PathBuf>,
    /// Print JSON, with the CPUs too and every property
    #[arg(long)]
    json: bool,
}

impl Avail {
    pub fn run(self) -> Result<()> {
        let machine = machine(self.topology.as_deref())?;
        let mut out = io::stdout().lock();
        let gpus = gpus(&machine, self.device)?;
        if let Some(word) = &self.counters {
            return offers::list(&self.definitions.library()?, &gpus, word, self.json);
        }
        if self.json {
            let all = if self.device.is_some() { gpus } else { machine.agents.iter().collect() };
            let devices: Value = all.into_iter().map(as_json).collect();
            writeln!(out, "{:#}", json!({ "devices": devices, "missing": machine.warnings }))?;
        } else if !gpus.is_empty() {
            writeln!(out, "{}", table(&gpus))?;
            if self.device.is_some() {
                writeln!(out)?;
                for (name, value) in &gpus[0].device.properties {
                    writeln!(out, " {:<28}{value}", text::printable(name))?;
                }
            }
        }
        Ok(())
    }
}

fn table(gpus: &[&Agent]) -> String {
    let mut table = Table::new();
    let header = ["GPU", "Seen as", "Target", "Units", "Memory", "Product", "UUID"];
    table.load_style(presets::NOTHING).set_header(header).add_rows(gpus.iter().map(|gpu| row(gpu)));
    table.trim_fmt()
}

fn row(gpu: &Agent) -> Vec<String> {
    let device = &gpu.device;
    let runtime = if device.vendor == "AMD" { "HIP" } else { "CUDA" };
    let seen_as = match gpu.ordinal {
        Some(ordinal) => format!("{runtime} {ordinal}"),
        None if gpu.is_visible => "HSA only".into(),
        None => "hidden".into(),
    };
    let product = match (device.product.as_str(), device.properties.get("device_id")) {
        ("", Some(id)) => format!("{} device {id:#x}", device.vendor),
        (product, _) => text::printable(product).into(),
    };
    let cells = [
        Some(device.kind_index.to_string()),
        Some(seen_as),
        Some(device.name.clone()).filter(|name| !name.is_empty()),
        device.properties.get("cu_count").map(u64::to_string),
        gpu.memory.map(text::bytes),
        Some(product),
        gpu.uuid.clone(),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| "-".into())).into()
}

fn as_json(agent: &Agent) -> Value {
    let device = &agent.device;
    json!({
        "id": device.id.0,
        "kind": if agent.is_gpu() { "GPU" } else { "CPU" },
        "index": device.kind_index,
        "name": device.name,
        "vendor": device.vendor,
        "product": device.product,
        "model": device.model,
        "uuid": agent.uuid,
        "memory_bytes": agent.memory,
        "visible": agent.is_visible,
        "ordinal": agent.ordinal,
        "properties": device.properties,
    })
}
