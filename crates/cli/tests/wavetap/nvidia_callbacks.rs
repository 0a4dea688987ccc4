//! What the NVIDIA back end does as a program runs and exits, on a stand-in for CUPTI that calls back.

use std::process::Command;

use wavetap_harness::nvidia::cuda_script;
use wavetap_model::{GraphId, GraphStep, NodeId, StreamId};

use crate::support::*;

/// `script` is commands of `standins/nvidia/script.cpp`, with spaces between them.
pub fn record(folder: &Folder, flags: &str, script: &str) -> Command {
    let mut command = folder.record(flags, cuda_script());
    command.args(script.split(' '));
    command
}

pub fn kernel_names(trace: &Trace) -> Vec<&str> {
    trace.kernels.iter().map(|kernel| &*kernel.symbol.demangled).collect()
}

pub fn call_names(trace: &Trace) -> Vec<&str> {
    trace.calls.iter().map(|call| call.name.as_str()).collect()
}

#[test]
fn a_blocking_call_is_recorded_once_and_the_default_stream_is_0() {
    let folder = Folder::new();
    succeed(&mut record(&folder, "--strict", "init launch:a query sync stream:9 launch:b wait"));
    let trace = folder.trace();
    assert_eq!(
        call_names(&trace),
        ["cudaLaunchKernel", "cudaDeviceSynchronize", "cudaLaunchKernel", "cudaStreamSynchronize"]
    );
    let streams = Vec::from_iter(trace.kernels.iter().map(|kernel| kernel.stream));
    assert_eq!(streams, [Some(StreamId(0)), Some(StreamId(9))]);
}

#[test]
fn a_call_that_cupti_reports_twice_is_kept_once_wherever_its_buffers_end() {
    let folder = Folder::new();
    succeed(&mut record(
        &folder,
        "--strict",
        "init launch:a again launch:b flushed again launch:c",
    ));
    assert_eq!(call_names(&folder.trace()), ["cudaLaunchKernel"; 3]);
}

#[test]
fn a_hung_job_shows_the_call_that_it_is_stuck_in() {
    let folder = Folder::new();
    let _job = Job::start(&mut record(&folder, "", "init launch:a flushed launch:endless sync"));
    let is_open = || wavetap_capture::Capture::open(&folder.join(CAPTURE)).is_ok();
    wait_until(|| is_open() && call_names(&folder.trace()).len() == 2);
    let trace = folder.trace();
    let stuck = only(trace.calls.iter().filter(|call| !call.finished));
    assert_eq!(stuck.name.as_str(), "cudaDeviceSynchronize");
}

#[test]
fn a_graphs_kernels_lead_back_to_its_nodes() {
    let folder = Folder::new();
    succeed(&mut record(&folder, "--strict", "init instantiate replay replay sync"));
    let trace = folder.trace();
    let added = |node| GraphStep::NodeAdded { node: NodeId(node) };
    let cloned =
        |node, original| GraphStep::NodeCloned { node: NodeId(node), original: NodeId(original) };
    let instantiated = GraphStep::Instantiated { graph: GraphId(2), executable: GraphId(3) };
    assert_eq!(
        Vec::from_iter(trace.graphs.iter().map(|graph| graph.step)),
        [added(20), cloned(30, 20), added(21), cloned(31, 21), instantiated]
    );
    let nodes = trace.kernels.iter().map(|kernel| kernel.node.unwrap().node.0);
    assert_eq!(Vec::from_iter(nodes), [30, 31, 30, 31]);
}

#[test]
fn cuptis_fatal_error_is_stored_and_cupti_is_not_called_again() {
    let folder = Folder::new();
    let script = "init launch:kept flushed launch:held fatal:No-room. launch:unseen sleep:250 sync";
    let said = stderr(&succeed(&mut record(&folder, "", script)));
    assert_says(&said, "CUPTI stopped with the fatal error AN_ERROR (8): No-room. Nothing more");
    let trace = folder.trace();
    assert_eq!(kernel_names(&trace)[0], "kept");
    assert!(!kernel_names(&trace).contains(&"unseen"));
    let process = only(&trace.processes);
    let watermark = process.watermark.unwrap();
    assert!(
        trace.kernels[0].span.start < watermark && watermark.0 + 250_000_000 < process.span.end.0
    );
}

#[test]
fn records_are_kept_when_the_program_has_no_descriptor_left() {
    let folder = Folder::new();
    // The collector gets its own ring at its first round.
    let script = "init sync sleep:1000 descriptors:0 launch:a launch:b flushed launch:c";
    succeed(&mut record(&folder, "--strict", script));
    assert_eq!(kernel_names(&folder.trace()), ["a", "b", "c"]);
}

#[test]
fn each_record_of_a_buffer_that_has_no_ring_is_counted() {
    let folder = Folder::new();
    let launches = "launch:lost ".repeat(200);
    let script =
        format!("descriptors:0 init {launches}flushed descriptors:100 launch:kept flushed");
    succeed(&mut record(&folder, "", &script));
    let trace = folder.trace();
    let count = |text: &String| {
        let (before, _) = text.split_once(" records were lost")?;
        before.rsplit(' ').next()?.parse::<u32>().ok()
    };
    // Each launch has two records. The process could not tell of itself either.
    assert!((400..450).contains(&only(trace.missing.iter().filter_map(count))));
    assert_eq!(trace.processes[0].kept(wavetap_model::Kind::Kernel), 1);
}

#[test]
fn launches_of_handlers_that_run_after_ours_are_recorded_or_counted() {
    let folder = Folder::new();
    let handlers = "at-exit:launch:endless at-exit:launch:c at-exit:launch:b,sync";
    succeed(&mut record(&folder, "", &format!("{handlers} init launch:a")));
    let trace = folder.trace();
    assert_eq!(kernel_names(&trace)[..3], ["a", "b", "c"]);
    assert_eq!(call_names(&trace).len(), 5);
    assert_says(only(&trace.missing), "1 of 4 kernels");
}

#[test]
fn calls_that_fail_after_the_driver_has_shut_down_are_no_loss() {
    let folder = Folder::new();
    let script = "at-exit:launch:c at-exit:shut-down,launch:b init launch:a";
    succeed(&mut record(&folder, "--strict", script));
    assert_eq!(kernel_names(&folder.trace()), ["a"]);
}

#[test]
fn a_thread_that_launches_through_the_exit_does_not_hold_it_up() {
    let folder = Folder::new();
    let script = format!("{}init repeat:launch:a", "at-exit:sleep:100 ".repeat(6));
    let said = stderr(&succeed(&mut record(&folder, "", &script)));
    assert_says(&said, "Threads kept using CUDA during the exit");
}
