//! Runs `wavetap` in a folder of its own, and reads what it wrote.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use wavetap_capture::Capture;
use wavetap_harness::Build;
use wavetap_harness::amd::Roctx;
pub use wavetap_harness::amd::life_program;
use wavetap_model::{
    Allocation, Barrier, Call, Event, Graph, GraphLaunch, Kernel, Kinds, Marker, Paging, Process,
    Reading, Slice, Source, Transfer,
};
use wavetap_record::TraceDomains;

pub const WAVETAP: &str = env!("CARGO_BIN_EXE_wavetap");
pub const CAPTURE: &str = "run.wavetap";

/// `workloads/markers/NAME`, linked to a ROCTx library.
pub fn marker_program(name: &str) -> PathBuf {
    Roctx::Sdk.link(Build::new(format!("workloads/markers/{name}"))).program()
}

/// For `env` to give a program. Flags can't choose every set of trace domains.
pub fn only_these(trace_domains: TraceDomains) -> String {
    format!("WAVETAP_SUBJECTS={}", trace_domains.as_repr())
}

/// Panics if it does not come true in a minute.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A command that runs in a process group of its own, none of which outlives this.
pub struct Job(pub Child);

impl Job {
    pub fn start(command: &mut Command) -> Job {
        Job(command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    pub fn pid(&self) -> i32 {
        self.0.id() as i32
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        signal(-self.pid(), libc::SIGKILL);
        let _ = self.0.wait();
    }
}

pub fn signal(pid: i32, number: i32) {
    assert!(pid.abs() > 1);
    // SAFETY: it touches no memory, and the tests give it only processes that they started.
    unsafe { libc::kill(pid, number) };
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Folder {
        Folder(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path());
        command
    }

    /// `arguments` are separated by spaces.
    pub fn wavetap(&self, arguments: &str) -> Command {
        let mut command = self.command(WAVETAP);
        command.args(arguments.split_whitespace());
        command
    }

    /// Records `program` into [`CAPTURE`].
    pub fn record(&self, flags: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.wavetap(&format!("record -o {CAPTURE} {flags} --"));
        command.arg(program);
        command
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_slice(&succeed(self.wavetap(arguments).arg("--json")).stdout).unwrap()
    }

    /// A word of the counts that a workload keeps of itself.
    pub fn tally(&self, index: usize) -> u64 {
        let bytes = std::fs::read(self.join("tally")).unwrap_or_default();
        bytes.as_chunks().0.get(index).map_or(0, |word| u64::from_ne_bytes(*word))
    }

    pub fn trace(&self) -> Trace {
        Trace::read(&self.join(CAPTURE))
    }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, stderr(&output));
    output
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into()
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_fails(command: &mut Command, status: i32, cause: &str) {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {}", stderr(&output));
    assert_says(&stderr(&output), cause);
}

/// A whole capture, with the events of all its processes, each kind in order of start.
#[derive(Default)]
pub struct Trace {
    pub processes: Vec<Process>,
    pub missing: Vec<String>,
    pub markers: Vec<Marker>,
    pub calls: Vec<Call>,
    pub kernels: Vec<Kernel>,
    pub transfers: Vec<Transfer>,
    pub allocations: Vec<Allocation>,
    pub graphs: Vec<Graph>,
    pub graph_launches: Vec<GraphLaunch>,
    pub paging: Vec<Paging>,
    pub barriers: Vec<Barrier>,
    pub slices: Vec<Slice>,
    pub readings: Vec<Reading>,
}

impl Trace {
    pub fn read(path: &Path) -> Trace {
        Trace::of(&Capture::open(path).unwrap())
    }

    pub fn of(source: &dyn Source) -> Trace {
        let catalog = source.catalog();
        let mut events = Vec::new();
        for process in &catalog.processes {
            let mut sink = |batch: &[Event]| {
                events.extend_from_slice(batch);
                Ok(())
            };
            source.read(process.id, Kinds::all(), &mut sink).unwrap();
        }
        events.sort_by_key(|event| event.span().start);

        let mut trace = Trace {
            processes: catalog.processes.clone(),
            missing: catalog.missing(),
            ..Trace::default()
        };
        for event in events {
            match event {
                Event::Marker(marker) => trace.markers.push(marker),
                Event::Call(call) => trace.calls.push(call),
                Event::Kernel(kernel) => trace.kernels.push(kernel),
                Event::Transfer(transfer) => trace.transfers.push(transfer),
                Event::Allocation(allocation) => trace.allocations.push(allocation),
                Event::Graph(graph) => trace.graphs.push(graph),
                Event::GraphLaunch(launch) => trace.graph_launches.push(launch),
                Event::Paging(paging) => trace.paging.push(paging),
                Event::Barrier(barrier) => trace.barriers.push(barrier),
                Event::Slice(slice) => trace.slices.push(slice),
                Event::Reading(reading) => trace.readings.push(reading),
                _ => {}
            }
        }
        // Some processors' clocks go in steps of 10 ns, so two calls in a row may have one time.
        trace.markers.sort_by_key(|marker| (marker.span.start, marker.correlation));
        trace
    }

    #[track_caller]
    pub fn marker(&self, name: &str) -> &Marker {
        only(self.markers.iter().filter(|marker| marker.name.as_str() == name))
    }

    pub fn count(&self, name: &str) -> usize {
        self.markers.iter().filter(|marker| marker.name.as_str() == name).count()
    }

    pub fn marker_names(&self) -> Vec<&str> {
        self.markers.iter().map(|marker| marker.name.as_str()).collect()
    }

    /// The call that has `origin`'s correlation.
    #[track_caller]
    pub fn call_of(&self, origin: wavetap_model::Origin) -> &Call {
        only(self.calls.iter().filter(|call| Some(call.correlation) == origin.correlation))
    }

    #[track_caller]
    pub fn assert_whole(&self) {
        assert_eq!(self.missing, [""; 0]);
    }

    /// For HIP's activity records. In those of 7.2, some copies have reversed times or stale ones.
    pub fn missing_beyond_hips_faults(&self) -> Vec<&String> {
        assert!(self.kernels.iter().all(|kernel| kernel.timed));
        let is_faulty = wavetap_harness::amd::Stack::current()
            == wavetap_harness::amd::Stack::Newest
            && self.transfers.iter().any(|copy| copy.span.nanos() == 0);
        self.missing.iter().filter(|text| !(is_faulty && text.contains("can't be true"))).collect()
    }
}

#[track_caller]
pub fn only<T: std::fmt::Debug>(items: impl IntoIterator<Item = T>) -> T {
    let mut items: Vec<T> = items.into_iter().collect();
    assert_eq!(items.len(), 1, "{items:#?}");
    items.remove(0)
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}
