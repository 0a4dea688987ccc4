//! Reading a span of time gives just what a whole read gives of it, in every format.

use wavetap_formats::{Format, Options, open};
use wavetap_harness::corpus;
use wavetap_model::*;

use crate::trace::*;

/// The events that were handed over, and those of them that touch `span`, in one order.
fn read(source: &dyn Source, process: ProcessId, span: Span) -> (usize, Vec<Event>) {
    let mut all = Vec::new();
    let mut keep = |events: &[Event]| {
        all.extend_from_slice(events);
        Ok(())
    };
    source.read_during(process, Kinds::all(), span, &mut keep).unwrap();
    let handed = all.len();
    all.retain(|event| event.span().touches(span));
    all.sort_by_key(|event| (event.kind(), event.span().start, event.span().end));
    (handed, all)
}

#[track_caller]
fn assert_windows_agree(source: &dyn Source) {
    for process in &source.catalog().processes {
        let (_, all) = read(source, process.id, Span::ALL);
        let timed = all.iter().filter(|event| event.is_timed()).map(Event::span);
        let extent = source.extent(process.id).unwrap();
        assert_eq!(extent, timed.reduce(Span::union), "{}", process.file.display());
        let Some(extent) = extent else { continue };
        let at = |percent| extent.start.0 + extent.nanos() * percent / 100;
        for span in [(0, 0), (1, 3), (20, 20), (45, 55), (99, 100)] {
            let span = Span::new(at(span.0), at(span.1));
            let expected = Vec::from_iter(all.iter().filter(|it| it.span().touches(span)).cloned());
            let (_, found) = read(source, process.id, span);
            assert!(found == expected, "{} in {span:?}", process.file.display());
        }
    }
}

#[test]
fn our_own_files_have_windows() {
    let formats = Format::Rocpd | Format::Parquet | Format::Json | Format::Csv;
    let trace = Trace::of(tour().events.remove(0).into_iter().chain(crate::general::events()));
    let output = trace.write(Options { formats, ..Options::default() });
    for file in ["results.db", "results.parquet", "results.json", "kernel_trace.csv"] {
        assert_windows_agree(&open(&[output.file(file)]).unwrap());
    }
}

#[test]
fn other_tools_files_have_windows() {
    let Some(corpus) = corpus() else { return };
    for trace in [
        "rocprofv3-reference/system-trace/tour_results.db",
        "rocprofv3-reference/counters",
        "rocprofv3-csv/matmul-sys-trace",
        "pytorch/mi300x-sglang-decode",
        "real-runs/triton-autotune.wavetap",
    ] {
        assert_windows_agree(&open(&[corpus.join(trace)]).unwrap());
    }
}

#[test]
fn rows_outside_are_skipped_but_for_a_range_that_reaches_in() {
    let short = (0..70_000).map(|at| range("short", 10 * at + 2, 10 * at + 5));
    let trace = Trace::of(short.chain([range("long", 1, 700_000)]));
    let formats = Format::Rocpd | Format::Parquet;
    let output = trace.write(Options { formats, ..Options::default() });
    for file in ["results.db", "results.parquet"] {
        let source = open(&[output.file(file)]).unwrap();
        let (handed, inside) = read(&source, ProcessId(0), Span::new(690_000, 690_019));
        assert_eq!((handed, inside.len()), (3, 3), "{file}");
    }
}
