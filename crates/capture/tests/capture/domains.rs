//! Nested calls, their details, graph launches, scratch, paging, and kernels that are half known.

use std::path::Path;

use wavetap_capture::ledger::{Host, LedgerEntry};
use wavetap_capture::{Capture, Writer};
use wavetap_model::{self as model, Call, Event, Kind, ProcessId, Source, Span};
use wavetap_wire::activity::*;
use wavetap_wire::detail::{Collective, Part, Values};
use wavetap_wire::{Api, Detail, Step, StepKind};

use crate::{read, read_bytes};

/// [`sample`] as format version 1 wrote it. It is never written again.
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/capture/v1-domains.wavetap");

const SIGNATURE: &str = "to|void*|address;node|N**|pointer;grid|dim3|{x,y,z};bytes|size_t|unsigned;\
    device|int|int;offset|long|long;scale|float|float;wait|double|double;handle|H|;name|char*|text;\
    kind|K|1=Up,12=Down;other|K|1=Up,12=Down;missing|int|int";

fn sample() -> Vec<u8> {
    let mut writer = Writer::new(Vec::new());
    writer.entry(&LedgerEntry::Opened { host: Host::default(), trace_domains: 0 });
    writer.entry(&LedgerEntry::Began {
        process: 0,
        pid: 10,
        parent_pid: 9,
        exec_count: 0,
        time: 1,
    });
    calls(&mut writer);
    activities(&mut writer);
    writer.entry(&LedgerEntry::Closed);
    writer.flush().unwrap();
    writer.into_inner()
}

/// An empty name makes it an end.
fn step(writer: &mut Writer<Vec<u8>>, scope: u16, name: &str, time: u64, id: u64) {
    let kind = if name.is_empty() { StepKind::Leave } else { StepKind::Enter };
    let name = if kind.begins() { writer.name(name.as_bytes()) } else { 0 };
    writer.steps(0, 10, &[Step { kind, scope, name, time, id }]);
}

fn calls(writer: &mut Writer<Vec<u8>>) {
    let (hip, rccl) = (Api::HipRuntime.scope(0), Api::Rccl.scope(0));
    let hsa = |depth| Api::HsaCore.scope(depth);
    step(writer, hip, "hipMemcpy", 10, 1);
    let mut values = Values::default();
    let (float, double) = (0.5f32.to_bits().into(), 2.25f64.to_bits());
    for number in [0xf00, 0, 1, 2, 3, 4096, u32::MAX.into(), -2i64 as u64, float, double] {
        values.number(number);
    }
    values.text(b"saxpy");
    [12, 2].into_iter().for_each(|number| values.number(number));
    let signature = writer.name(SIGNATURE.as_bytes());
    let arguments = Part::Arguments { signature, values: values.bytes() };
    // The details are in a chunk of their own.
    writer.flush().unwrap();
    for part in [arguments, Part::Stream(2)] {
        writer.detail(0, 10, &Detail { scope: hip, part });
    }
    writer.flush().unwrap();
    step(writer, hsa(0), "iterate", 11, 2);
    step(writer, hsa(1), "lost its end", 12, 3);
    step(writer, hsa(1), "inner", 13, 4);
    step(writer, hsa(1), "", 14, 4);
    step(writer, hsa(0), "", 15, 2);
    writer.detail(0, 10, &Detail { scope: hip, part: Part::Result(7) });
    step(writer, hip, "", 16, 1);

    step(writer, rccl, "hung", 20, 5);
    let (operation, sequence, bytes) = (writer.name(b"AllReduce"), Some(4), Some(64));
    let (rank, ranks) = (Some(1), Some(2));
    let collective = Collective { operation, communicator: 9, sequence, bytes, rank, ranks };
    writer.detail(0, 10, &Detail { scope: rccl, part: Part::Collective(collective) });
}

fn activities(writer: &mut Writer<Vec<u8>>) {
    let (device, queue, bytes) = (Some(1), Some(2), Some(4096));
    let kernel = Work::Kernel(Kernel { name: writer.name(b"bare"), ..Kernel::UNKNOWN });
    let launch = Work::GraphLaunch(GraphLaunch { executable: 3, device, queue, kernels: Some(4) });
    let scratch = [ScratchAction::Allocate, ScratchAction::Free, ScratchAction::Reclaim]
        .map(|action| Work::Scratch(Scratch { action, device, queue, bytes, flags: 1 }));
    let (cause, from, address) = (Some(writer.name(b"PREFETCH")), Some(0), Some(0xf000));
    let paging = {
        use PagingAction::*;
        [Migration, Fault, QueueEviction, Unmap]
            .map(|action| Work::Paging(Paging { action, cause, device, from, address, bytes }))
    };
    let whole = |&api| Work::Call { api, name: writer.name(b"whole") };
    let calls = Vec::from_iter(Api::ALL[..=Api::OpenMp as usize].iter().map(whole));
    let all = [&[kernel, launch][..], &scratch, &paging, &calls].concat();
    for (work, start) in all.into_iter().zip(100..) {
        writer.activity(0, &Activity { start, end: 200, correlation: 6, thread: Some(10), work });
    }
}

fn stored_events() -> Vec<Event> {
    read(Path::new(STORED)).unwrap().1
}

fn stored_call(name: &str) -> Call {
    let named = |event| match event {
        Event::Call(call) if &*call.name == name => Some(call),
        _ => None,
    };
    stored_events().into_iter().find_map(named).unwrap()
}

#[test]
fn the_stored_sample_opens_whole() {
    let (catalog, mut events) = read(Path::new(STORED)).unwrap();
    let (_, mut fresh) = read_bytes(&sample()).unwrap();
    [&mut events, &mut fresh].into_iter().for_each(|events| events.sort_by_key(Event::kind));
    assert_eq!(events, fresh);
    let process = &catalog.processes[0];
    let kinds = [Kind::Call, Kind::GraphLaunch, Kind::Allocation, Kind::Paging];
    assert_eq!((kinds.map(|kind| process.kept(kind)), events.len()), ([19, 1, 3, 4], 28));
    assert_eq!(process.span, Span::new(1, 200));
}

#[test]
fn calls_of_one_api_nest_and_a_lost_end_shifts_nothing() {
    let found = ["iterate", "lost its end", "inner"].map(stored_call);
    let found = found.map(|call| (call.span, call.parent.unwrap().0, call.finished));
    let expected = [(11, 15, 1, true), (12, 13, 2, false), (13, 14, 2, true)];
    assert_eq!(found, expected.map(|(start, end, of, done)| (Span::new(start, end), of, done)));
}

#[test]
fn details_join_their_calls_only_when_asked_for() {
    let detail = stored_call("hipMemcpy").detail.unwrap();
    let values: Vec<_> = detail.arguments.iter().map(|argument| &*argument.value).collect();
    let expected = "0xf00|(null)|{z=3, y=2, x=1}|4096|-1|-2|0.5|2.25|{...}|saxpy|Down|2";
    assert_eq!(values.join("|"), expected);
    assert_eq!((&*detail.arguments[0].name, &*detail.arguments[0].type_name), ("to", "void*"));
    assert_eq!((detail.result, detail.stream), (Some(7), Some(model::StreamId(2))));

    let hung = stored_call("hung");
    let collective = hung.detail.unwrap().collective.unwrap();
    assert_eq!((hung.finished, &*collective.operation), (false, "AllReduce"));
    assert_eq!((collective.sequence, collective.bytes), (Some(4), Some(64)));

    let mut has_detail = Vec::new();
    let mut note = |events: &[Event]| {
        let has = |event: &Event| matches!(event, Event::Call(Call { detail: Some(_), .. }));
        has_detail.extend(events.iter().map(has));
        Ok(())
    };
    let capture = Capture::open(Path::new(STORED)).unwrap();
    capture.read(ProcessId(0), Kind::Call.into(), &mut note).unwrap();
    assert_eq!(has_detail, [false; 19]);
}

#[test]
fn what_is_not_known_of_a_kernel_is_none() {
    let kernel = |event| if let Event::Kernel(kernel) = event { Some(kernel) } else { None };
    let kernel = stored_events().into_iter().find_map(kernel).unwrap();
    let bare = model::Kernel::new(kernel.span, kernel.symbol.clone(), 0, model::DeviceId(0));
    assert_eq!(kernel, model::Kernel { origin: kernel.origin, ..bare });
    assert_eq!(kernel.symbol.code, model::KernelCode::default());
}
