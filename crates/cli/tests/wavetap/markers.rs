//! ROCTx and NVTX, with no GPU.

use wavetap_harness::amd::Roctx;
use wavetap_harness::{Build, nvidia, testing_dir};
use wavetap_model::{MarkerShape, StreamId, Tid};

use crate::support::*;

#[test]
fn programs_linked_to_either_roctx_library_are_recorded() {
    for library in [Roctx::Old, Roctx::Sdk] {
        let (folder, program) =
            (Folder::new(), library.link(Build::new("workloads/markers/ranges.c")).program());
        let output = succeed(&mut folder.record("-t markers", program));
        let trace = folder.trace();
        trace.assert_whole();
        let names =
            "outer,handed over,inner 0,mark,inner 1,mark,inner 2,mark,worker,left open,timed";
        assert_eq!(trace.marker_names().join(","), names);

        let [outer, inner, handed, worker] =
            ["outer", "inner 1", "handed over", "worker"].map(|name| trace.marker(name));
        assert_eq!((outer.parent, inner.parent), (None, Some(outer.correlation)));
        assert_eq!(outer.thread, Tid(trace.processes[0].pid));
        assert_ne!(worker.thread, outer.thread);
        assert_eq!((handed.shape, handed.thread), (MarkerShape::ProcessRange, outer.thread));
        assert!(worker.span.start < handed.span.end && handed.span.end < worker.span.end);

        let unfinished = only(trace.markers.iter().filter(|marker| !marker.finished));
        assert_eq!(unfinished.name.as_str(), "left open");
        assert!(unfinished.span.end < outer.span.end, "it ends with its thread");

        // The two clocks are paired to within the time that it takes to read one.
        let [before, after, before_end, after_end]: [u64; 4] =
            serde_json::from_slice(&output.stdout).unwrap();
        let (span, slack) = (trace.marker("timed").span, 1000);
        assert!((before - slack..after + slack).contains(&span.start.0), "{before} {span:?}");
        assert!(
            (before_end - slack..after_end + slack).contains(&span.end.0),
            "{before_end} {span:?}"
        );
    }
}

#[test]
fn roctx_gives_its_answers_when_it_is_not_recorded() {
    let folder = Folder::new();
    succeed(&mut folder.record("-t kernels", marker_program("ranges.c")));
    assert!(folder.trace().processes.is_empty());
}

#[test]
fn a_roctx_library_that_python_opens_is_recorded() {
    for (library, has_pause) in [(Roctx::Old, "False\n"), (Roctx::Sdk, "True\n")] {
        let (folder, script) =
            (Folder::new(), testing_dir().join("workloads/markers/load_roctx.py"));
        let output =
            succeed(folder.record("-t markers", "python3").arg(script).arg(library.standin()));
        assert_eq!(stdout(&output), has_pause);
        assert_eq!(folder.trace().marker_names(), ["from Python", "a mark"]);
    }
}

#[test]
fn pauses_and_names_are_honoured() {
    let folder = Folder::new();
    succeed(&mut folder.record("-t markers", marker_program("control.c")));
    let trace = folder.trace();
    let seen = ["seen across a pause", "seen after a resume", "seen on the others", "seen at last"];
    assert_eq!(trace.marker_names(), seen);
    assert!(trace.markers.iter().all(|marker| marker.finished && marker.parent.is_none()));
    let calls: Vec<&str> = trace.calls.iter().map(|call| call.name.as_str()).collect();
    assert_eq!(calls[0], "roctxGetThreadId");
    assert_eq!(calls[1..], ["roctxProfilerPause", "roctxProfilerResume"].repeat(2));

    let process = &trace.processes[0];
    assert_eq!(process.thread_names[&Tid(process.pid)], "the main thread");
    assert_eq!(process.stream_names[&StreamId(0)], "the default stream");
}

#[test]
fn every_way_that_nvtx_names_a_marker_is_recorded() {
    use MarkerShape::{Mark, ProcessRange, ThreadRange};
    let (folder, program) =
        (Folder::new(), nvidia::with_nvtx(Build::new("workloads/markers/nvtx.c")).program());
    succeed(&mut folder.record("-t markers", program));
    let trace = folder.trace();
    let recorded: Vec<_> = trace
        .markers
        .iter()
        .map(|marker| (&*marker.name, marker.shape, marker.domain.as_deref()))
        .collect();
    let expected = [
        ("push A", ThreadRange, None),
        ("push W 波 🌊", ThreadRange, None),
        ("push Ex", ThreadRange, None),
        ("mark A", Mark, None),
        ("mark W", Mark, None),
        ("mark Ex", Mark, None),
        ("start A", ProcessRange, None),
        ("start W", ProcessRange, None),
        ("start Ex", ProcessRange, None),
        ("reduce", ThreadRange, Some("NCCL")),
        ("domain mark", Mark, Some("wïde")),
        ("", ProcessRange, Some("wïde")),
    ];
    assert_eq!(recorded, expected);
    assert!(trace.markers.iter().all(|marker| marker.finished));
    assert!(trace.marker("push A").span.end < trace.marker("reduce").span.end);
    assert_eq!(only(trace.processes[0].thread_names.values()), "häupt");
}

#[test]
fn a_program_under_valgrind_is_recorded_and_has_no_errors() {
    let (folder, build) = (Folder::new(), Build::new("workloads/markers/ranges.c"));
    let mut command = folder.record("-t markers", "valgrind");
    succeed(command.arg("--error-exitcode=9").arg(Roctx::Sdk.link(build).program()));
    assert_eq!(folder.trace().markers.len(), 11);
}

#[test]
fn a_program_with_a_sanitizer_is_recorded() {
    let (folder, build) =
        (Folder::new(), Build::new("workloads/markers/ranges.c").arg("-fsanitize=address"));
    succeed(&mut folder.record("-t markers", Roctx::Sdk.link(build).program()));
    assert_eq!(folder.trace().markers.len(), 11);
}
