//! `--delay`, `--duration`, `--light`, `--range` and `--profiler-calls`.

use std::time::Duration;

use wavetap_harness::Build;
use wavetap_harness::amd::{Roctx, Sim, Stack};
use wavetap_model::{GraphStep, Kernel, Span};

use super::{hip_program, program, widths};
use crate::amd::Offer;
use crate::support::*;

fn steps(offer: Offer, flags: &str) -> Trace {
    // Each step's kernels are still running when its range ends.
    let (folder, sim) = (Folder::new(), offer.sim().kernel_duration(Duration::from_millis(5)));
    succeed(sim.apply(&mut folder.record(flags, hip_program("steps"))));
    let trace = folder.trace();
    trace.assert_whole();
    trace
}

/// The ranges that were open when a graph's kernel was captured, outermost first.
fn ranges_of_capture<'a>(trace: &'a Trace, kernel: &Kernel) -> Vec<&'a str> {
    let node = kernel.node.unwrap();
    let graph = only(trace.graphs.iter().filter_map(|each| match each.step {
        GraphStep::Instantiated { graph, executable } if executable == node.executable => {
            Some(graph)
        }
        _ => None,
    }));
    let end = only(trace.graphs.iter().filter(
        |each| matches!(each.step, GraphStep::Captured { graph: made, .. } if made == graph),
    ));
    let before = trace.calls.iter().filter(|call| call.span.start < end.span.start);
    let captured = before.skip_while(|call| !call.name.contains("BeginCapture"));
    let mut launches = captured.filter(|call| call.name.contains("Launch"));
    let launch = launches.nth(node.node.0 as usize).unwrap().span;
    let holds = |span: Span| span.start <= launch.start && launch.end <= span.end;
    trace
        .markers
        .iter()
        .filter(|range| holds(range.span))
        .map(|range| range.name.as_str())
        .collect()
}

#[test]
fn chosen_ranges_keep_their_kernels_and_those_the_ranges_of_their_capture() {
    for offer in Offer::BOTH {
        let trace = steps(offer, "--range step --nth 5-7");
        assert_eq!(widths(&trace), [5, 101, 102, 6, 101, 102, 7, 101, 102]);
        assert_eq!(trace.marker_names(), ["setup", "attention", "mlp", "step", "step", "step"]);
        assert!(trace.markers.iter().all(|range| range.finished));
        assert_eq!(ranges_of_capture(&trace, &trace.kernels[7]), ["setup", "attention"]);
        assert_eq!(ranges_of_capture(&trace, &trace.kernels[8]), ["setup", "mlp"]);
    }
}

#[test]
fn ranges_choose_even_when_they_are_not_recorded() {
    let trace = steps(Offer::OnLoad, "-t kernels --range step --nth 9-");
    assert_eq!((widths(&trace), trace.markers.len()), (vec![9, 101, 102], 0));
}

#[test]
fn hips_profiler_calls_choose_only_when_asked_to() {
    for offer in Offer::BOTH {
        assert_eq!(widths(&steps(offer, "--profiler-calls")), [2, 101, 102, 50, 3, 101, 102]);
    }
    assert_eq!(steps(Offer::OnLoad, "").kernels.len(), 36);
}

#[test]
fn only_a_capture_that_is_under_way_is_recorded_in_a_pause() {
    for offer in Offer::BOTH {
        let (folder, sim) = (Folder::new(), offer.sim());
        succeed(sim.apply(&mut folder.record("", hip_program("bad_captures"))));
        let calls = folder.trace().calls;
        let count = |name| calls.iter().filter(|call| call.name.as_str() == name).count();
        assert_eq!([count("hipFree"), count("hipLaunchKernel")], [0, 1]);
    }
}

#[test]
fn a_started_range_can_be_chosen() {
    let folder = Folder::new();
    succeed(
        folder.record("-t markers --range batch --nth 2-3", program("server")).args(["12", "0"]),
    );
    assert_eq!(folder.trace().marker_names(), ["batch", "request 3", "batch", "request 6"]);
}

#[test]
fn an_empty_capture_is_explained() {
    for (flags, words) in [
        ("--range Batch", "no range was named \"Batch\""),
        ("--range batch --nth 5", "no process had 5 ranges named \"batch\""),
        ("--delay 1h", "the program did nothing after the delay of 3600s"),
        ("--range batch --delay 1h", "the program did nothing after the delay of 3600s; or no"),
        ("--light --every 1h", "the program did nothing in a window"),
        ("--profiler-calls", "no call of cudaProfilerStart"),
    ] {
        let folder = Folder::new();
        let mut record = folder.record(&format!("-t markers {flags}"), program("server"));
        let output = succeed(record.args(["12", "0"]));
        assert_says(&stderr(&output), &format!("Nothing was recorded: {words}"));
    }
}

#[test]
fn a_delay_and_a_duration_keep_one_stretch() {
    let folder = Folder::new();
    let flags = format!("-t markers --delay 1s --duration 500ms --session {}", folder.session());
    let job = Job::start(folder.record(&flags, program("server")).args(["1000000", "2000"]));
    let has_requests = || folder.join(CAPTURE).exists() && !folder.trace().markers.is_empty();
    wait_until(|| {
        folder.tally(0) > 0 && has_requests() && folder.ctl("status")["state"] == "paused"
    });
    let stopped_at = folder.tally(0);
    wait_until(|| folder.tally(0) > stopped_at + 10);
    folder.ctl("exit");
    drop(job);
    let numbers = super::flight::requests(&folder.trace());
    assert!(numbers.start > 0 && numbers.end <= stopped_at + 1, "{numbers:?} of {stopped_at}");
}

#[test]
fn light_mode_keeps_windows_and_says_when_it_was_paused() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let program = Stack::current().hip(Build::new("workloads/hip/paced.hip"));
    let flags = "--strict --light --window 100ms --every 250ms -f rocpd,parquet";
    succeed(sim.apply(folder.record(flags, Roctx::Sdk.link(program).program()).arg("700")));
    let trace = folder.trace();
    let (widths, pauses) = (widths(&trace), &trace.processes[0].pauses);
    let windows = widths.chunk_by(|one, next| one + 1 == *next).count();
    assert!(windows >= 2 && widths.len() < 500 && !pauses.is_empty(), "{widths:?} {pauses:?}");
    assert!(pauses.is_sorted_by(|one, next| one.end <= next.start));
    let missed = sim.log().dispatches.into_iter().map(|ran| (u64::from(ran.grid[0]), ran.start));
    let mut missed = missed.filter(|(width, _)| !widths.contains(width));
    assert!(missed.any(|(_, at)| pauses.iter().any(|it| (it.start.0..it.end.0).contains(&at))));

    let pauses = |trace| folder.json(&format!("info {trace}"))["processes"][0]["pauses_ns"].take();
    assert_eq!(["run_results.db", "run_results.parquet"].map(pauses), [CAPTURE; 2].map(pauses));
}

#[test]
fn a_forked_child_counts_its_own_ranges() {
    let folder = Folder::new();
    succeed(&mut folder.record("-t markers --range step --nth 2", program("family")));
    assert_eq!(folder.trace().marker_names(), ["step", "parent 2", "step", "child 2"]);
}

#[test]
fn a_forked_child_is_in_only_the_chosen_ranges_of_the_thread_that_forked() {
    let folder = Folder::new();
    succeed(&mut folder.record("-t markers --range step", program("fork_in_range")));
    assert_eq!(folder.trace().marker_names(), ["step", "inside"]);
}

#[test]
fn what_would_spoil_a_run_is_refused_before_it() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let (session, plain) = (("WAVETAP_SESSION", "unused"), ("WAVETAP_SESSION", ""));
    for (flags, (name, value), words) in [
        ("--pmc overview --session unused", plain, "--session would keep other kernels"),
        ("--pmc overview --delay 1", plain, "--delay would keep"),
        ("--pmc overview --duration 1", plain, "--duration would keep"),
        ("--pmc overview --last 1", plain, "--last would keep"),
        ("--pmc overview --light", plain, "--light would keep"),
        ("--light --window 1m", plain, "a window of 60s can't come every 10s"),
        ("--pmc overview --all-calls", session, "WAVETAP_SESSION would keep"),
        ("--delay 1", session, "--delay can't be used with WAVETAP_SESSION"),
    ] {
        let mut record = folder.record(flags, "touch");
        let output = sim.apply(record.arg("ran")).env(name, value).output().unwrap();
        assert_says(&stderr(&output), words);
        assert!(!output.status.success());
        assert!(!folder.join("ran").exists() && !folder.join(CAPTURE).exists());
    }
}
