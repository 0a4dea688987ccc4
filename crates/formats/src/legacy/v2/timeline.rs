//! rocprofv2's JSON: Chrome's trace events, in a section each for the CPU, the GPUs and copies.

use std::path::PathBuf;

use serde_json::{Value, json};
use wavetap_model::Result;

use crate::legacy::chrome::Chrome;
use crate::legacy::records::{Record, RecordKind, Records};
use crate::output::Prefix;

const CPU: u64 = 1;
const GPU: u64 = 2;
const COPY: u64 = 3;
/// More than a GPU has queues, or a program streams, so that lanes differ.
const LANES_OF_A_GPU: u64 = 1_000_000;

pub fn write(
    records: Records,
    has_flows: bool,
    missing: &[String],
    prefix: &Prefix,
) -> Result<PathBuf> {
    let first = json!({ "args": { "name": "CPU" }, "ph": "M", "pid": CPU, "name": "process_name" });
    let mut timeline = Chrome::create(prefix.file("output.json"), first)?;
    records.each(&mut |record| {
        let (category, lane @ [pid, tid]) = place(record, &mut timeline)?;
        timeline.event(json!({
            "name": record.name, "ph": "X", "ts": micros(record.start), "dur": micros(record.nanos()),
            "pid": pid, "tid": tid, "cat": category, "args": { "cid": record.correlation },
        }))?;
        let launch = record.launch.filter(|launch| has_flows && launch.is_listed);
        let Some(launch) = launch else { return Ok(()) };
        timeline.flow([([CPU, launch.thread], micros(launch.start)), (lane, micros(record.start))])
    })?;
    timeline.finish(json!({ "missing": missing }))?.publish()
}

/// Gives its section's name and its lane, and names those in the timeline.
fn place(record: &Record, timeline: &mut Chrome) -> Result<(&'static str, [u64; 2])> {
    let (section, name, of, number) = match record.what {
        RecordKind::Kernel(_) => (GPU, "GPU", "queue", record.queue),
        RecordKind::Copy { .. } => (COPY, "COPY", "stream", record.stream),
        // These need not nest, and would upset the slices of their threads.
        RecordKind::Range { is_pushed: false } => return Ok(("CPU", [CPU, 0])),
        _ => return Ok(("CPU", [CPU, record.thread.unwrap_or(0)])),
    };
    let gpu = record.gpu.unwrap_or(0);
    let number = number.unwrap_or(0);
    let lane = [section, gpu * LANES_OF_A_GPU + number];
    timeline.section(section, name)?;
    timeline.lane(lane, || format!("GPU {gpu}, {of} {number}"))?;
    Ok((name, lane))
}

fn micros(nanos: u64) -> Value {
    (nanos as f64 / 1e3).into()
}
