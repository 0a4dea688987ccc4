//! Attaching to CUDA programs, on a stand-in for CUPTI. `testing/nvidia` has the real ones.

use wavetap_harness::nvidia::cuda_script;

use super::{Running, fail};
use crate::nvidia_callbacks::{call_names, kernel_names};
use crate::support::*;

fn start(folder: &Folder, script: &str) -> Running {
    Running::start(folder.command(cuda_script()).args(script.split(' ')))
}

#[test]
fn a_detach_finalises_cupti_as_a_wait_returns() {
    let folder = Folder::new();
    let mut program = start(&folder, "init repeat:launch:a,sync serve");
    for round in 1..=2 {
        let attached = folder.attached(program.pid(), "--strict");
        let (trace, _) = attached.until(|trace| trace.kernels.len() > 10).enter();
        assert!(call_names(&trace).contains(&"cudaDeviceSynchronize"));
        assert_eq!(program.ask("state"), format!("{round} finalised, 0 subscribed, 0 enabled"));
        wait_until(|| program.holdings()[2] == 0);
    }
    program.finish();
}

#[test]
fn a_detach_from_an_idle_program_disables_everything() {
    let folder = Folder::new();
    let mut program = start(&folder, "init serve");
    let attached = folder.attached(program.pid(), "--strict");
    program.ask("launch:a replay");
    assert_eq!(kernel_names(&attached.enter().0), ["a", "first", "second"]);
    assert_eq!(program.ask("state"), "0 finalised, 0 subscribed, 0 enabled");

    // Graphs have now run with CUPTI disabled, after which to finalise it can hang.
    program.ask("repeat:sync");
    folder.attached(program.pid(), "--strict").until(|trace| !trace.calls.is_empty()).enter();
    assert_eq!(program.ask("state"), "0 finalised, 0 subscribed, 0 enabled");
    program.finish();
}

#[test]
fn cupti_is_left_alone_until_the_program_has_started_cuda() {
    const UNTOUCHED: &str = "0 finalised, 0 subscribed, 0 enabled";
    let folder = Folder::new();
    let mut program = start(&folder, "serve");
    let attached = folder.attached(program.pid(), "--strict");
    assert_eq!(program.ask("sleep:300 state"), UNTOUCHED);
    assert_eq!(program.ask("init-driver sleep:500 state"), UNTOUCHED);
    program.ask("context repeat:launch:a");
    attached.until(|trace| !trace.kernels.is_empty()).enter();
    program.finish();
}

#[test]
fn a_busy_program_survives_cuptis_races_with_or_without_an_earlier_profiler() {
    for earlier in [&[][..], &["start-rival", "stop-rival"]] {
        let folder = Folder::new();
        let mut command = folder.command(cuda_script());
        command.arg("init").args(earlier).args(["repeat:instantiate,launch:a", "serve"]);
        let program = Running::start(command.env("STANDIN_BUSY", "1"));
        folder.attached(program.pid(), "").until(|trace| !trace.kernels.is_empty()).enter();
        program.finish();
    }
}

#[test]
fn a_program_with_no_primary_context_is_recorded() {
    let folder = Folder::new();
    let mut program = start(&folder, "init-driver serve");
    let attached = folder.attached(program.pid(), "--strict");
    program.ask("launch:a");
    assert_eq!(kernel_names(&attached.enter().0), ["a"]);
    program.finish();
}

#[track_caller]
fn assert_refused_for_a_rival(folder: &Folder, program: &Running) {
    let said = stderr(&fail(&mut folder.attach(program.pid(), "-d 100ms")));
    assert_says(&said, "is recording it through CUPTI. Attach when that has stopped");
    assert!(!folder.join(CAPTURE).exists());
}

#[test]
fn an_attach_fails_while_another_profiler_records_and_works_once_that_has_stopped() {
    let folder = Folder::new();
    let mut program = start(&folder, "init start-rival launch:theirs serve");
    assert_refused_for_a_rival(&folder, &program);
    assert_eq!(program.ask("launch:theirs stop-rival"), "2");

    let attached = folder.attached(program.pid(), "--strict");
    program.ask("launch:ours sync");
    let (trace, _) = attached.enter();
    assert_eq!(kernel_names(&trace), ["ours"]);
    assert_eq!(call_names(&trace), ["cudaLaunchKernel", "cudaDeviceSynchronize"]);
    assert_eq!(program.ask("state"), "0 finalised, 1 subscribed, 0 enabled");
    assert_eq!(program.ask("start-rival launch:theirs stop-rival"), "1");
    program.finish();
}

#[test]
fn a_profiler_that_takes_records_without_subscribing_keeps_them() {
    let folder = Folder::new();
    let mut program = start(&folder, "init start-rival:unsubscribed launch:theirs serve");
    assert_refused_for_a_rival(&folder, &program);
    assert_eq!(program.ask("launch:theirs stop-rival"), "2");
    assert_eq!(program.ask("state"), "0 finalised, 0 subscribed, 0 enabled");
    program.finish();
}

#[test]
fn a_profiler_that_starts_during_an_attach_is_given_cupti_and_named() {
    let folder = Folder::new();
    let mut program = start(&folder, "init serve");
    for _ in 0..2 {
        let attached = folder.attached(program.pid(), "");
        program.ask("launch:ours start-rival launch:theirs");
        let (trace, said) = attached.enter();
        assert_eq!(kernel_names(&trace), ["ours"]);
        assert_says(&said, "Another profiler (script) took over CUPTI");
        assert_eq!(program.ask("launch:theirs stop-rival"), "2");
    }
    program.finish();
}

#[test]
fn an_attach_fails_if_cupti_refuses() {
    let folder = Folder::new();
    let mut command = folder.command(cuda_script());
    let program = Running::start(command.args(["init", "serve"]).env("STANDIN_STATUS", "39"));
    let said = stderr(&fail(&mut folder.attach(program.pid(), "-d 100ms")));
    assert_says(&said, "a debugger has CUPTI. Run the program without it");
    program.finish();
}

#[test]
fn a_fatal_error_of_cupti_ends_the_recording_but_not_the_program() {
    let folder = Folder::new();
    let mut program = start(&folder, "init serve");
    let attached = folder.attached(program.pid(), "");
    program.ask("launch:kept flushed fatal: launch:unseen sync");
    let (trace, said) = attached.enter();
    assert_eq!(kernel_names(&trace), ["kept"]);
    assert_says(&said, "CUPTI stopped with the fatal error AN_ERROR (8). Nothing more");
    program.finish();
}

#[test]
fn launches_of_the_programs_exit_handlers_are_recorded() {
    let folder = Folder::new();
    let program = start(&folder, "init at-exit:launch:b at-exit:launch:a serve");
    let attached = folder.attached(program.pid(), "--strict");
    program.finish();
    assert_eq!(kernel_names(&attached.wait().0), ["a", "b"]);
}

#[test]
fn a_detach_from_a_forked_child_leaves_its_parents_cupti_alone() {
    let folder = Folder::new();
    let mut program = start(&folder, "init serve");
    let attached = folder.attached(program.pid(), "");
    let child = program.ask("fork").parse().unwrap();
    attached.enter();
    let inherited = program.ask("state");
    folder.attached(child, "").enter();
    assert_eq!(program.ask("state"), inherited);
    program.finish();
}
