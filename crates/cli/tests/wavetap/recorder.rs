//! What happens to the recorder, and to the signals that pass through it.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use serde_json::json;
use wavetap_harness::testing_dir;
use wavetap_model::{Ending, Kind};

use crate::support::*;

/// The words of the `steady` workload's tally.
const MARKERS: usize = 0;
const PID: usize = 1;
const SIGNALS: usize = 2;
const FINISHED: usize = 3;

fn start_steady(folder: &Folder, flags: &str) -> Job {
    let job =
        Job::start(&mut folder.record(&format!("-t markers {flags}"), life_program("steady")));
    wait_until(|| folder.tally(MARKERS) > 10);
    job
}

fn finish_steady(folder: &Folder) {
    signal(folder.tally(PID) as i32, libc::SIGUSR1);
    wait_until(|| folder.tally(FINISHED) == 1);
}

#[test]
fn a_capture_opens_while_it_is_written_and_after_the_whole_group_is_killed() {
    let folder = Folder::new();
    let mut job = start_steady(&folder, "");
    wait_until(|| folder.trace().count("tick") > 100);
    let live = folder.trace();
    assert!(!live.marker("serving").finished);

    signal(-job.pid(), libc::SIGKILL);
    assert_eq!(job.0.wait().unwrap().signal(), Some(libc::SIGKILL));
    let trace = folder.trace();
    assert!(trace.markers.len() >= live.markers.len());
    assert_eq!(trace.processes[0].ending, Ending::NotSeen);
    assert_says(&trace.missing.join("\n"), "has no end");
}

#[test]
fn a_program_outlives_its_recorder() {
    let folder = Folder::new();
    let job = start_steady(&folder, "");
    signal(job.pid(), libc::SIGKILL);
    finish_steady(&folder);
    assert_says(&folder.trace().missing.join("\n"), "has no end");
}

#[test]
fn what_a_stopped_recorder_misses_is_counted_exactly() {
    let folder = Folder::new();
    let mut job = start_steady(&folder, "--strict");
    signal(job.pid(), libc::SIGSTOP);
    finish_steady(&folder);
    signal(job.pid(), libc::SIGCONT);
    assert_eq!(job.0.wait().unwrap().code(), Some(2), "--strict fails");

    let count = folder.trace().processes[0].counts[&Kind::Marker];
    assert!(count.lost > 1_900_000);
    assert_eq!(count.kept + count.lost, folder.tally(MARKERS));
    let counts = &folder.json("info run.wavetap")["processes"][0]["counts"];
    assert_eq!(counts["markers"], json!({ "kept": count.kept, "lost": count.lost }));
    let loss = format!("lost {} of {} markers", count.lost, folder.tally(MARKERS));
    assert_says(&stderr(&succeed(&mut folder.wavetap("summary run.wavetap"))), &loss);
}

#[test]
fn a_signal_to_wavetap_or_to_its_group_reaches_the_program_once() {
    let folder = Folder::new();
    let mut job = start_steady(&folder, "--strict");
    let (alone, group) = (job.pid(), -job.pid());
    let signals = [
        (alone, libc::SIGTERM),
        (group, libc::SIGTERM),
        (alone, libc::SIGTERM),
        (alone, libc::SIGRTMIN()),
    ];
    for ((to, number), count) in signals.into_iter().zip(1..) {
        signal(to, number);
        wait_until(|| folder.tally(SIGNALS) == count);
        let ticks = folder.tally(MARKERS);
        wait_until(|| folder.tally(MARKERS) > ticks + 200);
    }
    signal(job.pid(), libc::SIGUSR1);
    assert!(job.0.wait().unwrap().success());
    assert_eq!(folder.tally(SIGNALS), 4);
    assert_eq!(
        folder.json("info run.wavetap")["processes"][0]["counts"]["markers"]["kept"],
        folder.tally(MARKERS)
    );
}

#[test]
fn ctrl_c_reaches_the_program_once() {
    let folder = Folder::new();
    let mut terminal = folder.command("python3");
    terminal
        .arg(testing_dir().join("workloads/lives/at_terminal.py"))
        .args([WAVETAP, "record", "-qo", CAPTURE]);
    let mut job = Job::start(terminal.arg(life_program("steady")).stdin(Stdio::piped()));
    wait_until(|| folder.tally(MARKERS) > 10);
    job.0.stdin.as_ref().unwrap().write_all(b"\x03").unwrap();
    wait_until(|| folder.tally(SIGNALS) > 0);
    let ticks = folder.tally(MARKERS);
    wait_until(|| folder.tally(MARKERS) > ticks + 100);
    finish_steady(&folder);
    assert!(job.0.wait().unwrap().success());
    assert_eq!(folder.tally(SIGNALS), 1);
}

#[test]
fn the_drop_in_writes_its_files_when_the_whole_job_is_told_to_end() {
    let folder = Folder::new();
    let mut job = Job::start(
        folder.wavetap("rocprofv3 --marker-trace -f csv -o a --").arg(life_program("steady")),
    );
    wait_until(|| folder.tally(MARKERS) > 10);
    signal(-job.pid(), libc::SIGHUP);
    assert_eq!(job.0.wait().unwrap().signal(), Some(libc::SIGHUP));
    let rows = wavetap_harness::readers::csv(&folder.join("a_marker_api_trace.csv")).len() as u64;
    assert!((folder.tally(MARKERS)..=folder.tally(MARKERS) + 1).contains(&rows));
}

#[test]
fn ctrl_c_stops_a_conversion_and_leaves_only_the_capture() {
    let (folder, listing) = (Folder::new(), wavetap_harness::readers::listing);
    let mut job = Job::start(
        folder
            .wavetap("rocprofv3 --marker-trace -o a --")
            .arg(life_program("flood"))
            .arg("5000000"),
    );
    wait_until(|| listing(folder.path()).iter().any(|name| name.starts_with('.')));
    signal(job.pid(), libc::SIGINT);
    assert_eq!(job.0.wait().unwrap().signal(), Some(libc::SIGINT));
    assert!(only(listing(folder.path())).ends_with(".wavetap"));
}
