use std::fs;
use std::path::Path;

mod bad;
mod corpus;
mod later;
pub mod read;
mod reference;
mod round_trip;
pub mod sample;
mod versions;
mod views;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use wavetap_formats::rocpd::guid;
use wavetap_formats::{Options, convert};
use wavetap_model::*;

use crate::trace::*;
use wavetap_harness::readers::{listing, rows, texts};

/// Converts, and checks that the database is sound.
pub fn database(trace: &Trace) -> Output {
    let output = trace.write(Options::default());
    assert_eq!(texts(&output.database(), "PRAGMA integrity_check"), ["ok"]);
    assert_eq!(rows(&output.database(), "PRAGMA foreign_key_check"), json!([]));
    output
}

/// Asks for hex, since the `sqlite3` command stops printing at a NUL.
fn exact_texts(database: &Path, column: &str, view: &str) -> Vec<String> {
    let decode = |hex: String| {
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        String::from_utf8((0..hex.len()).step_by(2).map(byte).collect()).unwrap()
    };
    let query = format!("SELECT hex({column}) FROM {view} ORDER BY id");
    texts(database, &query).into_iter().map(decode).collect()
}

fn messages(database: &Path) -> Vec<Value> {
    let extdata = texts(database, "SELECT extdata FROM regions_and_samples ORDER BY id");
    extdata
        .iter()
        .map(|text| serde_json::from_str::<Value>(text).unwrap()["message"].take())
        .collect()
}

#[test]
fn host_events_become_regions_and_samples() {
    let query = "SELECT id, category, name, start, duration, stack_id, parent_stack_id, extdata
                 FROM regions_and_samples ORDER BY id";
    let marker = "MARKER_CORE_RANGE_API";
    let step = r#"{"message":"step","domain":"NCCL","unfinished":true}"#;
    assert_eq!(
        rows(&database(&tour()).database(), query),
        json!([
            [1, marker, "roctxThreadRangeA", 10, 890, 10, 0, step],
            [2, marker, "roctxProcessRangeA", 11, 789, 11, 0, r#"{"message":"epoch"}"#],
            [3, marker, marker, 12, 0, 12, 0, r#"{"message":"tick"}"#],
            [4, "MARKER_CONTROL_API", "roctxProfilerResume", 13, 0, 13, 0, "{}"],
            [5, "HIP_RUNTIME_API_EXT", "cudaLaunchKernel", 20, 10, 20, 10, "{}"],
            [6, "HSA_CORE_API", "cuLaunchKernel", 22, 6, 20, 0, r#"{"nested":true}"#],
            [7, "HIP_RUNTIME_API_EXT", "cudaFree", 700, 200, 700, 0, r#"{"unfinished":true}"#],
        ])
    );
}

#[test]
fn device_work_keeps_its_details_and_joins_its_call() {
    let output = database(&tour());
    let query = |query| rows(&output.database(), query);
    assert_eq!(
        query(
            "SELECT name, tid, agent_abs_index, agent_log_index, queue, stream, start, end,
                      graph_exec_id, graph_node_id FROM kernels"
        ),
        json!([["add(int*)", 401, 4, 1, "Queue 0", "Stream 0", 100, 200, 5, 6]])
    );
    assert_eq!(
        query(
            "SELECT grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z, lds_size,
                      static_lds_size, scratch_size, vgpr_count, sgpr_count FROM kernels"
        ),
        json!([[1_u64 << 33, 2, 3, 128, 4, 1, 600, 16, 8, 32, null]])
    );
    assert_eq!(
        query("SELECT regions.name FROM kernels JOIN regions USING (stack_id, guid) ORDER BY 1"),
        json!([["cuLaunchKernel"], ["cudaLaunchKernel"]])
    );
    assert_eq!(
        query(
            "SELECT name, src_device, src_address, dst_device, dst_address, size, stream_id,
                      stack_id, graph_exec_id, graph_node_id FROM memory_copies"
        ),
        json!([
            ["MEMORY_COPY_HOST_TO_DEVICE", "Cpu", 0x100, "Gpu", 0x200, 4096, 3, 40, 5, 6],
            ["MEMORY_SET", "Gpu", null, "Gpu", null, 0, 0, 0, 0, 0],
        ])
    );
    assert_eq!(
        query("SELECT type, level, agent_name, address, size, stack_id FROM memory_allocations"),
        json!([
            ["ALLOC", "VIRTUAL", "Gpu", 0xab00, 4096, 50],
            ["FREE", "REAL", null, 0xab00, 0, 0]
        ])
    );
}

#[test]
fn the_catalog_names_threads_streams_and_devices() {
    let mut trace = tour();
    let process = &mut trace.catalog.processes[0];
    process.environment.insert("RANK".into(), "a;'b".into());
    process.thread_names.insert(Tid(PID + 1), "loader".into());
    process.stream_names.insert(StreamId(3), "copies".into());
    process.devices[1].label = Some("left".into());
    process.devices[1].properties.insert("unique_id".into(), 99);
    let output = database(&trace);
    let query = |query| rows(&output.database(), query);
    assert_eq!(
        query("SELECT hostname, ppid, pid, command FROM processes"),
        json!([["node", 7, PID, "/opt/bin/train --fast"]])
    );
    assert_eq!(query("SELECT environment ->> 'RANK' FROM rocpd_info_process"), json!([["a;'b"]]));
    assert_eq!(
        query("SELECT tid, name FROM threads ORDER BY tid"),
        json!([[0, "Unknown Thread"], [PID, null], [PID + 1, "loader"]])
    );
    assert_eq!(query("SELECT stream FROM kernels"), json!([["copies"]]));
    assert_eq!(
        query("SELECT user_name, uuid FROM rocpd_info_agent"),
        json!([["product", null], ["left", 99]])
    );
}

#[test]
fn what_the_catalog_lacks_gets_a_row_to_point_to() {
    let output = database(&orphans());
    let query = |query| rows(&output.database(), query);
    assert_eq!(
        query("SELECT tid, queue, stream, code_object_id FROM kernels"),
        json!([
            [0, "Default Queue", "Default Stream", 0],
            [0, "Default Queue", "Default Stream", 8]
        ])
    );
    assert_eq!(
        query("SELECT src_device, src_agent_type, dst_agent_type FROM memory_copies"),
        json!([["Unknown Agent", "GPU", "CPU"]])
    );
}

#[test]
fn what_is_missing_is_in_the_metadata() {
    let query = "SELECT tag, value FROM rocpd_metadata
                 WHERE tag GLOB 'wavetap_*' AND tag != 'wavetap_version'";
    let mut trace = tour();
    assert_eq!(rows(&database(&trace).database(), query), json!([]));
    trace.catalog.warn(DiagnosticCode::FileDamaged, "A chunk was damaged.");
    trace.catalog.processes[0].counts.insert(Kind::Kernel, Count { kept: 1, lost: 2 });
    trace.catalog.processes[0].watermark = Some(Time(77));
    assert_eq!(
        rows(&database(&trace).database(), query),
        json!([
            ["wavetap_lost_kernels", "2"],
            ["wavetap_watermark", "77"],
            ["wavetap_warning", "A chunk was damaged."],
        ])
    );
}

#[test]
fn the_metadata_states_the_version_and_the_guid() {
    let trace = tour();
    let guid = guid(&trace.catalog.processes[0]);
    let suffix = format!("_{}", guid.replace('-', "_"));
    let query = format!(
        "SELECT value FROM rocpd_metadata{suffix} WHERE tag GLOB 'schema_version*' OR tag GLOB '?uid'"
    );
    assert_eq!(
        texts(&database(&trace).database(), &query),
        ["3.0.4", "3", "0", "4", &suffix, &guid]
    );
}

#[test]
fn a_guid_depends_on_which_process_it_is_and_on_nothing_else() {
    let changed = |change: fn(&mut Process)| {
        let mut process = process(PID);
        change(&mut process);
        guid(&process)
    };
    let original = changed(|_| ());
    assert_eq!(
        original, "00000000-0000-7f22-a68f-2df495e3f71f",
        "a new release must not rename it"
    );
    assert_eq!(changed(|p| (p.id, p.span.end) = (ProcessId(3), Time(5))), original);
    assert_ne!(changed(|p| p.host.name.push('2')), original);
    assert_ne!(changed(|p| p.host.boot_id.push('2')), original);
    assert_ne!(changed(|p| p.pid += 1), original);
    assert_ne!(changed(|p| p.span.start.0 += 1), original);
    assert_ne!(changed(|p| p.exec_count += 1), original);
}

#[test]
fn awkward_names_come_back_unchanged() {
    let names = awkward_names();
    let events = (1..).zip(&names).flat_map(|(id, name)| {
        let call = Event::Call(call(Api::HipRuntime, name, 0, 1));
        [range(name, 0, 1), call, Event::Kernel(kernel(id, name, 0, 1))]
    });
    let output = database(&Trace::of(events));
    let database = &output.database();
    assert_eq!(Vec::from_iter(messages(database).into_iter().step_by(2)), names);
    assert_eq!(exact_texts(database, "name", "regions WHERE category GLOB 'HIP*'"), names);
    assert_eq!(exact_texts(database, "name", "kernels"), names);
}

#[test]
fn a_replaced_database_takes_its_journals_with_it() {
    let output = database(&tour());
    fs::write(output.file("results.db-wal"), "stale").unwrap();
    convert(&Trace::of([range("new", 0, 1)]), &output.aim(Options::default())).unwrap();
    assert_eq!(listing(output.0.path()), ["out_results.db"]);
    assert_eq!(messages(&output.database()), ["new"]);
}

proptest! {
    #![proptest_config(crate::seeded(16))]

    /// The counts fall on and around the size of a batch of inserts.
    #[test]
    fn every_event_is_stored_once_with_its_own_text(
        markers in prop_oneof![0..450_usize, 99..102_usize]
            .prop_flat_map(|count| vec(("(?s).{0,12}", 0..8_u8, 1..4_u32), count + 1)),
        kernels in prop_oneof![Just(100_u32), Just(200), 0..250_u32],
    ) {
        let events = markers.iter().map(|(name, roll, thread)| {
            let shape = if *roll == 0 { MarkerShape::Mark } else { MarkerShape::ThreadRange };
            Event::Marker(Marker { thread: Tid(*thread), ..marker(name, shape, 5, 5) })
        });
        let runs = (0..kernels).map(|n| Event::Kernel(kernel(n % 7 + 1, "k", n.into(), 999)));
        let output = database(&Trace::of(runs.chain(events)));
        let database = &output.database();

        prop_assert_eq!(messages(database), Vec::from_iter(markers.iter().map(|m| m.0.as_str())));
        let threads = rows(database, "SELECT tid FROM regions_and_samples ORDER BY id");
        prop_assert_eq!(threads, Value::from_iter(markers.iter().map(|m| json!([m.2]))));
        let starts = rows(database, "SELECT start FROM kernels ORDER BY id");
        prop_assert_eq!(starts, Value::from_iter((0..kernels).map(|n| json!([n]))));
    }
}
