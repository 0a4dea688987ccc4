//! A small capture with one of everything that the format can hold.

use wavetap_capture::Writer;
use wavetap_capture::ledger::{Ending, Host, LedgerEntry};
use wavetap_wire::activity::*;
use wavetap_wire::metadata::{CodeObject, Device};
use wavetap_wire::{Api, Metadata, Step, StepKind};

pub fn sample() -> Vec<u8> {
    let mut writer = Writer::new(Vec::new());
    let host =
        Host { name: "node".into(), boot_id: "boot".into(), wall_offset: -5, ..Host::default() };
    writer.entry(&LedgerEntry::Opened { host, trace_domains: 0b1111 });
    for process in 0..4 {
        writer.entry(&LedgerEntry::Began {
            process,
            pid: 10 + process,
            parent_pid: 9,
            exec_count: process / 3,
            time: 100,
        });
    }
    metadata()
        .into_iter()
        .for_each(|metadata| writer.entry(&LedgerEntry::Metadata { process: 0, metadata }));
    writer.flush().unwrap();
    steps(&mut writer);
    writer.flush().unwrap();
    activities(&mut writer);
    writer.entry(&LedgerEntry::Metadata { process: 1, metadata: Metadata::Collected });
    let lost_by_class: [u64; 12] = std::array::from_fn(|class| class as u64);
    writer.entry(&LedgerEntry::Lost { process: 0, counts: lost_by_class.into() });
    for (process, ending) in
        (0..).zip([Ending::Signalled(9), Ending::Exited(3), Ending::Exec, Ending::Gone])
    {
        writer.entry(&LedgerEntry::Ended { process, time: 9000, ending });
    }
    writer.entry(&LedgerEntry::Warning("The recorder's own.".into()));
    writer.entry(&LedgerEntry::Closed);
    writer.flush().unwrap();
    writer.into_inner()
}

fn metadata() -> Vec<Metadata> {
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
        Metadata::Command(vec!["train".into(), "--fast".into()]),
        Metadata::Environment(vec![("RANK".into(), "0".into())]),
        Metadata::Runtime("HSA".into()),
        Metadata::Warning("The program's own.".into()),
        Metadata::Device(Device { properties: vec![("cu_count".into(), 8)], ..Device::default() }),
        Metadata::Device(gpu),
        Metadata::CodeObject(object),
        Metadata::Domain { scope: 2, name: "NCCL".into() },
        Metadata::ThreadName { thread: 10, name: "main".into() },
        Metadata::DeviceName { device: 0, name: "host".into() },
        Metadata::OrdinalName { ordinal: 0, name: "first".into() },
        Metadata::StreamName { stream: 2, name: "copies".into() },
        Metadata::Watermark(8000),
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
    let place = |device, memory| Endpoint { device, memory, address: Some(0xf00) };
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
