//! The commands that read traces: `rocpd`, and wavetap's own.

mod answers;
mod archives;
mod corpus;
mod folders;
mod gathering;
mod inputs;
mod interrupts;
mod job;
mod others;
mod parquet;
mod partial;
mod query;
mod report;
mod rocpd;
mod statistics;
mod view;
mod windows;

use serde_json::Value;

use self::job::{Job, LAUNCHES, kernel_nanos};
use crate::support::*;

/// A folder with the job's capture, and in `db`, a database for each rank.
fn folder_of(job: &Job) -> Folder {
    let folder = Folder::new();
    job.write(&folder.join(CAPTURE));
    succeed(&mut folder.wavetap("convert run.wavetap -f rocpd -d db -o rank%rank%"));
    folder
}

/// How many kernels a job has, and their total time.
fn kernel_totals(job: &Job) -> Value {
    let of_step = |rank, step| (0..LAUNCHES).map(move |launch| kernel_nanos(rank, step, launch));
    let of_rank = |rank| (0..job.steps).flat_map(move |step| of_step(rank, step));
    let all: Vec<u64> = (0..job.ranks).flat_map(of_rank).collect();
    Value::from([all.len() as u64, all.iter().sum()])
}

/// The count and total time of one section of `wavetap summary`.
fn totals(folder: &Folder, arguments: &str, section: &str) -> Value {
    let summary = folder.json(&format!("summary {arguments}"));
    let rows = summary[section].as_array().unwrap();
    ["count", "total_ns"]
        .map(|key| rows.iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>())
        .into()
}

/// The rows of `wavetap query`, as arrays.
fn query(folder: &Folder, arguments: &str, sql: &str) -> Value {
    let output = succeed(folder.wavetap(&format!("query --json {arguments}")).arg(sql));
    let rows: Vec<serde_json::Map<_, _>> = serde_json::from_slice(&output.stdout).unwrap();
    rows.into_iter().map(|row| Value::from_iter(row.into_values())).collect()
}
