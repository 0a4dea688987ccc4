//! The drop-in command.

mod conventions;
mod corpus;
mod domains;
mod jobs;
mod options;
mod outputs;
mod selection;
mod table;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Map, Value, json};
use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::readers::{self, listing};

use crate::support::*;

/// The command, on a machine that has no other rocprofv3.
fn rocprofv3(folder: &Folder, flags: &str) -> Command {
    let mut command = folder.wavetap(&format!("rocprofv3 {flags}"));
    command.env("PATH", folder.join("bin")).env("ROCM_PATH", folder.path());
    command
}

/// Writes an executable shell script.
fn script(path: &Path, text: &str) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // A file that one of our threads has open as another forks can't be run until that child execs.
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#;
    succeed(Command::new("sh").args(["-c", write]).arg(path).arg(text));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    path.into()
}

type Config = Map<String, Value>;

/// What `--log-level config` lists for each pass.
fn configs(output: &Output) -> Vec<Config> {
    let entry = |line: &str| {
        let (key, value) = line.strip_prefix("    ")?.split_once(": ")?;
        Some((key.to_owned(), serde_json::from_str(value).unwrap()))
    };
    let config = |text: &str| text.lines().skip(1).map_while(entry).collect();
    stderr(output).split("[rocprofv3] Configuration").skip(1).map(config).collect()
}

fn echo(folder: &Folder, flags: &str) -> Command {
    rocprofv3(folder, &format!("--log-level config --echo {flags} -- app"))
}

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
        memory_copy_trace.csv results.db scratch_memory_stats.csv scratch_memory_trace.csv";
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
    for file in files.iter().filter(|file| file.ends_with(".csv") && !file.contains("scratch")) {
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
        ("--hip-graph-trace", "graph_launch"),
        ("--memory-copy-trace=yes", "memory_copy"),
        ("--memory-allocation-trace on", "memory_allocation"),
        (
            "--hip-trace=no -r --memory-copy-trace 0 --memory-allocation-trace F --scratch-memory-trace n",
            "kernel",
        ),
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
        ("--stats --", 1, "[rocprofv3] Fatal error: --stats needs something to trace"),
        ("--kernel-trace", 2, "the program goes after `--`"),
        ("-output-format csv --", 2, "'-output-format' needs two dashes"),
        ("--ompt-trace task,sync --", 2, "separate the groups with spaces"),
        ("--ompt-trace yes task --", 1, "either yes or no, or groups"),
        ("--perfetto-buffer-size 0 --", 2, "0 is less than 1"),
        ("-r -P 1:2 --", 1, "--collection-period: \"1:2\" is not DELAY:DURATION:REPEAT"),
        ("-r -P 1:inf:1 --", 1, "is not DELAY:DURATION:REPEAT"),
        ("-r -P 0:0:0 --", 1, "lasts no time"),
        (
            "-P 1:1:1 --selected-regions --",
            1,
            "--collection-period can't be used with --selected-regions",
        ),
        ("-P 1:1:1 -p 1 --", 1, "can't be used with --pid"),
        ("-P 1:1:1 --pmc A --pmc B --", 1, "can't be used with several passes"),
        ("--pmc A --pmc --", 1, "one --pmc is followed by no counter"),
        ("--pmc A:gpu=1 --", 1, "is not a counter"),
        ("--pmc A --kernel-include-regex ( --", 1, "is not a regular expression"),
        ("--pmc A --kernel-iteration-range 5-3 --", 1, "5-3 runs backwards"),
        ("--pmc A -E none.yaml --", 1, "--extra-counters: can't read none.yaml"),
        ("--pmc A --att --att-activity 8 --", 1, "--pmc can't be used with --att-activity"),
        ("--spm A --", 1, "--spm needs --spm-beta-enabled"),
        ("--pc-sampling-unit time --", 1, "needs --pc-sampling-method"),
        ("--replay-mode kernel --kernel-replay-beta-enabled --", 1, "needs counters"),
        ("-r --summary-groups *._API --", 1, "is not a regular expression"),
        ("-r --profile-mpi-ranks 0-x --", 1, "neither a number nor a range"),
        ("-r --mpi-world-rank-variable R --", 1, "needs --mpi-world-size-variable"),
        ("-r -i jobs.xml --", 1, "jobs.xml: a job file's name ends in"),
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
