//! A made-up job, whose events are made as they are read. The benchmark uses it too.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use wavetap_model::observed::Series;
use wavetap_model::*;

/// More digits than a float holds.
pub const START: u64 = 12_345_678_901_234_567;
pub const LAUNCHES: u64 = 12;
const PERIOD: u64 = 100_000;
pub const STEP_NANOS: u64 = (LAUNCHES + 8) * PERIOD;
pub const EVENTS_IN_STEP: u64 = LAUNCHES * 4 + 3;

/// A step is a range `step N`, around [`LAUNCHES`] layers and an all-reduce. A layer is a range
/// with two calls in it, of which the first launches a kernel. The last rank's kernels are slower.
pub struct Job {
    pub catalog: Catalog,
    steps: u64,
    /// Layers take these in turn, for their ranges and kernels. With none, each has a new name.
    symbols: Vec<Arc<Symbol>>,
    has_counters: bool,
    /// Whether the metrics of the steps are busy, idle and not sampled in turn.
    pub has_bursts: bool,
    /// Whether the call of each all-reduce says which one it is.
    pub numbers_collectives: bool,
}

pub fn symbol(name: &str) -> Arc<Symbol> {
    let [mangled, demangled, truncated] = [(); 3].map(|()| name.into());
    Arc::new(Symbol { id: SymbolId(1), mangled, demangled, truncated, code: KernelCode::default() })
}

fn noise(seed: u64) -> u64 {
    FixedState::default().hash_one(seed)
}

impl Job {
    pub fn new(ranks: u32, steps: u64, names: &[&str]) -> Job {
        let each = [
            (Kind::Marker, LAUNCHES + 1),
            (Kind::Call, 2 * LAUNCHES + 1),
            (Kind::Kernel, LAUNCHES + 1),
        ];
        let process = |index| Process {
            id: ProcessId(index),
            pid: 100 + index,
            rank: Some(Rank { index, size: Some(ranks) }),
            span: Span::new(START, START + steps * STEP_NANOS),
            counts: each.map(|(kind, count)| (kind, Count { kept: count * steps, lost: 0 })).into(),
            ..Process::default()
        };
        let catalog =
            Catalog { processes: (0..ranks).map(process).collect(), ..Catalog::default() };
        let symbols = names.iter().map(|name| symbol(name)).collect();
        Job {
            catalog,
            steps,
            symbols,
            has_counters: false,
            has_bursts: false,
            numbers_collectives: false,
        }
    }

    #[allow(dead_code, reason = "the benchmark has no counters")]
    pub fn with_counters(mut self) -> Job {
        for process in &mut self.catalog.processes {
            process
                .counts
                .insert(Kind::Counter, Count { kept: 2 * process.kept(Kind::Kernel), lost: 0 });
        }
        Job { has_counters: true, ..self }
    }

    /// The SMs, the tensor cores and the memory are always as busy.
    #[allow(dead_code, reason = "the benchmark has no metrics")]
    pub fn with_metrics(mut self) -> Job {
        for process in &mut self.catalog.processes {
            process.counts.insert(Kind::Reading, Count { kept: 8 * self.steps, lost: 0 });
        }
        self
    }

    fn step(&self, rank: u32, step: u64, events: &mut Vec<Event>) {
        let start = START + step * STEP_NANOS;
        let is_slow = rank > 0 && rank as usize + 1 == self.catalog.processes.len();
        if self.catalog.has(Kind::Reading) {
            let values = Series::METRICS.into_iter().zip([80.0, 40.0, 3e11, 2e11]);
            for (nth, (series, value)) in values.enumerate() {
                let counter = series.counter(CounterId(nth as u64 + 1));
                let means = [Some(value), Some(0.0), None];
                let mean = means[if self.has_bursts { step as usize % 3 } else { 0 }];
                events.push(reading(counter.clone(), start + 1, Some(value)));
                events.push(reading(counter, start + STEP_NANOS, mean));
            }
        }
        let mut free = 0;
        for layer in 0..LAUNCHES {
            let (at, serial) = (start + layer * PERIOD, step * (LAUNCHES + 1) + layer);
            let jitter = |nth| noise(serial << 16 | u64::from(rank) << 2 | nth) % 4000;
            let turn = layer as usize % self.symbols.len().max(1);
            let new = || symbol(&format!("k{:x}_{:x}", noise(serial), noise(!serial)));
            let symbol = self.symbols.get(turn).cloned().unwrap_or_else(new);
            events.push(range(symbol.demangled.clone(), at + 100, at + 90_000 + jitter(0)));
            events.push(call("hipLaunchKernel", at + 1000, 4000 + jitter(1), serial * 2));
            events.push(call("hipGetDevice", at + 20_000 + jitter(2), 300, serial * 2 + 1));
            let nanos = (20_000 * (turn as u64 % 3 + 1) + jitter(3)) * (1 + u64::from(is_slow));
            let begin = (at + 10_000 + jitter(1)).max(free);
            free = begin + nanos;
            events.push(self.kernel(symbol, Span::new(begin, free), serial * 2, turn));
        }
        let (at, serial) = (start + LAUNCHES * PERIOD, step * (LAUNCHES + 1) + LAUNCHES);
        let span = Span::new(free.max(at + 10_000), start + 14 * PERIOD);
        events.push(call("hipLaunchKernel", at, 4000, serial * 2));
        if let Some(Event::Call(call)) = events.last_mut().filter(|_| self.numbers_collectives) {
            let collective = Some(Collective {
                communicator: 0xabc,
                sequence: Some(step + 100),
                operation: "AllReduce".into(),
                bytes: Some(64 << 20),
                rank: Some(rank),
                ranks: Some(self.catalog.processes.len() as u32),
            });
            call.detail = Some(CallDetail { collective, ..CallDetail::default() }.into());
        }
        events.push(self.kernel(symbol("ncclDevKernel_AllReduce"), span, serial * 2, 2));
        events.push(range(format!("step {step}").into(), start, start + STEP_NANOS));
    }

    /// The first three names are bound by memory, by compute and by latency.
    fn kernel(&self, symbol: Arc<Symbol>, span: Span, correlation: u64, turn: usize) -> Event {
        let shares = [[8.0, 90.0], [85.0, 20.0], [3.0, 6.0]][turn % 3];
        let counter = |(id, (name, share))| CounterValue {
            counter: Counter::named(CounterId(id), name).into(),
            instance: Instance::default(),
            value: Some(share),
        };
        let counters = (0..).zip(["vector_percent", "memory_percent"].into_iter().zip(shares));
        Event::Kernel(Kernel {
            origin: Origin { correlation: Some(Correlation(correlation)), thread: Some(Tid(1)) },
            stream: Some(StreamId(7)),
            grid: Some([1 << 20, 1, 1]),
            workgroup: Some([256, 1, 1]),
            counters: counters.filter(|_| self.has_counters).map(counter).collect(),
            ..Kernel::new(span, symbol, correlation, DeviceId(0))
        })
    }
}

/// Of the first GPU.
pub fn reading(counter: Counter, time: u64, value: Option<f64>) -> Event {
    let value = CounterValue { counter: Arc::new(counter), instance: Instance::default(), value };
    Event::Reading(Reading {
        time: Time(time),
        owner: Owner::Device(DeviceId(0)),
        dispatch: None,
        value,
    })
}

fn range(name: Name, start: u64, end: u64) -> Event {
    Event::Marker(Marker {
        span: Span::new(start, end),
        name,
        shape: MarkerShape::ThreadRange,
        domain: None,
        thread: Tid(1),
        correlation: Correlation(0),
        parent: None,
        finished: true,
        arguments: Vec::new(),
    })
}

fn call(name: &str, start: u64, nanos: u64, correlation: u64) -> Event {
    Event::Call(Call {
        span: Span::new(start, start + nanos),
        api: Api::HipRuntime,
        name: name.into(),
        thread: Tid(1),
        correlation: Correlation(correlation),
        parent: None,
        finished: true,
        detail: None,
    })
}

impl Source for Job {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        self.read_during(process, kinds, Span::ALL, sink)
    }

    fn skipping(&self, _: ProcessId) -> Skipping {
        Skipping::ByIndex
    }

    fn read_during(
        &self,
        process: ProcessId,
        kinds: Kinds,
        span: Span,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let [first, last] =
            [span.start, span.end].map(|it| it.0.saturating_sub(START) / STEP_NANOS);
        (first.saturating_sub(1)..self.steps.min(last + 1)).try_for_each(|step| {
            let mut events = Vec::new();
            self.step(process.0, step, &mut events);
            events.retain(|event| kinds.contains(event.kind()));
            sink(&events)
        })
    }
}
