//! A small capture with one of everything that the format can hold.

use wavetap_capture::Writer;
use wavetap_capture::ledger::{Ending, Entry, Host};
use wavetap_wire::activity::*;
use wavetap_wire::fact::{CodeObject, Device};
use wavetap_wire::{Api, Fact, Step, StepKind};

pub fn sample() -> Vec<u8> {
    let mut writer = Writer::new(Vec::new());
    let host =
        Host { name: "node".into(), boot_id: "boot".into(), wall_offset: -5, ..Host::default() };
    writer.entry(&Entry::Opened { host, subjects: 0b1111 });
    for process in 0..4 {
        writer.entry(&Entry::Began {
            process,
            pid: 10 + process,
            parent_pid: 9,
            exec_count: process / 3,
            time: 100,
        });
    }
    facts().into_iter().for_each(|fact| writer.entry(&Entry::Told { process: 0, fact }));
    writer.flush().unwrap();
    steps(&mut writer);
    writer.flush().unwrap();
    activities(&mut writer);
    writer.entry(&Entry::Told { process: 1, fact: Fact::Collected });
    let lost_by_class = std::array::from_fn(|class| class as u64);
    writer.entry(&Entry::Lost { process: 0, counts: lost_by_class.into() });
    for (process, ending) in
        (0..).zip([Ending::Signalled(9), Ending::Exited(3), Ending::Exec, Ending::Gone])
    {
        writer.entry(&Entry::Ended { process, time: 9000, ending });
    }
    writer.entry(&Entry::Warning("The recorder's own.".into()));
    writer.entry(&Entry::Closed);
    writer.flush().unwrap();
    writer.into_inner()
}

fn facts() -> Vec<Fact> {
    let gpu = Device {
        id: 1,
        is_gpu: true,
        ordinal: Some(0),
        name: "gfx942".into(),
        ..Device::default()
    };
    let object = CodeObject {
        id: 1,
        device: 1,
        uri: "memory://a".into(),
        load_base: 1,
        load_size: 2,
        load_delta: -3,
        memory: Some((4, 5)),
    };
    vec![
        Fact::Command(vec!["train".into(), "--fast".into()]),
        Fact::Environment(vec![("RANK".into(), "0".into())]),
        Fact::Runtime("HSA".into()),
        Fact::Warning("The program's own.".into()),
        Fact::Device(Device { properties: vec![("cu_count".into(), 8)], ..Device::default() }),
        Fact::Device(gpu),
        Fact::CodeObject(object),
        Fact::Domain { scope: 2, name: "NCCL".into() },
        Fact::ThreadName { thread: 10, name: "main".into() },
        Fact::DeviceName { device: 0, name: "host".into() },
        Fact::OrdinalName { ordinal: 0, name: "first".into() },
        Fact::StreamName { stream: 2, name: "copies".into() },
        Fact::Watermark(8000),
    ]
}

fn steps(writer: &mut Writer<Vec<u8>>) {
    use StepKind::*;
    let mut write = |thread, steps: &[(StepKind, u16, &str, u64, u64)]| {
        let step = |&(kind, scope, name, time, id): &(StepKind, u16, &str, u64, u64)| Step {
            kind,
            scope,
            name: if kind.begins() { writer.name(name.as_bytes()) } else { 0 },
            time,
            id,
        };
        let steps: Vec<Step> = steps.iter().map(step).collect();
        writer.steps(0, thread, &steps);
    };
    // The stop comes first in the file, and the pop of "lost its end" is not there at all.
    write(9, &[(Stop, 0, "", 900, 1), (Push, 0, "left open", 910, 0), (Exit, 0, "", 950, 0)]);
    write(
        10,
        &[
            (Push, 0, "step", 200, 0),
            (Start, 2, "handed over", 210, 1),
            (Push, 0, "lost its end", 220, 1),
            (Enter, Api::HipRuntime as u16, "hipLaunchKernel", 300, 7),
            (Leave, Api::HipRuntime as u16, "", 400, 7),
            (Mark, 1, "mark", 450, 0),
            (Pop, 0, "", 500, 0),
            (Pop, 0, "", 600, 5),
        ],
    );
}

fn activities(writer: &mut Writer<Vec<u8>>) {
    let amd = AmdCode {
        code_object: 1,
        descriptor: 2,
        entry_offset: -3,
        argument_bytes: 4,
        argument_alignment: 5,
        accumulator_registers: 6,
        scalar_registers: 7,
    };
    let code = Code { static_lds: 8, static_scratch: 9, vector_registers: 10, amd: Some(amd) };
    let (stream, node) = (Some(2), Some(Node { executable: 3, node: 4 }));
    let name = writer.name(b"_Z5saxpyfPf.kd");
    let kernel = Kernel {
        name,
        code,
        dispatch: 1,
        device: 1,
        queue: 5,
        stream,
        grid: [1 << 40, 2, 3],
        workgroup: [64, 1, 1],
        lds: 16,
        scratch: 32,
        node,
    };
    let place = |device, memory| Place { device, memory, address: Some(0xf00) };
    let copies =
        [None, Some(Memory::Host), Some(Memory::Pinned), Some(Memory::Pageable)].map(|from| {
            Work::Transfer(Transfer {
                from: from.map(|memory| place(0, memory)),
                to: place(1, Memory::Device),
                bytes: 4096,
                stream,
                node,
            })
        });
    let allocations =
        [Action::Allocate, Action::Free, Action::VirtualAllocate, Action::VirtualFree].map(
            |action| {
                Work::Allocation(Allocation {
                    action,
                    device: Some(1),
                    address: 0xf00,
                    bytes: Some(64),
                    stream,
                })
            },
        );
    let graphs = [
        Graph::Captured { graph: 1, stream: 2 },
        Graph::Instantiated { graph: 1, executable: 3 },
        Graph::NodeAdded { node: 5 },
        Graph::NodeCloned { node: 4, original: 5 },
    ];
    let call = Work::Call { api: Api::CudaDriver, name: writer.name(b"cuMemAlloc") };
    writer.activity(
        0,
        &Activity { start: 700, end: 710, correlation: 8, thread: Some(11), work: Work::Launch },
    );
    writer.activity(
        0,
        &Activity { start: 720, end: 730, correlation: 9, thread: Some(12), work: call },
    );
    let all = [Work::Kernel(kernel)]
        .into_iter()
        .chain(copies)
        .chain(allocations)
        .chain(graphs.map(Work::Graph));
    for (work, start) in all.zip((1000..).step_by(100)) {
        let correlation = if matches!(work, Work::Allocation(_)) { 9 } else { 8 };
        writer.activity(0, &Activity { start, end: start + 50, correlation, thread: None, work });
    }
}
