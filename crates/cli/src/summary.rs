//! `wavetap summary`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use serde_json::{Map, Value, json};
use wavetap_analysis::{Domain, Row, Statistics};

use crate::selection::{self, KernelNames, Traces, WindowFlags};
use crate::text;
use crate::workers::Cluster;

/// Each domain's title, and its key in JSON.
const SECTIONS: [(Domain, &str, &str); 17] = [
    (Domain::Kernel, "Kernels", "kernels"),
    (Domain::Transfer, "Copies", "copies"),
    (Domain::Marker, "Ranges and marks", "markers"),
    (Domain::Collective, "RCCL and NCCL calls", "collective_calls"),
    (Domain::Operator, "Operators", "operators"),
    (Domain::Python, "Python functions", "python_functions"),
    (Domain::Runtime, "Runtime calls", "runtime_calls"),
    (Domain::Driver, "Driver calls", "driver_calls"),
    (Domain::Allocation, "Allocations", "allocations"),
    (Domain::Scratch, "Scratch memory", "scratch"),
    (Domain::Paging, "Paging", "paging"),
    (Domain::GraphLaunch, "Graph launches", "graph_launches"),
    (Domain::Barrier, "Barriers", "barriers"),
    (Domain::OpenMp, "OpenMP", "openmp"),
    (Domain::VideoDecode, "rocDecode calls", "rocdecode_calls"),
    (Domain::JpegDecode, "rocJPEG calls", "rocjpeg_calls"),
    (Domain::Other, "Other calls", "other_calls"),
];

const NAME_WIDTH: usize = 100;

/// Show the time spent in each kernel, copy, range and call
#[derive(Args)]
pub struct Summary {
    #[command(flatten)]
    traces: Traces,
    /// Rows in each table [default: 20; with --json, all]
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
    window: WindowFlags,
}

impl Summary {
    pub fn run(self) -> Result<()> {
        let mut job = selection::job(&self.traces.paths, &self.cluster)?;
        self.window.narrow(&mut job)?;
        let statistics = job.summary(self.names.naming())?;
        selection::tell_of_window(&job);
        if self.json {
            let mut report = as_json(&statistics, self.top.unwrap_or(usize::MAX));
            report.insert("missing".into(), job.catalog().missing().into());
            writeln!(io::stdout(), "{}", text::json(&report)?)?;
        } else {
            write!(io::stdout(), "{}", as_text(&statistics, self.top.unwrap_or(20)))?;
            text::tell_what_is_missing(job.catalog());
        }
        crate::counters::tell_of_passes(job.catalog());
        Ok(())
    }
}

pub fn as_text(statistics: &Statistics, top: usize) -> String {
    let sections: Vec<String> = SECTIONS
        .iter()
        .filter_map(|&(domain, title, _)| section(statistics, domain, title, top))
        .collect();
    if sections.is_empty() { "There are no timed events.\n".into() } else { sections.join("\n") }
}

fn section(statistics: &Statistics, domain: Domain, title: &str, top: usize) -> Option<String> {
    let (rows, all) = (statistics.rows(domain.into()), statistics.pooled(domain.into()));
    if rows.is_empty() {
        return None;
    }
    let has_bytes = rows.iter().any(|row| row.bytes.is_some());
    let nests = matches!(domain, Domain::Marker | Domain::Operator | Domain::Python);
    let cells = |row: &&Row| {
        let times = &row.durations;
        let figures = [
            Some(text::duration(times.total() as f64)),
            (!nests).then(|| format!("{:.1}%", times.percent_of(&all))),
            Some(times.count().to_string()),
        ];
        let spread = [times.mean(), times.min() as f64, times.max() as f64].map(text::duration);
        let bytes = has_bytes.then(|| row.bytes.map(text::bytes).unwrap_or_default());
        figures
            .into_iter()
            .flatten()
            .chain(spread)
            .chain(bytes)
            .chain([text::shortened(row.name(), NAME_WIDTH)])
            .collect()
    };
    let header = ["total", "share", "count", "mean", "min", "max", "bytes", "name"];
    let is_shown = |&title: &&str| (has_bytes || title != "bytes") && (!nests || title != "share");
    let header = Vec::from_iter(header.into_iter().filter(is_shown));
    let table = text::table(&header, rows.iter().take(top).map(cells));
    let rest = match rows.len().saturating_sub(top) {
        0 => String::new(),
        more => format!(" and {more} more\n"),
    };
    // A sum of times that hold one another would grow with the depth of the stack.
    let whole = match nests {
        true => "all, each timed with what it holds".into(),
        false => text::duration(all.total() as f64),
    };
    Some(format!("{title}: {} in {whole}\n{table}\n{rest}", all.count()))
}

fn as_json(statistics: &Statistics, top: usize) -> Map<String, Value> {
    let row = |row: &Row| {
        let times = &row.durations;
        json!({
            "name": row.name(),
            "count": times.count(),
            "total_ns": u64::try_from(times.total()).unwrap_or(u64::MAX),
            "mean_ns": times.mean(),
            "min_ns": times.min(),
            "max_ns": times.max(),
            "stddev_ns": times.deviation(),
            "bytes": row.bytes,
        })
    };
    let rows =
        |domain: Domain| statistics.rows(domain.into()).into_iter().take(top).map(row).collect();
    SECTIONS.into_iter().map(|(domain, _, key)| (key.into(), rows(domain))).collect()
}
