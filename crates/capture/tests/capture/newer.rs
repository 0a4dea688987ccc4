//! Captures with what a later release may add. Nothing is left out in silence.

use wavetap_capture::Writer;
use wavetap_model::{Api, Event, Severity};
use wavetap_wire::{Step, StepKind};

use crate::{read_bytes, sample};

/// The sample and one more chunk of its first process, made as `docs/capture.md` says.
fn with_chunk(stream: u16, payload: &[u8]) -> Vec<u8> {
    let compressed = zstd::bulk::compress(payload, 1).unwrap();
    // One paging event, one PC sample, one slice, and five events of a kind that has no name yet.
    let counts = [4, 8, 1, 11, 1, 12, 1, 99, 5];
    let mut header = [&[0; 68], &counts[..]].concat();
    let header_bytes = header.len() as u32 + 4;
    let mut put = |at: usize, bytes: &[u8]| header[at..][..bytes.len()].copy_from_slice(bytes);
    put(0, b"WTAP\x02\0");
    put(6, &stream.to_le_bytes());
    put(20, &(compressed.len() as u32).to_le_bytes());
    [24, 32].into_iter().for_each(|at| put(at, &1000_u64.to_le_bytes()));
    put(56, &header_bytes.to_le_bytes());
    put(60, &(payload.len() as u32).to_le_bytes());
    put(64, &crc32fast::hash(&compressed).to_le_bytes());
    let checksum = crc32fast::hash(&header).to_le_bytes();
    [&sample()[..], &header, &checksum, &compressed].concat()
}

#[test]
fn an_unknown_entry_or_stream_is_left_out_with_a_warning() {
    let (known, expected) = read_bytes(&sample()).unwrap();
    for stream in [0, 60] {
        let (catalog, events) = read_bytes(&with_chunk(stream, &[100, 1, 2, 3])).unwrap();
        assert_eq!(
            (&events, catalog.texts(Severity::Warning).len()),
            (&expected, known.texts(Severity::Warning).len() + 1)
        );
        assert!(
            catalog
                .texts(Severity::Warning)
                .concat()
                .contains("records that only a newer wavetap reads")
        );
    }
}

#[test]
fn an_unknown_event_is_an_error() {
    for (stream, shapes) in [(2, [100, 0]), (4, [0, 100]), (5, [100, 0]), (7, [100, 0])] {
        let bytes = with_chunk(stream, &[&[2, 0, 0, 0], &shapes[..]].concat());
        let said = read_bytes(&bytes).unwrap_err().to_string();
        assert!(
            said.contains("a.chunks: this has events that only a newer wavetap reads"),
            "{said}"
        );
    }
}

#[test]
fn calls_of_an_unknown_library_are_kept() {
    let mut writer = Writer::new(Vec::new());
    let name = writer.name(b"solve");
    let step = |kind, time| Step { kind, scope: 200, name, time, id: 1 };
    writer.steps(0, 10, &[step(StepKind::Enter, 5), step(StepKind::Leave, 8)]);
    writer.flush().unwrap();
    let (_, events) = read_bytes(&writer.into_inner()).unwrap();
    let [Event::Call(call)] = &events[..] else { panic!("{events:?}") };
    assert_eq!((call.api, &*call.name, call.span.nanos()), (Api::other("OTHER_API"), "solve", 3));
}
