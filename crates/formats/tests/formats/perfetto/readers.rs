//! Two readers of Perfetto's own: its protos, and its trace processor.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wavetap_harness::readers::trace_processor;
use wavetap_harness::{cache_dir, testing_dir};

use super::samples::Interval;

#[derive(Deserialize)]
pub struct Timeline {
    /// Both in order of time.
    pub slices: Vec<Slice>,
    pub counters: Vec<Point>,
}

#[derive(Deserialize, Debug)]
pub struct Slice {
    pub process: Option<String>,
    pub track: String,
    pub lane: u64,
    pub depth: u32,
    pub name: String,
    pub interned: bool,
    pub category: String,
    pub start: u64,
    pub end: u64,
    pub instant: bool,
    pub flows: Vec<u64>,
    pub args: Value,
}

#[derive(Deserialize)]
pub struct Point {
    pub track: String,
    pub start: u64,
    pub value: Value,
}

impl Timeline {
    pub fn read(path: &Path) -> Timeline {
        let mut python = Command::new(cache_dir().join("python/bin/python"));
        run(python.arg(testing_dir().join("perfetto/read.py")).arg(path))
    }

    pub fn slice(&self, name: &str) -> &Slice {
        let found = self.slices.iter().find(|slice| slice.name == name);
        found.unwrap_or_else(|| panic!("no {name} in {:#?}", self.slices))
    }

    pub fn intervals(&self) -> Vec<Interval> {
        let mut all = Vec::from_iter(self.slices.iter().map(|s| (s.name.clone(), s.start, s.end)));
        all.sort();
        all
    }

    /// The times and values of one counter.
    pub fn series(&self, track: &str) -> Value {
        let points = self.counters.iter().filter(|point| point.track == track);
        points.map(|point| json!([point.start, point.value])).collect()
    }
}

/// The rows of each query, once the trace processor has loaded the file without complaint.
pub fn query<const N: usize>(path: &Path, queries: [&str; N]) -> [Value; N] {
    let complaints = "SELECT name, value FROM stats WHERE value > 0 AND severity != 'info'";
    let mut results = trace_processor(path, &[&queries[..], &[complaints]].concat());
    assert_eq!(results.pop(), Some(json!([])));
    results.try_into().unwrap()
}

fn run<T: DeserializeOwned>(command: &mut Command) -> T {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
