//! Hundreds of attaches to a busy program, by attachers of which some are killed.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use crate::support::{Running, attacher, eventually, greet, workload};

const THREADS: usize = 32;

/// Kills an attacher that is attaching over and over.
fn kill_an_attacher(pid: u32, after: Duration) {
    let mut child = attacher(&[], pid).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
    assert_eq!(said.next().unwrap().unwrap(), "starting");
    std::thread::sleep(after);
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL), "{:?}", said.next());
}

fn private_kilobytes(running: &Running) -> u64 {
    let status = running.proc("status");
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn a_busy_program_comes_through_500_attaches_unchanged() {
    let mut command = Command::new(workload("busy").program());
    let running = Running::start(command.arg(workload("plugin").library()));
    let (files, mut random) = (running.count("fd"), fastrand::Rng::with_seed(6));
    running.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    let mut cycles = |count| {
        for cycle in 0..count {
            if cycle % 5 == 0 {
                kill_an_attacher(running.pid(), Duration::from_micros(random.u64(..20_000)));
            } else {
                assert!(greet(running.pid()).unwrap().answer.ends_with(b" hello"));
            }
        }
        eventually("rid of ours", || {
            (running.count("task"), running.count("fd")) == (THREADS, files)
        });
        (private_kilobytes(&running), running.proc("maps").matches("memfd:wavetap").count())
    };
    let (memory, mappings) = cycles(250);
    let (memory_after, mappings_after) = cycles(250);
    // A page for each attach would be 1000. The program's own heaps wander by half that.
    assert!(memory_after < memory + 1000, "{memory} kB became {memory_after}");
    assert_eq!(mappings_after, mappings);
    running.finish();
}

/// With no rivals for the processor an attach is quick, so these kills fall in every step of it.
#[test]
fn a_waiting_program_outlives_killed_attachers() {
    let running = Running::waiter("pending");
    let (files, mut random) = (running.count("fd"), fastrand::Rng::with_seed(7));
    for _ in 0..100 {
        kill_an_attacher(running.pid(), Duration::from_micros(random.u64(..3000)));
    }
    eventually("rid of ours", || (running.count("task"), running.count("fd")) == (1, files));
    running.finish();
}

/// A program that allocates nothing shows even a few bytes left by each attach.
#[test]
fn a_waiting_program_gains_no_memory() {
    let running = Running::waiter("read");
    let memory_after = |attaches| {
        for _ in 0..attaches {
            greet(running.pid()).unwrap();
            eventually("rid of our thread", || running.count("task") == 1);
        }
        private_kilobytes(&running)
    };
    let (few, many) = (memory_after(10), memory_after(500));
    assert!(many <= few + 8, "{few} kB became {many}");
    running.finish();
}
