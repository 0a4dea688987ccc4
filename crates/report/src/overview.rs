//! What the page shows of an [`Analysis`], cut to a size that does not depend on the trace.

use std::cmp::Reverse;

use serde_json::{Value, json};
use wavetap_answers::{Analysis, Gpu, IdleGap, IdleShare, ProcessTime, StepSource, Steps, words};
use wavetap_model::Catalog;

use crate::Options;
use crate::names::clipped;
use crate::page::listed;

/// Of GPUs, and of ranks.
const MOST_ROWS: usize = 2048;
/// Only so many GPUs have their idle time explained.
const MOST_EXPLAINED: usize = 128;
const IDLE_ROWS: usize = 5;
const MOST_WARNINGS: usize = 200;

pub fn of(catalog: &Catalog, analysis: &Analysis, options: &Options) -> Value {
    let processes = analysis.processes.iter().enumerate();
    let mut gpus = Vec::from_iter(
        processes.flat_map(|(at, process)| process.gpus.iter().map(move |gpu| (at, process, gpu))),
    );
    let sum = |part: fn(&Gpu) -> u64| gpus.iter().map(|it| part(it.2) as f64).sum::<f64>();
    let span = sum(|gpu| gpu.time.span_ns());
    let idle = sum(|gpu| gpu.time.idle_ns);
    gpus.sort_by_key(|(.., gpu)| Reverse(gpu.time.idle_ns));
    let gpu_rows = gpus.iter().take(MOST_ROWS).enumerate();
    let gpu_rows = gpu_rows.map(|(nth, &(at, of, it))| gpu(at, of, it, nth < MOST_EXPLAINED));

    let mut ranks = Vec::from_iter(&analysis.ranks);
    ranks.sort_by_key(|rank| Reverse((rank.delay_ns, rank.compute_ns)));
    let ranks = ranks.into_iter().take(MOST_ROWS).map(|rank| {
        let mut row = json!(rank);
        row["host"] = json!(analysis.processes[rank.process].host.as_deref().map(clipped));
        row
    });
    let warnings = options.warnings.iter().chain(&analysis.missing);
    let command = catalog.processes.iter().find(|it| !it.command.is_empty());
    json!({
        "title": clipped(&options.title),
        "command": command.map(|it| clipped(&it.command.join(" "))),
        "warnings": listed(warnings.clone().take(MOST_WARNINGS).map(|it| json!(it)), warnings.count()),
        "notes": analysis.notes,
        "findings": analysis.findings,
        "labels": Value::from_iter(analysis.processes.iter().map(|it| clipped(&it.label))),
        "gpus": listed(gpu_rows, gpus.len()),
        "busy": 1.0 - idle / span,
        "ranks": listed(ranks, analysis.ranks.len()),
        "kernel_time": analysis.kernel_time,
        "unattributed": analysis.unattributed_ns,
    })
}

fn gpu(at: usize, process: &ProcessTime, gpu: &Gpu, is_explained: bool) -> Value {
    let rows = if is_explained { IDLE_ROWS } else { 0 };
    // As in the findings, start-up is left out where it can be told from the rest.
    let steady = gpu.steady_loop.as_ref();
    let idle = steady.map_or(&gpu.idle, |it| &it.idle);
    json!({
        "process": at,
        "index": gpu.index,
        "name": gpu.name.as_deref().map(clipped),
        "span": gpu.time.span_ns(),
        "compute": gpu.time.compute_ns,
        "communication": gpu.time.exposed_communication_ns,
        "copy": gpu.time.exposed_copy_ns,
        "idle": gpu.time.idle_ns,
        "loop_idle": steady.map(|it| it.idle.total_ns() as f64 / it.span_ns().max(1) as f64),
        "hidden": gpu.time.hidden_communication_ns,
        "peak_memory": gpu.peak_memory.map(|peak| peak.bytes),
        "steps": process.steps.as_ref().map(|it| steps(it, rows)),
        "is_explained": is_explained,
        "activities": Value::from_iter(idle.by_activity.iter().take(rows).map(doing)),
        "gaps": Value::from_iter(idle.longest_gaps.iter().take(rows).map(gap)),
    })
}

fn doing(share: &IdleShare) -> Value {
    let name = share.name.as_deref().map(|name| clipped(&words::without_folders(name)));
    json!({ "cause": share.cause, "name": name, "nanos": share.idle_ns })
}

/// Moments are text, since they have too many digits for JavaScript's numbers.
fn gap(gap: &IdleGap) -> Value {
    json!({ "start": gap.start_ns.to_string(), "nanos": gap.duration_ns, "host": doing(&gap.host) })
}

fn steps(steps: &Steps, rows: usize) -> Value {
    let slowest = steps.outliers.iter().take(rows).map(|it| {
        json!({ "index": it.index, "start": it.start_ns.to_string(), "nanos": it.duration_ns })
    });
    let name = match steps.source {
        StepSource::Ranges | StepSource::Optimizer => clipped(&steps.name),
        StepSource::Kernels => clipped(&words::unqualified(&steps.name)),
    };
    json!({
        "name": name,
        "source": steps.source,
        "count": steps.count,
        "median": steps.median_ns,
        "slowest": Value::from_iter(slowest),
    })
}
