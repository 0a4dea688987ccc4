//! Traces that both kinds of timeline are tested on.

use proptest::collection::vec;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use wavetap_model::*;

use crate::trace::*;

/// A name, a start and an end.
pub type Interval = (String, u64, u64);

/// Events in no order, on a few threads and streams, that overlap and tie in every way.
pub fn crowd(count: usize) -> (Trace, Vec<Interval>) {
    let draws = vec((0..5, 0..2u32, 1..count as u64, 0..30u64), count);
    let draws = draws.new_tree(&mut TestRunner::new(crate::seeded(1))).unwrap().current();
    let mut intervals = Vec::new();
    let events = draws.into_iter().enumerate().map(|(number, (kind, home, start, nanos))| {
        let name = format!("event {}", number % 200);
        let (end, thread) = (if kind == 0 { start } else { start + nanos }, Tid(PID + home));
        intervals.push((name.clone(), start, end));
        let mark = |shape| Event::Marker(Marker { thread, ..marker(&name, shape, start, end) });
        match kind {
            0 => mark(MarkerShape::Mark),
            1 => mark(MarkerShape::ThreadRange),
            2 => mark(MarkerShape::ProcessRange),
            3 => Event::Call(Call { thread, ..call(Api::HipRuntime, &name, start, end) }),
            _ => Event::Kernel(Kernel {
                stream: Some(StreamId(home)),
                ..kernel(1, &name, start, end)
            }),
        }
    });
    let trace = Trace::of(events);
    intervals.sort();
    (trace, intervals)
}

/// What only some sources have.
pub fn rarities() -> Trace {
    let origin = Origin { correlation: Some(Correlation(5)), thread: Some(Tid(PID)) };
    let (device, queue) = (Some(GPU), Some(QueueId(1)));
    let scratch = allocation(MemoryAction::ScratchAllocate, 40, 45);
    Trace::of([
        Event::GraphLaunch(GraphLaunch {
            span: Span::new(10, 15),
            origin,
            executable: GraphId(3),
            device,
            queue,
            kernels: Some(2),
        }),
        Event::Barrier(Barrier {
            span: Span::new(20, 25),
            origin,
            action: BarrierAction::Wait,
            device,
            queue,
            stream: None,
            handle: Some(0x70),
            source_queue: None,
        }),
        Event::Paging(Paging {
            span: Span::new(30, 35),
            action: PagingAction::Migration,
            cause: Some("PREFETCH".into()),
            thread: None,
            device,
            from: Some(CPU),
            address: None,
            bytes: Some(4096),
        }),
        Event::Allocation(Allocation { origin, device, queue, ..scratch }),
        Event::Kernel(Kernel { timed: false, ..kernel(1, "untimed", 0, 0) }),
    ])
}

/// Two ranks with one pid and the same events, on hosts that booted at the given times.
pub fn two_hosts(boots: [Option<i64>; 2]) -> Trace {
    (0..).zip(boots).fold(Trace::default(), |trace, (index, wall_offset)| {
        let host = Host { name: format!("node{index}"), wall_offset, ..Host::default() };
        let rank = Some(Rank { index, size: Some(2) });
        let origin = Origin { correlation: Some(Correlation(10)), thread: Some(Tid(PID + 1)) };
        let events = [
            Event::Call(Call { thread: Tid(PID + 1), ..call(Api::HipRuntime, "launch", 10, 20) }),
            Event::Kernel(Kernel { origin, ..kernel(1, "work", 30, 40) }),
        ];
        trace.with(Process { host, rank, ..process(PID) }, events)
    })
}

/// More names than either writer keeps, and then a kernel that runs twice.
pub fn wordy() -> Trace {
    let ranges = (1..=52).map(|at| range(&format!("{at:02}{}", "x".repeat(1_000_000)), at, at));
    Trace::of(ranges.chain([100, 200].map(|at| Event::Kernel(kernel(1, "late", at, at + 1)))))
}
