//! Files of other versions, files that were saved again, and bad ones.

use proptest::prelude::*;
use serde_json::{Value, json};
use wavetap_formats::open;
use wavetap_model::*;

use super::{assert_refused, events, file, json_with_stats, totals};
use crate::trace::tour;
use crate::{gzip, seeded};

/// In the layout of ROCm 6.2, whose kinds have other numbers and which writes one key twice.
const OLD: &str = r#"{"rocprofiler-sdk-tool": [{
  "metadata": {"pid": 9, "init_time": 1, "fini_time": 99},
  "agents": [{"id": {"handle": 0}, "type": 1, "node_id": 0, "logical_node_id": 0},
    {"id": {"handle": 71}, "type": 2, "node_id": 2, "logical_node_id": 1, "gpu_index": 0}],
  "counters": [{"agent_id": {"handle": 71}, "id": {"handle": 4}, "name": "SQ_WAVES"}],
  "strings": {"marker_api": [{"key": 2, "value": "step"}], "buffer_records": [
    {"kind": "HIP_RUNTIME_API", "operations": ["hipMalloc"]},
    {"kind": "MARKER_CORE_API", "operations": ["roctxMarkA", "roctxRangePushA"]}]},
  "code_objects": [{"code_object_id": 1, "rocp_agent": {"handle": 71}, "uri": "file://a"}],
  "kernel_symbols": [{"kernel_id": 1, "kernel_name": "_Z1kv.kd"}],
  "callback_records": {"counter_collection": [{"thread_id": 9, "dispatch_data": {
    "correlation_id": {"internal": 3, "external": 0},
    "dispatch_info": {"agent_id": {"handle": 71}, "queue_id": {"handle": 1}, "kernel_id": 1,
      "dispatch_id": 1, "group_segment_size": 64, "group_segment_size": 64}},
    "records": [{"counter_id": {"handle": 4}, "value": 2.0}, {"counter_id": {"handle": 4}, "value": 3.5}]}]},
  "buffer_records": {
    "hip_api": [{"kind": 0, "operation": 0, "correlation_id": {"internal": 1},
      "start_timestamp": 10, "end_timestamp": 12, "thread_id": 9}],
    "marker_api": [{"kind": 1, "operation": 1, "correlation_id": {"internal": 2},
      "start_timestamp": 20, "end_timestamp": 25, "thread_id": 9}],
    "memory_copy": [{"kind": 10, "operation": 2, "start_timestamp": 30, "end_timestamp": 37,
      "dst_agent_id": {"handle": 71}, "src_agent_id": {"handle": 0}, "bytes": 8}]}}]}"#;

fn ours() -> String {
    tour().write(json_with_stats()).text("results.json")
}

#[test]
fn the_layout_of_rocm_6_2_is_read() {
    let file = file(OLD);
    let trace = open(&[&file]).unwrap();
    let [Event::Kernel(kernel), Event::Call(call), Event::Marker(marker), Event::Transfer(copy)] =
        &events(&trace, Kinds::all())[..]
    else {
        panic!("{:?}", events(&trace, Kinds::all()));
    };
    assert_eq!((&*kernel.symbol.demangled, kernel.timed, kernel.lds), ("k()", false, Some(64)));
    let counters = kernel.counter_totals().map(|(counter, total)| (&*counter.name, total));
    assert_eq!(Vec::from_iter(counters), [("SQ_WAVES", Some(5.5))]);
    assert_eq!((call.api, &*call.name, &call.detail), (Api::HipRuntime, "hipMalloc", &None));
    assert_eq!((&*marker.name, marker.shape), ("step", MarkerShape::ThreadRange));
    let ends = (copy.from.device, copy.to.device, copy.stream);
    assert_eq!((copy.direction, ends), (Direction::HostToDevice, (DeviceId(0), DeviceId(2), None)));
    let process = &trace.catalog().processes[0];
    assert_eq!((process.kept(Kind::Kernel), process.code_objects[0].device), (1, DeviceId(2)));
}

fn reversed(value: Value) -> Value {
    match value {
        Value::Object(all) => {
            all.into_iter().rev().map(|(key, one)| (key, reversed(one))).collect()
        }
        Value::Array(all) => all.into_iter().map(reversed).collect(),
        other => other,
    }
}

#[test]
fn a_file_that_was_saved_again_reads_the_same() {
    let read = |content: &[u8]| {
        let file = file(content);
        events(&open(&[&file]).unwrap(), Kinds::all())
    };
    let text = ours();
    let pretty = format!("{:#}", reversed(serde_json::from_str(&text).unwrap()));
    // Longer than the reader's window.
    let spread = text.replacen("\"hip_api\"", &(" ".repeat(17 << 20) + "\"hip_api\""), 1);
    let expected = read(text.as_bytes());
    assert_eq!(expected.len(), 12);
    for content in
        [format!("\u{feff}{}", pretty.replace('\n', "\r\n")).into(), gzip(&text), spread.into()]
    {
        assert_eq!(read(&content), expected);
    }
}

#[test]
fn each_process_has_its_own_tables() {
    let process =
        |text: &str| serde_json::from_str::<Value>(text).unwrap()["rocprofiler-sdk-tool"][0].take();
    let file =
        file(json!({ "rocprofiler-sdk-tool": [process(OLD), process(&ours())] }).to_string());
    let trace = open(&[&file]).unwrap();
    assert_eq!(Vec::from_iter(trace.catalog().processes.iter().map(|one| one.pid)), [9, 400]);
    assert_eq!(totals(&trace)["markers"], json!([4, 5 + 890 + 789]));
}

#[test]
fn text_that_is_not_utf8_is_kept() {
    let (before, after) = OLD.split_once("step").unwrap();
    let file = file([before.as_bytes(), b"gr\xf6\xdfe", after.as_bytes()].concat());
    let markers = events(&open(&[&file]).unwrap(), Kind::Marker);
    assert!(matches!(&markers[..], [Event::Marker(one)] if &*one.name == "gr\u{fffd}\u{fffd}e"));
}

#[test]
fn records_that_are_not_read_are_told_of() {
    let text = OLD
        .replace("memory_copy", "teleport")
        .replace(r#""kind": 0, "operation": 0"#, r#""operation": 5"#);
    let file = file(text);
    let expected = ["HIP_RUNTIME_API", "teleport"]
        .map(|name| format!("Process 9 has records of {name} that wavetap does not read: 1."));
    assert_eq!(open(&[&file]).unwrap().catalog().missing(), expected);
}

#[test]
fn bad_files_are_refused_with_the_cause() {
    let with = |old, new: &str| OLD.replacen(old, new, 1);
    let packed = gzip(&with("step", &"long ".repeat(100_000)));
    for end in (30..OLD.len()).step_by(7) {
        assert_refused(&OLD[..end], "ends in the middle");
    }
    assert_refused(&packed[..packed.len() / 2], "ends in the middle");
    assert_refused(r#"{"rocprofiler-sdk-tool": []}"#, "has no process");
    assert_refused(r#"{"rocprofiler-sdk-tool": 7}"#, "expected `[`");
    assert_refused(OLD.repeat(2), "more follows the end");
    assert_refused(with("\"counters\"", &format!("\"x\": {}", "[".repeat(100_000))), "128 deep");
    assert_refused(with("\"_Z1kv.kd\"", &"[".repeat(100_000)), "recursion limit");
    assert_refused(with("step", &"x".repeat(9 << 20)), "over 8 MiB");
    assert_refused(with(": 10,", ": -10,"), "absent or negative");
    assert_refused(with(": 10,", ": 8.1097E+14,"), "floating point");
    assert_refused(with(": 10,", ": 18446744073709551615,"), "expected i64");
    assert_refused(with(": 10,", &format!(": \"{}\",", "y".repeat(9000))), "invalid type");
    assert_refused(with("dispatch_info", "other"), "no `dispatch_info`");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_changed_file_is_refused_or_has_true_counts(at in 30..OLD.len(), text in "[-0-9\",:{}\\[\\]]{0,2}") {
        let file = file([&OLD[..at], &text, &OLD[at + 1..]].concat());
        if let Ok(trace) = open(&[&file]) {
            totals(&trace);
        }
    }
}
