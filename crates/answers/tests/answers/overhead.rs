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
fn launches(between: u64) -> Program {
    Program::training(|program, _| {
        for _ in 0..200 {
            program.now += between;
            program.launch("small", 4 * MICRO);
        }
    })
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
    assert!((share - (1.0 - 4.0 / 11.75)).abs() < 0.02, "{share}");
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
