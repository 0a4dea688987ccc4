//! Series, slices and stacks.

use std::sync::Arc;

use wavetap_capture::Writer;
use wavetap_capture::ledger::LedgerEntry;
use wavetap_model::{AttributeValue, DeviceId, Event, Kind, Owner, Span, Tid, Time};
use wavetap_wire::Metadata;
use wavetap_wire::counters::{Definition, FIRST_SERIES_GROUP, Group, Measure, Source};
use wavetap_wire::slice::{self as wire, Frame, Slice, Value};

use crate::{read, read_bytes, stored};

fn sample_of_stack(time: u64, depth: u32) -> Slice {
    let frame =
        |line| Frame { function: format!("f{line}"), file: Some("a.py".into()), line: Some(line) };
    Slice {
        start: time,
        end: time,
        owner: wire::Owner::Thread(11),
        track: "samples".into(),
        name: "running".into(),
        attributes: Vec::new(),
        stack: (1..=depth).map(frame).collect(),
    }
}

fn written() -> Vec<u8> {
    let mut writer = Writer::new(Vec::new());
    let power = Definition::new("power", "", Source::Reporter("NVML".into()));
    let group = Group { counters: vec![Definition { unit: "W".into(), ..power }], shown: vec![0] };
    let metadata = Metadata::Counters { number: FIRST_SERIES_GROUP, group };
    writer.entry(&LedgerEntry::Metadata { process: 0, metadata });
    for (time, owner) in [(5, wire::Owner::Device(1)), (6, wire::Owner::Host)] {
        let group = FIRST_SERIES_GROUP;
        writer.measure(0, &Measure::Reading { time, group, owner, value: Some(700.5) });
    }
    let values = [Value::Flag(true), Value::Integer(-2), Value::Real(0.5), Value::Text("é".into())];
    let attributes = ["a", "b", "c", "d"].map(Into::into).into_iter().zip(values).collect();
    let collection = Slice { end: 40, track: "gc".into(), attributes, ..sample_of_stack(30, 0) };
    for slice in [sample_of_stack(20, 2), collection, sample_of_stack(10, 2)] {
        writer.measure(0, &Measure::Slice(slice));
    }
    writer.flush().unwrap();
    writer.into_inner()
}

/// The stored file is never written again.
#[test]
fn series_slices_and_stacks_come_back() {
    let (catalog, events) = read(&stored("v2-slices.wavetap")).unwrap();
    assert_eq!(events, read_bytes(&written()).unwrap().1);
    assert_eq!([Kind::Reading, Kind::Slice].map(|kind| catalog.processes[0].kept(kind)), [2, 3]);
    let [
        Event::Reading(of_gpu),
        Event::Reading(of_host),
        Event::Slice(first),
        Event::Slice(collection),
        Event::Slice(last),
    ] = &events[..]
    else {
        panic!("{events:?}")
    };
    assert_eq!([of_gpu.owner, of_host.owner], [Owner::Device(DeviceId(1)), Owner::Host]);
    let counter = &of_gpu.value.counter;
    assert_eq!((&*counter.name, &*counter.unit, &*counter.block), ("power", "W", "NVML"));
    assert_eq!((of_host.time, of_host.value.value), (Time(6), Some(700.5)));

    assert_eq!((collection.span, &*collection.track), (Span::new(30, 40), "gc"));
    assert_eq!((collection.owner, &collection.stack), (Owner::Thread(Tid(11)), &None));
    assert_eq!(collection.attributes[1].value, AttributeValue::Integer(-2));
    let [first, last] = [first, last].map(|slice| slice.stack.clone().unwrap());
    assert!(Arc::ptr_eq(&first, &last));
    assert_eq!(
        Vec::from_iter(last.iter().map(ToString::to_string)),
        ["f1 (a.py:1)", "f2 (a.py:2)"]
    );
}

#[test]
fn a_sample_of_a_known_stack_takes_a_few_bytes() {
    let mut writer = Writer::new(Vec::new());
    for number in 0..10_000 {
        let slice = sample_of_stack(number * 1_000_003, 20 + (number * number % 31) as u32);
        writer.measure(0, &Measure::Slice(slice));
    }
    writer.flush().unwrap();
    let bytes = writer.into_inner();
    assert!(bytes.len() < 40_000, "{}", bytes.len());
    assert_eq!(read_bytes(&bytes).unwrap().1.len(), 10_000);
}
