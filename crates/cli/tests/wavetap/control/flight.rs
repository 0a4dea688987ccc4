//! `--last`.

use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use wavetap_formats::capture::Writer;
use wavetap_formats::capture::flight::Flight;
use wavetap_harness::amd::Sim;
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
    let mut flight = Flight::new(Last { time: Duration::MAX, bytes: 64 << 10 });
    let mut writer = Writer::new(Feed(&mut flight));
    for time in 0..260_000 {
        let kind = if time == 0 { StepKind::Push } else { StepKind::Mark };
        let name = writer.name(format!("request {time}").as_bytes());
        writer.steps(0, 1, &[Step { kind, scope: 0, name, time, id: 0 }]);
        if time % 1000 == 999 {
            writer.write_full().and_then(|()| writer.flush()).unwrap();
        }
    }
    let (folder, mut bytes) = (Folder::new(), Vec::new());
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
    assert!(folder.trace().markers.is_empty());
    folder.ctl("exit");
    assert!(requests(&folder.trace()).end >= reached);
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
