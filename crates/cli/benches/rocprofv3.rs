//! `wavetap rocprofv3` beside another `rocprofv3`, with the same flags, on this machine's own GPU:
//!
//! ```sh
//! cargo bench --bench rocprofv3 -- /opt/rocm/bin/rocprofv3
//! ```
//!
//! The workloads are built against the ROCm that it is part of. Without `hipcc` there, only markers
//! are measured.

mod shared;

use std::path::{Path, PathBuf};
use std::process::Command;

use wavetap_harness::testing_dir;
use wavetap_wire::clock::boottime;

use shared::{ROUNDS, figures, print_row};

/// Few enough for a tool that keeps them all in memory.
const EVENTS: &str = "1000000";
const LAUNCHES: &str = "100000";

fn main() {
    let mut words = std::env::args_os().skip(1).map(PathBuf::from);
    let Some(peer) = words.find(|word| word.is_file()) else {
        return println!("To compare with another rocprofv3, give its path after `--`.");
    };
    let rocm = peer.ancestors().nth(2).expect("rocprofv3 is in ROCm's bin folder");
    println!("{:<48}{:>12}{:>12}{:>8}   (range of {ROUNDS})", "", "wavetap", "the other", "ratio");
    let row = |title: &str, flags: &str, program: &Path, measure: &dyn Fn(&mut Command) -> f64| {
        let run = |mut tool: Command| {
            let folder = tempfile::tempdir().expect("a temporary folder can be made");
            measure(tool.current_dir(&folder).args(flags.split(' ')).arg("--").arg(program))
        };
        print_row(title, "the other", &|| {
            let mut ours = Command::new(env!("CARGO_BIN_EXE_wavetap"));
            ours.arg("rocprofv3");
            (run(ours), run(Command::new(&peer)))
        });
    };
    let figure = |count, key| move |run: &mut Command| figures(run.arg(count), [key])[0];
    let ending = |count| {
        move |run: &mut Command| {
            let [end] = figures(run.arg(count), ["end"]);
            (boottime() as f64 - end) / 1e6
        }
    };

    let [push_pop, flood] =
        ["markers/push_pop.c", "lives/flood.c"].map(|it| build(rocm, Path::new("cc"), it));
    let markers = "--marker-trace -f rocpd";
    row("ROCTx push and pop, ns", markers, &push_pop, &figure(EVENTS, "work"));
    row("the program's memory at 1M ranges, kB", markers, &flood, &figure(EVENTS, "program"));
    row("from its end to a database, ms", markers, &flood, &ending(EVENTS));

    let hipcc = rocm.join("bin/hipcc");
    if hipcc.exists() {
        let [query, storm] = ["hip/query.hip", "hip/storm.hip"].map(|it| build(rocm, &hipcc, it));
        let hip = "--hip-runtime-trace --kernel-trace -f rocpd";
        row("a HIP call, ns", hip, &query, &figure(EVENTS, "work"));
        row("a HIP launch, ns of CPU", hip, &storm, &figure(LAUNCHES, "cpu_ns_per_launch"));
        row("a HIP launch, ns", hip, &storm, &figure(LAUNCHES, "wall_ns_per_launch"));
    }
}

fn build(rocm: &Path, compiler: &Path, source: &str) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(source.replace(['/', '.'], "-"));
    let libraries = rocm.join("lib").display().to_string();
    let mut command = Command::new(compiler);
    command.arg(testing_dir().join("workloads").join(source)).args(["-O2", "-pthread", "-o"]);
    command.arg(&program).args([format!("-L{libraries}"), format!("-Wl,-rpath={libraries}")]);
    let status = command.arg("-lrocprofiler-sdk-roctx").status();
    assert!(status.is_ok_and(|status| status.success()), "{command:?} failed");
    program
}
