//! rocprof's files, from traces that the command's tests can't record.

use std::fs;

use tempfile::TempDir;
use wavetap_formats::legacy::{Part, Selection, v1};
use wavetap_formats::open;
use wavetap_model::*;

use crate::trace::*;

fn written(trace: &Trace) -> TempDir {
    let folder = TempDir::new().unwrap();
    let parts = Part::Dispatches | Part::HipCalls | Part::HsaCalls;
    let options =
        v1::Options { base: folder.path().join("run"), detail: v1::Detail::Stats, named: None };
    v1::write(trace, &Selection { parts, ..Selection::default() }, &options).unwrap();
    folder
}

#[test]
fn a_kernel_is_dispatched_at_the_start_of_the_outer_of_two_calls() {
    let outer = call(Api::CudaRuntime, "cudaLaunchKernel", 10, 20);
    let correlation = outer.correlation;
    let inner = Call { correlation, ..call(Api::CudaDriver, "cuLaunchKernel", 12, 18) };
    let origin = Origin { correlation: Some(correlation), thread: Some(outer.thread) };
    let kernel = Event::Kernel(Kernel { origin, ..kernel(1, "k", 30, 35) });
    for calls in [[&outer, &inner], [&inner, &outer]] {
        let events = calls.into_iter().cloned().map(Event::Call).chain([kernel.clone()]);
        let text = fs::read_to_string(written(&Trace::of(events)).path().join("run.csv")).unwrap();
        assert!(text.ends_with(",10,30,35,35,5\n"), "{text}");
    }
}

#[test]
fn what_was_lost_comes_back_with_the_csv_and_the_database() {
    let mut trace = tour();
    trace.catalog.processes[0].counts.insert(Kind::Kernel, Count { kept: 1, lost: 4 });
    let folder = written(&trace);
    for file in ["run.csv", "run.db"] {
        let read = open(&[folder.path().join(file)]).unwrap();
        assert_eq!(read.catalog().missing(), ["Process 400 lost 4 of 5 kernels."]);
    }
}
