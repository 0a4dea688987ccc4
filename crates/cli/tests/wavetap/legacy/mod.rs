//! The drop-in commands for AMD's retired tools.

mod corpus;
mod counters;
mod inputs;
mod nvidia;
mod plugins;
mod preload;
mod rocprof;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};
use wavetap_harness::amd::{Roctx, Sim, Stack};
use wavetap_harness::readers::{self, listing};
use wavetap_harness::{Build, testing_dir};

use crate::support::*;

/// `workloads/hip/NAME.hip`, with ROCTx.
fn program(name: &str) -> PathBuf {
    program_for(Stack::current(), name)
}

fn program_for(stack: Stack, name: &str) -> PathBuf {
    Roctx::Sdk.link(stack.hip(Build::new(format!("workloads/hip/{name}.hip")))).program()
}

/// A folder on a simulated machine.
struct Run {
    folder: Folder,
    sim: Sim,
    stack: Stack,
}

impl Run {
    fn new() -> Run {
        Run { folder: Folder::new(), sim: Sim::new(), stack: Stack::current() }
    }

    fn with(self, name: &str, text: &str) -> Run {
        fs::write(self.folder.join(name), text).unwrap();
        self
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.folder.wavetap(line);
        self.sim.apply(&mut command).env("HOME", self.folder.path());
        command.env("WAVETAP_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("legacy-cache"));
        command
    }

    #[track_caller]
    fn profile(&self, line: &str, workload: &str) -> Output {
        succeed(self.command(line).arg(self.program(workload)))
    }

    fn program(&self, name: &str) -> PathBuf {
        program_for(self.stack, name)
    }

    /// Also checks that the program did not start.
    #[track_caller]
    fn assert_refuses(&self, line: &str, cause: &str) {
        let before = self.files("");
        let output = self.command(line).args(["touch", "started"]).output().unwrap();
        assert_says(&stderr(&output), cause);
        assert_eq!((output.status.code(), self.files("")), (Some(1), before), "{line}");
    }

    fn files(&self, folder: &str) -> Vec<String> {
        listing(&self.folder.join(folder))
    }

    /// The one file whose path fits a pattern.
    #[track_caller]
    fn file(&self, pattern: &str) -> PathBuf {
        let pattern = self.folder.join(pattern).display().to_string();
        only(glob::glob(&pattern).unwrap().map(Result::unwrap))
    }

    fn text(&self, pattern: &str) -> String {
        fs::read_to_string(self.file(pattern)).unwrap()
    }

    /// According to Python, once the blank line below rocprofv2's headers is gone.
    fn csv(&self, pattern: &str) -> Vec<readers::Record> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, self.text(pattern).replacen("\n\n", "\n", 1)).unwrap();
        readers::csv(file.path())
    }

    /// The start and end of each kernel and of each copy in the simulator's log, in order.
    fn truth(&self) -> [Vec<[u64; 2]>; 2] {
        let log = self.sim.log();
        let kernels = sorted(log.dispatches.iter().map(|run| [run.start, run.end]));
        [kernels, sorted(log.transfers.iter().map(|copy| [copy.start, copy.end]))]
    }

    /// What wavetap reads from one of the files.
    fn read_back(&self, pattern: &str) -> Trace {
        Trace::of(&wavetap_formats::open(&[self.file(pattern)]).unwrap())
    }
}

fn column<'a>(rows: &'a [readers::Record], title: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[title].as_str().unwrap()).collect()
}

fn numbers<const N: usize>(rows: &[readers::Record], titles: [&str; N]) -> Vec<[u64; N]> {
    let row =
        |row: &readers::Record| titles.map(|title| row[title].as_str().unwrap().parse().unwrap());
    rows.iter().map(row).collect()
}

fn kernel_times(trace: &Trace) -> Vec<[u64; 2]> {
    sorted(trace.kernels.iter().map(|kernel| [kernel.span.start.0, kernel.span.end.0]))
}

/// The rows that Perfetto's trace processor gives.
fn perfetto(file: &Path, query: &str) -> Value {
    readers::trace_processor(file, &[query]).remove(0)
}
