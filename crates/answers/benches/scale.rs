//! The time and memory that it takes to analyse 16 million ranges, 7 million calls and 2 million
//! kernels. They are made up as they are read, so no file's decoding is counted.

use std::fs;
use std::sync::Arc;
use std::time::Instant;

use wavetap_answers::Analysis;
use wavetap_model::*;

const LAUNCHES: u64 = 2_000_000;
const PER_STEP: u64 = 1000;
const THREADS: u64 = 4;
/// From one launch to the next. Every kernel is shorter, so there is a gap after each.
const PERIOD: u64 = 10_000;

struct Job {
    catalog: Catalog,
    symbols: Vec<Arc<Symbol>>,
    ranges: Vec<Name>,
    calls: [Name; 2],
}

fn kernel_nanos(launch: u64) -> u64 {
    2000 + launch % 50 * 100
}

impl Job {
    fn new() -> Job {
        let symbol = |id| {
            let [mangled, demangled, truncated] = [(); 3].map(|_| format!("kernel_{id}").into());
            let (id, code) = (SymbolId(id), KernelCode::default());
            Arc::new(Symbol { id, mangled, demangled, truncated, code })
        };
        Job {
            catalog: Catalog { processes: vec![Process::default()], ..Catalog::default() },
            symbols: (0..200).map(symbol).collect(),
            ranges: (0..500).map(|id| format!("range {id}").into()).collect(),
            calls: ["hipLaunchKernel", "hipGetDevice"].map(Name::from),
        }
    }

    fn kernel(&self, launch: u64) -> Event {
        let start = launch * PERIOD + 5000;
        let span = Span::new(start, start + kernel_nanos(launch));
        let origin = Origin { correlation: Some(Correlation(launch * 4)), thread: None };
        let symbol = self.symbols[launch as usize % self.symbols.len()].clone();
        Event::Kernel(Kernel { origin, ..Kernel::new(span, symbol, launch, DeviceId(0)) })
    }

    /// Three or four calls in eight nested ranges, in the order of their ends, as in a capture.
    fn host(&self, launch: u64, events: &mut Vec<Event>) {
        let (start, thread) = (launch * PERIOD, Tid((launch / PER_STEP % THREADS) as u32));
        events.extend((0..3 + launch % 2).map(|call| {
            Event::Call(Call {
                span: Span::new(start + 1000 + call * 1000, start + 1900 + call * 1000),
                api: Api::HipRuntime,
                name: self.calls[usize::from(call > 0)].clone(),
                thread,
                correlation: Correlation(launch * 4 + call),
                parent: None,
                finished: true,
                detail: None,
            })
        }));
        let range = |name, span| {
            Event::Marker(Marker {
                span,
                name,
                shape: MarkerShape::ThreadRange,
                domain: None,
                thread,
                correlation: Correlation(0),
                parent: None,
                finished: true,
            })
        };
        events.extend((1..=8).rev().map(|depth| {
            let name = self.ranges[(launch + depth) as usize % self.ranges.len()].clone();
            range(name, Span::new(start + depth * 100, start + PERIOD - depth * 100))
        }));
        if launch % PER_STEP == PER_STEP - 1 {
            let span = Span::new(start + PERIOD - PER_STEP * PERIOD, start + PERIOD);
            events.push(range(format!("step {}", launch / PER_STEP).into(), span));
        }
    }
}

impl Source for Job {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, _: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        let mut events = Vec::new();
        for launch in 0..LAUNCHES {
            if kinds.contains(Kind::Kernel) {
                events.push(self.kernel(launch));
            }
            if kinds.contains(Kind::Call) {
                self.host(launch, &mut events);
            }
            if events.len() >= 1000 {
                sink(&events)?;
                events.clear();
            }
        }
        sink(&events)
    }
}

fn main() {
    let start = Instant::now();
    let analysis = Analysis::of(&Job::new(), Naming::default()).expect("there is room in TMPDIR");
    let seconds = start.elapsed().as_secs_f64();
    let exclusive: u64 = analysis.ranges.iter().map(|range| range.exclusive_ns).sum();
    assert_eq!(exclusive, (0..LAUNCHES).map(kernel_nanos).sum());

    let read = |file| fs::read_to_string(file).expect("this is Linux");
    let (status, schedule) = (read("/proc/self/status"), read("/proc/self/schedstat"));
    let number = |text: &str| text.split_whitespace().next()?.parse::<f64>().ok();
    let peak =
        status.split_once("VmHWM:").and_then(|(_, rest)| number(rest)).expect("it is listed");
    let cpu = number(&schedule).expect("it is listed") / 1e9;
    println!("{seconds:.1} s, {cpu:.1} s of CPU, {:.0} MB at the peak", peak / 1000.0);
}
