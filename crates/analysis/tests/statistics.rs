//! Statistics against the same figures worked out the slow way.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wavetap_analysis::{Activity, Domain, Domains, Durations, Statistics};
use wavetap_model::*;

const HOUR: u64 = 3_600_000_000_000;

struct Trace(Catalog, Vec<Vec<Event>>);

impl Trace {
    fn new(events: Vec<Vec<Event>>) -> Trace {
        let process = |id| Process { id: ProcessId(id), ..Process::default() };
        let processes = (0..events.len() as u32).map(process).collect();
        Trace(Catalog { processes, ..Catalog::default() }, events)
    }
}

impl Source for Trace {
    fn catalog(&self) -> &Catalog {
        &self.0
    }

    fn read(&self, process: ProcessId, _: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        self.1[process.0 as usize].chunks(7).try_for_each(sink)
    }
}

fn call(api: Api, name: &str, nanos: u64) -> Event {
    Event::Call(Call {
        detail: None,
        span: Span::new(10, 10 + nanos),
        api,
        name: name.into(),
        thread: Tid(1),
        correlation: Correlation(1),
        parent: None,
        finished: true,
    })
}

fn kernel(demangled: &str, truncated: &str, nanos: u64) -> Event {
    let symbol = Symbol {
        id: SymbolId(1),
        mangled: "_Z".into(),
        demangled: demangled.into(),
        truncated: truncated.into(),
        code: KernelCode::default(),
    };
    Event::Kernel(Kernel {
        span: Span::new(0, nanos),
        origin: Origin::default(),
        symbol: Arc::new(symbol),
        dispatch: 1,
        device: DeviceId(1),
        queue: None,
        stream: None,
        grid: None,
        timed: true,
        range: None,
        counters: Vec::new(),
        workgroup: None,
        lds: None,
        scratch: None,
        node: None,
    })
}

fn copy(direction: Direction, bytes: Option<u64>, nanos: u64) -> Event {
    let end = Endpoint { device: DeviceId(1), address: None, pageable: None };
    let (span, origin) = (Span::new(0, nanos), Origin::default());
    let (from, to, stream, node) = (end, end, None, None);
    Event::Transfer(Transfer { span, origin, direction, bytes, from, to, stream, node })
}

fn of(events: &[Event], naming: Naming) -> Statistics {
    let mut statistics = Statistics::new(naming);
    statistics.add(events);
    statistics
}

fn totals(statistics: &Statistics, domains: Domains) -> Vec<(&str, u128)> {
    statistics.rows(domains).iter().map(|row| (row.name(), row.durations.total())).collect()
}

#[test]
fn an_empty_set_is_all_zeros() {
    let none = Durations::default();
    assert_eq!((none.count(), none.total(), none.min(), none.max()), (0, 0, 0, 0));
    assert_eq!((none.mean(), none.deviation(), none.percent_of(&none)), (0.0, 0.0, 0.0));
}

#[test]
fn a_nanosecond_of_spread_shows_among_hours() {
    let long: Durations = [5 * HOUR - 1, 5 * HOUR, 5 * HOUR + 1].into_iter().collect();
    assert_eq!((long.mean(), long.deviation()), (5.0 * HOUR as f64, 1.0));
}

#[test]
fn the_longest_durations_do_not_overflow() {
    let longest: Durations = [u64::MAX, u64::MAX - 2, u64::MAX - 4].into_iter().collect();
    assert_eq!(longest.total(), 3 * u128::from(u64::MAX - 2));
    assert_eq!(longest.deviation(), 2.0);
}

#[test]
fn rows_are_sorted_by_total_and_then_by_name() {
    let events = [("b", 5), ("c", 4), ("a", 5), ("c", 4)].map(|(name, ns)| kernel(name, "k", ns));
    let statistics = of(&events, Naming::default());
    assert_eq!(totals(&statistics, Domains::all()), [("c", 8), ("a", 5), ("b", 5)]);
    assert_eq!(
        totals(&of(&events, wavetap_model::Spelling::Truncated.into()), Domains::all()),
        [("k", 18)]
    );
}

#[test]
fn equal_names_stay_apart_across_activities() {
    let apis = [Api::HipRuntime, Api::CudaRuntime, Api::CudaDriver, Api::MarkerControl];
    let mut events = Vec::from(apis.map(|api| call(api, "same", 2)));
    events.push(kernel("same", "same", 9));
    let statistics = of(&events, Naming::default());

    let runtime = statistics.rows(Domain::Runtime.into());
    let runtime: Vec<_> = runtime.iter().map(|row| row.activity).collect();
    assert_eq!(runtime, [Activity::Call(Api::HipRuntime), Activity::Call(Api::CudaRuntime)]);
    let domains: Vec<_> = statistics.domains().iter().map(|(d, all)| (*d, all.total())).collect();
    let expected =
        [(Domain::Kernel, 9), (Domain::Runtime, 4), (Domain::Driver, 2), (Domain::Marker, 2)];
    assert_eq!(domains, expected);
}

#[test]
fn bytes_add_up_across_processes_where_they_are_known() {
    let up = |bytes| copy(Direction::HostToDevice, bytes, 3);
    let trace = Trace::new(vec![
        vec![up(Some(10)), up(None)],
        vec![up(Some(5)), copy(Direction::Fill, None, 1)],
    ]);
    let statistics = Statistics::of_trace(&trace, Naming::default()).unwrap();
    let rows = statistics.rows(Domains::all());
    let rows: Vec<_> =
        rows.iter().map(|row| (row.name(), row.durations.count(), row.bytes)).collect();
    assert_eq!(rows, [("host to device", 3, Some(15)), ("memset", 1, None)]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn the_deviation_is_that_of_the_differences(
        base in 0..100 * HOUR,
        offsets in vec(prop_oneof![0..4_u64, 0..HOUR], 2..40),
    ) {
        let durations: Durations = offsets.iter().map(|offset| base + offset).collect();
        // The variance is half the mean squared difference between two distinct members.
        let pairs = offsets.iter().flat_map(|a| offsets.iter().map(|b| u128::from(a.abs_diff(*b))));
        let squares: u128 = pairs.map(|difference| difference * difference).sum();
        let expected = (squares as f64 / (2 * offsets.len() * (offsets.len() - 1)) as f64).sqrt();
        prop_assert!((durations.deviation() - expected).abs() <= expected * 1e-15);
        prop_assert_eq!(durations.min(), base + offsets.iter().min().unwrap());
        prop_assert_eq!(durations.max(), base + offsets.iter().max().unwrap());
    }

    #[test]
    fn a_trace_pools_its_processes(processes in vec(vec(("[a-e]{0,2}", 0..HOUR), 0..30), 0..4)) {
        let mut expected = BTreeMap::<&str, Durations>::new();
        for (name, nanos) in processes.iter().flatten() {
            expected.entry(name).or_default().add(*nanos);
        }
        let event = |(name, nanos): &(String, u64)| call(Api::HipRuntime, name, *nanos);
        let events = processes.iter().map(|calls| calls.iter().map(event).collect());
        let trace = Trace::new(events.collect());
        let statistics = Statistics::of_trace(&trace, Naming::default()).unwrap();
        let rows = statistics.rows(Domains::all());
        prop_assert_eq!(rows.len(), expected.len());
        for row in rows {
            prop_assert_eq!(row.durations, expected[row.name()]);
        }
    }
}

#[test]
fn recursion_counts_once_in_either_order() {
    let frame = |(thread, start, end)| {
        let Event::Call(call) = call(Api::Python, "f", 0) else { unreachable!() };
        Event::Call(Call { thread: Tid(thread), span: Span::new(start, end), ..call })
    };
    let mut frames = [(1, 0, 100), (1, 10, 50), (1, 20, 30), (1, 60, 70), (1, 200, 205), (2, 0, 7)];
    for _ in 0..2 {
        let trace = Trace::new(vec![frames.map(frame).into()]);
        let statistics = Statistics::of_trace(&trace, Naming::default()).unwrap();
        let [row] = statistics.ranked(Domain::Python)[..] else { panic!() };
        assert_eq!((row.total_ns(), row.durations.total()), (112, 172));
        frames.sort_by_key(|&(thread, _, end)| (thread, end));
    }
}
