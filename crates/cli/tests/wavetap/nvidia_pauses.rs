//! Pauses that come while other threads are inside CUDA's calls, on a stand-in for CUPTI.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;

use wavetap_harness::nvidia::{cuda_script, cuda_script_of_whole_kinds};

use crate::nvidia_callbacks::{call_names, kernel_names};
use crate::support::*;

const START: &str = "driver:cuProfilerStart";
const STOP: &str = "driver:cuProfilerStop";

fn record(flags: &str, program: PathBuf, script: &str) -> Trace {
    let folder = Folder::new();
    let mut command = folder.record(&format!("--strict {flags}"), program);
    succeed(command.args(script.split_whitespace()).env("STANDIN_BUSY", "1"));
    folder.trace()
}

fn assert_that_each_kernel_has_its_own_launch(trace: &Trace, names: &[&str]) {
    assert_eq!(kernel_names(trace), names);
    let launches = trace.calls.iter().filter(|it| it.name.as_str() == "cudaLaunchKernel");
    let launches = Vec::from_iter(launches.map(|it| Some(it.correlation)));
    assert_eq!(BTreeSet::from_iter(&launches).len(), names.len(), "{launches:?}");
    assert_eq!(Vec::from_iter(trace.kernels.iter().map(|it| it.origin.correlation)), launches);
}

#[test]
fn queries_that_go_on_through_a_resume_cost_their_thread_nothing() {
    let queries = "driver:cuDeviceTotalMem_v2/8,".repeat(50);
    let script = format!("init thread:{queries}launch:a,launch:b sleep:20 {START}");
    for program in [cuda_script(), cuda_script_of_whole_kinds()] {
        let trace = record("--profiler-calls", program, &script);
        assert_that_each_kernel_has_its_own_launch(&trace, &["a", "b"]);
    }
}

/// Each pause reaches CUPTI inside the runtime's call. The long ones see the callbacks go.
#[test]
fn the_runtime_starts_and_stops_the_profiler_any_number_of_times() {
    for program in [cuda_script(), cuda_script_of_whole_kinds()] {
        for paused_launches in [1, 100] {
            let pause = "launch:no ".repeat(paused_launches);
            let turns = format!("profiler:start launch:a profiler:stop {pause}").repeat(8);
            let trace = record("--profiler-calls", program.clone(), &format!("init {turns}"));
            assert_that_each_kernel_has_its_own_launch(&trace, &["a"; 8]);
        }
    }
}

/// The wait is for the pause to reach CUPTI.
#[test]
fn a_context_that_is_made_in_a_pause_has_its_calls_recorded() {
    let script = "init launch:a pause sleep:1500 context launch:no resume launch:b";
    assert_that_each_kernel_has_its_own_launch(&record("", cuda_script(), script), &["a", "b"]);
}

#[test]
fn a_pause_inside_any_call_of_the_driver_costs_its_thread_nothing() {
    for program in [cuda_script(), cuda_script_of_whole_kinds()] {
        for function in ["cuDeviceTotalMem_v2", "cuCtxSynchronize", "cuLaunchKernel"] {
            let thread = format!("thread:driver:{function}/200,sleep:600,launch:a,launch:b");
            let script = format!("init {START} {thread} sleep:50 {STOP} sleep:300 {START}");
            let trace = record("--profiler-calls", program.clone(), &script);
            assert_that_each_kernel_has_its_own_launch(&trace, &["a", "b"]);
        }
    }
}

/// CUPTI has seen the call when the pause comes, and the gate has yet to.
#[test]
fn a_pause_at_the_very_entry_of_a_call_costs_its_thread_nothing() {
    let thread = "thread:driver:cuLaunchKernel/0/200,sleep:600,launch:a,launch:b";
    let script = format!("init {START} {thread} sleep:50 {STOP} sleep:300 {START}");
    let trace = record("--profiler-calls", cuda_script(), &script);
    assert_that_each_kernel_has_its_own_launch(&trace, &["a", "b"]);
}

#[test]
fn a_paused_thread_that_has_cuda_to_itself_is_soon_rid_of_callbacks() {
    let launches = "launch:no ".repeat(100);
    let turn = format!("{START} launch:a callbacks {STOP} {launches} callbacks");
    let folder = Folder::new();
    let mut command = folder.record("--strict --profiler-calls", cuda_script());
    command.args(format!("init callbacks {turn} {turn}").split_whitespace());
    let said = stdout(&succeed(&mut command));
    let counts = Vec::from_iter(said.lines().map(|it| it.parse::<u32>().unwrap()));
    let [off, on] = [counts[0], counts[1]];
    assert!(off < on && counts == [off, on, off, on, off], "{counts:?}");
    assert_that_each_kernel_has_its_own_launch(&folder.trace(), &["a", "a"]);
}

/// CUPTI stays on for as long as the other thread waits, which is through two whole pauses.
#[test]
fn a_pause_is_kept_to_while_another_thread_waits_for_the_gpu() {
    let script = format!(
        "init {START} launch:a thread:driver:cuCtxSynchronize/600 sleep:50
         launch:b {STOP} launch:no malloc:3 launch:no {START} launch:c {STOP} {START}
         launch:d {STOP} launch:no sleep:800 launch:no {START} launch:e"
    );
    let trace = record("--profiler-calls", cuda_script(), &script);
    assert_that_each_kernel_has_its_own_launch(&trace, &["a", "b", "c", "d", "e"]);
    assert!(!call_names(&trace).contains(&"cudaMalloc"));
}

/// The gate is put in only at that pause, so it has not counted the other thread's call.
#[test]
fn a_first_pause_that_nothing_announced_costs_a_launching_thread_nothing() {
    let thread = "thread:driver:cuLaunchKernel/200,sleep:1800,launch:c,launch:d";
    let script = format!(
        "init launch:a {thread} sleep:50 pause launch:no resume launch:b
         pause launch:no sleep:1500 launch:no resume"
    );
    let trace = record("", cuda_script(), &script);
    assert_that_each_kernel_has_its_own_launch(&trace, &["a", "b", "c", "d"]);
}

/// What is left is the list of devices, and a retired function of each API.
#[test]
fn cupti_stays_on_while_a_context_is_made() {
    let folder = Folder::new();
    let mut command = folder.record("--strict --duration 1m", cuda_script());
    let lines = "state
        thread:driver:cuDevicePrimaryCtxRetain/1000 sleep:100 pause launch:no state
        sleep:1500 state
        resume launch:a";
    std::fs::write(folder.join("lines"), lines.replace("        ", "")).unwrap();
    command.args(["init-driver", "serve"]).stdin(File::open(folder.join("lines")).unwrap());
    let said = stdout(&succeed(&mut command));
    let [_, on, making, made, ..] = Vec::from_iter(said.lines())[..] else { panic!("{said}") };
    assert!(making == on && made.ends_with(" 3 enabled") && made != on, "{said}");
    assert_that_each_kernel_has_its_own_launch(&folder.trace(), &["a"]);
}
