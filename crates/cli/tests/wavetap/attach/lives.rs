//! Trees, containers, other users, and attachers that die.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use wavetap_harness::Build;
use wavetap_model::{Ending, Kind};

use super::{Running, fail, marker, succeeds};
use crate::support::*;

fn has_ranges(trace: &Trace) -> bool {
    trace.count("parent") > 1
}

#[test]
fn a_process_whose_attacher_is_killed_stops_recording_by_itself() {
    let (folder, running) = (Folder::new(), Running::start(&mut Command::new(marker())));
    let before = running.holdings();
    let attached = folder.attached(running.pid(), "").until(has_ranges);
    assert_ne!(running.holdings(), before);
    let second = fail(&mut folder.wavetap(&format!("attach {} -d 1", running.pid())));
    assert_says(&stderr(&second), "another attach is recording it");
    drop(attached);
    wait_until(|| running.holdings() == before);

    let (_, said) = folder.attached(running.pid(), "").until(has_ranges).enter();
    assert_says(&said, "No GPU work was recorded");
    running.finish();
}

#[test]
fn many_attaches_take_no_more_memory_than_a_few() {
    let (folder, running) = (Folder::new(), Running::start(&mut Command::new(marker())));
    let before = running.holdings();
    let size_after = |attaches| {
        for _ in 0..attaches {
            succeed(&mut folder.attach(running.pid(), "-d 20ms -q"));
        }
        wait_until(|| running.holdings() == before);
        let status = fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap();
        let size = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        size.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    let (few, many) = (size_after(10), size_after(30));
    assert!(many < few + 200, "{few} kB became {many}");
    running.finish();
}

#[test]
fn a_fork_of_a_recorded_process_waits_for_the_next_attach() {
    let (folder, mut running) = (Folder::new(), Running::start(&mut Command::new(marker())));
    let attached = folder.attached(running.pid(), "").until(has_ranges);
    let child: u32 = running.ask("").parse().unwrap();
    assert_eq!(attached.enter().0.count("child"), 0);

    let has_both = |trace: &Trace| has_ranges(trace) && trace.count("child") > 1;
    let (trace, _) = folder.attached(running.pid(), "").until(has_both).enter();
    assert_eq!(Vec::from_iter(trace.processes.iter().map(|it| it.pid)), [running.pid(), child]);
    let (trace, _) = folder.attached(running.pid(), "--no-children").until(has_ranges).enter();
    assert_eq!(trace.processes.len(), 1);
    running.finish();
}

#[test]
fn a_worker_that_a_launcher_starts_later_is_recorded() {
    let folder = Folder::new();
    let script = r#"sleep 100 | "$0" & until [ -e go ]; do sleep 0.05; done; sleep 100 | "$0""#;
    let mut launcher = folder.command("sh");
    launcher.args(["-c", script]).arg(marker()).stdout(Stdio::piped()).process_group(0);
    let mut job = Job(launcher.spawn().unwrap());
    let mut said = BufReader::new(job.0.stdout.take().unwrap());
    said.read_line(&mut String::new()).unwrap();
    let attached = folder.attached(job.0.id(), "-t markers").until(has_ranges);
    fs::write(folder.join("go"), "").unwrap();
    let are_both = |trace: &Trace| {
        trace.processes.iter().filter(|process| process.kept(Kind::Marker) > 0).count() == 2
    };
    let (trace, _) = attached.until(are_both).enter();
    trace.assert_whole();
    assert_eq!(trace.processes.len(), 2);
}

#[test]
fn root_reaches_into_a_container_and_to_another_user() {
    if !wavetap_harness::is_root() {
        return;
    }
    let mut contained = Command::new("unshare");
    contained.args(["-mnp", "--kill-child", "--mount-proc"]).arg(marker()).arg("4242");
    let (folder, running) = (Folder::new(), Running::start(&mut contained));
    let (trace, _) = folder.attached(running.pid(), "-t markers").until(has_ranges).enter();
    trace.assert_whole();
    assert_eq!(trace.processes[0].pid, 1);
    running.finish();
}

#[test]
fn a_refusal_fails_and_leaves_no_capture() {
    let folder = Folder::new();
    let output = fail(&mut folder.attach(1 << 23, ""));
    assert_says(&stderr(&output), "can't attach to process 8388608: there is no such process");
    assert!(!folder.join(CAPTURE).exists());

    let recorded = Running::start(folder.wavetap("record -q -o other.wavetap --").arg(marker()));
    assert_says(&stderr(&fail(&mut folder.attach(recorded.pid(), ""))), "wavetap started it");
    assert!(!folder.join(CAPTURE).exists());
    recorded.finish();
}

#[test]
fn an_exec_ends_the_attach_and_is_told_of() {
    let (folder, mut running) = (Folder::new(), Running::start(&mut Command::new(marker())));
    let attached = folder.attached(running.pid(), "-t markers").until(has_ranges);
    assert_eq!(running.ask("xas cat"), "as cat");
    wait_until(|| attached.said().contains("Recorded"));
    let (trace, _) = attached.wait();
    assert_eq!(trace.processes[0].ending, Ending::Exec);
    assert_says(only(&trace.missing), "became another program");
    assert_eq!(running.ask("alive"), "alive");
}

#[test]
fn a_tree_that_is_refused_in_part_is_incomplete() {
    let (folder, mut running) = (Folder::new(), Running::start(&mut Command::new(marker())));
    let child: i32 = running.ask("").parse().unwrap();
    signal(child, libc::SIGSTOP);
    wait_until(|| fs::read_to_string(format!("/proc/{child}/stat")).unwrap().contains(") T "));
    let output = folder.attach(running.pid(), "-t markers -d 20ms --strict").output();
    signal(child, libc::SIGCONT);
    let said = stderr(&output.unwrap());
    assert_says(&said, "it is stopped");
    assert_says(&said, "--strict was given");
    assert_says(only(&folder.trace().missing), "failed for 1 of 2 processes");
    running.finish();
}

#[test]
fn a_program_that_is_exiting_is_refused_and_ends_well() {
    let library = |name| Build::new(format!("workloads/attach/{name}.c")).library();
    let libraries = std::env::join_paths(["slow_exit", "exiting_thread"].map(library)).unwrap();
    for is_main_thread in [true, false] {
        let folder = Folder::new();
        let mut running = Running::start(folder.command(marker()).env("LD_PRELOAD", &libraries));
        if is_main_thread {
            drop(running.child.stdin.take());
            assert_eq!(running.line(), "right");
        } else {
            fs::write(folder.join("exit"), "").unwrap();
        }
        assert_eq!(running.line(), "exiting");
        assert_says(&stderr(&fail(&mut folder.attach(running.pid(), "-d 1ms"))), "it is exiting");
        fs::write(folder.join("go"), "").unwrap();
        assert!(succeeds(&mut running.child));
    }
}

/// Preloads a library that has nothing but its path.
fn marker_with(folder: &Folder, library: &str) -> Running {
    let path = folder.join(library);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::copy(Build::new("workloads/attach/plugin.c").library(), &path).unwrap();
    Running::start(Command::new(marker()).env("LD_PRELOAD", path))
}

#[test]
fn collectives_are_said_to_be_out_of_reach_only_where_there_may_be_some() {
    for (library, is_said) in [("librccl.so.1", true), ("libother.so", false)] {
        let folder = Folder::new();
        let running = marker_with(&folder, library);
        let said = stderr(&succeed(&mut folder.attach(running.pid(), "-d 1ms")));
        assert_eq!(said.contains("can give: calls to RCCL and NCCL."), is_said, "{said}");
        running.finish();
    }
}

/// The path has both of the names by which the process's map shows an initialised driver.
#[test]
fn a_cuda_program_that_ends_during_an_attach_is_not_said_to_have_passed_wavetap_over() {
    let folder = Folder::new();
    let running = marker_with(&folder, "dev/nvidiactl/libcuda.so");
    let attached = folder.attached(running.pid(), "").until(has_ranges);
    running.finish();
    let (trace, said) = attached.wait();
    assert_eq!(trace.processes[0].ending, Ending::Exited(0));
    assert!(!said.contains("CUDA_INJECTION64_PATH"), "{said}");
}

#[test]
fn a_child_that_was_made_without_fork_handlers_during_an_attach_can_be_attached_to() {
    let (folder, mut running) = (Folder::new(), Running::start(&mut Command::new(marker())));
    let attached = folder.attached(running.pid(), "-t markers").until(has_ranges);
    // With no newline, at which it would fork again.
    running.child.stdin.as_ref().unwrap().write_all(b"_").unwrap();
    let child: u32 = running.line().parse().unwrap();
    attached.enter();
    folder.attached(child, "-t markers").until(|trace| trace.count("child") > 1).enter();
    running.finish();
}
