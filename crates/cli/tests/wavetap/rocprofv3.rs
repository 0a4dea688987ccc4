//! The drop-in command.

use std::collections::BTreeSet;
use std::fs;
use std::process::Output;

use serde_json::json;
use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::readers::{self, listing};

use crate::support::*;

fn profile_tour(flags: &str) -> (Folder, Sim, Output) {
    let (folder, sim) = (Folder::new(), Sim::new());
    let output = succeed(sim.apply(
        folder.wavetap(&format!("rocprofv3 {flags} --")).arg(Stack::current().program("tour")),
    ));
    (folder, sim, output)
}

fn column(folder: &Folder, file: &str, name: &str) -> Vec<String> {
    readers::csv(&folder.join(file))
        .iter()
        .map(|row| row[name].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn the_runtime_trace_gives_upstreams_files() {
    let (folder, sim, output) =
        profile_tour("--runtime-trace --stats -S -f CSV rocpd -d out -o tour");
    let files = "agent_info.csv domain_stats.csv hip_api_stats.csv hip_api_trace.csv kernel_stats.csv \
        kernel_trace.csv memory_allocation_stats.csv memory_allocation_trace.csv memory_copy_stats.csv \
        memory_copy_trace.csv results.db";
    let files: Vec<String> = files.split(' ').map(|suffix| format!("tour_{suffix}")).collect();
    assert_eq!(listing(&folder.join("out")), files);
    assert_says(&stderr(&output), "ROCPROFV3 SUMMARY:");
    assert_says(&stderr(&output), "Opened result file: out/tour_results.db");

    let log = sim.log();
    let starts: BTreeSet<String> = log.dispatches.iter().map(|run| run.start.to_string()).collect();
    assert_eq!(
        BTreeSet::from_iter(column(&folder, "out/tour_kernel_trace.csv", "Start_Timestamp")),
        starts
    );
    assert!(
        column(&folder, "out/tour_hip_api_trace.csv", "Function").contains(&"hipSetDevice".into())
    );

    let total: u64 = log.dispatches.iter().map(|run| run.end - run.start).sum();
    let database = folder.join("out/tour_results.db");
    assert_eq!(
        readers::rows(&database, "SELECT count(*), sum(duration) FROM kernels"),
        json!([[log.dispatches.len(), total]])
    );
    assert_eq!(readers::rows(&database, "PRAGMA foreign_key_check"), json!([]));

    let Some(corpus) = wavetap_harness::corpus() else { return };
    for file in files.iter().filter(|file| file.ends_with(".csv")) {
        let header = |path| fs::read_to_string(path).unwrap().lines().next().map(str::to_owned);
        assert_eq!(
            header(folder.join("out").join(file)),
            header(corpus.join("rocprofv3-reference/system-trace").join(file))
        );
    }
}

#[test]
fn each_flag_records_only_its_own_domain() {
    for (flags, domain) in [
        ("--kernel-trace", "kernel"),
        ("--hip-trace", "hip_api"),
        ("--memory-copy-trace=yes", "memory_copy"),
        ("--memory-allocation-trace on", "memory_allocation"),
        ("--hip-trace=no -r --memory-copy-trace 0 --memory-allocation-trace F", "kernel"),
    ] {
        let (folder, ..) = profile_tour(&format!("{flags} -f csv -o a"));
        assert_eq!(
            listing(folder.path()),
            ["a_agent_info.csv".into(), format!("a_{domain}_trace.csv")],
            "{flags}"
        );
    }
}

#[test]
fn kernels_have_streams_and_any_of_their_names_without_the_hip_trace() {
    for (flags, name) in
        [("", "void scale<float, 4>(float*)"), ("-M", "_Z5scaleIfLi4EEvPf.kd"), ("-M -T", "scale")]
    {
        let (folder, ..) = profile_tour(&format!("--kernel-trace {flags} -f csv -o a"));
        let names = column(&folder, "a_kernel_trace.csv", "Kernel_Name");
        assert!(names.contains(&name.into()), "{names:?}");
        assert!(BTreeSet::from_iter(column(&folder, "a_kernel_trace.csv", "Stream_Id")).len() > 2);
    }
}

#[test]
fn a_link_writes_a_database_under_the_host_and_pid() {
    let (folder, links) = (Folder::new(), Folder::new());
    std::os::unix::fs::symlink(WAVETAP, links.join("rocprofv3")).unwrap();
    succeed(
        folder
            .command(links.join("rocprofv3"))
            .args(["--marker-trace", "--"])
            .arg(marker_program("ranges.c")),
    );
    let host = only(listing(folder.path()));
    let file = only(listing(&folder.join(&host)));
    let database = folder.join(&host).join(&file);
    let process = only(readers::sql(&database, "SELECT hostname, pid FROM processes"));
    assert_eq!(
        (&process["hostname"], file),
        (&json!(host), format!("{}_results.db", process["pid"]))
    );
    assert_eq!(readers::rows(&database, "SELECT count(*) FROM regions_and_samples"), json!([[11]]));
}

#[test]
fn mistakes_are_refused_before_the_program_runs() {
    for (flags, status, cause) in [
        ("--kernel-trace --bogus --", 2, "'--bogus'"),
        ("--kernel --", 2, "'--kernel'"),
        ("-f csv", 2, "'touch'"),
        ("--kernel-trace maybe --", 2, "'maybe'"),
        ("--kernel-trace -f xml --", 2, "'xml'"),
        ("--stats --", 1, "[rocprofv3] Fatal error: --stats and --summary need something to trace"),
        ("--kernel-trace -o %argv% --", 1, "the output key %argv% is not supported"),
        ("--kernel-trace -d /proc/nowhere --", 1, "can't record into /proc/nowhere"),
        ("--kernel-trace -o /proc/nowhere/x --", 1, "/proc/nowhere"),
        ("--kernel-trace -- ./no-such-program", 1, "there is no such program"),
    ] {
        let folder = Folder::new();
        let output = folder.wavetap(&format!("rocprofv3 {flags} touch ran")).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{flags}");
        assert_says(&stderr(&output), cause);
        assert_eq!(listing(folder.path()), [""; 0], "{flags}");
    }
}

#[test]
fn a_run_that_saw_no_gpu_says_so() {
    let folder = Folder::new();
    let output = succeed(&mut folder.wavetap("rocprofv3 --kernel-trace -- true"));
    assert_says(&stderr(&output), "[rocprofv3] Warning: No GPU work was recorded");
    assert_eq!(listing(folder.path()), [""; 0]);
}

#[test]
fn the_capture_is_kept_until_it_has_been_converted() {
    let folder = Folder::new();
    fs::create_dir_all(folder.join("a_results.db/in the way")).unwrap();
    let output = folder
        .wavetap("rocprofv3 --marker-trace -o a --")
        .arg(marker_program("ranges.c"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    let capture =
        only(listing(folder.path()).into_iter().filter(|name| name.ends_with(".wavetap")));
    assert_says(&stderr(&output), &format!("the trace is kept in {capture}"));
    assert_eq!(Trace::read(&folder.join(capture)).markers.len(), 11);
}
