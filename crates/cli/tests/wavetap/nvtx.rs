//! NVTX's categories, payloads and counters, from programs that are built on its real headers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use wavetap_harness::{Build, nvidia, readers};
use wavetap_model::{Event, Kind, Marker, Reading, Source};

use crate::support::*;

fn source(name: &str) -> Build {
    let build = Build::new(format!("workloads/markers/{name}.c"));
    nvidia::with_nvtx(build).arg("-Wno-missing-field-initializers")
}

fn program(name: &str) -> PathBuf {
    source(name).program()
}

fn recorded(name: &str, flags: &str) -> Folder {
    let folder = Folder::new();
    succeed(&mut folder.record(&format!("-t markers {flags}"), program(name)));
    folder
}

/// What each marker is called, and then each argument as C would declare it.
fn described(markers: &[Marker]) -> Vec<String> {
    let describe = |marker: &Marker| {
        let arguments = marker.arguments.iter();
        let arguments =
            arguments.map(|it| format!(" {} {} = {};", it.type_name, it.name, it.value));
        format!("{}:{}", marker.name, String::from_iter(arguments))
    };
    markers.iter().map(describe).collect()
}

fn open(path: &Path) -> impl Source {
    wavetap_formats::open(&[path]).unwrap()
}

/// By the names of their counters, and in order of time.
fn readings(path: &Path) -> BTreeMap<String, Vec<Reading>> {
    let source = open(path);
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for process in &source.catalog().processes {
        let mut keep = |events: &[Event]| {
            for event in events {
                let Event::Reading(reading) = event else { panic!("{event:?}") };
                all.entry(reading.owner.qualify(&reading.value.counter.name))
                    .or_default()
                    .push(reading.clone());
            }
            Ok(())
        };
        source.read(process.id, Kind::Reading.into(), &mut keep).unwrap();
    }
    all.values_mut().for_each(|series| series.sort_by_key(|reading| reading.time));
    all
}

#[test]
fn every_kind_of_payload_becomes_arguments() {
    let trace = recorded("payloads", "").trace();
    trace.assert_whole();
    let zeroes = format!("[{}...", &"0, ".repeat(84));
    let expected = [
        "UNSIGNED_INT64: uint64_t payload = 18446744073709551615;",
        "INT64: int64_t payload = -5000000000;",
        "DOUBLE: double payload = 0.1;",
        "UNSIGNED_INT32: uint32_t payload = 4000000000;",
        "INT32: int32_t payload = -7;",
        "FLOAT: float payload = 0.1;",
        "named category: category category = lädt; int32_t payload = 42;",
        "numbered category: category category = 3;",
        "plain:",
        "struct: uint8_t a b c = 200; double at.x = 1.5; int8_t at.y = -2; \
         int16_t[] shape = [1, -2, 3]; string label = eight ch; \
         Access[] access = [Negative, Read|Write, Read|8]; half half = -5; bfloat16 brain = 1.5; \
         address address = 0xabc0; string registered = kept; string copied = far away; \
         struct[] path = [{x=1, y=2}, {x=3, y=4}]; category kind = lädt;",
        "packed: int8_t first = 1; int64_t second = 2; uint16_t third = 3;",
        "dynamic: uint32_t count = 2; float[] values = [0.5, -1]; string text = 🌊; uint64_t last = 9;",
        "pointers: int32_t[] near = [5, 6]; address wild = 0x8; int32_t payload = 2;",
        &format!(
            "bare: string payload = text; bytes payload = 01fe; int32_t[] payload = {zeroes};"
        ),
        "marked: int32_t step = 1;",
        "pushed: int32_t step = 2; string message = popped; int32_t step = 3;",
        "started: int32_t step = 4; double payload = 2.5;",
    ];
    let found = described(&trace.markers);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    found.iter().zip(expected).for_each(|(found, expected)| assert_eq!(found, expected));
    assert!(trace.markers.iter().all(|marker| marker.finished));
}

#[test]
fn wrong_payloads_harm_nothing_and_what_is_left_out_is_said() {
    let folder = Folder::new();
    succeed(folder.record("", program("payloads")).arg("wrong"));
    let trace = folder.trace();
    assert_eq!(described(&trace.markers[..2]), ["short:", "unknown:"]);
    let wide = &trace.marker("wide").arguments;
    assert!(
        wide.len() > 30 && wide.iter().all(|it| it.name.ends_with("of many") && &*it.value == "0")
    );
    for words in ["lost 4 of 7 markers", "Some fields of NVTX payloads", "nvtxEventSubmit"] {
        assert_says(&trace.missing.concat(), words);
    }
}

/// NCCL has its own copy of NVTX, and would leave ranges open if that could not pop with a payload.
#[test]
fn nccls_revision_of_payloads_is_recorded_and_an_unknown_one_is_named() {
    let of_revision = |revision: &str, arguments: &[&str]| {
        let folder = Folder::new();
        let program = source("payloads").arg(format!("-DNVTX_EXT_PAYLOAD_COMPATID={revision}"));
        succeed(folder.record("-t markers", program.program()).args(arguments));
        folder.trace()
    };
    let pushed = of_revision("0x0103", &[]).marker("pushed").clone();
    assert_eq!((pushed.finished, pushed.arguments.len()), (true, 3));
    assert_says(
        &of_revision("0x0200", &["wrong"]).missing.concat(),
        "revision 0x200 of NVTX's payloads",
    );
}

#[test]
fn payloads_are_in_the_outputs_and_come_back_from_them() {
    let folder = recorded("payloads", "-f rocpd -f json -f parquet -f perfetto");
    let expected = described(&folder.trace().markers);
    for file in ["run_results.db", "run_results.json", "run_results.parquet"] {
        assert_eq!(described(&Trace::of(&open(&folder.join(file))).markers), expected, "{file}");
    }

    let sql = "SELECT arg.name, value FROM regions JOIN region_args arg USING (id, guid)
               WHERE extdata ->> 'message' = 'named category'";
    let rows = readers::rows(&folder.join("run_results.db"), sql);
    assert_eq!(rows, json!([["category", "lädt"], ["payload", "42"]]));

    let text = std::fs::read(folder.join("run_results.json")).unwrap();
    let document: Value = serde_json::from_slice(&text).unwrap();
    let first = &document["rocprofiler-sdk-tool"][0]["buffer_records"]["marker_api"][1];
    assert_eq!(
        first["args"],
        json!([{"type": "int64_t", "name": "payload", "value": "-5000000000"}])
    );

    let sql = "SELECT name, extract_arg(arg_set_id, 'debug.payload') FROM slice
               WHERE name IN ('INT64', 'DOUBLE', 'UNSIGNED_INT32') ORDER BY 1";
    let label = "SELECT extract_arg(arg_set_id, 'debug.label') FROM slice WHERE name = 'struct'";
    let found = readers::trace_processor(&folder.join("run_results.pftrace"), &[sql, label]);
    let numbers =
        json!([["DOUBLE", 0.1], ["INT64", -5000000000i64], ["UNSIGNED_INT32", 4000000000u32]]);
    assert_eq!(found, [numbers, json!([["eight ch"]])]);
}

#[test]
fn counters_have_their_names_units_values_and_times() {
    let folder = recorded("counters", "");
    let trace = folder.trace();
    trace.assert_whole();
    let mut all = readings(&folder.join(CAPTURE));
    let mut take = |name: &str| {
        let series = all.remove(name).unwrap_or_else(|| panic!("no {name} in {:?}", all.keys()));
        let values = Vec::from_iter(series.iter().map(|reading| reading.value.value));
        (values, series)
    };
    // The last is a forked child's.
    assert_eq!(take("loss").0, [Some(0.25), None, Some(0.0), Some(7.0)]);
    for (field, value, unit) in [("used", 3072.0, "bytes"), ("full", 100.0, "%")] {
        let (values, series) = take(&format!("app/pool.{field} [node/gpu0]"));
        let counter = &series[0].value.counter;
        assert!((only(values).unwrap() - value).abs() < 1e-9);
        assert_eq!((&*counter.unit, &*counter.description), (unit, "what it is"));
    }
    let mark = trace.marker("now");
    let listed = take("app/listed").1;
    let now = listed[0].time.0 + 20_000_000;
    assert!((now - 1000..now + 1_000_000_000).contains(&mark.span.start.0));
    for name in ["app/from", "app/until", "app/wall.age"] {
        let (values, series) = take(name);
        assert_eq!(values, [Some(20.0), Some(10.0)]);
        assert_eq!(series[1].time.0 - series[0].time.0, 10_000_000);
        // The program reads its two clocks one after the other, and may be held up between.
        let slack = if name == "app/wall.age" { 100_000_000 } else { 0 };
        assert!(series[0].time.0.abs_diff(listed[0].time.0) <= slack, "{name}");
    }
    assert_eq!(take(&format!("depth [thread {}]", mark.thread)).0, [Some(-1.0)]);
    let (name, other) = only(all);
    assert!(name.starts_with("depth [thread ") && only(other).value.value == Some(2.0));
}

#[test]
fn samples_that_cant_be_placed_are_counted_as_lost() {
    let folder = Folder::new();
    succeed(folder.record("", program("counters")).arg("wrong"));
    assert_eq!(only(&readings(&folder.join(CAPTURE))["loss"]).value.value, Some(2.0));
    assert_says(&folder.trace().missing.concat(), "lost 3 of 4 counter readings");
}

#[test]
fn a_forked_child_says_why_it_lost_samples_though_its_parent_has() {
    let folder = Folder::new();
    succeed(folder.record("", program("counters")).args(["wrong", "forked"]));
    assert_says(&folder.trace().missing.concat(), "2 processes: Some samples of NVTX counters");
}

#[test]
fn counters_are_in_the_outputs_and_come_back_from_them() {
    let folder = Folder::new();
    let told = stderr(&succeed(&mut folder.record("", program("counters"))));
    assert_says(&told, "Next: wavetap summary");
    let plain = |path: &Path| {
        let plain = |it: &Reading| {
            (it.time, it.owner.device(), it.value.value, it.value.counter.unit.clone())
        };
        Vec::from_iter(
            readings(path)
                .into_iter()
                .map(|(name, all)| (name, Vec::from_iter(all.iter().map(plain)))),
        )
    };
    for format in ["rocpd", "json", "parquet", "perfetto"] {
        succeed(&mut folder.wavetap(&format!("convert {CAPTURE} -f {format} -d {format}")));
        if format != "perfetto" {
            assert_eq!(plain(&folder.join(format)), plain(&folder.join(CAPTURE)), "{format}");
        }
    }
    let sql =
        "SELECT unit, value FROM counter JOIN process_counter_track track ON track.id = track_id
               WHERE name = 'app/pool.used [node/gpu0]'";
    let found = readers::trace_processor(&folder.join("perfetto/run_results.pftrace"), &[sql]);
    assert_eq!(found, [json!([["bytes", 3072]])]);

    let sql = "SELECT value FROM counter_readings WHERE name = 'loss' ORDER BY timestamp";
    let output = succeed(folder.wavetap("query run.wavetap -f csv").arg(sql));
    assert_eq!(Vec::from_iter(stdout(&output).lines()), ["\"value\"", "0.25", "", "0.0", "7.0"]);
    assert_says(&stdout(&succeed(&mut folder.wavetap("counters run.wavetap"))), "app/listed");
}

#[test]
fn a_pause_leaves_out_payloads_and_counters() {
    for name in ["payloads", "counters"] {
        let trace = recorded(name, "--delay 1h").trace();
        trace.assert_whole();
        assert!(trace.processes.iter().all(|process| process.counts.is_empty()), "{name}");
    }
}
