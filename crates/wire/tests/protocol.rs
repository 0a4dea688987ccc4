//! What a library and a recorder of different releases must agree on, beside what captures store.
//! A change to any value here needs a new `PROTOCOL`, so that they refuse each other.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use wavetap_wire::attach::{AttachRequest, ENTRY, LIBRARY, Reply};
use wavetap_wire::clock::Clock;
use wavetap_wire::handoff::Hello;
use wavetap_wire::ring::{Consumer, DATA_BYTES, Producer};
use wavetap_wire::ring_status::ExitNotice;
use wavetap_wire::{Class, MAX_NAMES, NAME_TABLE_BYTES, Step, StepKind, TraceDomain, words};

#[test]
fn an_attach_is_as_in_protocol_1() {
    assert_eq!((LIBRARY, ENTRY), (c"libwavetap.so", c"wavetap_attach"));
    let order = AttachRequest {
        recorder: "r".into(),
        trace_domains: TraceDomain::Markers.into(),
        user: Some(7),
    };
    assert_eq!(order.to_bytes(), [1, 1, b'r', 8, 1, 7]);
    assert!(AttachRequest::from_bytes(&[2, 1, b'r', 8, 1, 7]).is_none());
    // This one holds for every protocol, since it is how another is refused.
    assert_eq!(Reply::Refused("a".into()).to_bytes(), [0, 1, b'a']);
    assert_eq!(Reply::Recording { limits: vec!["a".into()] }.to_bytes(), [1, 1, 1, b'a']);
    let hello = Hello { pid: 2, parent_pid: 3, process_start: 4, began: 5, clock: Clock::Boottime };
    assert_eq!(postcard::to_stdvec(&hello).unwrap(), [2, 3, 4, 5, 1]);
}

#[test]
fn a_recorder_that_reads_no_capacity_is_known_by_its_first_drain() {
    let (mut producer, file) = Producer::create(256).unwrap();
    producer.write(words::thread(2), &[]);
    assert!(!producer.has_old_consumer() && producer.is_drain_due());
    File::from(file).write_all_at(&1u64.to_le_bytes(), 128).unwrap();
    assert!(producer.has_old_consumer() && !producer.is_drain_due());
}

#[test]
fn a_ring_is_as_in_protocol_1() {
    assert_eq!([DATA_BYTES, NAME_TABLE_BYTES, MAX_NAMES], [1 << 20, 1 << 20, 4096]);
    let (mut producer, file) = Producer::create(256).unwrap();
    let (mut consumer, file) = (Consumer::open(file.as_fd()).unwrap(), File::from(file));
    producer
        .write(words::step(Step { kind: StepKind::Mark, scope: 4, name: 5, time: 6, id: 7 }), &[]);
    producer.ring_status().count_lost(Class::Sample, 9);
    producer.ring_status().count_lost(Class::Slice, 8);
    producer.ring_status().set_exit_notice(Some(ExitNotice::Detach));
    consumer.drain(&mut Vec::new()).unwrap();
    consumer.pulse();
    consumer.ring_status().switch.set(true);
    let word = |offset| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, offset).unwrap();
        u64::from_le_bytes(bytes)
    };
    assert_eq!([0, 128, 136, 344, 352, 368, 376].map(word), [3, 3, 1, 9, 0x300, 2, 8]);
    assert_eq!([4096, 4104, 4112].map(word), [0x5_0004_0003, 6, 7]);

    let packed =
        [words::activity, words::metadata, words::detail, words::measure].map(|it| it(b"a"));
    assert_eq!(packed.concat(), [0x82, 0x83, 0x84, 0x85].map(|tag| tag | 1 << 32));
    assert_eq!([words::thread(2), words::name(3, b"a")], [[0x2_0000_0080], [0x1_0003_0081]]);
}
