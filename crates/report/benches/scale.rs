//! The size of a page of 10 million events, and how it does in Chromium.
//!
//! `cargo bench -p wavetap-report -- [SHAPE] [EVENTS]`. The events are made up as they are read, so
//! no file's decoding is counted.

#[path = "../tests/report/job.rs"]
mod job;

use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use wavetap_harness::{cache_dir, testing_dir};
use wavetap_report::Options;

use crate::job::{EVENTS_IN_STEP, Job};

const NAMES: &[&str] = &["scale", "gemm", "reduce", "softmax", "norm", "attention"];
/// Each has its ranks and its names. With no names, every kernel has its own.
const SHAPES: [(&str, u32, &[&str]); 3] =
    [("plain", 1, NAMES), ("ranks", 1000, NAMES), ("names", 1, &[])];

fn main() {
    let arguments = Vec::from_iter(env::args().skip(1));
    let events = arguments.iter().find_map(|word| word.parse().ok()).unwrap_or(10_000_000u64);
    match SHAPES.into_iter().find(|(shape, ..)| arguments.iter().any(|word| word == shape)) {
        Some((shape, ranks, names)) => {
            let steps = events.div_ceil(EVENTS_IN_STEP * u64::from(ranks));
            println!("{shape}: {} events", steps * EVENTS_IN_STEP * u64::from(ranks));
            measure(&Job::new(ranks, steps, names));
        }
        // A process for each, so that each has its own peak of memory.
        None => SHAPES.iter().for_each(|(shape, ..)| {
            run(Command::new("/proc/self/exe").args([shape, events.to_string().as_str()]));
        }),
    }
}

fn measure(job: &Job) {
    let start = Instant::now();
    let page = wavetap_report::html(job, &Options::default()).expect("there is room in TMPDIR");
    let status = fs::read_to_string("/proc/self/status").expect("this is Linux");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("it is listed");
    let (megabytes, seconds) = (page.len() as f64 / 1e6, start.elapsed().as_secs_f64());
    println!("  {megabytes:.1} MB, written in {seconds:.1} s with {} at the peak", peak.trim());

    let file = tempfile::NamedTempFile::with_suffix(".html").expect("there is room in TMPDIR");
    fs::write(&file, page).expect("there is room in TMPDIR");
    let mut python = Command::new(cache_dir().join("python/bin/python"));
    run(python.arg(testing_dir().join("report/measure.py")).arg(file.path()));
}

fn run(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
}
