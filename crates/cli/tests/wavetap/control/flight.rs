//! `--last`.

use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use wavetap_capture::Writer;
use wavetap_capture::flight::Flight;
use wavetap_harness::amd::Sim;
use wavetap_harness::readers::listing;
use wavetap_model::{Ending, Kind};
use wavetap_record::Last;
use wavetap_wire::{Step, StepKind};

use super::{hip_program, program, widths};
use crate::support::*;

/// The numbers of the workload's requests, of which none may be missing in between.
pub fn requests(trace: &Trace) -> Range<u64> {
    let names = trace.marker_names().into_iter();
    let numbers: Vec<u64> =
        names.filter_map(|name| name.strip_prefix("request ")?.parse().ok()).collect();
    let all = numbers[0]..numbers[0] + numbers.len() as u64;
    assert!(all.clone().eq(numbers), "there is a gap in {all:?}");
    all
}

/// How many events the trace says were left out. Nothing else may be missing.
fn left_out(trace: &Trace, kept: &str) -> u64 {
    let note = only(&trace.missing);
    assert_says(note, "On purpose, only the last ");
    assert_says(note, kept);
    note.split("kept. ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_program_that_is_killed_leaves_its_last_moments_and_its_open_ranges() {
    let folder = Folder::new();
    let mut record = folder.record("-t markers --last 200ms", program("server"));
    let status = record.args(["900", "1000", "SIGKILL"]).output().unwrap().status;
    assert_eq!(status.signal(), Some(libc::SIGKILL));
    let trace = folder.trace();
    let (requests, process) = (requests(&trace), only(&trace.processes));
    assert!(requests.start > 0 && requests.end == 900, "{requests:?}");
    assert_eq!(trace.marker_names()[..2], ["serving", "session"]);
    assert!(!trace.marker("serving").finished && !trace.marker("session").finished);
    assert_eq!(left_out(&trace, "200ms") + process.kept(Kind::Marker), 3 + 900 + 300);
    assert_eq!((process.ending, process.command.len()), (Ending::Signalled(libc::SIGKILL), 4));
}

#[test]
fn a_kill_of_the_whole_group_leaves_the_last_moments_though_tmpdir_has_no_room() {
    let folder = Folder::new();
    let script = r#"mkdir full; mount -t tmpfs -o size=4k,nr_inodes=1 none full
        TMPDIR=$PWD/full exec "$0" record -t markers --last 300ms -o run.wavetap "$1" 1000000 1000"#;
    let mut command = folder.command("unshare");
    let mut job =
        Job::start(command.args(["-rm", "sh", "-ec", script, WAVETAP]).arg(program("server")));
    wait_until(|| folder.tally(0) > 1000);
    let reached = folder.tally(0);
    wait_until(|| requests(&folder.trace()).end > reached);
    signal(-job.pid(), libc::SIGKILL);
    assert_eq!(job.0.wait().unwrap().signal(), Some(libc::SIGKILL));

    let trace = folder.trace();
    let kept = requests(&trace);
    assert!(kept.start > 0 && kept.end > reached, "{kept:?} at {reached}");
    assert_eq!(trace.marker_names()[..2], ["serving", "session"]);
    assert_eq!(only(&trace.processes).command.len(), 3);
    assert_says(&trace.missing.join("\n"), "has no end");
    assert_says(&trace.missing.join("\n"), "On purpose, only the last 300ms");
    assert_eq!(folder.json("summary run.wavetap")["markers"][0]["name"], "serving");

    succeed(folder.record("-t markers --force --last 1s", program("server")).args(["1", "0"]));
    assert!(only(listing(&folder.join(CAPTURE))).ends_with(".chunks"));
}

#[test]
fn a_disk_that_has_no_room_for_a_second_copy_keeps_the_first() {
    let folder = Folder::new();
    let script = r#"mkdir small; mount -t tmpfs -o size=1536k none small
        "$0" record -qt markers --last 1h --last-size 1M -o small/run.wavetap "$1" 3000000
        cp -r small/run.wavetap ."#;
    let mut command = folder.command("unshare");
    command.args(["-rm", "sh", "-ec", script, WAVETAP]).arg(life_program("flood"));
    let said = stderr(&succeed(&mut command));
    assert!(!said.contains("could not be written") && !said.contains("has no end"), "{said}");
    let trace = folder.trace();
    assert!(trace.count("step") > 100_000);
    assert_eq!(only(&trace.processes).ending, Ending::Exited(0));
    assert_eq!(listing(&folder.join(CAPTURE)).len(), 2);
}

#[test]
fn what_does_not_fit_is_left_out_and_is_no_failure() {
    let folder = Folder::new();
    let flags = "-t markers --strict --last 1h --last-size 8K";
    succeed(folder.record(flags, program("server")).args(["3000", "100"]));
    let trace = folder.trace();
    assert_eq!(requests(&trace).end, 3000);
    assert!(trace.markers.iter().all(|marker| marker.finished));
    assert_eq!(left_out(&trace, "all that fits in 8 KiB") + trace.markers.len() as u64, 4003);
}

/// A writer begins a new dictionary after 100,000 names.
#[test]
fn the_space_is_bounded_though_every_name_is_new() {
    struct Feed<'a>(&'a mut Flight);
    impl Write for Feed<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.add(bytes, Instant::now()).map(|()| bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let folder = Folder::new();
    let last = Last { time: Duration::MAX, bytes: 64 << 10, follows_samples: false };
    let empty = tempfile::tempfile().unwrap();
    let mut flight = Flight::begin(last, &folder.join("live.chunks"), &empty).unwrap();
    let mut writer = Writer::new(Feed(&mut flight));
    for time in 0..260_000 {
        let kind = if time == 0 { StepKind::Push } else { StepKind::Mark };
        let name = writer.name(format!("request {time}").as_bytes());
        writer.steps(0, 1, &[Step { kind, scope: 0, name, time, id: 0 }]);
        if time % 1000 == 999 {
            writer.write_full().and_then(|()| writer.flush()).unwrap();
        }
    }
    let mut bytes = Vec::new();
    for stretch in flight.contents().unwrap() {
        stretch.copy_to(|block| bytes.write_all(block)).unwrap();
    }
    assert!(bytes.len() < 256 << 10, "{}", bytes.len());
    std::fs::write(folder.join("kept.chunks"), bytes).unwrap();
    let mut trace = Trace::read(folder.path());
    assert_eq!(trace.markers.remove(0).name.as_str(), "request 0");
    let kept = requests(&trace);
    assert!(kept.start > 200_000 && kept.end == 260_000, "{kept:?}");
}

#[test]
fn each_snapshot_is_a_capture_of_the_moments_before_it() {
    let folder = Folder::new();
    let flags = format!("-t markers --last 100ms --session {}", folder.session());
    let _job = Job::start(folder.record(&flags, program("server")).args(["1000000", "1000"]));
    let mut reached = 0;
    for name in ["snapshot", "snapshot-2"] {
        wait_until(|| folder.tally(0) > reached + 600);
        let before = folder.tally(0);
        folder.ctl("snapshot");
        let trace = Trace::read(&folder.join(format!("{}-{name}.wavetap", folder.session())));
        let requests = requests(&trace);
        assert!(requests.start > reached && requests.end >= before, "{requests:?} at {before}");
        assert!(left_out(&trace, "100ms") > 0 && trace.count("serving") == 1);
        reached = requests.end;
    }
    folder.ctl("exit");
    assert!(requests(&folder.trace()).end >= reached);
}

#[test]
fn a_snapshot_that_is_given_up_leaves_nothing_behind() {
    let folder = Folder::new();
    let flags = format!("-t markers --last 100ms --session {}", folder.session());
    let job = Job::start(folder.record(&flags, program("server")).args(["1000000", "1000"]));
    wait_until(|| folder.tally(0) > 0);
    signal(job.pid(), libc::SIGSTOP);
    let staging = || listing(folder.path()).into_iter().find(|name| name.starts_with(".wavetap-"));
    let asking = Job::start(&mut folder.wavetap(&format!("ctl {} snapshot", folder.session())));
    wait_until(|| staging().is_some_and(|name| folder.join(name).join("snapshot").exists()));
    signal(asking.pid(), libc::SIGTERM);
    wait_until(|| staging().is_none());
}

#[test]
fn samples_of_a_silent_program_do_not_push_its_last_events_out() {
    let folder = Folder::new();
    let program = wavetap_harness::Build::new("workloads/lives/states.c").arg("-D_GNU_SOURCE");
    succeed(
        &mut folder.record("--last 50ms", wavetap_harness::amd::Roctx::Sdk.link(program).program()),
    );
    let trace = folder.trace();
    assert!(trace.count("start") == 1 && !trace.slices.is_empty());
}

#[test]
fn kernels_keep_their_names_and_devices() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let flags = format!("--last 1ms --session {}", folder.session());
    let job = Job::start(sim.apply(&mut folder.record(&flags, hip_program("turns"))));
    for turn in 1..=3 {
        folder.take_turn(turn, &["0"]);
        folder.ctl("start");
    }
    folder.ctl("exit");
    folder.end(job);
    let trace = folder.trace();
    assert_eq!(widths(&trace), [3]);
    assert_says(&trace.kernels[0].symbol.mangled, "empty");
    assert!(trace.processes[0].device(trace.kernels[0].device).is_some());
    assert!(left_out(&trace, "1ms") > 0);
}
