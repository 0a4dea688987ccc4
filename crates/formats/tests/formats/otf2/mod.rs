//! OTF2 archives, according to `otf2-print`.

pub mod print;

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use wavetap_formats::{Format, Layout, Options, convert};
use wavetap_harness::readers::listing;
use wavetap_model::*;

use self::print::{Listing, print, quoted};
use crate::perfetto::samples::*;
use crate::trace::*;

fn direct() -> Options {
    Options { formats: Format::Otf2.into(), ..Options::default() }
}

fn converted() -> Options {
    Options { layout: Layout::Rocpd, ..direct() }
}

/// Only this layout has marks.
fn native() -> Options {
    Options { layout: Layout::Native, ..direct() }
}

fn archive(trace: &Trace, options: Options) -> Listing {
    Listing::read(&trace.write(options).file("results.otf2"))
}

fn placed(listing: &Listing) -> Value {
    listing
        .visits
        .iter()
        .map(|v| json!([v.location, v.category, v.region, v.start, v.end]))
        .collect()
}

#[test]
fn every_event_is_at_its_location_with_its_times() {
    let tour = archive(&tour(), converted());
    assert_eq!(
        placed(&tour),
        json!([
            ["Thread 400", "marker_api", "step", 10, 900],
            ["Thread 400, Ranges", "marker_api", "epoch", 11, 800],
            ["Thread 400", "marker_api", "roctxProfilerResume", 13, 13],
            ["Thread 400", "hip_api", "cudaLaunchKernel", 20, 30],
            ["Thread 400", "hsa_api", "cuLaunchKernel", 22, 28],
            [
                "Thread 401, Memory Allocate at GPU Agent-1",
                "memory_allocation",
                "MEMORY_ALLOCATION_VMEM_ALLOCATE",
                50,
                60
            ],
            [
                "Thread 0, Memory Deallocate (Free)",
                "memory_allocation",
                "MEMORY_ALLOCATION_FREE",
                70,
                75
            ],
            [
                "Thread 401, Compute on GPU Agent-1, Queue 0",
                "kernel_dispatch",
                "add(int*)",
                100,
                200
            ],
            [
                "Thread 401, Copy to GPU Agent-1",
                "memory_copy",
                "MEMORY_COPY_HOST_TO_DEVICE",
                150,
                250
            ],
            ["Thread 0, Copy to GPU Agent-1", "memory_copy", "MEMORY_SET", 400, 500],
            ["Thread 400", "hip_api", "cudaFree", 700, 900],
        ])
    );
    let regions = tour.defined("REGION");
    let region = |name| regions.iter().find(|region| quoted(region) == name).unwrap();
    assert!(region("step").contains("Role: FUNCTION, Paradigm: USER"));
    assert!(region("cudaFree").contains("Role: FUNCTION, Paradigm: CUDA"));
    assert!(region("MEMORY_SET").contains("Role: DATA_TRANSFER, Paradigm: HIP"));
    assert!(region("MEMORY_ALLOCATION_FREE").contains("Role: ALLOCATE"));
    assert!(tour.defined("LOCATION")[0].contains("Type: CPU_THREAD, # Events: 10,"));
    assert!(tour.head.contains("Ticks per Seconds: 1000000000, Global Offset: 1, Length: 999999,"));
}

#[test]
fn rare_events_have_locations_and_what_is_missing_is_stated() {
    let rare = archive(&rarities(), direct());
    assert_eq!(
        Vec::from_iter(rare.visits.iter().map(|visit| &visit.location)),
        [
            "Thread 400, Graph Launch on GPU Agent-1",
            "Thread 400, HIP Event on GPU Agent-1",
            "Thread 0, KFD Event on GPU Agent-1",
            "Thread 400, Scratch Memory on GPU Agent-1",
        ]
    );
    assert!(rare.head.contains("no times for 1 of its kernels"));
    assert_eq!(
        archive(&orphans(), direct()).visits[4].location,
        "Thread 0, Memory Operation at UNK 0"
    );

    let mut empty = process(PID);
    empty.counts.insert(Kind::Call, Count { kept: 0, lost: 3 });
    let empty = archive(&Trace::default().with(empty, []), direct());
    assert!(empty.visits.is_empty() && empty.head.contains("Process 400 lost 3 of 3 calls."));
}

#[test]
fn overlaps_alter_no_time_and_every_location_nests() {
    let (trace, intervals) = crowd(3000);
    let crowd = archive(&trace, native());
    assert_eq!(crowd.intervals(), intervals);
    assert!(crowd.visits.iter().any(|visit| visit.location.ends_with("Stream 1, Lane 2")));
}

#[test]
fn thousands_of_overlaps_take_few_files_and_keep_their_times() {
    let spans = || (1..=5000).map(|at| (at, 10_000 + 2 * at));
    let output =
        Trace::of(spans().map(|(start, end)| range("request", start, end))).write(direct());
    assert_eq!(listing(&output.file("results")).len(), 2 * 33);
    let archive = Listing::read(&output.file("results.otf2"));
    assert!(archive.intervals().into_iter().map(|(_, start, end)| (start, end)).eq(spans()));
    let overflow = archive.visits.iter().filter(|visit| visit.location.ends_with(", Overflow"));
    assert_eq!(overflow.filter(|visit| visit.start == visit.end).count(), 4968);
    assert!(archive.head.contains("4968 events overlap too many others"));
}

#[test]
fn a_location_fills_many_chunks() {
    let trace = Trace::of((0..40_000).map(|at| range(&(at % 300).to_string(), 3 * at, 3 * at + 2)));
    let output = trace.write(direct());
    assert!(fs::metadata(output.file("results/0.evt")).unwrap().len() > 1 << 20);
    let visits = Listing::read(&output.file("results.otf2")).visits;
    assert!(visits.iter().map(|v| (v.start, v.end)).eq((0..40_000).map(|at| (3 * at, 3 * at + 2))));
}

#[test]
fn each_process_is_a_group_under_its_host() {
    let both = archive(&two_hosts([Some(5000), Some(4000)]), converted());
    let groups = both.defined("LOCATION_GROUP");
    let summary =
        |group: &&str| group.split('"').skip(1).step_by(2).collect::<Vec<_>>().join(" | ");
    assert_eq!(
        Vec::from_iter(groups.iter().map(summary)),
        [
            "/opt/bin/train (rank 0) | node::node0",
            "Gpu | GPU::Gpu | /opt/bin/train (rank 0)",
            "/opt/bin/train (rank 1) | node::node1",
            "Gpu | GPU::Gpu | /opt/bin/train (rank 1)",
        ]
    );
    assert!(groups[0].contains("Type: PROCESS") && groups[1].contains("Type: ACCELERATOR"));
    assert_eq!(Vec::from_iter(both.visits.iter().map(|visit| visit.start)), [10, 30, 1010, 1030]);
}

#[test]
fn names_are_kept_but_for_nul_and_great_length() {
    // A record's length is written in another way from 255 bytes on.
    let names = awkward_names().into_iter().chain((248..258).map(|length| "y".repeat(length)));
    let names = Vec::from_iter(names.chain(["核".repeat(2 << 20)]));
    let trace = Trace::of((1..).zip(&names).map(|(at, name)| range(name, at, at)));
    let text = print(&trace.write(direct()).file("results.otf2"));
    for name in names {
        let name = name[..name.floor_char_boundary(1 << 20)].replace('\0', "\u{fffd}");
        assert!(text.contains(&format!("Region: \"{name}\" <")), "{:.40}", name);
    }
}

#[test]
fn definitions_fill_many_chunks_when_every_name_differs() {
    let wordy = archive(&wordy(), direct());
    assert_eq!((wordy.visits.len(), wordy.defined("REGION").len()), (54, 53));
    assert!(wordy.visits[51].region.starts_with("52x") && wordy.visits[53].region == "late");
}

#[test]
fn an_archive_replaces_an_earlier_one_whole_or_not_at_all() {
    let output = crowd(100).0.write(native());
    let damaged = Trace { damaged: true, ..tour() };
    assert!(convert(&damaged, &output.aim(direct())).is_err());
    assert_eq!(Listing::read(&output.file("results.otf2")).visits.len(), 100);

    convert(&Trace::of([range("only", 1, 2)]), &output.aim(direct())).unwrap();
    assert_eq!(listing(output.0.path()), ["out_results", "out_results.def", "out_results.otf2"]);
    assert_eq!(listing(&output.file("results")), ["0.def", "0.evt"]);
}

#[test]
fn what_is_not_an_archive_is_not_replaced() {
    let refuses = |output: &Output| {
        let before = [output.0.path(), &output.file("results")].map(listing);
        let error = convert(&tour(), &output.aim(direct())).unwrap_err().to_string();
        assert!(
            error.contains("out_results: this is not the folder of an OTF2 archive"),
            "{error}"
        );
        assert_eq!([output.0.path(), &output.file("results")].map(listing), before);
    };
    let with_notes = tour().write(direct());
    fs::write(with_notes.file("results/notes.txt"), "mine").unwrap();
    refuses(&with_notes);

    let without_anchor = tour().write(direct());
    fs::remove_file(without_anchor.file("results.otf2")).unwrap();
    refuses(&without_anchor);

    let linked = tour().write(direct());
    fs::rename(linked.file("results"), linked.file("moved")).unwrap();
    symlink("out_moved", linked.file("results")).unwrap();
    refuses(&linked);
}
