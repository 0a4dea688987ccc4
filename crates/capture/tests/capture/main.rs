//! The capture format: that stored ones keep opening, and that damage costs only what it touches.

mod domains;
mod errors;
mod measures;
mod newer;
mod sample;
mod slices;
mod windows;

use std::fs;
use std::path::{Path, PathBuf};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use wavetap_capture::Capture;
use wavetap_model::{Catalog, Ending, Event, Kinds, Result, Severity, Source, Span, Tid};

use sample::sample;

fn read(path: &Path) -> Result<(Catalog, Vec<Event>)> {
    let (capture, mut events) = (Capture::open(path)?, Vec::new());
    for process in &capture.catalog().processes {
        capture.read(process.id, Kinds::all(), &mut |batch| {
            events.extend_from_slice(batch);
            Ok(())
        })?;
    }
    Ok((capture.catalog().clone(), events))
}

fn read_bytes(bytes: &[u8]) -> Result<(Catalog, Vec<Event>)> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.chunks"), bytes).unwrap();
    read(folder.path())
}

/// These are the sample as each version of the format wrote it. They are never written again.
#[test]
fn every_version_opens_whole() {
    assert_holds_the_sample(&stored("v1.wavetap"));
    assert_holds_the_sample(&stored("v2.wavetap"));
}

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/capture").join(name)
}

fn assert_holds_the_sample(path: &Path) {
    let (catalog, events) = read(path).unwrap();
    let (mut fresh_catalog, fresh_events) = read_bytes(&sample()).unwrap();
    fresh_catalog
        .processes
        .iter_mut()
        .for_each(|it| it.file.clone_from(&catalog.processes[0].file));
    assert_eq!((format!("{catalog:?}"), &events), (format!("{fresh_catalog:?}"), &fresh_events));

    let endings: Vec<_> =
        catalog.processes.iter().map(|process| (process.pid, process.ending)).collect();
    assert_eq!(
        endings,
        [
            (11, Ending::Exited(3)),
            (12, Ending::Exec),
            (13, Ending::Gone),
            (10, Ending::Signalled(9))
        ]
    );
    let process = &catalog.processes[3];
    assert_eq!(process.devices[1].label.as_deref(), Some("first"));
    assert_eq!(process.counts.values().map(|count| count.kept).sum::<u64>(), events.len() as u64);
    assert_eq!(events.len(), 20);
}

#[test]
fn steps_are_paired_and_work_finds_its_thread() {
    let (mut markers, mut threads) = (Vec::new(), Vec::new());
    for event in read_bytes(&sample()).unwrap().1 {
        match event {
            Event::Marker(marker) => {
                markers.push((marker.name.to_string(), marker.span, marker.finished))
            }
            Event::Kernel(kernel) => threads.push(kernel.origin.thread),
            Event::Allocation(allocation) => threads.push(allocation.origin.thread),
            _ => {}
        }
    }
    let expected = [
        ("left open", 910, 950, false),
        ("handed over", 210, 900, true),
        ("mark", 450, 450, true),
        ("lost its end", 220, 500, false),
        ("step", 200, 500, true),
    ];
    assert_eq!(
        markers,
        expected.map(|(name, start, end, finished)| (name.into(), Span::new(start, end), finished))
    );
    assert_eq!(threads, [11, 12, 12, 12, 12].map(|tid| Some(Tid(tid))));
}

#[test]
fn a_capture_cut_at_any_byte_opens_and_says_so() {
    let (bytes, mut most_events) = (sample(), 0);
    for length in 0..bytes.len() {
        let (catalog, events) = read_bytes(&bytes[..length]).unwrap();
        assert!(
            catalog.texts(Severity::Warning).iter().any(|warning| warning.contains("has no end")),
            "{length}"
        );
        assert!(events.len() >= most_events, "{length}");
        most_events = events.len();
    }
    assert_eq!(most_events, 20);
}

#[test]
fn a_newer_version_is_refused_by_number() {
    let newer = [&b"WTAP\x07\0"[..], &[0; 200]].concat();
    assert!(
        read_bytes(&newer)
            .unwrap_err()
            .to_string()
            .contains("it has format 7, and this wavetap reads up to 2")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn flipped_bytes_cost_only_their_chunks(flips in vec((any::<Index>(), 1..=255u8), 1..4)) {
        let mut bytes = sample();
        let starts: Vec<_> = read_bytes(&bytes).unwrap().1.iter().map(|event| event.span().start.0).collect();
        for (at, mask) in &flips {
            let at = at.index(bytes.len());
            bytes[at] ^= mask;
        }
        let (catalog, events) = read_bytes(&bytes).unwrap();
        prop_assert!(catalog.texts(Severity::Warning).iter().any(|warning| warning.contains("are damaged")));
        // An allocation whose call is lost goes back to its own time, which is from 1500.
        let is_true = |start| starts.contains(&start) || (1500..=1800).contains(&start);
        prop_assert!(events.iter().all(|event| is_true(event.span().start.0)));
        prop_assert!(flips.len() > 1 || events.len() >= 7);
    }
}
