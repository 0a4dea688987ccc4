//! A made-up PyTorch program with a little of everything, which ends in failure.

use wavetap_model::observed::{self, Series};
use wavetap_model::*;

use crate::job::{START, reading, symbol};

const MS: u64 = 1_000_000;
const STEPS: u64 = 20;
const STEP_NANOS: u64 = 10 * MS;
/// A garbage collection of this length comes before this step.
const STALL: (u64, u64) = (12, 150 * MS);
const GRAPH_KERNELS: u64 = 20;
const THREAD: Tid = Tid(7);
const GPU: DeviceId = DeviceId(0);
const GIB: f64 = (1u64 << 30) as f64;

/// It has no ranges. Each step has two products and an activation, and a graph runs after the last.
pub struct Training {
    catalog: Catalog,
    events: Vec<Event>,
}

impl Training {
    /// A product takes `product_nanos`, and in step 5 a tenth more.
    pub fn new(product_nanos: u64) -> Training {
        let mut all = Training { catalog: Catalog::default(), events: Vec::new() };
        // The only call inside another, which makes a second row of calls.
        all.call(Api::CudaRuntime, "cudaSetDevice", START, 3000);
        all.call(Api::CudaDriver, "cuCtxSetCurrent", START + 1000, 1000);
        let mut now = START + MS;
        for step in 0..STEPS {
            if step == STALL.0 {
                all.collect_garbage(now);
                now += STALL.1;
            }
            all.step(now, step, product_nanos + if step == 5 { product_nanos / 10 } else { 0 });
            now += STEP_NANOS;
        }
        let launch = all.call(Api::CudaRuntime, "cudaGraphLaunch", now, 20_000);
        for node in 0..GRAPH_KERNELS {
            all.kernel(&format!("node_{node}"), now + 30_000 + node * 2000, 1500, launch);
        }
        all.catalog.processes.push(all.process(now + MS));
        all
    }

    fn process(&self, end: u64) -> Process {
        let gpu = Device {
            vendor: "NVIDIA".into(),
            product: "NVIDIA H200".into(),
            properties: [("cu_count".into(), 132), ("local_mem_size".into(), 140 << 30)].into(),
            ..Device::unknown(GPU, DeviceKind::Gpu)
        };
        let mut process = Process {
            pid: THREAD.0,
            span: Span::new(START, end),
            ending: Ending::Exited(1),
            devices: vec![gpu],
            ..Process::default()
        };
        self.events.iter().for_each(|it| process.counts.entry(it.kind()).or_default().kept += 1);
        process
    }

    fn step(&mut self, start: u64, step: u64, product_nanos: u64) {
        self.call(Api::Python, "main (/home/me/train.py:12)", start, MS);
        let mut free = start + 100_000;
        for (layer, kernel) in ["gemm_up", "gemm_down"].into_iter().enumerate() {
            let at = start + 10_000 + layer as u64 * 100_000;
            self.call(Api::Python, &format!("nn.Module: Linear (fc{layer})"), at, 90_000);
            let launch = self.operator("aten::mm", "[[8192, 4096], [4096, 8192]]", at + 1000);
            self.kernel(kernel, free, product_nanos, launch);
            free += product_nanos + 1000;
        }
        let launch = self.operator("aten::relu", "[[8192, 8192]]", start + 300_000);
        self.kernel("void at::native::relu_kernel<4, c10::Half>(int)", free, 100_000, launch);
        let tensors = Counter {
            block: tensors::REPORTER.into(),
            ..Counter::named(CounterId(1), tensors::SERIES[0].0)
        };
        let bytes = if step == 9 { 100.0 * GIB } else { 20.0 * GIB };
        self.events.push(reading(tensors, start, Some(bytes)));
        self.events.push(reading(Series::Clock.counter(CounterId(2)), start, Some(1980.0)));
        self.slice(observed::STATE_TRACK, observed::RUNNING, start, MS, None);
        self.slice(observed::STATE_TRACK, observed::BLOCKED, start + MS, STEP_NANOS - MS, None);
    }

    fn collect_garbage(&mut self, start: u64) {
        let frame = |function: &str, line| StackFrame {
            function: function.into(),
            file: Some("/home/me/train.py".into()),
            line: Some(line),
        };
        let stack: Stack = [frame("main", 15), frame("keep_history", 40)].into();
        self.slice(observed::COLLECTION_TRACK, "generation 2", start, STALL.1, None);
        for sample in 0..STALL.1 / (10 * MS) {
            let at = start + sample * 10 * MS;
            self.slice(observed::STACK_TRACK, "keep_history", at, 10 * MS, Some(stack.clone()));
        }
    }

    /// Gives the launch inside it.
    fn operator(&mut self, name: &str, shapes: &str, start: u64) -> Correlation {
        self.call(Api::Operator, name, start, 50_000);
        let types = Vec::from_iter(shapes.split("], [").map(|_| "\"c10::BFloat16\"")).join(", ");
        let argument = |(name, value): (&str, &str)| Argument {
            name: name.into(),
            type_name: "".into(),
            value: value.into(),
        };
        let arguments =
            [("Input Dims", shapes), ("Input type", &format!("[{types}]"))].map(argument).into();
        if let Some(Event::Call(call)) = self.events.last_mut() {
            call.detail = Some(CallDetail { arguments, ..CallDetail::default() }.into());
        }
        self.call(Api::CudaRuntime, "cudaLaunchKernel", start + 10_000, 5000)
    }

    fn call(&mut self, api: Api, name: &str, start: u64, nanos: u64) -> Correlation {
        let correlation = Correlation(self.events.len() as u64 + 1);
        self.events.push(Event::Call(Call {
            span: Span::new(start, start + nanos),
            api,
            name: name.into(),
            thread: THREAD,
            correlation,
            parent: None,
            finished: true,
            detail: None,
        }));
        correlation
    }

    fn kernel(&mut self, name: &str, start: u64, nanos: u64, launch: Correlation) {
        let dispatch = self.events.len() as u64;
        self.events.push(Event::Kernel(Kernel {
            origin: Origin { correlation: Some(launch), thread: Some(THREAD) },
            stream: Some(StreamId(0)),
            ..Kernel::new(Span::new(start, start + nanos), symbol(name), dispatch, GPU)
        }));
    }

    fn slice(&mut self, track: &str, name: &str, start: u64, nanos: u64, stack: Option<Stack>) {
        self.events.push(Event::Slice(Slice {
            span: Span::new(start, start + nanos),
            owner: Owner::Thread(THREAD),
            track: track.into(),
            name: name.into(),
            attributes: Vec::new(),
            stack,
        }));
    }
}

impl Source for Training {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, _: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        sink(&Vec::from_iter(self.events.iter().filter(|it| kinds.contains(it.kind())).cloned()))
    }

    fn skipping(&self, _: ProcessId) -> Skipping {
        Skipping::ByIndex
    }
}
