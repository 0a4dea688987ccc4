//! The time and memory that `wavetap analyze` takes for a capture of 16 million ranges, 7 million
//! calls and 2 million kernels, beside `wavetap summary`, which only reads and adds up.

mod cost;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use wavetap_capture::ledger::{Ending, Host, LedgerEntry};
use wavetap_capture::{FILE_EXTENSION, Writer};
use wavetap_wire::activity::{Kernel, Work};
use wavetap_wire::{Activity, Api, Step, StepKind};

use cost::{Cost, median, wavetap};

const LAUNCHES: u64 = 2_000_000;
const PER_STEP: u64 = 1000;
const THREADS: u64 = 4;
/// From one launch to the next. Every kernel is shorter, so there is a gap after each.
const PERIOD: u64 = 10_000;
const ROUNDS: usize = 3;

fn main() -> io::Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let capture = folder.path().join("run.wavetap");
    write(&capture)?;
    let mut analyze = Command::new(env!("CARGO_BIN_EXE_wavetap"));
    let output = analyze.args(["analyze", "--json"]).arg(&capture).output()?;
    let analysis: Value = serde_json::from_slice(&output.stdout)?;
    let ranges = analysis["ranges"].as_array().into_iter().flatten();
    let exclusive: u64 = ranges.filter_map(|range| range["exclusive_ns"].as_u64()).sum();
    assert_eq!(exclusive, (0..LAUNCHES).map(kernel_nanos).sum::<u64>());

    for command in ["summary run.wavetap", "analyze run.wavetap"] {
        let costs = [(); ROUNDS].map(|()| wavetap(folder.path(), command));
        let Cost(seconds, memory) = median(costs.into());
        println!("{command}: {seconds:.1} s and {memory:.0} MB, the median of {ROUNDS} rounds");
    }
    Ok(())
}

fn kernel_nanos(launch: u64) -> u64 {
    2000 + launch % 50 * 100
}

fn write(capture: &Path) -> io::Result<()> {
    fs::create_dir(capture)?;
    let mut writer = Writer::new(File::create(capture.join(format!("0.{FILE_EXTENSION}")))?);
    writer.entry(&LedgerEntry::Opened { host: Host::default(), trace_domains: 0 });
    writer.entry(&LedgerEntry::Began { process: 0, pid: 1, parent_pid: 0, exec_count: 0, time: 0 });
    for launch in 0..LAUNCHES {
        write_launch(&mut writer, launch);
        writer.write_full()?;
    }
    writer.entry(&LedgerEntry::Ended {
        process: 0,
        time: LAUNCHES * PERIOD,
        ending: Ending::Exited(0),
    });
    writer.entry(&LedgerEntry::Closed);
    writer.flush()
}

/// Three or four calls in eight nested ranges, and the kernel of the first.
fn write_launch(writer: &mut Writer<File>, launch: u64) {
    let (start, thread) = (launch * PERIOD, 1 + (launch / PER_STEP % THREADS) as u32);
    let mut mark = |kind: StepKind, scope, name: &str, after, id| {
        let name = if kind.begins() { writer.name(name.as_bytes()) } else { 0 };
        writer.steps(0, thread, &[Step { kind, scope, name, time: start + after, id }]);
    };
    if launch.is_multiple_of(PER_STEP) {
        mark(StepKind::Push, 0, &format!("step {}", launch / PER_STEP), 0, 0);
    }
    for depth in 1..=8 {
        mark(StepKind::Push, 0, &format!("range {}", (launch + depth) % 500), depth * 100, depth);
    }
    let (hip, correlation) = (Api::HipRuntime.scope(0), 1 + launch * 4);
    for call in 0..3 + launch % 2 {
        let name = if call == 0 { "hipLaunchKernel" } else { "hipGetDevice" };
        mark(StepKind::Enter, hip, name, 1000 + call * 1000, correlation + call);
        mark(StepKind::Leave, hip, "", 1900 + call * 1000, correlation + call);
    }
    for depth in (1..=8).rev() {
        mark(StepKind::Pop, 0, "", PERIOD - depth * 100, depth);
    }
    if launch % PER_STEP == PER_STEP - 1 {
        mark(StepKind::Pop, 0, "", PERIOD, 0);
    }
    let name = writer.name(format!("kernel_{}", launch % 200).as_bytes());
    let work = Work::Kernel(Kernel { name, dispatch: launch, ..Kernel::UNKNOWN });
    let (start, thread) = (start + 5000, Some(thread));
    let end = start + kernel_nanos(launch);
    writer.activity(0, &Activity { start, end, correlation, thread, work });
}
