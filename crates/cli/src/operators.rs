//! `wavetap operators`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use wavetap_answers::{Grouping, OperatorTime, words};
use wavetap_engine::{KernelNames, OperatorOptions, WindowOptions};
use wavetap_frontend::{reading, text};

use crate::analyze::section;
use crate::traces::{Cluster, Traces};

const NAME_WIDTH: usize = 90;

/// Add up GPU time by PyTorch's operators and shapes, with FLOPs, bytes and the share of the roofline
#[derive(Args)]
pub struct Operators {
    #[command(flatten)]
    traces: Traces,
    #[command(flatten)]
    options: OperatorOptions,
    /// Rows in the table [default: 30, and all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    names: KernelNames,
    /// Print JSON, with times in nanoseconds
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    window: WindowOptions,
}

impl Operators {
    pub fn run(self) -> Result<()> {
        let mut job = self.cluster.open(&self.traces)?;
        job.narrow(&self.window)?;
        let by = self.options.grouping();
        let mut found = job.operators(self.names.naming(), by)?;
        if self.json {
            found.operators.truncate(self.top.unwrap_or(usize::MAX));
            writeln!(io::stdout(), "{}", text::json(&found)?)?;
            reading::tell_warnings(&job);
        } else {
            let table = table(&found.operators, by, self.top.unwrap_or(30));
            write!(io::stdout(), "{}", table.unwrap_or_default())?;
            reading::tell_diagnostics(&job);
        }
        Ok(())
    }
}

pub fn table(all: &[OperatorTime], by: Grouping, top: usize) -> Option<String> {
    let total: f64 = all.iter().map(|it| it.gpu_ns as f64).sum();
    let first_model = all.iter().find_map(|it| it.model.as_ref());
    let has_models =
        all.iter().filter_map(|it| it.model.as_ref()).any(|it| Some(it) != first_model);
    let row = |row: &OperatorTime| {
        let figure = |value: Option<f64>, unit: f64| {
            value.map_or("-".into(), |it| format!("{:.1}", it / unit))
        };
        let is_mostly_modelled = row.modelled_ns > row.gpu_ns / 2;
        let roofline = row.roofline_share.filter(|_| is_mostly_modelled);
        // The rate of a group would be far too low if most of it has no model.
        let is_known = is_mostly_modelled || row.modelled_ns == 0;
        let figure = |value: Option<f64>, unit| figure(value.filter(|_| is_known), unit);
        let model =
            row.model.as_deref().filter(|&it| has_models && row.module.as_deref() != Some(it));
        let operator = by.operator.then(|| describe(row));
        let category = row.category.filter(|_| !by.operator).map(|it| it.name());
        let keys = [
            model,
            row.module.as_deref(),
            row.phase.map(|it| it.name()),
            category,
            operator.as_deref(),
        ];
        let keys = Vec::from_iter(keys.into_iter().flatten());
        vec![
            text::duration(row.gpu_ns as f64),
            format!("{:.1}%", row.gpu_ns as f64 / total.max(1.0) * 100.0),
            row.count.to_string(),
            text::duration(row.time().mean_ns()),
            figure(row.flops_per_second, 1e12),
            figure(row.bytes_per_second, 1e9),
            roofline.map_or("-".into(), |share| format!("{:.0}%", share * 100.0)),
            text::shortened(
                &if keys.is_empty() { row.name.clone() } else { keys.join(": ") },
                NAME_WIDTH,
            ),
        ]
    };
    let keys = [
        (by.module, "module"),
        (by.phase, "phase"),
        (by.category && !by.operator, "category"),
        (by.operator, "operator"),
    ];
    let keys = Vec::from_iter(keys.iter().filter(|it| it.0).map(|it| it.1)).join(", ");
    let header = ["total", "share", "count", "mean", "TFLOP/s", "GB/s", "of roofline", &keys];
    let title = format!("GPU time by {keys}: {}", text::duration(total));
    section(&title, &header, all.iter().map(row).collect(), top)
}

/// With the types of its tensors, as PyTorch's users write them.
fn describe(row: &OperatorTime) -> String {
    if row.shapes.is_none() && !row.name.starts_with("aten::") {
        return words::unqualified(&row.name).into();
    }
    let short = |name: &String| match name.trim_start_matches("c10::") {
        "BFloat16" => Some("bf16"),
        "Half" => Some("fp16"),
        "float" => Some("fp32"),
        name => name.starts_with("Float8").then_some("fp8"),
    };
    let mut types = Vec::from_iter(row.types.iter().flatten().filter_map(short));
    types.dedup();
    format!("{} {}", row.title(), types.join(" ")).trim_end().into()
}
