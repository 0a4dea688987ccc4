//! Samples the states and stacks of a job's threads, as a rule a hundred times a second.
//!
//! `/proc` says what each thread is doing, and Python's frames are read from the process's memory.
//! Neither stops the thread. The native stack of a thread that is running can be had only from the
//! kernel, so that needs perf events.

mod access;
mod cgroup;
mod image;
pub mod maps;
mod name;
mod native;
mod perf;
mod process;
mod procfs;
mod python;
mod slices;
mod states;
mod symbols;
mod syscall;
mod thread;

use std::collections::BTreeMap;
use std::time::Duration;

use wavetap_wire::clock;

pub use self::access::Access;
use self::process::Process;
use self::slices::Role;
use self::symbols::Libraries;
use crate::monitor::{Poller, Subject};
use crate::outbox::Outbox;

/// The mean time between samples, in nanoseconds, unless another is asked for.
const USUAL_PERIOD: u64 = 10_000_000;
/// A job that has too many busy threads for that is sampled more seldom, up to this.
const LONGEST_PERIOD: u64 = 250_000_000;
/// The part of a core that sampling may take for each recorded process, for each other process that
/// is busy, and in all.
const SHARE_OF_RECORDED: f64 = 0.03;
const SHARE_OF_OTHER: f64 = 0.005;
const MOST_SHARE: f64 = 0.5;
/// For how long the libraries' pages are kept.
const ROUNDS_FOR_PAGES: u64 = 50;

/// Samples the subjects, their descendants, and the other descendants of the program.
pub struct ThreadPoller {
    /// Until it has been looked at.
    program: Option<u32>,
    /// The mean time between samples, in nanoseconds, while they cost little.
    period: u64,
    processes: BTreeMap<u32, Process>,
    libraries: Libraries,
    /// The CPU time of a round, as a moving mean.
    cost: f64,
    rounds: u64,
}

impl ThreadPoller {
    pub fn new(program: Option<u32>, period: Option<Duration>) -> ThreadPoller {
        let period = period.map_or(USUAL_PERIOD, |it| it.as_nanos() as u64).min(LONGEST_PERIOD);
        let (processes, libraries) = Default::default();
        ThreadPoller { program, period, processes, libraries, cost: 0.0, rounds: 0 }
    }

    /// A process that records nothing itself is stored with its nearest ancestor that does, or else with
    /// the first subject.
    fn role_of(&self, pid: u32, subjects: &[Subject]) -> Option<Role> {
        let parent_of = |pid: &u32| self.processes.get(pid)?.parent;
        let mut lineage = std::iter::successors(Some(pid), parent_of).take(self.processes.len());
        let nearest = lineage.find_map(|pid| subjects.iter().find(|it| it.pid == pid));
        let subject = nearest.or(subjects.first()).filter(|it| !it.is_paused)?;
        let is_own = subject.pid == pid;
        Some(Role { number: subject.number, is_own, is_worker: nearest.is_some() && !is_own })
    }
}

impl Poller for ThreadPoller {
    fn poll(&mut self, subjects: &[Subject], out: &mut Outbox) -> Duration {
        let began = procfs::own_cpu_time();
        let known = subjects.iter().map(|it| it.pid).chain(self.program.take());
        for pid in known {
            self.processes.entry(pid).or_insert_with(|| Process::new(pid, None, self.period));
        }
        let roles = Vec::from_iter(self.processes.keys().map(|&pid| self.role_of(pid, subjects)));
        let mut share = 0.0;
        let mut children = Vec::new();
        let mut roles = roles.into_iter();
        self.processes.retain(|&pid, process| {
            let role = roles.next().flatten();
            let Some(found) = process.poll(role, &mut self.libraries, out) else { return false };
            children.extend(found.into_iter().map(|child| (child, pid)));
            share += match role {
                Some(Role { is_own: true, .. }) => SHARE_OF_RECORDED,
                _ if process.is_busy() => SHARE_OF_OTHER,
                _ => 0.0,
            };
            true
        });
        for (child, parent) in children {
            self.processes
                .entry(child)
                .or_insert_with(|| Process::new(child, Some(parent), self.period));
        }
        self.rounds += 1;
        if self.rounds.is_multiple_of(ROUNDS_FOR_PAGES) {
            self.libraries.release_pages();
        }
        if share == 0.0 {
            return Duration::from_nanos(LONGEST_PERIOD);
        }
        // One slow round, as when a library is first read, is not to make a hole in the samples.
        let cost = (procfs::own_cpu_time() - began).min(LONGEST_PERIOD / 10) as f64;
        self.cost += (cost.min(self.cost * 4.0 + 1e5) - self.cost) / 20.0;
        let period =
            ((self.cost / share.min(MOST_SHARE)) as u64).clamp(self.period, LONGEST_PERIOD);
        // A steady beat could fall on the same part of every step.
        Duration::from_nanos(period * 3 / 4 + clock::boottime().wrapping_mul(7919) % (period / 2))
    }

    fn flush(&mut self, out: &mut Outbox) {
        self.processes.values_mut().for_each(|process| process.flush(out));
    }
}
