//! Counter tracks.

use std::sync::Arc;

use serde_json::json;
use wavetap_formats::Options;
use wavetap_model::observed::Series;
use wavetap_model::*;

use super::readers::Timeline;
use super::{direct, timeline};
use crate::trace::*;

fn copy(bytes: u64, start: u64, end: u64) -> Event {
    let copy = transfer(Direction::HostToDevice, [CPU, GPU], start, end);
    Event::Transfer(Transfer { bytes: Some(bytes), ..copy })
}

fn take(address: u64, bytes: u64, at: u64) -> Event {
    let (device, address, bytes) = (Some(GPU), Some(address), Some(bytes));
    Event::Allocation(Allocation {
        device,
        address,
        bytes,
        ..allocation(MemoryAction::Allocate, at - 1, at)
    })
}

fn free(address: u64, at: u64) -> Event {
    Event::Allocation(Allocation {
        address: Some(address),
        ..allocation(MemoryAction::Free, at, at + 1)
    })
}

#[test]
fn bytes_are_exact_and_a_reused_address_has_its_new_size() {
    let scratch = |action, bytes, at| {
        Event::Allocation(Allocation { device: Some(GPU), bytes, ..allocation(action, at, at) })
    };
    let trace = Trace::of([
        copy(7, 15, 30),
        copy(100, 10, 20),
        copy(1, 40, 40),
        free(1, 50),
        take(1, 64, 40),
        free(1, 30),
        free(9, 35),
        take(2, 5, 20),
        take(1, 1000, 10),
        scratch(MemoryAction::ScratchAllocate, Some(10), 1),
        scratch(MemoryAction::ScratchAllocate, Some(30), 2),
        scratch(MemoryAction::ScratchFree, None, 3),
    ]);
    let timeline = timeline(&trace, direct());
    assert_eq!(
        timeline.series("COPY BYTES to Agent [1] (GPU)"),
        json!([[10, 100], [15, 107], [20, 7], [30, 0], [40, 1], [40, 0]])
    );
    assert_eq!(
        timeline.series("ALLOCATE BYTES on Agent [1] (GPU)"),
        json!([[10, 1000], [20, 1005], [30, 5], [40, 69], [50, 5]])
    );
    assert_eq!(
        timeline.series("SCRATCH MEMORY on Agent [1] (GPU)"),
        json!([[1, 10], [2, 30], [3, 0]])
    );
}

#[test]
fn each_kernel_has_its_own_values_and_each_instance_its_readings() {
    let counter = Arc::new(Counter::named(CounterId(1), "SQ_WAVES"));
    let value = |xcc, value| CounterValue {
        counter: counter.clone(),
        instance: Instance { xcc: Some(xcc), ..Instance::default() },
        value,
    };
    let counted =
        |name, counters, at| Event::Kernel(Kernel { counters, ..kernel(1, name, at, at + 10) });
    let reading = |at, value| {
        Event::Reading(Reading { time: Time(at), owner: Owner::Device(GPU), dispatch: None, value })
    };
    let trace = Trace::of([
        counted("second", vec![value(0, Some(0.25))], 20),
        counted("first", vec![value(0, Some(1.0)), value(1, Some(2.0))], 10),
        counted("failed", vec![value(0, None)], 40),
        reading(6, value(1, Some(-2.0))),
        reading(5, value(1, Some(1.5))),
    ]);
    let timeline = timeline(&trace, direct());
    assert_eq!(
        timeline.series("Agent [1] PMC SQ_WAVES"),
        json!([[10, 3], [20, 0], [20, 0.25], [30, 0]])
    );
    assert_eq!(timeline.series("SQ_WAVES XCC [1] on Agent [1] (GPU)"), json!([[5, 1.5], [6, -2]]));
    assert_eq!(timeline.slice("first").args["SQ_WAVES"], 3.0);
    assert_eq!(timeline.slice("failed").args.get("SQ_WAVES"), None);
}

#[test]
fn a_gap_in_a_gpus_metrics_is_drawn_as_zero() {
    let counter = Arc::new(Series::SmActive.counter(CounterId(1)));
    let reading = |(at, value)| {
        let value = CounterValue { counter: counter.clone(), instance: Instance::default(), value };
        Event::Reading(Reading { time: Time(at), owner: Owner::Device(GPU), dispatch: None, value })
    };
    let trace = Trace::of([(5, Some(80.0)), (9, None), (12, Some(70.0))].map(reading));
    let drawn = timeline(&trace, direct()).series("sm_active on Agent [1] (GPU)");
    assert_eq!(drawn, json!([[5, 80], [9, 0], [12, 70]]));
}

#[test]
fn a_part_starts_with_the_values_that_the_last_one_left() {
    let ranges = (10..200).map(|at| range("step", at, at));
    let trace = Trace::of(ranges.chain([take(1, 64, 5)]));
    let output = trace.write(Options { split_bytes: Some(5000), ..direct() });
    let part = Timeline::read(&output.file("results.2.pftrace"));
    assert_eq!(
        part.series("ALLOCATE BYTES on Agent [1] (GPU)"),
        json!([[part.slices[0].start, 64]])
    );
}
