//! What recording costs, each beside its yardstick from the same run. NVIDIA's figures come from
//! `testing/nvidia/check.py`, since they need a GPU.
//!
//! Arguments choose the rows whose titles contain them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;
use wavetap_harness::amd::{Roctx, Sim, Stack};
use wavetap_harness::{Build, nvidia};

const ROUNDS: usize = 7;
const PAIRS: u64 = 30_000_000;
const CALLS: u64 = 10_000_000;
const LAUNCHES: u64 = 100_000;

/// A cost and its yardstick, in nanoseconds.
type Sample = (f64, f64);

fn main() {
    let wanted: Vec<String> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!("{:<40}{:>12}{:>12}{:>8}   (range of {ROUNDS})", "", "cost, ns", "yardstick", "ratio");
    let row = |title: &str, yardstick: &str, measure: &dyn Fn() -> Sample| {
        if wanted.is_empty() || wanted.iter().any(|word| title.contains(word)) {
            print_row(title, yardstick, (0..ROUNDS).map(|_| measure()).collect());
        }
    };
    let source = || Build::new("workloads/markers/push_pop.c").arg("-O2");
    let (roctx, nvtx) =
        (Roctx::Sdk.link(source()).program(), nvidia::with_nvtx(source().arg("-DNVTX")).program());
    let two_readings = "two clock_gettime calls";
    row("ROCTx push and pop", two_readings, &|| markers(&roctx));
    row("NVTX push and pop", two_readings, &|| markers(&nvtx));
    for (route, bridge) in
        [("tracer callback", None), ("dispatch table", Some(Stack::current().bridge()))]
    {
        let sim = || bridge.iter().fold(Sim::new().kernel_duration(Duration::ZERO), Sim::preload);
        row(&format!("added to a HIP call, {route}"), two_readings, &|| hip_call(&sim()));
        row(&format!("added to a HIP launch, {route}"), "its CPU time alone", &|| {
            hip_launch(&sim())
        });
    }
    row("start-up and shut-down", "`true` alone", &start_up);
}

fn print_row(title: &str, yardstick: &str, samples: Vec<Sample>) {
    let sorted = |value: fn(&Sample) -> f64| {
        let mut values: Vec<f64> = samples.iter().map(value).collect();
        values.sort_by(f64::total_cmp);
        values
    };
    let (costs, yardsticks, ratios) =
        (sorted(|each| each.0), sorted(|each| each.1), sorted(|each| each.0 / each.1));
    let [cost, base, ratio] = [&costs, &yardsticks, &ratios].map(|values| values[ROUNDS / 2]);
    let (least, most) = (ratios[0], ratios[ROUNDS - 1]);
    println!(
        "{title:<40}{cost:>12.1}{base:>12.1}{ratio:>8.2}   ({least:.2} to {most:.2}) of {yardstick}"
    );
}

fn capture() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("benchmark.wavetap")
}

/// With `--strict`, a run that lost anything fails.
fn recording(flags: &str, program: &Path) -> Command {
    let _ = fs::remove_dir_all(capture());
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavetap"));
    command
        .args(["record", "--strict", "-qo"])
        .arg(capture())
        .args(flags.split_whitespace())
        .arg(program);
    command
}

fn figures<const N: usize>(command: &mut Command, count: u64, keys: [&str; N]) -> [f64; N] {
    let output = command.arg(count.to_string()).output().expect("the command starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    let printed: Value = serde_json::from_slice(&output.stdout).expect("the workload prints JSON");
    keys.map(|key| printed[key].as_f64().expect("the workload prints this figure"))
}

fn markers(program: &Path) -> Sample {
    figures(&mut recording("-t markers", program), PAIRS, ["work", "clock"]).into()
}

fn hip_call(sim: &Sim) -> Sample {
    let program = Stack::current().program("query");
    let [alone] = figures(&mut sim.command(&program), CALLS, ["work"]);
    let [traced, clock] =
        figures(sim.apply(&mut recording("--all-calls", &program)), CALLS, ["work", "clock"]);
    (traced - alone, clock)
}

fn hip_launch(sim: &Sim) -> Sample {
    let (program, key) = (Stack::current().program("storm"), ["cpu_ns_per_launch"]);
    let [alone] = figures(&mut sim.command(&program), LAUNCHES, key);
    let [traced] = figures(sim.apply(&mut recording("", &program)), LAUNCHES, key);
    (traced - alone, alone)
}

fn start_up() -> Sample {
    let time = |mut command: Command| {
        let start = Instant::now();
        assert!(command.status().expect("the command starts").success());
        start.elapsed().as_nanos() as f64
    };
    (time(recording("-t markers", Path::new("true"))), time(Command::new("true")))
}
