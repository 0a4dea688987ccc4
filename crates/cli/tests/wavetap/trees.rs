//! Processes and threads, however they are made.

use std::collections::BTreeSet;

use wavetap_harness::amd::Roctx;
use wavetap_harness::readers::listing;
use wavetap_harness::testing_dir;
use wavetap_model::{Ending, Kind, Tid};

use crate::support::*;

fn family(how: &str) -> (Trace, std::process::Output) {
    let folder = Folder::new();
    let output = succeed(folder.record("-t markers", life_program("family")).args(how.split(' ')));
    (folder.trace(), output)
}

#[test]
fn children_forked_under_load_have_only_their_own_events() {
    let (trace, _) = family("fork");
    trace.assert_whole();
    assert_eq!(
        ["parent", "load", "forking", "child"].map(|name| trace.count(name)),
        [1, 80_000, 80, 80]
    );
    assert!(trace.markers.iter().all(|marker| marker.finished));
    assert!(trace.processes.iter().all(|process| process.ending == Ending::Exited(0)));
    let children: BTreeSet<Tid> =
        trace.processes[1..].iter().map(|process| Tid(process.pid)).collect();
    let marking = trace
        .markers
        .iter()
        .filter(|marker| marker.name.as_str() == "child")
        .map(|marker| marker.thread);
    assert_eq!(marking.collect::<BTreeSet<_>>(), children);
}

#[test]
fn a_child_made_without_fork_handlers_has_rings_of_its_own() {
    for how in ["_Fork", "clone"] {
        let (trace, _) = family(how);
        trace.assert_whole();
        assert_eq!(["parent", "load", "child"].map(|name| trace.count(name)), [1, 1000, 1000]);
        assert!(trace.markers.iter().all(|marker| marker.finished), "{how}");
        let kept = trace.processes.iter().map(|process| process.kept(Kind::Marker));
        assert_eq!(kept.collect::<Vec<_>>(), [1001, 1000], "{how}");
    }
}

#[test]
fn every_kind_of_child_is_recorded() {
    for how in ["vfork", "posix_spawn", "close", "outlive 1"] {
        let (trace, _) = family(how);
        trace.assert_whole();
        let [parent, child] = &trace.processes[..] else { panic!("{how}: {:?}", trace.processes) };
        assert_eq!((child.parent_pid, trace.count("child")), (Some(parent.pid), 1), "{how}");
        assert_eq!([parent.ending, child.ending], [Ending::Exited(0); 2], "{how}");
        assert!(trace.marker("parent").finished);
    }
}

#[test]
fn a_process_that_execs_is_two_images() {
    let (trace, _) = family("exec");
    assert_eq!(trace.marker_names(), ["parent", "still here", "child"]);
    assert_eq!(trace.processes[1].command[1..], ["child", "2", "3", "4", "5", "6", "7"]);
    assert_eq!(trace.processes[1].environment["RANK"], "9");
    let images: Vec<_> =
        trace.processes.iter().map(|image| (image.pid, image.exec_count, image.ending)).collect();
    let pid = images[0].0;
    assert_eq!(images, [(pid, 0, Ending::Exec), (pid, 1, Ending::Exited(0))]);
}

#[test]
fn the_death_of_a_grandchild_is_seen() {
    assert_eq!(family("killed").0.processes[1].ending, Ending::Signalled(libc::SIGKILL));
}

#[test]
fn a_child_that_lives_on_is_recorded_to_its_end_after_the_command_has_returned() {
    let lines = ["record -t markers", "record -t markers --last 1h", "rocprofv3 --marker-trace"];
    let check = |line: &str| {
        let folder = Folder::new();
        let mut command = folder.wavetap(line);
        let output = succeed(command.arg("--").arg(life_program("family")).arg("linger"));
        assert_says(&stderr(&output), "1 of its processes have not. Waiting up to 5 s");
        assert_says(&stderr(&output), "go on being recorded in the background");
        let names = listing(folder.path());
        let capture = folder.join(only(names.iter().filter(|name| name.ends_with(".wavetap"))));
        assert_eq!(Trace::read(&capture).marker_names(), ["parent", "before"], "{line}");

        std::fs::write(folder.join("end"), "").unwrap();
        wait_until(|| listing(&capture).len() == 1 && Trace::read(&capture).missing.is_empty());
        let trace = Trace::read(&capture);
        assert_eq!(trace.marker_names(), ["parent", "before", "child", "destructor"], "{line}");
        assert_eq!(trace.processes[1].ending, Ending::Exited(0));
    };
    std::thread::scope(|scope| lines.map(|line| drop(scope.spawn(move || check(line)))));
}

#[test]
fn thousands_of_threads_share_a_few_rings_and_their_destructors_are_recorded() {
    let (trace, output) = family("threads");
    trace.assert_whole();
    assert_eq!((trace.count("child"), trace.count("destructor")), (4001, 4002));
    assert!(trace.markers.iter().map(|marker| marker.thread).collect::<BTreeSet<_>>().len() > 4000);
    assert!(stdout(&output).trim().parse::<u32>().unwrap() <= 5);
}

#[test]
fn pythons_workers_are_recorded_however_they_start_and_end() {
    for method in ["fork", "spawn", "forkserver"] {
        for (ending, is_joined) in [("join", true), ("terminate", false)] {
            let (folder, script) =
                (Folder::new(), testing_dir().join("workloads/lives/workers.py"));
            succeed(
                folder
                    .record("-t markers --strict", "python3")
                    .arg(script)
                    .arg(Roctx::Sdk.standin())
                    .args([method, ending]),
            );
            let trace = folder.trace();
            assert_eq!(
                (trace.processes.len(), trace.count("parent"), trace.count("item")),
                (4, 1, 300),
                "{method}"
            );
            let work = trace.markers.iter().filter(|marker| marker.name.as_str() == "work");
            assert_eq!(work.map(|range| range.finished).collect::<Vec<_>>(), [is_joined; 3]);
            // Before Linux 6.15, the signal is known only if it is read before the parent reads it.
            let endings = if is_joined {
                [Ending::Exited(0); 2]
            } else {
                [Ending::Signalled(libc::SIGTERM), Ending::Gone]
            };
            assert!(
                trace.processes[1..].iter().all(|worker| endings.contains(&worker.ending)),
                "{:?}",
                trace.processes
            );
        }
    }
}

#[test]
fn helpers_leave_no_files_and_workers_do_not_overwrite_each_other() {
    let folder = Folder::new();
    let script = r#"for i in $(seq 300); do /bin/true; done; for i in $(seq 17); do "$0" child & done; wait"#;
    succeed(
        folder
            .wavetap("rocprofv3 --marker-trace -o out -- sh -c")
            .arg(script)
            .arg(life_program("family")),
    );
    let files = listing(folder.path());
    assert!(
        files.len() == 17
            && files.iter().all(|name| name.starts_with("out_") && name.ends_with("_results.db")),
        "{files:?}"
    );
}

#[test]
fn threads_that_record_only_as_they_end_reuse_rings_too() {
    let (trace, output) = family("destructors");
    assert_eq!((trace.count("destructor"), stdout(&output).trim()), (200, "2"));
}

#[test]
fn a_child_that_first_records_after_its_parent_has_gone_is_not_lost() {
    assert_eq!(family("late 200").0.count("child"), 1);

    let folder = Folder::new();
    let output =
        succeed(folder.record("-t markers", life_program("family")).args(["late", "2000"]));
    assert_says(&stderr(&output), "The program has left processes running");
    wait_until(|| folder.trace().count("child") == 1 && folder.trace().missing.is_empty());
}

#[test]
fn a_failed_exec_does_not_hide_the_real_ending() {
    let folder = Folder::new();
    folder.record("-t markers", life_program("family")).arg("fail").output().unwrap();
    assert_eq!(only(folder.trace().processes).ending, Ending::Signalled(libc::SIGKILL));
}

#[test]
fn a_thread_may_be_cancelled_as_it_first_records() {
    assert_eq!(family("cancel").0.count("child"), 1);
}

#[test]
fn what_a_thread_without_a_ring_loses_is_counted() {
    let (trace, _) = family("no_files");
    assert_says(only(&trace.missing), "3 records were lost by threads that could not get a ring");
    assert_eq!(trace.count("child"), 7);
}

#[test]
fn a_child_can_use_nvtx_whatever_other_threads_were_doing_at_the_fork() {
    let (folder, build) =
        (Folder::new(), wavetap_harness::Build::new("workloads/lives/fork_nvtx.c"));
    succeed(&mut folder.record("-t markers", wavetap_harness::nvidia::with_nvtx(build).program()));
    assert_eq!(
        folder
            .trace()
            .markers
            .iter()
            .filter(|marker| marker.domain.as_deref() == Some("children"))
            .count(),
        20
    );
}
