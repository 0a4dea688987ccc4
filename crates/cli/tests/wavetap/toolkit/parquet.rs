//! Parquet data sets, from the command line.

use std::fs::{self, File};

use serde_json::json;
use wavetap_capture::Writer;
use wavetap_capture::ledger::{Clock, Host, LedgerEntry};
use wavetap_harness::cache_dir;

use super::*;

const DATA_SET: &str = "run_results.parquet";

fn duckdb(folder: &Folder, sql: &str) -> Value {
    const SCRIPT: &str =
        "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
    let mut python = folder.command(cache_dir().join("python/bin/python"));
    serde_json::from_slice(&succeed(python.args(["-c", SCRIPT, sql])).stdout).unwrap()
}

#[test]
fn every_command_reads_a_data_set_as_it_does_the_capture() {
    let (folder, job) = (Folder::new(), Job { ranks: 3, steps: 4 });
    job.write(&folder.join(CAPTURE));
    succeed(&mut folder.wavetap("convert run.wavetap -f parquet"));
    let sql = format!("SELECT count(DISTINCT kernel_id), sum(k.duration_ns)
        FROM '{DATA_SET}/kernels/*/*.parquet' k JOIN '{DATA_SET}/ranges/*/*.parquet' USING (range_id)");
    assert_eq!(duckdb(&folder, &sql)[0], kernel_totals(&job));
    assert_eq!(
        query(&folder, DATA_SET, "SELECT count(*), sum(duration) FROM kernels")[0],
        kernel_totals(&job)
    );
    for command in ["summary", "analyze"] {
        let [read, original] =
            [DATA_SET, CAPTURE].map(|it| folder.json(&format!("{command} {it}")));
        assert_eq!(read, original);
    }
}

#[test]
fn a_recording_has_the_kernels_own_word_on_its_clock() {
    const SCRIPT: &str =
        "import ctypes; print(ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(256)))";
    let folder = Folder::new();
    succeed(&mut folder.record("-t markers -f parquet", marker_program("ranges.c")));
    let state = stdout(&succeed(folder.command("python3").args(["-c", SCRIPT])));
    let is_kept = (0..5).contains(&state.trim().parse().unwrap());
    let sql = format!(
        "SELECT abs(start_ns + clock_offset_ns - epoch_ns(now())) < 6e11, clock_error_ns NOT NULL
        FROM '{DATA_SET}/processes/*/*.parquet'"
    );
    assert_eq!(duckdb(&folder, &sql), json!([[true, is_kept]]));
}

#[test]
fn a_clocks_error_is_its_worst_reading_with_any_jump_or_is_unknown() {
    let folder = Folder::new();
    fs::create_dir(folder.join(CAPTURE)).unwrap();
    let hosts: [&[_]; 4] = [
        &[(1000, Some(70)), (1000, Some(50))],
        &[(1000, Some(70)), (400, Some(50))],
        &[(1000, Some(70)), (1000, None)],
        &[],
    ];
    for (pid, readings) in (1..).zip(hosts) {
        let mut writer =
            Writer::new(File::create(folder.join(CAPTURE).join(format!("{pid}.chunks"))).unwrap());
        let host = Host { name: format!("node{pid}"), wall_offset: 1000, ..Host::default() };
        writer.entry(&LedgerEntry::Opened { host, trace_domains: 0 });
        writer.entry(&LedgerEntry::Began {
            process: 0,
            pid,
            parent_pid: 0,
            exec_count: 0,
            time: 1,
        });
        readings.iter().for_each(|&(offset, error)| {
            writer.entry(&LedgerEntry::Clock(Clock { offset, error }))
        });
        writer.flush().unwrap();
    }
    let errors = Vec::from_iter(folder.trace().processes.iter().map(|it| it.host.wall_error));
    assert_eq!(errors, [Some(70), Some(650), None, None]);
}
