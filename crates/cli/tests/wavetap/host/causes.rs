//! With no flag, each planted cause is named with its line, and is gone once it is mended.

use std::fs;

use serde_json::Value;
use wavetap_harness::installed;
use wavetap_model::observed::COLLECTION_TRACK;

use super::*;

/// Other tests may take the processors from the program or from the simulated GPU, and the simulated
/// kernel has a small grid. Those are true findings too.
const OF_THE_MACHINE: [&str; 3] = ["cpu_starved", "queue_stall", "small_grids"];

struct Run {
    folder: Folder,
    printed: String,
    analysis: Value,
}

fn run(scene: &str, more: &str, has_perf: bool) -> Run {
    let is_crowded = |run: &Run| {
        // No scene plants a rare, unexplained stall, so one is taken to be the machine's.
        let has_hiccup = run.analysis["findings"].to_string().contains("Few of the steps");
        scene != "crowd" && (has_hiccup || faults(&run.analysis).contains(&"cpu_starved"))
    };
    unless_crowded(|| run_once(scene, more, has_perf), is_crowded)
}

fn run_once(scene: &str, more: &str, has_perf: bool) -> Run {
    let folder = Folder::new();
    let python = if scene == "loader" {
        installed("pytorch").join("bin/python")
    } else {
        "/usr/bin/python3".into()
    };
    let mut command = as_ordinary_user(&folder, has_perf);
    command.args(["record", "--strict", "-o", CAPTURE, "--"]).arg(python).arg(script());
    command.arg(scene).arg(STACK.library("launcher")).arg(more);
    if scene == "compiling" {
        command.env("LD_LIBRARY_PATH", installed("rocm-6.3.3").join("lib"));
    }
    let output = succeed(sim().apply(&mut command));
    assert_eq!(
        stderr(&output).contains("Perf events can't be opened"),
        !has_perf,
        "{}",
        stderr(&output)
    );
    Run { analysis: folder.json("analyze run.wavetap"), printed: stdout(&output), folder }
}

/// As `causes.py:12`.
fn line_of(scene: &str) -> String {
    let text = fs::read_to_string(script()).unwrap();
    let at = text.lines().position(|line| line.ends_with(&format!("  # {scene}"))).unwrap();
    format!("causes.py:{})", at + 1)
}

impl Run {
    #[track_caller]
    fn assert_first(&self, fault: &str, words: &[&str]) {
        let findings = self.analysis["findings"].as_array().unwrap();
        let first = findings.iter().find(|it| {
            it["fault"] == fault || !OF_THE_MACHINE.iter().any(|other| it["fault"] == *other)
        });
        let first =
            first.filter(|it| it["fault"] == fault).unwrap_or_else(|| panic!("{findings:#?}"));
        words.iter().for_each(|words| assert_says(first["evidence"].as_str().unwrap(), words));
        assert!(
            first["worst"]["duration_ns"].as_u64() > Some(0) && first["in_steady_loop"] == true
        );
    }
}

fn check(scene: &str, fault: &str, words: &[&str]) {
    for has_perf in [true, false] {
        run(scene, "", has_perf).assert_first(fault, words);
    }
    let mended = run(scene, "mended", true).analysis;
    assert!(!faults(&mended).contains(&fault), "{:#}", mended["findings"]);
}

#[test]
fn a_garbage_collection_is_named() {
    check("garbage", "garbage_collection", &["generation 2", &line_of("garbage")]);
}

#[test]
fn collections_take_as_long_as_pythons_own_callbacks_say() {
    let Run { folder, printed, .. } = run("garbage", "", true);
    let [first, last, seconds]: [f64; 3] = serde_json::from_str(&printed).unwrap();
    let slices = folder.trace().slices;
    let ours = slices.iter().filter(|it| *it.track == *COLLECTION_TRACK);
    let ours = ours.filter(|it| (first..last).contains(&(it.span.end.0 as f64 / 1e9)));
    let ours = ours.map(|it| it.span.nanos()).sum::<u64>() as f64 / 1e9;
    assert!((ours / seconds - 1.0).abs() < 0.05, "{ours} against {seconds}");
}

#[test]
fn the_thread_that_holds_the_gil_is_named() {
    check("gil", "gil_contention", &["(`log_metrics`)", &line_of("gil")]);
}

/// A mended run can't be told from a crowded one while other tests run, so it is held only to less.
#[test]
fn a_crowded_processor_is_named() {
    let stake = |run: &Run| {
        let mut findings = run.analysis["findings"].as_array().unwrap().iter();
        findings
            .find(|it| it["fault"] == "cpu_starved")
            .map_or(0, |it| it["at_stake_ns"].as_u64().unwrap())
    };
    let mended = stake(&run("crowd", "mended", true));
    for has_perf in [true, false] {
        let crowded = run("crowd", "", has_perf);
        crowded.assert_first("cpu_starved", &["other threads of the job", "`bash`"]);
        assert!(stake(&crowded) > 2 * mended);
    }
}

#[test]
fn a_loader_is_named_with_what_its_worker_does() {
    check(
        "loader",
        "data_loader",
        &[&line_of("loader"), "Its worker was busy", "`spin (causes.py)`"],
    );
}

/// The compiler is called straight from the user's line, so only native frames show it.
#[test]
fn a_compiler_is_named() {
    run("compiling", "", true).assert_first("compilation", &[&line_of("compiling")]);
    assert!(!faults(&run("compiling", "mended", true).analysis).contains(&"compilation"));
}

#[test]
fn writing_files_is_named() {
    check("files", "file_io", &[&line_of("files")]);
}

#[test]
fn a_slow_line_is_named_and_is_in_the_flame_graph_of_idle_time() {
    // A simulated GPU that lacks a processor idles while the program waits for it.
    let is_crowded = |run: &Run| faults(&run.analysis).contains(&"queue_stall");
    let run = unless_crowded(|| run("slow_line", "", false), is_crowded);
    run.assert_first("host_stall", &[&line_of("slow_line")]);
    let folded = stdout(&succeed(&mut run.folder.wavetap("flame run.wavetap --idle")));
    let nanos = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    let of_main = || folded.lines().filter(|line| line.starts_with("main thread;<module> ("));
    let thinking: u64 = of_main().filter(|line| line.contains(";think (")).map(nanos).sum();
    let idle = run.analysis["processes"][0]["gpus"][0]["time"]["idle_ns"].as_u64().unwrap();
    let all: u64 = of_main().map(nanos).sum();
    assert!(thinking > all / 2 && (idle / 2..=idle).contains(&all), "{idle}: {folded}");
}

#[test]
fn a_framework_s_own_python_is_named() {
    let run = run("framework", "", false);
    run.assert_first("host_stall", &[&line_of("framework"), "inside `flax`"]);
    assert_says(&run.analysis["findings"].to_string(), "framework's own Python");
}
