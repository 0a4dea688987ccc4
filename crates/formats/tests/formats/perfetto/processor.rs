//! What Perfetto's trace processor, which its UI runs, makes of the files.

use serde_json::{Value, json};

use super::converted;
use super::readers::query;
use super::samples::{crowd, two_hosts};
use crate::trace::*;

#[test]
fn processes_keep_their_own_threads_flows_and_counters() {
    let trace = two_hosts([None; 2]).with(process(PID + 1), tour().events.remove(0));
    let output = trace.write(converted());
    let [threads, flows, grid, bytes] = query(
        &output.file("results.pftrace"),
        [
            "SELECT process.pid, thread.tid, thread.name, count(*) FROM slice
             JOIN thread_track ON thread_track.id = track_id
             JOIN thread USING (utid) JOIN process USING (upid) GROUP BY 1, 2",
            "SELECT a.name, b.name, count(*) FROM flow
             JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in GROUP BY 1, 2",
            "SELECT category, extract_arg(arg_set_id, 'debug.workgroup_size') FROM slice
             WHERE name = 'add(int*)'",
            "SELECT pid, unit, ts, value FROM counter
             JOIN process_counter_track track ON track.id = track_id JOIN process USING (upid)
             WHERE track.name = 'COPY BYTES to Agent [1] (GPU)' ORDER BY ts",
        ],
    );
    let substitute = 1 << 22;
    assert_eq!(
        threads,
        json!([
            [400, substitute + 1, "THREAD 1", 1],
            [401, substitute + 3, "THREAD 1", 6],
            [substitute, substitute + 2, "THREAD 1", 1],
        ])
    );
    assert_eq!(
        flows,
        json!([
            ["cuLaunchKernel", "add(int*)", 1],
            ["cudaLaunchKernel", "cuLaunchKernel", 1],
            ["launch", "work", 2],
        ])
    );
    assert_eq!(grid, json!([["kernel_dispatch", "512 (x=128, y=4, z=1)"]]));
    assert_eq!(bytes, json!([[401, "bytes", 150, 4096], [401, "bytes", 250, 0]]));
}

#[test]
fn every_slice_has_its_times_however_it_overlaps_or_nests() {
    let (crowd, mut intervals) = crowd(3000);
    intervals.extend((1..=600).map(|at| ("recursion".into(), at, 2000 - at)));
    let deep = (1..=600).map(|at| range("recursion", at, 2000 - at));
    let output = crowd.with(process(7), deep).write(converted());
    let sql = "SELECT name, ts, ts + dur FROM slice ORDER BY 1, 2, 3";
    let [slices] = query(&output.file("results.pftrace"), [sql]);
    assert_eq!(slices, Value::from_iter(intervals.iter().map(|interval| json!(interval))));
}
