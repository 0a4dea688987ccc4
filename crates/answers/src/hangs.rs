//! Finds the collective that a job hung in, and the ranks that never came to it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::collectives::{Member, Stuck};
use crate::findings::{Fault, Finding};
use crate::labels::{Labels, Role};
use crate::profile::ProcessTime;
use crate::records::Frame;
use crate::words::{duration, list, quoted};

/// A job that is killed in good health is likely to be in a wait too, but not in one this long.
const LONG_WAIT: u64 = 1_000_000_000;
/// No communicator is larger, and a damaged file must not make us list billions of ranks.
const MOST_RANKS: u32 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hang {
    /// In hexadecimal, since many readers of JSON would round the number.
    pub communicator: String,
    pub operation: String,
    /// From 0. `None` for a send or a receive.
    pub sequence: Option<u64>,
    /// The longest that a rank had waited when its trace ended.
    pub wait_ns: u64,
    /// The processes that began it.
    pub arrived: Vec<usize>,
    pub absent: Vec<Absentee>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Absentee {
    pub communicator_rank: Option<u32>,
    /// `None` if the trace does not show which process that is.
    pub process: Option<usize>,
    /// The latest call or range that it began and never ended.
    pub last_in: Option<String>,
}

/// What a process was in when its trace ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastSeen {
    inside: Option<String>,
    /// The longest unfinished wait for the GPU.
    wait_ns: u64,
}

#[derive(Default)]
pub struct Unfinished {
    latest: Option<Frame>,
    /// The longest of the waits that last to the end. Others have only lost the record of theirs.
    wait: Option<Frame>,
}

impl Unfinished {
    pub fn add(&mut self, frame: Frame, role: Role) {
        self.latest = self.latest.filter(|latest| latest.start > frame.start).or(Some(frame));
        if matches!(role, Role::Wait | Role::BlockingCopy | Role::Collective | Role::Launch) {
            self.wait = self
                .wait
                .filter(|wait| (wait.end, !wait.start) > (frame.end, !frame.start))
                .or(Some(frame));
        }
    }

    pub fn finish(self, labels: &Labels) -> LastSeen {
        let inside = self.latest.map(|frame| labels.text(frame.label).into());
        LastSeen { inside, wait_ns: self.wait.map_or(0, |wait| wait.end - wait.start) }
    }
}

/// How far each rank of one communicator came.
#[derive(Default)]
pub struct Arrivals {
    all: Vec<Arrival>,
    /// By sequence. Only ranks that waited long add to it, so a healthy job has none.
    operations: BTreeMap<u64, String>,
}

struct Arrival {
    process: usize,
    rank: Option<u32>,
    ranks: Option<u32>,
    sequences: Vec<RangeInclusive<u64>>,
    begun: u64,
    stuck: Option<Stuck>,
}

/// What is known of the processes, which are in order of rank.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub processes: &'a [ProcessTime],
    pub last_seen: &'a [LastSeen],
}

impl Arrivals {
    pub fn add(&mut self, process: usize, member: Member, last_seen: &LastSeen) {
        if member.stuck.as_ref().map_or(last_seen.wait_ns, |stuck| stuck.nanos) >= LONG_WAIT {
            for (sequence, operation, _) in member.parts() {
                self.operations.entry(sequence).or_insert_with(|| operation.into());
            }
        }
        let (sequences, begun) = (member.sequences().collect(), member.begun());
        let Member { rank, ranks, stuck, .. } = member;
        self.all.push(Arrival { process, rank, ranks, sequences, begun, stuck });
    }

    /// A collective's call mostly returns at once, and the rank then hangs in its next wait for the
    /// GPU. So a rank is held up if it is stuck in the call, or if it is ahead and stuck in a wait.
    pub fn hang(&self, communicator: u64, job: Job) -> Option<Hang> {
        if self.operations.is_empty() && self.all.iter().all(|it| it.stuck.is_none()) {
            return None;
        }
        let unseen = self.unseen(job);
        let is_any_unseen = unseen.iter().any(|absentee| absentee.process.is_some());
        let reached = self.all.iter().map(|it| it.begun).min()?;
        let held = self.all.iter().filter_map(|it| {
            let has = |sequence| it.sequences.iter().any(|run| run.contains(&sequence));
            let behind = if is_any_unseen && has(0) { 0 } else { reached };
            let operation = self.operations.get(&behind).filter(|_| has(behind));
            match (operation, &it.stuck) {
                (Some(name), Some(stuck)) => Some((stuck.nanos, name, Some(behind))),
                (None, Some(stuck)) => Some((stuck.nanos, &stuck.operation, stuck.sequence)),
                (Some(name), None) => Some((job.last_seen[it.process].wait_ns, name, Some(behind))),
                (None, None) => None,
            }
        });
        let (wait_ns, operation, sequence) = held.max().filter(|it| it.0 >= LONG_WAIT)?;
        let (arrived, behind): (Vec<_>, Vec<_>) = self.all.iter().partition(|it| match sequence {
            Some(sequence) => it.begun > sequence,
            None => it.stuck.is_some(),
        });
        let behind = behind.iter().map(|it| job.absentee(it.rank, Some(it.process)));
        Some(Hang {
            communicator: format!("{communicator:x}"),
            operation: operation.clone(),
            sequence,
            wait_ns,
            arrived: arrived.iter().map(|it| it.process).collect(),
            // Nothing says whom a send or a receive was waiting for.
            absent: behind.chain(unseen).filter(|_| sequence.is_some()).collect(),
        })
    }

    /// The ranks that made no call on the communicator.
    fn unseen(&self, job: Job) -> Vec<Absentee> {
        let size = self.all.iter().filter_map(|it| it.ranks).max().unwrap_or(0);
        let seen: Option<BTreeSet<u32>> = self.all.iter().map(|it| it.rank).collect();
        let Some(seen) = seen.filter(|_| size <= MOST_RANKS) else { return Vec::new() };
        let is_whole_job = self.all.iter().all(|it| {
            let process = &job.processes[it.process];
            (process.rank, process.world_size) == (it.rank, Some(size))
        });
        let absentee = |rank| job.absentee(Some(rank), job.busiest(rank).filter(|_| is_whole_job));
        (0..size).filter(|rank| !seen.contains(rank)).map(absentee).collect()
    }
}

impl Job<'_> {
    /// Of the processes that have this rank.
    fn busiest(self, rank: u32) -> Option<usize> {
        let count = |end| self.processes.partition_point(|it| it.rank.is_some_and(|it| it < end));
        (count(rank)..count(rank + 1)).max_by_key(|&at| self.processes[at].kernel_count)
    }

    fn absentee(self, rank: Option<u32>, process: Option<usize>) -> Absentee {
        let last_in = process.and_then(|process| self.last_seen[process].inside.clone());
        Absentee { communicator_rank: rank, process, last_in }
    }
}

/// One hang brings others about, so it is of one whose absentees are held up nowhere themselves.
pub fn finding(hangs: &[Hang], processes: &[ProcessTime]) -> Option<Finding> {
    let held = BTreeSet::from_iter(hangs.iter().flat_map(|hang| &hang.arrived));
    let is_held = |process| held.contains(&process);
    let is_root = |hang: &Hang| hang.absent.iter().any(|it| !it.process.is_some_and(is_held));
    let hang =
        hangs.iter().max_by_key(|hang| (is_root(hang), !hang.absent.is_empty(), hang.wait_ns))?;
    let label = |process: usize| processes[process].label.clone();
    let name = |absentee: &Absentee| match (absentee.process, absentee.communicator_rank) {
        (Some(process), _) => label(process),
        (None, rank) => format!("Rank {} of the communicator", rank.unwrap_or_default()),
    };
    let number = hang.sequence.map(|sequence| format!(" {sequence}")).unwrap_or_default();
    let what = format!("{}{number}", hang.operation);
    let mut evidence = format!(
        "{} began it, on communicator {}, and had waited up to {} when the trace ended.",
        list(hang.arrived.iter().copied().map(label)),
        hang.communicator,
        duration(hang.wait_ns)
    );
    let (title, next_step) = match hang.absent.first() {
        Some(first) => {
            if let Some(inside) = &first.last_in {
                evidence += &format!(" {} was last in {}.", name(first), quoted(inside));
            } else if first.process.is_none() {
                evidence += &format!(" The trace has no collective of {}.", name(first));
            }
            let absent = list(hang.absent.iter().map(name));
            let advice = "See how that rank ended with `wavetap info`, and read its log. Look for \
                          an error, or for a branch that makes only some ranks call the collective.";
            (format!("The job hung: {absent} never reached {what}."), advice)
        }
        None => (
            format!("The job hung in {what}."),
            "Check that the ranks agree on the operation, its size and its peer. If they do, run \
             with NCCL_DEBUG=INFO and look at the network.",
        ),
    };
    let finding = Finding::new(Fault::Hang, hang.wait_ns, 0, [&title, &evidence, next_step]);
    Some(Finding { processes: hang.absent.iter().filter_map(|it| it.process).collect(), ..finding })
}
