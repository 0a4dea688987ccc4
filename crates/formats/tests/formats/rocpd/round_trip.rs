//! What is written comes back.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;
use wavetap_formats::rocpd::guid;
use wavetap_harness::readers::rows;
use wavetap_model::*;

use super::database;
use super::read::{Read, events};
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
    trace.catalog.warnings.push("A chunk was damaged.".into());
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

fn value(id: u64, xcc: Option<u16>, value: Option<f64>) -> CounterValue {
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

fn bare_kernel(name: &str, start: u64, end: u64) -> Kernel {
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
        Event::Reading(Reading { time: Time(time), device, dispatch, value })
    };
    vec![
        reading(110, Some(GPU), Some(100), value(1, Some(0), Some(7.0))),
        reading(110, Some(GPU), Some(100), value(1, Some(1), Some(8.0))),
        reading(120, Some(GPU), Some(999), value(1, None, Some(9.0))),
        reading(130, Some(CPU), None, value(1, None, Some(0.5))),
        reading(140, None, None, value(3, None, Some(-1.0))),
    ]
}

pub fn assert_same_events(read: &[Event], written: &Trace) {
    let written = events(written, ProcessId(0), Kinds::all());
    read.iter().zip(&written).for_each(|(read, written)| assert_eq!(read, written));
    assert_eq!(read.len(), written.len());
}

#[test]
fn every_event_and_all_of_its_process_come_back() {
    let trace = everything();
    let output = database(&trace);
    let read = Read::of(&output.database());
    assert_same_events(&read.events[0], &trace);
    assert_eq!(read.catalog.warnings, trace.catalog.warnings);

    let mut process = read.process().clone();
    let mut written = trace.catalog.processes[0].clone();
    (written.file, written.guid) = (output.database(), Some(guid(&written)));
    // An agent's object has a number for every property.
    process.devices.iter_mut().for_each(|device| device.properties.retain(|_, value| *value != 0));
    assert_eq!(format!("{process:#?}"), format!("{written:#?}"));
}

#[test]
fn details_and_counters_are_left_out_unless_asked_for() {
    let output = database(&everything());
    let trace = wavetap_formats::open(&[output.database()]).unwrap();
    for event in events(&trace, ProcessId(0), Kind::Call | Kind::Kernel) {
        match event {
            Event::Call(call) => assert_eq!(call.detail, None),
            Event::Kernel(kernel) => assert_eq!(kernel.counters, []),
            event => panic!("{event:?}"),
        }
    }
}

#[test]
fn the_views_show_what_was_written() {
    let output = database(&everything());
    let query = |query| rows(&output.database(), query);
    assert_eq!(
        query("SELECT kernel_region, counter_name, value FROM counters_collection ORDER BY 2"),
        json!([["step", "COUNTER_1", 6.5], ["step", "COUNTER_2", null]])
    );
    assert_eq!(
        query("SELECT dispatch_id, xcc, value, timestamp FROM spm_counters"),
        json!([[100, 0, 7.0, 110], [100, 1, 8.0, 110]])
    );
    assert_eq!(query("SELECT arg_value, stream_name FROM stream_args"), json!([["0x1", "copies"]]));
    assert_eq!(
        query("SELECT DISTINCT queue_id, alloc_flags FROM scratch_memory"),
        json!([[9, "2"]])
    );
    assert_eq!(query("SELECT graph_exec_id FROM graph_launches"), json!([[5]]));
    assert_eq!(
        query("SELECT name FROM hip_events ORDER BY start"),
        json!([["HIP_EVENT_WAIT"], ["HIP_EVENT_RECORD"]])
    );
    assert_eq!(
        query(
            "SELECT name, regions.extdata ->> '$.kfd.end_address', value FROM regions
             JOIN rocpd_pmc_event USING (event_id) WHERE category = 'KFD_PAGE_MIGRATE'"
        ),
        json!([["KFD_PAGE_MIGRATE_PAGEFAULT_GPU", "12288", 8192.0]])
    );
}

#[test]
fn pc_samples_are_said_to_be_missing() {
    let mut trace = tour();
    trace.catalog.processes[0].counts.insert(Kind::Sample, Count { kept: 12, lost: 0 });
    assert_eq!(
        Read::of(&database(&trace).database()).catalog.missing(),
        ["Process 400 had 12 PC samples, for which rocpd has no table."]
    );
}

#[test]
fn a_guid_is_kept_if_it_is_fit_for_the_names_of_tables() {
    let with = |given: &str| guid(&Process { guid: Some(given.into()), ..process(PID) });
    assert_eq!(with("0198f0aa-1b2c"), "0198f0aa-1b2c");
    for unfit in ["", "a\"; DROP TABLE b", "a b", &"a".repeat(65)] {
        assert_eq!(with(unfit), guid(&process(PID)));
    }
    let nameless = |file: &str| guid(&Process { file: file.into(), ..Process::default() });
    assert_ne!(nameless("pmc_1/out.csv"), nameless("pmc_2/out.csv"));
}

proptest! {
    #![proptest_config(crate::seeded(6))]

    /// Arguments and counters are walked beside their events, across batches of inserts and reads.
    #[test]
    fn each_event_gets_its_own_children(sizes in vec((0..4_u64, "(?s).{1,6}"), 1..700)) {
        let events = (1..).zip(&sizes).flat_map(|(start, (size, text))| {
            let argument = |n| Argument {
                name: format!("p{n}").into(),
                type_name: "".into(),
                value: text.as_str().into(),
            };
            let arguments = (0..*size).rev().map(argument).collect();
            let detail = (*size > 0).then(|| CallDetail { arguments, ..Default::default() }.into());
            let counters = (1..=*size).map(|id| value(id, None, Some(start as f64))).collect();
            let range = Some(text.as_str().into());
            [
                Event::Call(Call { detail, ..call(Api::HipRuntime, text, start, 999) }),
                Event::Kernel(Kernel { counters, range, ..bare_kernel("k", start, 999) }),
                self::range(text, start, 999),
            ]
        });
        let trace = Trace::of(events);
        assert_same_events(&Read::of(&database(&trace).database()).events[0], &trace);
    }
}
