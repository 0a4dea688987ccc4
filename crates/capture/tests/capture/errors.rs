//! Barriers, work that has no times, and the GPU error that ended a process.

use std::path::Path;

use wavetap_capture::Writer;
use wavetap_capture::ledger::{Host, LedgerEntry};
use wavetap_model::{self as model, Event, Span};
use wavetap_wire::Metadata;
use wavetap_wire::activity::{Activity, Barrier, BarrierAction, Kernel, Work};
use wavetap_wire::metadata::{FailedCall, GpuError, UntimedKernel};

use crate::{read, read_bytes};

/// [`sample`] as format version 1 wrote it. It is never written again.
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/capture/v1-errors.wavetap");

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

    let at = |start, work| Activity { start, end: 200, correlation: 6, thread: Some(10), work };
    let (action, stream, source_queue) = (BarrierAction::Wait, Some(3), Some(4));
    let wait = Barrier { action, event: 0xe0, device: 1, queue: 2, stream, source_queue };
    writer.activity(0, &at(100, Work::Barrier(wait)));
    let kernel = Work::Kernel(Kernel { name: writer.name(b"hazy"), ..Kernel::UNKNOWN });
    writer.activity(0, &at(150, kernel).untimed());

    let call = Some(FailedCall { name: "cudaFree".into(), thread: 10, correlation: 8 });
    let name = "cudaErrorAssert".into();
    let error = GpuError { name, code: 710, is_sticky: true, time: 300, call };
    let suspect =
        UntimedKernel { name: "bad".into(), launches: 2, correlation: 7, is_suspect: true };
    for metadata in [Metadata::Untimed(1), Metadata::Error(error), Metadata::UntimedKernel(suspect)]
    {
        writer.entry(&LedgerEntry::Metadata { process: 0, metadata });
    }
    writer.entry(&LedgerEntry::Closed);
    writer.flush().unwrap();
    writer.into_inner()
}

#[test]
fn the_stored_sample_opens_whole() {
    let (catalog, events) = read(Path::new(STORED)).unwrap();
    assert_eq!(events, read_bytes(&sample()).unwrap().1);
    let [Event::Barrier(wait), Event::Kernel(kernel)] = &events[..] else { panic!("{events:?}") };
    assert_eq!((wait.action, wait.span), (model::BarrierAction::Wait, Span::new(100, 200)));
    assert_eq!((wait.handle, wait.source_queue), (Some(0xe0), Some(model::QueueId(4))));
    assert_eq!((kernel.timed, kernel.span), (false, Span::new(150, 150)));

    let error = catalog.processes[0].error.as_ref().unwrap();
    assert_eq!((error.code, error.call.as_deref()), (710, Some("cudaFree")));
    assert_eq!(Vec::from_iter(error.suspects().map(|it| (&*it.name, it.launches))), [("bad", 2)]);
}
