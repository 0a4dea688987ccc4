//! What is written comes back.

use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;
use wavetap_formats::rocpd::guid;
use wavetap_harness::readers::rows;
use wavetap_model::*;

use super::database;
use super::read::{Read, events};
use super::sample::{bare_kernel, everything, value};
use crate::trace::*;

pub fn assert_same_events(read: &[Event], written: &Trace) {
    let written = events(written, ProcessId(0), Kinds::all());
    read.iter().zip(&written).for_each(|(read, written)| assert_eq!(read, written));
    assert_eq!(read.len(), written.len());
}

#[test]
fn every_event_and_all_of_its_process_come_back() {
    let trace = everything();
    let output = database(&trace);
    let read = Read::of(&output.database());
    assert_same_events(&read.events[0], &trace);
    assert_eq!(read.catalog.texts(Severity::Warning), trace.catalog.texts(Severity::Warning));
    assert_eq!(read.catalog.texts(Severity::Note), trace.catalog.texts(Severity::Note));

    let mut process = read.process().clone();
    let mut written = trace.catalog.processes[0].clone();
    (written.file, written.guid) = (output.database(), Some(guid(&written)));
    // An agent's object has a number for every property.
    process.devices.iter_mut().for_each(|device| device.properties.retain(|_, value| *value != 0));
    assert_eq!(format!("{process:#?}"), format!("{written:#?}"));
}

#[test]
fn a_capture_comes_back_without_its_graph_steps() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../capture/tests/capture/v1.wavetap");
    let capture = wavetap_formats::open(&[path]).unwrap();
    let process = capture.catalog().processes.iter().find(|p| p.kept(Kind::Kernel) > 0).unwrap();
    let mut written = events(&capture, process.id, !Kind::Graph);
    for event in &mut written {
        if let Event::Kernel(Kernel { stream, .. })
        | Event::Transfer(Transfer { stream, .. })
        | Event::Allocation(Allocation { stream, .. }) = event
        {
            stream.get_or_insert_default();
        }
    }
    let output = Output(tempfile::tempdir().unwrap());
    wavetap_formats::convert(&capture, &output.aim(Default::default())).unwrap();
    let read = Read::of(&output.database());
    assert_same_events(&read.events[0], &Trace::of(written));
    let mut missing = capture.catalog().missing_of(process);
    missing
        .retain(|sentence| !sentence.contains("graph steps") && !sentence.contains("pc samples"));
    assert_eq!(read.catalog.missing(), missing);
}

#[test]
fn details_and_counters_are_left_out_unless_asked_for() {
    let output = database(&everything());
    let trace = wavetap_formats::open(&[output.database()]).unwrap();
    for event in events(&trace, ProcessId(0), Kind::Call | Kind::Kernel) {
        match event {
            Event::Call(call) => assert_eq!(call.detail, None),
            Event::Kernel(kernel) => assert_eq!(kernel.counters, []),
            event => panic!("{event:?}"),
        }
    }
}

#[test]
fn the_views_show_what_was_written() {
    let output = database(&everything());
    let query = |query| rows(&output.database(), query);
    assert_eq!(
        query("SELECT kernel_region, counter_name, value FROM counters_collection ORDER BY 2"),
        json!([["step", "COUNTER_1", 6.5], ["step", "COUNTER_2", null]])
    );
    assert_eq!(
        query("SELECT dispatch_id, xcc, value, timestamp FROM spm_counters"),
        json!([[100, 0, 7.0, 110], [100, 1, 8.0, 110]])
    );
    assert_eq!(query("SELECT arg_value, stream_name FROM stream_args"), json!([["0x1", "copies"]]));
    assert_eq!(
        query("SELECT DISTINCT queue_id, alloc_flags FROM scratch_memory"),
        json!([[9, "2"]])
    );
    assert_eq!(query("SELECT graph_exec_id FROM graph_launches"), json!([[5]]));
    assert_eq!(
        query("SELECT name FROM hip_events ORDER BY start"),
        json!([["HIP_EVENT_WAIT"], ["HIP_EVENT_RECORD"]])
    );
    assert_eq!(
        query(
            "SELECT name, regions.extdata ->> '$.kfd.end_address', value FROM regions
             JOIN rocpd_pmc_event USING (event_id) WHERE category = 'KFD_PAGE_MIGRATE'"
        ),
        json!([["KFD_PAGE_MIGRATE_PAGEFAULT_GPU", "12288", 8192.0]])
    );
}

#[test]
fn pc_samples_are_said_to_be_missing() {
    let mut trace = tour();
    trace.catalog.processes[0].counts.insert(Kind::Sample, Count { kept: 12, lost: 0 });
    assert_eq!(
        Read::of(&database(&trace).database()).catalog.missing(),
        ["Process 400 had 12 PC samples, for which rocpd has no table."]
    );
}

#[test]
fn a_guid_is_kept_if_it_is_fit_for_the_names_of_tables() {
    let with = |given: &str| guid(&Process { guid: Some(given.into()), ..process(PID) });
    assert_eq!(with("0198f0aa-1b2c"), "0198f0aa-1b2c");
    for unfit in ["", "a\"; DROP TABLE b", "a b", &"a".repeat(65)] {
        assert_eq!(with(unfit), guid(&process(PID)));
    }
    let nameless = |file: &str| guid(&Process { file: file.into(), ..Process::default() });
    assert_ne!(nameless("pmc_1/out.csv"), nameless("pmc_2/out.csv"));
}

proptest! {
    #![proptest_config(crate::seeded(6))]

    /// Arguments and counters are walked beside their events, across batches of inserts and reads.
    #[test]
    fn each_event_gets_its_own_children(sizes in vec((0..4_u64, "(?s).{1,6}"), 1..700)) {
        let events = (1..).zip(&sizes).flat_map(|(start, (size, text))| {
            let argument = |n| Argument {
                name: format!("p{n}").into(),
                type_name: "".into(),
                value: text.as_str().into(),
            };
            let arguments = (0..*size).rev().map(argument).collect();
            let detail = (*size > 0).then(|| CallDetail { arguments, ..Default::default() }.into());
            let counters = (1..=*size).map(|id| value(id, None, Some(start as f64))).collect();
            let range = Some(text.as_str().into());
            [
                Event::Call(Call { detail, ..call(Api::HipRuntime, text, start, 999) }),
                Event::Kernel(Kernel { counters, range, ..bare_kernel("k", start, 999) }),
                self::range(text, start, 999),
            ]
        });
        let trace = Trace::of(events);
        assert_same_events(&Read::of(&database(&trace).database()).events[0], &trace);
    }
}
