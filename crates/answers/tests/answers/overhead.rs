//! What recording costs is no finding.

use wavetap_answers::{Analysis, Fault};

use crate::support::*;

fn recorded_by(runtime: &str, program: Program) -> Analysis {
    let mut trace = Trace::of([program]);
    trace.catalog.processes[0].runtimes.push(runtime.into());
    trace.analyse()
}

const OURS: &str = "CUPTI 13 (libcupti.so.13)";

/// Each launch takes 5 µs, of which about 3 are taken to be CUPTI's.
fn launch_small(program: &mut Program, count: u64, between: u64) {
    for _ in 0..count {
        program.now += between;
        program.launch("small", 4 * MICRO);
    }
}

fn launches(between: u64) -> Program {
    Program::training(|program, _| launch_small(program, 200, between))
}

#[test]
fn a_loop_that_only_recording_makes_launch_bound_has_no_finding() {
    assert_eq!(faults(&recorded_by("CUPTI API 26", launches(2 * MICRO))), [Fault::LaunchBound]);
    let analysis = recorded_by(OURS, launches(2 * MICRO));
    assert_eq!(faults(&analysis), []);
    assert!(analysis.notes.iter().any(|note| note.contains("recording caused")));
}

#[test]
fn the_stake_is_a_share_of_the_step_as_it_would_be_with_no_recording() {
    let analysis = recorded_by(OURS, launches(10 * MICRO));
    let share = analysis.findings[0].share.unwrap();
    assert!((share - (1.0 - 4.0 / 11.7)).abs() < 0.02, "{share}");
}

#[test]
fn a_stall_after_a_wait_is_not_excused_by_the_launches_before_it() {
    let program = Program::training(|program, _| {
        program.now += 2 * MILLI;
        (0..500).for_each(|_| _ = program.launch("long", 20 * MICRO));
    });
    let stall = &recorded_by(OURS, program).findings[0];
    assert_eq!((stall.fault, (stall.share.unwrap() * 100.0).round()), (Fault::HostStall, 17.0));
}

#[test]
fn a_wait_that_recording_shortened_has_its_whole_length_at_stake() {
    // The launches take 1 ms, of which 660 µs are CUPTI's, and the wait takes 200 µs.
    let program = Program::training(|program, _| {
        program.now += 800 * MICRO;
        (0..200).for_each(|_| _ = program.launch("short", 6 * MICRO));
    });
    assert_eq!(shares(&recorded_by(OURS, program)), [(Fault::BlockingSync, 40.0)]);
}

#[test]
fn the_loop_is_not_excused_by_the_launches_that_warmed_up() {
    let mut program = Program::default();
    launch_small(&mut program, 5000, 10 * MICRO);
    (0..20).for_each(|_| program.range("step", |program| launch_small(program, 200, 10 * MICRO)));
    assert_eq!(shares(&recorded_by(OURS, program)), [(Fault::LaunchBound, 66.0)]);
}

/// Each `call` follows 4 ms of work. It begins `lead` before the end of that, and ends 1 ms after it.
fn allocating(call: &str, lead: u64) -> Program {
    Program::training(|program, _| {
        for _ in 0..2 {
            (0..200).for_each(|_| _ = program.launch("long", 20 * MICRO));
            program.now = program.drained - lead;
            program.call(call, lead + MILLI);
        }
        program.launch("last", MICRO);
    })
}

#[test]
fn a_call_that_waits_is_not_excused_by_the_launches_before_it_whatever_its_name() {
    let found = shares(&recorded_by(OURS, allocating("cudaFree", 2 * MILLI)));
    assert_eq!(found, [(Fault::AllocationInLoop, 20.0)]);
}

#[test]
fn what_is_excused_is_at_stake_in_no_finding() {
    // With no recording, each call would have begun 660 µs sooner, and the GPU idled for 340.
    let found = shares(&recorded_by(OURS, allocating("cudaMalloc", 0)));
    assert_eq!(found, [(Fault::AllocationInLoop, 8.0)]);
}
