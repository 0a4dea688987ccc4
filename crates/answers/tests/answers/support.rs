//! Traces in memory, and a simulated program that makes them.

use std::sync::Arc;

use wavetap_answers::{Analysis, Combiner, Fault, Request, Stacks};
use wavetap_model::*;

pub const GPU: DeviceId = DeviceId(1);
pub const MICRO: u64 = 1000;
pub const MILLI: u64 = 1000 * MICRO;

pub struct Trace {
    pub catalog: Catalog,
    events: Vec<Vec<Event>>,
}

impl Trace {
    /// Several programs are the ranks of a job.
    pub fn of(programs: impl IntoIterator<Item = Program>) -> Trace {
        let events: Vec<_> = programs.into_iter().map(|program| program.events).collect();
        let size = events.len() as u32;
        let properties = [("cu_count".into(), 100)].into();
        let gpu = Device { properties, ..Device::unknown(GPU, DeviceKind::Gpu) };
        let process = |index| Process {
            id: ProcessId(index),
            pid: 7,
            rank: (size > 1).then_some(Rank { index, size: Some(size) }),
            devices: vec![Device::unknown(DeviceId(0), DeviceKind::Cpu), gpu.clone()],
            ..Process::default()
        };
        let processes = (0..size).map(process).collect();
        Trace { catalog: Catalog { processes, ..Catalog::default() }, events }
    }

    /// Gives each process's GPU a unique id.
    pub fn on_gpus(mut self, ids: impl IntoIterator<Item = u64>) -> Trace {
        for (process, id) in self.catalog.processes.iter_mut().zip(ids) {
            process.devices[1].properties.insert("unique_id".into(), id);
        }
        self
    }

    pub fn stacks(&self) -> Stacks {
        let request = Request { stacks: true, ..Request::default() };
        Combiner::of(self, request).unwrap().finish(&self.catalog).1
    }

    pub fn analyse(&self) -> Analysis {
        Analysis::of(self, Naming::default()).unwrap()
    }
}

impl Source for Trace {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Backwards, since nothing may rely on the order.
    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        let events = self.events[process.0 as usize].iter().rev();
        sink(&Vec::from_iter(events.filter(|event| kinds.contains(event.kind())).cloned()))
    }
}

pub fn faults(analysis: &Analysis) -> Vec<Fault> {
    analysis.findings.iter().map(|finding| finding.fault).collect()
}

/// The findings, with their shares in percent.
pub fn shares(analysis: &Analysis) -> Vec<(Fault, f64)> {
    analysis.findings.iter().map(|it| (it.fault, (100.0 * it.share.unwrap()).round())).collect()
}

pub fn range(name: &str, thread: u32, span: Span) -> Marker {
    Marker {
        span,
        name: name.into(),
        shape: MarkerShape::ThreadRange,
        domain: None,
        thread: Tid(thread),
        correlation: Correlation(0),
        parent: None,
        finished: true,
        arguments: Vec::new(),
    }
}

pub fn call(name: &str, thread: u32, span: Span, correlation: u64) -> Call {
    Call {
        span,
        api: if name.starts_with("nccl") { Api::Nccl } else { Api::CudaRuntime },
        name: name.into(),
        thread: Tid(thread),
        correlation: Correlation(correlation),
        parent: None,
        finished: true,
        detail: None,
    }
}

fn origin(correlation: u64) -> Origin {
    Origin { correlation: Some(Correlation(correlation)), thread: None }
}

pub fn kernel(name: &str, span: Span, correlation: u64) -> Kernel {
    let [mangled, demangled, truncated] = [name; 3].map(Name::from);
    let symbol =
        Symbol { id: SymbolId(1), mangled, demangled, truncated, code: Default::default() };
    Kernel { origin: origin(correlation), ..Kernel::new(span, Arc::new(symbol), 1, GPU) }
}

pub fn upload(span: Span, correlation: u64, is_pageable: bool) -> Transfer {
    Transfer {
        span,
        origin: origin(correlation),
        direction: Direction::HostToDevice,
        bytes: Some(1 << 20),
        from: Endpoint { device: DeviceId(0), address: None, pageable: Some(is_pageable) },
        to: Endpoint { device: GPU, address: None, pageable: None },
        stream: None,
        node: None,
    }
}

/// One thread and one stream. A launch takes 5 µs, and its work can start 3 µs after that.
#[derive(Default)]
pub struct Program {
    pub events: Vec<Event>,
    pub now: u64,
    /// When the GPU will have done all that it was given.
    pub drained: u64,
    calls: u64,
}

impl Program {
    pub fn of(events: impl IntoIterator<Item = Event>) -> Program {
        Program { events: events.into_iter().collect(), ..Program::default() }
    }

    pub fn analyse(self) -> Analysis {
        Trace::of([self]).analyse()
    }

    pub fn range(&mut self, name: &str, body: impl FnOnce(&mut Program)) {
        let start = self.now;
        self.now += 10;
        body(self);
        self.now += 10;
        self.events.push(Event::Marker(range(name, 1, Span::new(start, self.now))));
    }

    pub fn operator(&mut self, name: &str, body: impl FnOnce(&mut Program)) {
        self.range(name, body);
        let Some(Event::Marker(Marker { span, .. })) = self.events.pop() else { unreachable!() };
        let operator = call(name, 1, span, span.start.0 + (1 << 40));
        self.events.push(Event::Call(Call { api: Api::Operator, ..operator }));
    }

    pub fn call(&mut self, name: &str, nanos: u64) -> &mut Call {
        let span = Span::new(self.now, self.now + nanos);
        (self.now, self.calls) = (span.end.0, self.calls + 1);
        self.events.push(Event::Call(call(name, 1, span, self.calls)));
        let Some(Event::Call(call)) = self.events.last_mut() else { unreachable!() };
        call
    }

    fn enqueue(&mut self, nanos: u64) -> Span {
        let start = self.drained.max(self.now + 3 * MICRO);
        self.drained = start + nanos;
        Span::new(start, self.drained)
    }

    /// A kernel of the latest call.
    pub fn run(&mut self, name: &str, nanos: u64) -> &mut Kernel {
        let kernel = kernel(name, self.enqueue(nanos), self.calls);
        let (grid, workgroup) = (Some([1 << 20, 1, 1]), Some([256, 1, 1]));
        self.events.push(Event::Kernel(Kernel { grid, workgroup, ..kernel }));
        let Some(Event::Kernel(kernel)) = self.events.last_mut() else { unreachable!() };
        kernel
    }

    pub fn launch(&mut self, name: &str, nanos: u64) -> &mut Kernel {
        self.call("cudaLaunchKernel", 5 * MICRO);
        self.run(name, nanos)
    }

    pub fn upload(&mut self, nanos: u64, is_pageable: bool) {
        self.call("cudaMemcpyAsync", 5 * MICRO);
        let span = self.enqueue(nanos);
        self.events.push(Event::Transfer(upload(span, self.calls, is_pageable)));
    }

    /// A download to pageable memory, whose call returns only once it is done.
    pub fn read_back(&mut self) {
        let span = self.enqueue(2 * MICRO);
        self.call("cudaMemcpyAsync", span.end.0 + MICRO - self.now);
        let (direction, up) = (Direction::DeviceToHost, upload(span, self.calls, true));
        self.events.push(Event::Transfer(Transfer { direction, from: up.to, to: up.from, ..up }));
    }

    /// Has `thread` do `body`, while this one waits.
    pub fn on_thread(&mut self, thread: u32, body: impl FnOnce(&mut Program)) {
        let first = self.events.len();
        body(self);
        for event in &mut self.events[first..] {
            match event {
                Event::Call(call) => call.thread = Tid(thread),
                Event::Marker(marker) => marker.thread = Tid(thread),
                Event::Graph(graph) => graph.origin.thread = Some(Tid(thread)),
                _ => {}
            }
        }
    }

    pub fn wait(&mut self) {
        self.call("cudaStreamSynchronize", self.drained.saturating_sub(self.now) + 2 * MICRO);
    }

    pub fn graph(&mut self, step: GraphStep) {
        let origin = Origin { correlation: None, thread: Some(Tid(1)) };
        self.events.push(Event::Graph(Graph { span: Span::new(self.now, self.now), origin, step }));
    }

    /// A slow start, and then 20 steps that each end with a wait.
    pub fn training(mut step: impl FnMut(&mut Program, u64)) -> Program {
        let mut program = Program::default();
        program.launch("fill", 10 * MICRO);
        program.call("cudaMalloc", 50 * MILLI);
        program.now += 300 * MILLI;
        for number in 0..20 {
            program.range(&format!("step {number}"), |program| {
                step(program, number);
                program.wait();
            });
        }
        program
    }
}
