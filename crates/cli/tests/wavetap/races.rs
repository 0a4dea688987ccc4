//! What must hold when threads, forks, pauses and full rings meet.

use std::time::Duration;

use wavetap_harness::amd::{Sim, Stack};

use crate::support::*;

#[test]
fn a_second_threads_exit_waits_for_the_last_flush_too() {
    let (folder, sim) = (Folder::new(), Sim::new().slow_kernel(99, Duration::from_millis(300)));
    succeed(sim.apply(&mut folder.record("--strict", Stack::current().program("two_exits"))));
    assert_eq!(only(folder.trace().kernels).grid.unwrap()[0], 99);
}

fn with_full_ring(device_names: &str) -> Trace {
    let folder = Folder::new();
    succeed(folder.record("-t markers", life_program("full_ring")).arg(device_names));
    folder.trace()
}

#[test]
fn a_ring_that_is_full_of_events_still_takes_ends_and_metadata() {
    let trace = with_full_ring("1000");
    assert_says(only(&trace.missing), "of 200001 markers");
    assert!(trace.marker("outer").finished);
    assert_eq!(only(trace.processes[0].thread_names.values()), "named when full");
}

#[test]
fn metadata_that_find_no_room_at_all_are_counted() {
    let trace = with_full_ring("20000");
    assert!(trace.processes[0].thread_names.is_empty());
    assert_says(&trace.missing.join("\n"), "could not get a ring or room in it");
}

#[test]
fn a_pause_hides_the_right_ranges_at_any_depth() {
    let folder = Folder::new();
    let output = succeed(&mut folder.record("--strict -t markers", marker_program("depths.c")));
    let mut trace = folder.trace();
    assert!(trace.markers.iter().all(|range| range.finished));
    trace.markers.sort_by_key(|range| (range.span.end, std::cmp::Reverse(range.span.start)));
    assert_eq!(trace.marker_names(), Vec::from_iter(stdout(&output).lines()));
}

#[test]
fn a_child_can_use_chosen_ranges_and_sections_whenever_it_was_forked() {
    let program = life_program("fork_locks");
    succeed(Folder::new().record("-t markers --range chosen", &program).arg("ranges"));
    let folder = Folder::new();
    let mut command = folder.wavetap("rocprofv3 --kokkos-trace --");
    succeed(command.arg(program).arg("sections"));
}
