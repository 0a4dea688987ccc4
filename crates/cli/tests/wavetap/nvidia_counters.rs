//! NVIDIA's counters and PC samples, from a stand-in for CUPTI that plants their values. The checks
//! that need the GPU itself are in `testing/nvidia/counters.py`.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use wavetap_harness::nvidia::cupti_flags;
use wavetap_harness::{Build, testing_dir};

use crate::support::*;

const READ: &str = "dram__bytes_read.sum";
const INSTRUCTIONS: &str = "smsp__inst_executed.sum";

fn standin(source: &str, name: &str) -> PathBuf {
    Build::new(format!("standins/nvidia/{source}")).args(cupti_flags("13.0")).library_named(name)
}

fn cupti() -> PathBuf {
    standin("counting.cpp", "libcupti.so.13")
}

fn with_gpu(mut command: Command) -> Command {
    command.env("LD_LIBRARY_PATH", standin("launching.c", "libcuda.so.1").with_file_name(""));
    command.env("STANDIN_RECORDS", testing_dir().join("standins/nvidia/tour.records"));
    command.env("WAVETAP_CUPTI", cupti());
    command
}

/// It launches kernels of 2, 3 and 4 blocks along x, and then twice a graph of 5 and 6.
fn record(folder: &Folder, flags: &str) -> Command {
    let mut command = folder.record(flags, Build::new("standins/nvidia/launcher.c").program());
    command.arg(cupti());
    with_gpu(command)
}

fn table(folder: &Folder, name: &str, columns: &[&str]) -> Value {
    let all = folder.json(&format!("counters {CAPTURE}"));
    let cells = |row: &Value| Value::from_iter(columns.iter().map(|&column| row[column].clone()));
    all[name].as_array().unwrap().iter().map(cells).collect()
}

#[test]
fn each_kernel_outside_a_graph_has_its_values_and_its_counted_time() {
    let folder = Folder::new();
    succeed(&mut record(&folder, &format!("--pmc {READ},{INSTRUCTIONS}")));
    assert_eq!(
        table(&folder, "dispatches", &["duration_ns", READ, INSTRUCTIONS]),
        json!([[2000, 40.0, 46.0], [3000, 60.0, 69.0], [4000, 80.0, 92.0]])
    );
    let trace = folder.trace();
    assert_eq!(trace.kernels.len(), 7);
    assert_says(only(&trace.missing), "Kernels in CUDA graphs were not counted");
}

#[test]
fn only_the_chosen_kernels_are_counted() {
    let folder = Folder::new();
    succeed(&mut record(&folder, &format!("--pmc {READ} --kernel-include-regex scale")));
    assert_eq!(table(&folder, "dispatches", &[READ]), json!([[40.0]]));
}

#[test]
fn collectives_are_counted_only_when_asked_for() {
    let mut records = std::fs::read(testing_dir().join("standins/nvidia/tour.records")).unwrap();
    while let Some(at) = records.windows(5).position(|name| name == b"scale") {
        records[at..][..5].copy_from_slice(b"nccl_");
    }
    let all = json!([[40.0], [60.0], [80.0]]);
    for (flag, variable, values) in [
        ("", "", json!([[60.0], [80.0]])),
        ("--include-collectives", "", all.clone()),
        ("", "1", all),
    ] {
        let folder = Folder::new();
        std::fs::write(folder.join("records"), &records).unwrap();
        let mut command = record(&folder, &format!("--pmc {READ} {flag}"));
        succeed(
            command.env("STANDIN_RECORDS", "records").env("WAVETAP_COUNT_COLLECTIVES", variable),
        );
        assert_eq!(table(&folder, "dispatches", &[READ]), values, "{flag} {variable}");
        assert_eq!(folder.trace().kernels.len(), 7);
    }
}

#[test]
fn groups_take_turns_under_rocprofv3() {
    let folder = Folder::new();
    let job = json!({"jobs": [{"pmc_groups": [[READ], [INSTRUCTIONS]], "pmc_group_interval": 1}]});
    std::fs::write(folder.join("job.json"), job.to_string()).unwrap();
    let mut command = with_gpu(folder.wavetap(&format!("rocprofv3 -i job.json -d {CAPTURE} --")));
    succeed(command.arg(Build::new("standins/nvidia/launcher.c").program()).arg(cupti()));
    assert_eq!(
        table(&folder, "dispatches", &[READ, INSTRUCTIONS]),
        json!([[40.0, null], [null, 69.0], [80.0, null]])
    );
}

#[test]
fn a_failure_gives_its_remedy_and_values_that_are_null() {
    for (status, remedy) in [("35", "NVreg_RestrictProfilingToAdminUsers=0"), ("26", "dcgmi")] {
        let folder = Folder::new();
        let mut command = record(&folder, &format!("--pmc {READ}"));
        assert_says(&stderr(&succeed(command.env("STANDIN_COUNTER_STATUS", status))), remedy);
        assert_eq!(table(&folder, "dispatches", &[READ]), json!([[null], [null], [null]]));
        assert_eq!(folder.trace().kernels.len(), 7);
    }
}

#[test]
fn an_old_cupti_is_refused_and_still_traces() {
    let folder = Folder::new();
    let output = succeed(record(&folder, "--pc-sampling").env("STANDIN_VERSION", "22"));
    assert_says(&stderr(&output), "Use that of CUDA 12.6.3 or later");
    assert_eq!(folder.trace().kernels.len(), 7);
}

#[test]
fn an_unknown_metric_is_refused_before_the_run() {
    let cases = [
        ("dram__byte_read.sum", "Near matches: dram__bytes_read.sum"),
        ("dram__bytes_read", "such as .avg, .sum, .sum.per_second"),
        ("dram__bytes_read.total", "such as .avg, .sum, .sum.per_second"),
    ];
    for (name, hint) in cases {
        let folder = Folder::new();
        let output = record(&folder, &format!("--pmc {name}")).output().unwrap();
        assert_says(&stderr(&output), hint);
        assert!(!output.status.success() && !folder.join(CAPTURE).exists());
    }
}

#[test]
fn without_an_installed_cupti_the_programs_own_names_the_unknown_metric() {
    let folder = Folder::new();
    let mut command = record(&folder, &format!("--pmc {READ},dram__nothing.sum"));
    let output = succeed(command.env("WAVETAP_CUPTI", "/nowhere"));
    assert_says(&stderr(&output), "it has no metric \"dram__nothing.sum\"");
}

#[test]
fn avail_lists_the_chips_metrics_and_as_much_of_the_preset_as_it_has() {
    let folder = Folder::new();
    let listing = stdout(&succeed(&mut with_gpu(folder.wavetap("avail --counters"))));
    [READ, INSTRUCTIONS, "What it counts", "memory_read_bytes"]
        .into_iter()
        .for_each(|words| assert_says(&listing, words));
    assert!(!listing.contains("memory_write_bytes") && !listing.contains("vector_percent"));
}

#[test]
fn samples_have_their_kernel_line_and_reason_in_graphs_too() {
    let folder = Folder::new();
    succeed(&mut record(&folder, "--strict --pc-sampling"));
    // For each block and instruction, one issued and two waited. The other counts are subsets.
    let (plain, scale) = (3 + 4 + 2 * (5 + 6), 2);
    let row = |blocks: u64, offset: u64, kernel: &str| json!([3 * blocks, {"wait": 2 * blocks}, offset, format!("/source/tour.cu:{offset}"), kernel]);
    assert_eq!(
        table(&folder, "instructions", &["samples", "stall_reasons", "offset", "source", "kernel"]),
        json!([
            row(plain, 16, "plain(float*)"),
            row(plain, 32, "plain(float*)"),
            row(scale, 16, "void scale<3>(float*)"),
            row(scale, 32, "void scale<3>(float*)"),
        ])
    );
}
