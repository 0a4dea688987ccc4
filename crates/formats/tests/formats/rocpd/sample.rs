//! A trace that has all that rocpd can hold.

use std::sync::Arc;

use wavetap_model::*;

use crate::trace::*;

const STREAM: Option<StreamId> = Some(StreamId(3));
const QUEUE: Option<QueueId> = Some(QueueId(9));
const ORIGIN: Origin = Origin { correlation: Some(Correlation(20)), thread: Some(Tid(PID + 1)) };
const NODE: Option<GraphNode> = Some(GraphNode { executable: GraphId(5), node: NodeId(6) });

/// One of each event that rocpd can hold, with all that can be known of it, and with little.
pub fn everything() -> Trace {
    let mut process = process(PID);
    process.command.push("two words".into());
    process.host.wall_offset = Some(-5);
    process.environment.insert("NCCL_ALGO".into(), "Ring".into());
    process.rank = Some(Rank { index: 3, size: None });
    process.ending = Ending::Signalled(9);
    process.exec_count = 2;
    process.runtimes.push("CUPTI 13.0".into());
    process.thread_names.insert(Tid(PID + 1), "loader".into());
    process.stream_names.insert(StreamId(3), "copies".into());
    process.devices[1].label = Some("left".into());
    process.code_objects.push(CodeObject {
        id: CodeObjectId(1),
        device: GPU,
        uri: "memory://1".into(),
        load_base: u64::MAX - 9,
        load_size: 8,
        load_delta: -4,
        memory: Some((16, 32)),
    });
    process.watermark = Some(Time(77));
    process.counts.insert(Kind::Counter, Count { kept: 2, lost: 0 });
    process.counts.insert(Kind::Call, Count { kept: 0, lost: 4 });
    let mut trace = Trace::default().with(process, [host(), work(), driver(), readings()].concat());
    trace.catalog.warn(DiagnosticCode::FileDamaged, "A chunk was damaged.");
    trace.catalog.add_stored(Severity::Note, vec!["Only the last minute was kept.".into()]);
    trace.catalog.processes[0].pauses = vec![Span::new(20, 30), Span::new(50, 90)];
    trace
}

fn host() -> Vec<Event> {
    let argument = |name: &str, value: &str| Argument {
        name: name.into(),
        type_name: "void*".into(),
        value: value.into(),
    };
    let detail = CallDetail {
        arguments: vec![argument("stream", "0x1"), argument("buffer", "")],
        result: Some(u64::MAX),
        stream: STREAM,
        collective: Some(Collective {
            communicator: u64::MAX,
            sequence: Some(0),
            operation: "AllReduce".into(),
            bytes: None,
            rank: Some(3),
            ranks: Some(8),
        }),
    };
    let mut events = tour().events.remove(0);
    events.retain(|event| matches!(event, Event::Marker(_) | Event::Call(_)));
    let calls = [
        Call { detail: Some(detail.into()), ..call(Api::Nccl, "ncclAllReduce", 31, 32) },
        call(Api::Rccl, "ncclAllReduce", 33, 34),
        call(Api::CudaRuntime, "__cudaRegisterFatBinary", 35, 36),
        call(Api::HipCompiler, "__hipRegisterFatBinary", 37, 38),
        call(Api::HsaAmd, "hsa_amd_memory_lock", 39, 40),
        call(Api::Operator, "aten::mm", 41, 42),
        call(Api::other("ROCSHMEM_API"), "put", 43, 44),
    ];
    events.extend(calls.map(Event::Call));
    events
}

pub fn value(id: u64, xcc: Option<u16>, value: Option<f64>) -> CounterValue {
    let counter = Counter {
        description: "Counts.".into(),
        unit: "waves".into(),
        block: "SQ".into(),
        expression: "A + B".into(),
        ..Counter::named(CounterId(id), &format!("COUNTER_{id}"))
    };
    let instance = Instance { xcc, shader_engine: xcc.map(|_| 2), index: xcc.map(|_| 3) };
    CounterValue { counter: counter.into(), instance, value }
}

pub fn bare_kernel(name: &str, start: u64, end: u64) -> Kernel {
    let [mangled, demangled, truncated] = [name; 3].map(Name::from);
    let (id, code) = (SymbolId(start as u32), KernelCode::default());
    let symbol = Arc::new(Symbol { id, mangled, demangled, truncated, code });
    Kernel { stream: Some(StreamId(0)), ..Kernel::new(Span::new(start, end), symbol, start, GPU) }
}

fn work() -> Vec<Event> {
    let code = KernelCode {
        code_object: Some(CodeObjectId(1)),
        descriptor: Some(0x4000),
        entry_offset: Some(-64),
        static_lds: Some(0),
        vector_registers: Some(32),
        ..KernelCode::default()
    };
    let (origin, device, queue, stream) = (ORIGIN, Some(GPU), QUEUE, STREAM);
    let kernel = Kernel {
        origin,
        symbol: symbol(2, "void k2<int>(int*)", code),
        queue,
        stream,
        grid: Some([1 << 33, 2, 3]),
        workgroup: Some([128, 4, 1]),
        lds: Some(600),
        scratch: Some(0),
        node: NODE,
        range: Some("step".into()),
        counters: vec![
            value(1, Some(0), Some(2.5)),
            value(1, Some(1), Some(4.0)),
            value(2, None, None),
        ],
        ..bare_kernel("", 100, 200)
    };
    let copy = Transfer {
        origin,
        bytes: Some(4096),
        stream,
        node: NODE,
        from: Endpoint { device: CPU, address: Some(u64::MAX), pageable: Some(true) },
        ..transfer(Direction::HostToDevice, [CPU, GPU], 150, 250)
    };
    let (span, executable) = (Span::new(300, 310), GraphId(5));
    let (handle, source_queue) = (Some(0xe0), Some(QueueId(2)));
    let action = BarrierAction::Wait;
    let wait = Barrier { span, origin, action, device, queue, stream, handle, source_queue };
    let (span, action) = (Span::new(320, 330), BarrierAction::Record);
    let record = Barrier { span, action, device: None, handle: None, source_queue: None, ..wait };
    let mut events = vec![
        Event::Kernel(kernel),
        Event::Kernel(Kernel { timed: false, ..bare_kernel("untimed", 210, 210) }),
        Event::Transfer(copy),
        Event::Transfer(Transfer { stream, ..transfer(Direction::Fill, [GPU, GPU], 400, 500) }),
        Event::GraphLaunch(GraphLaunch {
            span,
            origin,
            executable,
            device,
            queue,
            kernels: Some(2),
        }),
        Event::Barrier(wait),
        Event::Barrier(record),
    ];
    for (action, start) in wavetap_formats::rocm::names::MEMORY_ACTIONS.into_iter().zip(50..) {
        let (address, bytes) = (Some(0xab00), Some(4096));
        let (queue, flags) =
            (queue.filter(|_| action.is_scratch()), action.is_scratch().then_some(2));
        let plain = allocation(action, start, 60);
        let full = Allocation { origin, device, address, bytes, stream, queue, flags, ..plain };
        events.push(Event::Allocation(full));
    }
    events
}

fn driver() -> Vec<Event> {
    let event = |start, action, from, address: Option<u64>, bytes| {
        let (span, cause) = (Span::new(start, 700), address.and(Some("PAGEFAULT_GPU".into())));
        let (thread, device) = (address.and(Some(Tid(PID))), Some(GPU));
        Event::Paging(Paging { span, action, cause, thread, device, from, address, bytes })
    };
    vec![
        event(600, PagingAction::Migration, Some(CPU), Some(0x1000), Some(0x2000)),
        event(601, PagingAction::Fault, None, Some(0x1000), None),
        event(602, PagingAction::QueueEviction, None, None, None),
        event(603, PagingAction::Unmap, None, None, Some(64)),
    ]
}

fn readings() -> Vec<Event> {
    let reading = |time, device, dispatch, value| {
        Event::Reading(Reading {
            time: Time(time),
            owner: Owner::of(device, None),
            dispatch,
            value,
        })
    };
    vec![
        reading(110, Some(GPU), Some(100), value(1, Some(0), Some(7.0))),
        reading(110, Some(GPU), Some(100), value(1, Some(1), Some(8.0))),
        reading(120, Some(GPU), Some(999), value(1, None, Some(9.0))),
        reading(130, Some(CPU), None, value(1, None, Some(0.5))),
        reading(140, None, None, value(3, None, Some(-1.0))),
    ]
}
