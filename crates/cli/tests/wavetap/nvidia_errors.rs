//! The CUDA error that ends a program, on a stand-in. `testing/nvidia/errors.py` has the real ones.

use serde_json::{Value, json};
use wavetap_model::{Count, GpuError, Kind};

use crate::nvidia_callbacks::{call_names, kernel_names, record};
use crate::support::*;

/// One kernel is flushed. Of the others, the program waits for two with success.
const FAULT: &str = "init launch:old flushed withhold launch:good sync stream:9 launch:_Z3badPi \
    stream:0 launch:good wait launch:next launch:next fault:700";

fn run(flags: &str, script: &str) -> (Folder, String) {
    let folder = Folder::new();
    let output = record(&folder, flags, script).output().unwrap();
    (folder, stderr(&output))
}

fn error(folder: &Folder) -> Option<GpuError> {
    only(folder.trace().processes).error
}

#[track_caller]
fn assert_suspects(error: &GpuError) {
    let kernels = error.untimed_kernels.iter().map(|it| (&*it.name, it.launches, it.is_suspect));
    let expected = [("good", 2, false), ("bad(int*)", 1, true), ("next", 2, true)];
    assert_eq!(Vec::from_iter(kernels), expected);
}

#[test]
fn a_fault_is_shown_with_its_call_and_its_suspects_and_is_kept_through_parquet() {
    let (folder, said) = run("-f parquet", &format!("{FAULT} sync malloc:4 end:exit"));
    let trace = folder.trace();
    let process = only(&trace.processes);
    let error = process.error.as_ref().unwrap();
    assert_suspects(error);
    let call = only(trace.calls.iter().filter(|call| Some(call.correlation) == error.correlation));
    assert_eq!(call.name.as_str(), "cudaDeviceSynchronize");
    assert!(error.time.0.abs_diff(call.span.end.0) < 1_000_000_000);

    let pid = process.pid;
    let words = format!(
        "cudaErrorIllegalAddress (700), which cudaDeviceSynchronize returned on thread {pid}"
    );
    let info = stdout(&succeed(&mut folder.wavetap(&format!("info {CAPTURE}"))));
    for text in [said, info] {
        assert_says(&text, &words);
        assert_says(&text, "bad, next (2 launches)");
        assert_says(&text, "5 of 6 kernels");
    }
    let as_json = |trace| folder.json(&format!("info {trace}"))["processes"][0]["error"].take();
    let found = as_json(CAPTURE);
    assert_eq!(
        Value::from_iter(
            ["name", "code", "is_sticky", "call", "thread"].map(|key| found[key].clone())
        ),
        json!(["cudaErrorIllegalAddress", 700, true, "cudaDeviceSynchronize", pid])
    );
    assert_eq!(found["untimed_kernels"][1]["name"], "bad(int*)");
    assert_eq!(as_json("run_results.parquet"), found);
}

#[test]
fn the_launches_and_the_suspects_survive_however_the_fault_is_met() {
    for (flags, then, call) in [
        ("", "wait end:SIGKILL", Some("cudaStreamSynchronize")),
        ("", "query end:SIGSEGV", Some("cudaStreamQuery")),
        ("-t kernels", "sync end:SIGKILL", Some("cudaDeviceSynchronize")),
        ("", "malloc:4 end:abort", Some("cudaMalloc")),
        ("", "malloc:4 assert", Some("cudaMalloc")),
        ("", "malloc:4 sync end:_exit", Some("cudaMalloc")),
        ("", "end:return", None),
    ] {
        let (folder, _) = run(flags, &format!("{FAULT} {then}"));
        let trace = folder.trace();
        let error = error(&folder).expect(then);
        assert_eq!((error.code, error.call.as_deref()), (700, call), "{then}");
        assert_suspects(&error);
        let Count { kept, lost } = trace.processes[0].counts[&Kind::Kernel];
        assert_eq!((kept + lost, kernel_names(&trace)[0]), (6, "old"), "{then}");
        let launches = call_names(&trace).into_iter().filter(|&name| name == "cudaLaunchKernel");
        assert_eq!(launches.count(), if flags.is_empty() { 6 } else { 0 }, "{then}");
    }
}

#[test]
fn another_error_is_blamed_only_if_the_program_gave_up_at_it() {
    for ending in ["end:exit", "sync end:abort"] {
        let (folder, said) = run("", &format!("init launch:a malloc:50 {ending}"));
        assert_says(&said, "failed with cudaErrorMemoryAllocation (2), which cudaMalloc returned");
        assert!(!error(&folder).unwrap().is_sticky);
    }
    for script in [
        "malloc:50 end:return",
        "malloc:50 launch:a end:exit",
        "malloc:50 flushed malloc:4 end:abort",
        "malloc:50 flushed end:SIGTERM",
        "launch:endless query end:exit",
    ] {
        let (folder, said) = run("--all-calls", &format!("init {script}"));
        assert!(error(&folder).is_none() && !said.contains("failed with"), "{script}: {said}");
    }
}
