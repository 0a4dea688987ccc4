//! Every kind of event, written in both layouts and read back.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use wavetap_formats::{AgentIndex, Options};
use wavetap_harness::readers::listing;
use wavetap_model::*;

use super::{body, column, converted_csv, load};
use crate::trace::*;

fn value(id: u64, name: &str, value: Option<f64>) -> CounterValue {
    let counter = Arc::new(Counter::named(CounterId(id), name));
    CounterValue { counter, instance: Instance::default(), value }
}

fn sample(method: SamplingMethod, time: u64) -> Sample {
    Sample {
        time: Time(time),
        method,
        count: 1,
        dispatch: Some(100),
        correlation: Some(Correlation(20)),
        code_object: None,
        offset: None,
        instruction: Some("s_nop 0".into()),
        source: Some("a.cpp:3".into()),
        exec_mask: Some(u64::MAX),
        issued: None,
        instruction_type: None,
        stall_reason: None,
        waves: None,
    }
}

/// One of everything, with no more in it than both layouts can hold.
pub fn everything() -> Vec<Event> {
    let origin = Origin { correlation: Some(Correlation(20)), thread: Some(Tid(PID)) };
    let (device, queue, stream) = (Some(GPU), Some(QueueId(2)), Some(StreamId(3)));
    let (vector_registers, accumulator_registers, scalar_registers) = (Some(8), Some(4), Some(16));
    let code = KernelCode {
        vector_registers,
        accumulator_registers,
        scalar_registers,
        ..KernelCode::default()
    };
    let symbol = Arc::new(Symbol {
        id: SymbolId(7),
        mangled: "add(int*)".into(),
        demangled: "add(int*)".into(),
        truncated: "add".into(),
        code,
    });
    let counters = vec![value(1, "WAVES", Some(64.0)), value(2, "UTIL", Some(0.25))];
    let instance = Instance { xcc: Some(1), shader_engine: Some(2), index: Some(3) };
    let step = |at, step| Event::Graph(Graph { span: Span::new(at, at), origin, step });
    vec![
        Event::Call(call(Api::Rccl, "ncclAllReduce", 20, 30)),
        Event::Call(call(Api::Other("ROCSHMEM_API"), "rocshmem_init", 31, 32)),
        Event::Marker(marker("tick", MarkerShape::Mark, 33, 33)),
        Event::Kernel(Kernel {
            origin,
            symbol,
            queue,
            stream,
            lds: Some(512),
            scratch: Some(8),
            counters: [counters, vec![value(3, "LOST", None)]].concat(),
            ..kernel(7, "", 100, 200)
        }),
        Event::Transfer(Transfer {
            stream,
            ..transfer(Direction::DeviceToHost, [GPU, CPU], 210, 220)
        }),
        Event::Allocation(Allocation {
            device,
            address: Some(0xab00),
            bytes: Some(64),
            ..allocation(MemoryAction::Allocate, 230, 235)
        }),
        Event::Allocation(Allocation {
            origin: Origin { correlation: None, ..origin },
            device,
            queue,
            bytes: Some(4096),
            flags: Some(1),
            ..allocation(MemoryAction::ScratchAllocate, 240, 250)
        }),
        step(260, GraphStep::Captured { graph: GraphId(4), stream: StreamId(3) }),
        step(261, GraphStep::Instantiated { graph: GraphId(4), executable: GraphId(5) }),
        step(262, GraphStep::NodeAdded { node: NodeId(0) }),
        step(263, GraphStep::NodeCloned { node: NodeId(1), original: NodeId(0) }),
        Event::GraphLaunch(GraphLaunch {
            span: Span::new(270, 280),
            origin,
            executable: GraphId(5),
            device,
            queue,
            kernels: Some(6),
        }),
        Event::Barrier(Barrier {
            span: Span::new(290, 295),
            origin,
            action: BarrierAction::Wait,
            device,
            queue,
            stream,
            handle: Some(77),
            source_queue: Some(QueueId(1)),
        }),
        Event::Paging(Paging {
            span: Span::new(300, 310),
            action: PagingAction::Migration,
            cause: Some("PREFETCH".into()),
            thread: None,
            device,
            from: Some(CPU),
            address: Some(0xf000),
            bytes: Some(8192),
        }),
        Event::Reading(Reading {
            time: Time(320),
            owner: Owner::of(device, None),
            dispatch: Some(100),
            value: CounterValue { instance, ..value(1, "WAVES", Some(1.5)) },
        }),
        Event::Sample(sample(SamplingMethod::HostTrap, 330)),
        Event::Sample(Sample {
            issued: Some(false),
            instruction_type: Some("VALU".into()),
            stall_reason: Some("WAITCNT".into()),
            waves: Some(4),
            ..sample(SamplingMethod::Stochastic, 340)
        }),
    ]
}

fn read_back(trace: &Trace, options: Options) -> Trace {
    let output = trace.write(options);
    let mut read = load(&[output.0.path()]);
    read.events.iter_mut().for_each(|events| events.sort_by_key(|event| event.span().start));
    read
}

#[test]
fn every_kind_of_event_has_a_row() {
    let output = Trace::of(everything()).write(csv_with_stats());
    let kernel = r#"20,100,"Agent 1",2,400,400,64,7,"add(int*)",64,512,8,8,4,16"#;
    assert_eq!(
        body(&output, "counter_collection.csv"),
        [r#""WAVES",64.000000"#, r#""UTIL",2.50000000e-01"#, r#""LOST","#]
            .map(|counter| format!("{kernel},{counter},100,200"))
    );
    let reading = format!(r#"{kernel},"WAVES[XCC: 1, SE: 2, Instance: 3]",1.500000,320"#);
    for (file, row) in [
        ("rccl_api_trace", r#""RCCL_API","ncclAllReduce",400,400,20,20,30"#),
        ("other_api_trace", r#""ROCSHMEM_API","rocshmem_init",400,400,31,31,32"#),
        (
            "scratch_memory_trace",
            r#""SCRATCH_MEMORY","SCRATCH_MEMORY_ALLOC","Agent 1",2,400,1,240,250,4096"#,
        ),
        ("graph_launch_trace", r#""Graph Launch","Agent 1",2,400,20,270,280,10,5,6"#),
        ("hip_event_trace", r#""HIP_EVENT","HIP_EVENT_WAIT","Agent 1",2,3,400,77,1,20,290,295,5"#),
        (
            "kfd_trace",
            r#""KFD_PAGE_MIGRATE","PREFETCH","Agent 1","Agent 0",,"0x000000000000f000",8192,300,310"#,
        ),
        ("spm_counter_collection_trace", &reading),
        ("pc_sampling_host_trap", r#"330,18446744073709551615,100,"s_nop 0","a.cpp:3",20"#),
    ] {
        assert_eq!(body(&output, &format!("{file}.csv")), [row]);
    }
}

#[test]
fn every_kind_of_event_comes_back_under_every_agent_index() {
    for layout in [csv_with_stats(), converted_csv()] {
        for agent_index in [AgentIndex::Absolute, AgentIndex::Relative, AgentIndex::TypeRelative] {
            let options = Options { agent_index, ..layout.clone() };
            let read = read_back(&Trace::of(everything()), options);
            assert_eq!(read.events, [everything()]);
            let process = &read.catalog.processes[0];
            assert_eq!((process.pid, process.span), (PID, Span::new(20, 340)));
            assert_eq!(read.catalog.texts(Severity::Warning), [""; 0]);
        }
    }
}

#[test]
fn agents_are_named_as_asked() {
    for (agent_index, cell) in
        [(AgentIndex::Absolute, "Agent 4"), (AgentIndex::TypeRelative, "GPU 0")]
    {
        let output = tour().write(Options { agent_index, ..csv_with_stats() });
        assert_eq!(column(&output, "kernel_trace.csv", "Agent_Id"), [cell]);
    }
}

#[test]
fn untimed_kernels_have_only_their_counters() {
    let untimed = |dispatch| Kernel { timed: false, dispatch, ..kernel(1, "k", 0, 0) };
    let counters = vec![value(1, "WAVES", Some(1.0)), value(1, "WAVES", Some(2.0))];
    let trace = Trace::of([Kernel { counters, ..untimed(1) }, untimed(2)].map(Event::Kernel));
    let output = trace.write(csv_with_stats());
    assert_eq!(
        listing(output.0.path()),
        ["out_agent_info.csv", "out_counter_collection.csv", "out_missing.txt"]
    );
    assert!(body(&output, "counter_collection.csv")[0].ends_with(r#""WAVES",3.000000,,"#));
    assert_eq!(
        load(&[output.0.path()]).catalog.texts(Severity::Warning),
        [
            "Process 400 has no row for 1 kernels that have neither times nor counters.",
            "The CSV of out has no times for 1 kernels, or only rounded ones."
        ]
    );
}

#[test]
fn a_sample_has_a_row_for_each_that_it_stands_for() {
    let (instruction, source) = (None, None);
    let plain = sample(SamplingMethod::HostTrap, 5);
    let many = Sample { count: 3, instruction, source, offset: Some(128), ..plain };
    let output = Trace::of([Event::Sample(many)]).write(csv_with_stats());
    let comments = column(&output, "pc_sampling_host_trap.csv", "Instruction_Comment");
    assert_eq!(comments, ["Unknown instruction at 128"; 3]);
}

proptest! {
    #![proptest_config(crate::seeded(6))]

    #[test]
    fn any_name_comes_back(
        names in vec(prop_oneof!["[-='\" ,;@+\t\r\n\0a1]{0,12}", "(?s).{0,200}"], 1..1500),
    ) {
        let names = [names, awkward_names()].concat();
        let counters = vec![value(1, "WAVES", Some(1.0))];
        let trace = Trace::of((1..).zip(&names).flat_map(|(id, name)| {
            let start = 2 * u64::from(id);
            let kernel = Kernel { counters: counters.clone(), ..kernel(id, name, start + 1, 9999) };
            [range(name, start, 9999), Event::Kernel(kernel)]
        }));
        let name = |event: &Event| match event {
            Event::Marker(marker) => marker.name.clone(),
            Event::Kernel(kernel) => kernel.symbol.demangled.clone(),
            _ => panic!("{event:?}"),
        };
        for options in [csv_with_stats(), converted_csv()] {
            let read = read_back(&trace, options);
            prop_assert!(read.events[0].iter().map(name).eq(trace.events[0].iter().map(name)));
        }
    }
}
