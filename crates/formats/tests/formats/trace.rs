//! A trace held in memory, and events to fill it with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use wavetap_formats::output::Template;
use wavetap_formats::{Format, Options, convert};
use wavetap_model::*;

pub const PID: u32 = 400;
pub const CPU: DeviceId = DeviceId(0);
/// Second among the devices, so that its id and its index differ.
pub const GPU: DeviceId = DeviceId(4);

#[derive(Default)]
pub struct Trace {
    pub catalog: Catalog,
    pub events: Vec<Vec<Event>>,
    /// Whether reading fails after the last event.
    pub damaged: bool,
}

impl Trace {
    pub fn of(events: impl IntoIterator<Item = Event>) -> Trace {
        Trace::default().with(process(PID), events)
    }

    pub fn with(mut self, mut process: Process, events: impl IntoIterator<Item = Event>) -> Trace {
        let events = Vec::from_iter(events);
        process.id = ProcessId(self.events.len() as u32);
        for event in &events {
            process.counts.entry(event.kind()).or_default().kept += 1;
        }
        self.catalog.processes.push(process);
        self.events.push(events);
        self
    }

    /// Converts into a new folder, with the prefix `out`.
    pub fn write(&self, options: Options) -> Output {
        let output = Output(TempDir::new().unwrap());
        convert(self, &output.aim(options)).unwrap();
        output
    }
}

impl Source for Trace {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        let events = self.events[process.0 as usize].iter();
        let wanted: Vec<_> = events.filter(|event| kinds.contains(event.kind())).cloned().collect();
        wanted.chunks(64).try_for_each(sink)?;
        if self.damaged { Err(Error::new(Path::new("trace"), "damaged")) } else { Ok(()) }
    }
}

pub struct Output(pub TempDir);

impl Output {
    pub fn aim(&self, options: Options) -> Options {
        let (directory, prefix) = (Template::literal(self.0.path()), Template::literal("out"));
        Options { directory, prefix, ..options }
    }

    pub fn file(&self, suffix: &str) -> PathBuf {
        self.0.path().join(format!("out_{suffix}"))
    }

    pub fn text(&self, suffix: &str) -> String {
        std::fs::read_to_string(self.file(suffix)).unwrap()
    }

    pub fn database(&self) -> PathBuf {
        self.file("results.db")
    }
}

pub fn csv_with_stats() -> Options {
    Options { formats: Format::Csv.into(), stats: true, ..Options::default() }
}

/// Text that breaks writers which do not quote.
pub fn awkward_names() -> Vec<String> {
    let short = [
        "",
        "say \"hi\"",
        "\"",
        "a,b",
        "two\nlines\r\n",
        "nul\0inside",
        "bell\x07 escape\x1b[2J delete\x7f",
        "it's'); DROP TABLE rocpd_string; --",
        "back\\slash {{guid}} ?1",
        "größe 核 🌊",
    ];
    short.into_iter().map(String::from).chain(["x\",".repeat(34_000)]).collect()
}

pub fn process(pid: u32) -> Process {
    Process {
        host: Host { name: "node".into(), boot_id: "boot".into(), ..Host::default() },
        pid,
        parent_pid: Some(7),
        command: vec!["/opt/bin/train".into(), "--fast".into()],
        span: Span::new(1, 1_000_000),
        devices: vec![device(CPU, DeviceKind::Cpu, 0), device(GPU, DeviceKind::Gpu, 1)],
        ..Process::default()
    }
}

pub fn device(id: DeviceId, kind: DeviceKind, index: u32) -> Device {
    Device {
        id,
        kind,
        index,
        kind_index: 0,
        name: format!("{kind:?}"),
        vendor: "vendor".into(),
        product: "product".into(),
        model: String::new(),
        label: None,
        properties: Default::default(),
    }
}

pub fn marker(name: &str, shape: MarkerShape, start: u64, end: u64) -> Marker {
    Marker {
        span: Span::new(start, end),
        name: name.into(),
        shape,
        domain: None,
        thread: Tid(PID),
        correlation: Correlation(start),
        parent: None,
        finished: true,
        arguments: Vec::new(),
    }
}

pub fn range(name: &str, start: u64, end: u64) -> Event {
    Event::Marker(marker(name, MarkerShape::ThreadRange, start, end))
}

pub fn call(api: Api, name: &str, start: u64, end: u64) -> Call {
    Call {
        span: Span::new(start, end),
        api,
        name: name.into(),
        thread: Tid(PID),
        correlation: Correlation(start),
        parent: None,
        finished: true,
        detail: None,
    }
}

pub fn symbol(id: u32, name: &str, code: KernelCode) -> Arc<Symbol> {
    let (mangled, truncated) = (format!("_Z{id}.kd").into(), format!("k{id}").into());
    Arc::new(Symbol { id: SymbolId(id), mangled, demangled: name.into(), truncated, code })
}

/// A kernel of which as little is known as the model allows. So it is with the next two.
pub fn kernel(id: u32, name: &str, start: u64, end: u64) -> Kernel {
    let symbol = symbol(id, name, KernelCode::default());
    let (grid, workgroup) = (Some([64, 1, 1]), Some([64, 1, 1]));
    Kernel { grid, workgroup, ..Kernel::new(Span::new(start, end), symbol, start, GPU) }
}

pub fn transfer(direction: Direction, ends: [DeviceId; 2], start: u64, end: u64) -> Transfer {
    let [from, to] = ends.map(|device| Endpoint { device, address: None, pageable: None });
    let (span, origin) = (Span::new(start, end), Origin::default());
    Transfer { span, origin, direction, bytes: None, from, to, stream: None, node: None }
}

pub fn allocation(action: MemoryAction, start: u64, end: u64) -> Allocation {
    let (span, origin) = (Span::new(start, end), Origin::default());
    Allocation {
        span,
        origin,
        action,
        device: None,
        address: None,
        bytes: None,
        stream: None,
        queue: None,
        flags: None,
    }
}

/// A CUDA program that does one of everything, with all that can be known of it.
pub fn tour() -> Trace {
    let origin = |id| Origin { correlation: Some(Correlation(id)), thread: Some(Tid(PID + 1)) };
    let node = Some(GraphNode { executable: GraphId(5), node: NodeId(6) });
    let (stream, device, bytes) = (Some(StreamId(3)), Some(GPU), Some(4096));
    let code =
        KernelCode { static_lds: Some(16), vector_registers: Some(32), ..Default::default() };
    let launch = Some(Correlation(20));
    Trace::of([
        Event::Marker(Marker {
            domain: Some("NCCL".into()),
            finished: false,
            ..marker("step", MarkerShape::ThreadRange, 10, 900)
        }),
        Event::Marker(marker("epoch", MarkerShape::ProcessRange, 11, 800)),
        Event::Marker(marker("tick", MarkerShape::Mark, 12, 12)),
        Event::Call(call(Api::MarkerControl, "roctxProfilerResume", 13, 13)),
        Event::Call(Call {
            parent: Some(Correlation(10)),
            ..call(Api::CudaRuntime, "cudaLaunchKernel", 20, 30)
        }),
        Event::Call(Call {
            correlation: Correlation(20),
            parent: launch,
            ..call(Api::CudaDriver, "cuLaunchKernel", 22, 28)
        }),
        Event::Call(Call { finished: false, ..call(Api::CudaRuntime, "cudaFree", 700, 900) }),
        Event::Kernel(Kernel {
            origin: origin(20),
            symbol: symbol(2, "add(int*)", code),
            dispatch: 1,
            queue: Some(QueueId(9)),
            stream,
            grid: Some([1 << 33, 2, 3]),
            workgroup: Some([128, 4, 1]),
            lds: Some(600),
            scratch: Some(8),
            node,
            ..kernel(2, "", 100, 200)
        }),
        Event::Transfer(Transfer {
            origin: origin(40),
            bytes,
            stream,
            node,
            from: Endpoint { device: CPU, address: Some(0x100), pageable: Some(true) },
            to: Endpoint { device: GPU, address: Some(0x200), pageable: None },
            ..transfer(Direction::HostToDevice, [CPU, GPU], 150, 250)
        }),
        Event::Transfer(transfer(Direction::Fill, [GPU, GPU], 400, 500)),
        Event::Allocation(Allocation {
            origin: origin(50),
            device,
            address: Some(0xab00),
            bytes,
            ..allocation(MemoryAction::VirtualAllocate, 50, 60)
        }),
        Event::Allocation(Allocation {
            device,
            address: Some(0xab00),
            bytes,
            ..allocation(MemoryAction::Free, 70, 75)
        }),
        Event::Graph(Graph {
            span: Span::new(80, 80),
            origin: origin(80),
            step: GraphStep::NodeAdded { node: NodeId(6) },
        }),
    ])
}

/// Events whose threads, queues, streams, code objects or devices the catalog does not have.
pub fn orphans() -> Trace {
    let unloaded = KernelCode { code_object: Some(CodeObjectId(8)), ..KernelCode::default() };
    let events = [
        Event::Kernel(kernel(1, "a", 10, 20)),
        Event::Kernel(Kernel { symbol: symbol(2, "b", unloaded), ..kernel(2, "", 30, 40) }),
        Event::Transfer(transfer(Direction::DeviceToHost, [GPU, CPU], 50, 60)),
        Event::Allocation(allocation(MemoryAction::Allocate, 70, 80)),
        Event::Call(Call { thread: Tid(999), ..call(Api::HipRuntime, "hipInit", 1, 2) }),
    ];
    Trace::default().with(Process { devices: Vec::new(), ..process(PID) }, events)
}
