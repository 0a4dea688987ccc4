//! `analyze` and `diff`. What they work out is tested in their own crate.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use wavetap_harness::Build;
use wavetap_harness::amd::{Roctx, Sim, Stack};

use super::job::{Job, LAUNCHES};
use super::{assert_fails, kernel_totals};
use crate::support::*;

/// A PyTorch trace of 20 ranges, each around a kernel of `micros`.
fn write_trace(folder: &Folder, file: &str, range: &str, micros: u64) {
    let events = (1..=20).flat_map(|pass| {
        let event = |category, name, start: u64, micros| {
            json!({
                "ph": "X", "cat": category, "name": name, "pid": 7, "tid": 7,
                "ts": pass * 1000 + start, "dur": micros, "args": {"correlation": pass, "device": 0},
            })
        };
        [
            event("user_annotation", range, 0, 50),
            event("cuda_runtime", "cudaLaunchKernel", 10, 5),
            event("kernel", "gemm", 20, micros),
        ]
    });
    let trace = json!({"schemaVersion": 1, "traceEvents": Value::from_iter(events)});
    fs::write(folder.join(file), trace.to_string()).unwrap();
}

#[test]
fn analyze_accounts_for_all_of_a_job() {
    let (job, folder) = (Job { ranks: 2, steps: 5 }, Folder::new());
    job.write(&folder.join(CAPTURE));
    let analysis = folder.json("analyze run.wavetap");
    let all = &analysis["kernel_time"];
    assert_eq!(json!([all["count"], all["total_ns"]]), kernel_totals(&job));
    assert_eq!(analysis["ranges"][0]["path"], json!(["step N"]));
    assert_eq!(analysis["ranges"][0]["exclusive_ns"], all["total_ns"]);
    assert_eq!(analysis["processes"][1]["steps"]["count"], 5);
    assert_says(&stdout(&succeed(&mut folder.wavetap("analyze run.wavetap"))), "Rank 1 on node1");

    let one_step = ["--start-marker", "step 2", "--end-marker", "step 2", "--json"];
    let folder = Folder::new();
    Job { ranks: 1, steps: 5 }.write(&folder.join(CAPTURE));
    let output = succeed(folder.wavetap("analyze run.wavetap").args(one_step));
    let analysis: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(analysis["kernel_time"]["count"], LAUNCHES);
}

#[test]
fn a_hip_graph_s_kernels_carry_the_ranges_of_its_capture() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let program = Stack::current().hip(Build::new("workloads/control/steps.hip")).program();
    succeed(sim.apply(&mut folder.record("", program)));
    let analysis = folder.json("analyze run.wavetap");
    let ranges = analysis["ranges"].as_array().unwrap();
    let expected = [
        (json!(["step"]), 27),
        (json!(["step", "setup", "attention"]), 9),
        (json!(["step", "setup", "mlp"]), 9),
    ];
    for (path, kernels) in expected {
        let range = only(ranges.iter().filter(|range| range["path"] == path));
        assert_eq!([&range["kernel_count"], &range["inclusive"]["count"]], [kernels, 9]);
    }
}

#[test]
fn a_backward_pass_is_known_by_its_thread_s_name() {
    let (folder, sim) = (Folder::new(), Sim::new());
    succeed(sim.apply(
        &mut folder.record("-t kernels,calls,markers", Stack::current().program("backward")),
    ));
    let range = &folder.json("analyze run.wavetap")["ranges"][0];
    assert_eq!(json!([range["path"], range["kernel_count"]]), json!([["backward"], 4]));
    assert_eq!(folder.trace().processes[0].thread_names.len(), 1);
}

/// A capture of one of the examples, which `testing/nvidia/faults.py` took on an H100.
fn h100(name: &str) -> PathBuf {
    format!("{}/tests/h100/{name}.wavetap", env!("CARGO_MANIFEST_DIR")).into()
}

fn analyse_h100(name: &str) -> Value {
    let output = succeed(Folder::new().wavetap("analyze --json").arg(h100(name)));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_top_finding_names_each_example_s_fault() {
    let cases = [
        ("launch_bound", "is in `project`", 1),
        ("blocking_sync", "100% of that is in `log`", 1),
        ("pageable_copies", "mostly host to device", 1),
        ("allocation_in_loop", "longest in `cudaFree`", 1),
        ("small_grids", "whose workgroups (blocks) number 8", 1),
        ("host_stall", "is in `load`", 1),
        // Its ranks shared the GPU, so their work also waited to start.
        ("straggler", "Rank 2 holds the others back", 2),
    ];
    for (fault, words, count) in cases {
        let findings = &analyse_h100(fault)["findings"];
        assert_eq!(findings[0]["fault"], fault, "{findings}");
        assert_eq!(findings.as_array().unwrap().len(), count, "{findings}");
        assert_says(&findings[0].to_string(), words);
    }
}

#[test]
fn a_mended_example_has_no_finding_and_its_fault_is_a_regression() {
    for fault in
        ["launch_bound", "blocking_sync", "pageable_copies", "allocation_in_loop", "small_grids"]
    {
        let mended = format!("{fault}-mended");
        assert_eq!(analyse_h100(&mended)["findings"], json!([]), "{fault}");
        let folder = Folder::new();
        let output = folder
            .wavetap("diff --fail-above 5%")
            .args([&mended, fault].map(h100))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1), "{fault}");
        assert_says(&stdout(&output), "step time");
    }
}

#[test]
fn diff_says_when_processes_share_a_gpu() {
    let program = Stack::current().hip(Build::new("workloads/hip/paced.hip"));
    let program = Roctx::Sdk.link(program).program();
    let scripts = [(r#""$0" 1500 & "$0" 1500; wait"#, true), (r#""$0" 50; "$0" 50"#, false)];
    for (script, is_shared) in scripts {
        let (folder, sim) = (Folder::new(), Sim::new());
        succeed(sim.apply(folder.record("", "sh").args(["-c", script]).arg(&program)));
        let said = stdout(&succeed(&mut folder.wavetap("diff run.wavetap run.wavetap")));
        let has = ["Processes share a GPU", "quickest +0.0%", "Kernel time in a step"]
            .map(|words| said.contains(words));
        assert_eq!(has, [is_shared, is_shared, !is_shared], "{said}");
    }
}

#[test]
fn a_cuda_graph_s_kernels_have_the_ranges_that_they_have_outside_one() {
    let counts = |name| {
        let analysis = analyse_h100(name);
        let row = |it: &Value| json!([it["path"], it["inclusive"]["count"], it["kernel_count"]]);
        Vec::from_iter(analysis["ranges"].as_array().unwrap().iter().map(row))
    };
    let replayed = counts("launch_bound-mended");
    assert!(replayed.contains(&json!([["step", "gate"], 240, 720])), "{replayed:?}");
    assert!(counts("launch_bound").iter().all(|row| replayed.contains(row)), "{replayed:?}");
}

#[test]
fn diff_exits_with_1_on_a_regression_and_2_on_an_error() {
    let folder = Folder::new();
    write_trace(&folder, "a.json", "solve", 500);
    write_trace(&folder, "b.json", "solve", 550);
    let diff = |arguments: &str| folder.wavetap(&format!("diff {arguments}"));
    assert_says(&stdout(&succeed(&mut diff("a.json b.json"))), "+10.0%");
    assert_says(&stdout(&succeed(&mut diff("a.json b.json --fail-above 15%"))), "Passed");
    succeed(&mut diff("b.json a.json --fail-above 5%"));

    let output = diff("a.json b.json --fail-above 5% --json").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["regressed"]), (Some(1), &json!(true)));
    assert_eq!(report["ranges"][0]["verdict"], "slower");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = diff("a.json b.json --fail-above 5%").stdout(writer).status().unwrap();
    assert_eq!(status.code(), Some(1));

    assert_fails(&mut diff("a.json absent.json --fail-above 5%"), 2, "absent.json");
    assert_fails(&mut diff("a.json b.json --fail-above 0.05"), 2, "such as 5%");
    assert_fails(&mut diff("a.json b.json --end 0%"), 2, "a.json: there are no timed kernels");
}

#[test]
fn summary_does_not_add_up_times_that_may_nest() {
    let folder = Folder::new();
    write_trace(&folder, "a.json", "solve", 500);
    let text = stdout(&succeed(&mut folder.wavetap("summary a.json")));
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    assert_says(&words, "Kernels: 20 in 10.0 ms of GPU time total share count");
    assert_says(&words, "marks: 20 in all, each in host time with what it holds total count mean");
    assert_says(&words, "name 1.00 ms 20 50.0 µs");
}

#[test]
fn a_range_s_name_stays_text() {
    let (folder, name) = (Folder::new(), "<script>alert(1)</script>\x1b[2J\n");
    write_trace(&folder, "a.json", name, 500);
    write_trace(&folder, "b.json", name, 900);
    assert_eq!(folder.json("analyze a.json")["ranges"][0]["path"][0], name);
    for command in ["analyze a.json", "diff a.json b.json"] {
        let text = stdout(&succeed(&mut folder.wavetap(command)));
        assert_says(&text, "<script>alert(1)</script>\\u{1b}[2J\\n");
        assert!(!text.contains('\x1b'));
    }
}

#[test]
fn and_so_it_does_in_a_flame_graph() {
    let folder = Folder::new();
    write_trace(&folder, "a.json", "]]></title><script>a;'\"&amp;</script>\0\u{ffff}", 500);
    succeed(&mut folder.wavetap("flame a.json -o a.svg"));
    let titles = "import sys, xml.etree.ElementTree as xml\n\
                  for it in xml.parse(sys.argv[1]).findall('.//{*}title'): print(ascii(it.text))";
    let output = succeed(Command::new("python3").args(["-c", titles]).arg(folder.join("a.svg")));
    assert_says(&stdout(&output), r#"]]></title><script>a,\'"&amp,</script>\\u{0}\ufffd ("#);
}

#[test]
fn a_flame_graph_s_file_holds_what_its_name_says() {
    let folder = Folder::new();
    write_trace(&folder, "a.json", "solve", 500);
    succeed(&mut folder.wavetap("flame a.json -o stacks.json"));
    let stacks: Value =
        serde_json::from_slice(&fs::read(folder.join("stacks.json")).unwrap()).unwrap();
    assert_eq!(stacks["nodes"][0]["total_ns"], 10_000_000);
    assert_fails(&mut folder.wavetap("flame a.json -o a.png"), 2, "Name an .svg file");
}

/// The figures are those of HolisticTraceAnalysis 0.5.0, in microseconds. It rounds each event
/// inwards to whole microseconds, so it may miss up to two of each, and cannot find too many.
#[test]
fn busy_time_agrees_with_holistic_trace_analysis() {
    let Some(corpus) = wavetap_harness::corpus() else { return };
    let sets = [
        ("b200-eager", 929, 84_486, 73_669),
        ("mi300x-sglang-decode", 558, 473_749, 464_534),
        // It takes an operator with a `stream` argument for GPU work, and so starts 53 µs early.
        ("mi300x-torch-compile", 12, 12_601 - 53, 27 - (53 - 37)),
    ];
    for (set, events, their_span, their_idle) in sets {
        let path = corpus.join("pytorch").join(set);
        let output = succeed(Folder::new().wavetap("analyze --json").arg(path));
        let analysis: Value = serde_json::from_slice(&output.stdout).unwrap();
        let time = &analysis["processes"][0]["gpus"][0]["time"];
        let nanos = |key: &str| time[key].as_u64().unwrap();
        let (span, idle) = ((nanos("end_ns") - nanos("start_ns")) / 1000, nanos("idle_ns") / 1000);
        assert!(span.abs_diff(their_span) <= 2, "{set}: {span}");
        assert!((idle..=idle + 2 * events).contains(&their_idle), "{set}: {idle}");
    }
}
