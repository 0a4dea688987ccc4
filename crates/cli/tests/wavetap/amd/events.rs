//! The barriers of HIP's events.

use std::time::Duration;

use serde_json::json;
use wavetap_harness::amd::Stack;
use wavetap_harness::readers;
use wavetap_model::{BarrierAction, Kind};

use super::Offer;
use crate::support::*;

#[test]
fn a_record_and_a_wait_are_timed_on_their_queues_by_either_route() {
    for route in ["queues", "sdk"] {
        let folder = Folder::new();
        let sim = Offer::Register.sim().route(route).slow_kernel(99, Duration::from_millis(200));
        let mut record = folder.record("-t default,events", Stack::current().program("events"));
        let event: u64 = stdout(&succeed(sim.apply(&mut record))).trim().parse().unwrap();
        let trace = folder.trace();
        assert_eq!(only(&trace.processes).kept(Kind::Barrier), 2, "{route}: {:#?}", trace.barriers);
        let kernel = |blocks| only(trace.kernels.iter().filter(|it| it.grid.unwrap()[0] == blocks));
        let barrier = |action| only(trace.barriers.iter().filter(|it| it.action == action));
        let (slow, after) = (kernel(99), kernel(1));
        let (record, wait) = (barrier(BarrierAction::Record), barrier(BarrierAction::Wait));

        for (barrier, kernel, call) in
            [(record, slow, "hipEventRecord"), (wait, after, "hipStreamWaitEvent")]
        {
            assert_eq!(&*trace.call_of(barrier.origin).name, call, "{route}");
            assert_eq!((barrier.queue, barrier.stream), (kernel.queue, kernel.stream), "{route}");
            assert_eq!((barrier.handle, barrier.device), (Some(event), Some(kernel.device)));
            assert!(barrier.span.end >= slow.span.end, "{route}: {barrier:?}");
        }
        assert_eq!(wait.source_queue, slow.queue, "{route}");
        assert!(wait.span.end <= after.span.start, "{route}: {wait:?} {after:?}");
    }
}

#[test]
fn hips_own_records_have_only_the_wait() {
    let folder = Folder::new();
    let sim = Offer::OnLoad.sim().route("activity").slow_kernel(99, Duration::from_millis(200));
    succeed(sim.apply(&mut folder.record("-t default,events", Stack::current().program("events"))));
    let trace = folder.trace();
    let wait = only(&trace.barriers);
    assert_eq!(&*trace.call_of(wait.origin).name, "hipStreamWaitEvent");
    assert!(wait.span.nanos() > 0 && wait.action == BarrierAction::Wait);
    assert_says(only(&trace.missing), "the barriers that record events");
}

#[test]
fn rocprofv3_writes_them_by_their_own_flag_and_with_hips_calls() {
    for (flag, count) in [("--hip-event-trace", 2), ("--hip-trace", 2), ("--kernel-trace", 0)] {
        let (folder, sim) =
            (Folder::new(), Offer::OnLoad.sim().slow_kernel(99, Duration::from_millis(200)));
        let mut command = folder.wavetap(&format!("rocprofv3 {flag} -o a --"));
        succeed(sim.apply(command.arg(Stack::current().program("events"))));
        let query = "SELECT count(DISTINCT name) FROM hip_events WHERE duration > 0";
        assert_eq!(readers::rows(&folder.join("a_results.db"), query), json!([[count]]), "{flag}");
    }
}

#[test]
fn an_sdk_that_lacks_them_says_so() {
    let sim = Offer::Register.sim().route("sdk").sdk_version(3);
    let folder = Folder::new();
    let output =
        succeed(sim.apply(&mut folder.record("-t events", Stack::current().program("events"))));
    assert_says(&stderr(&output), "this rocprofiler-sdk does not report them");
}
