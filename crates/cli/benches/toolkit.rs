//! How fast traces are read and written, beside the time that `sqlite3` takes to print the same
//! events, and how time and memory grow with ten times as many.

mod cost;
#[path = "../tests/wavetap/toolkit/job.rs"]
mod job;

use std::fs;
use std::process::Command;

use cost::{Cost, median, run, wavetap};
use job::{Job, LAUNCHES};

/// 600,000 calls and 300,000 kernels.
const STEPS: u64 = 3000;
const ROUNDS: usize = 5;

const YARDSTICK: &str =
    "SELECT * FROM rocpd_region; SELECT * FROM rocpd_kernel_dispatch; SELECT * FROM rocpd_event";

const COMMANDS: [&str; 12] = [
    "rocpd summary -i run_results.db",
    "rocpd convert -i run_results.db -f csv -d out",
    "rocpd convert -i run_results.db -f pftrace -d out",
    "summary run.wavetap",
    "summary run.wavetap --kernel-rename",
    "convert run.wavetap -f csv -d out",
    "convert run.wavetap -f pftrace -d out",
    "convert run.wavetap -f otf2 -d out",
    "convert run.wavetap -f json -d out",
    "convert run.wavetap -f rocpd -d out",
    "convert run.wavetap -f parquet -d out",
    "summary run_results.parquet",
];

/// Arguments choose the commands that contain them.
fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted =
        |line: &&str| wanted.is_empty() || wanted.iter().any(|word| line.contains(word));
    let commands: Vec<&str> = COMMANDS.into_iter().filter(is_wanted).collect();
    let (base, small) = measure(STEPS, ROUNDS, &commands);
    let (_, large) = measure(10 * STEPS, 1, &commands);
    println!("sqlite3 -csv prints the three tables in {base:.2} s. Medians of {ROUNDS} rounds:");
    println!("{:<52}seconds  of sqlite3  M events/s    MB | ten times: time    MB", "");
    let millions = (STEPS * (3 * LAUNCHES + 2)) as f64 / 1e6;
    for ((command, Cost(seconds, memory)), large) in commands.iter().zip(small).zip(large) {
        let (share, rate, growth) = (seconds / base, millions / seconds, large.0 / seconds);
        println!(
            "{command:<52}{seconds:>7.3}{share:>12.3}{rate:>12.1}{memory:>6.0} |{growth:>16.1}{:>6.0}",
            large.1
        );
    }
}

/// The median costs of the yardstick and of each command, which take turns.
fn measure(steps: u64, rounds: usize, commands: &[&str]) -> (f64, Vec<Cost>) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("there is room");
    let folder = folder.path();
    Job { ranks: 1, steps }.write(&folder.join("run.wavetap"));
    wavetap(folder, "convert run.wavetap -f rocpd parquet");
    let (mut yardsticks, mut costs) = (Vec::new(), vec![Vec::new(); commands.len()]);
    for _ in 0..rounds {
        if steps == STEPS {
            yardsticks.push(run(
                folder,
                Command::new("sqlite3").args(["-csv", "run_results.db", YARDSTICK]),
            ));
        }
        for (command, costs) in commands.iter().zip(&mut costs) {
            costs.push(wavetap(folder, command));
            let _ = fs::remove_dir_all(folder.join("out"));
        }
    }
    (median(yardsticks).0, costs.into_iter().map(median).collect())
}
