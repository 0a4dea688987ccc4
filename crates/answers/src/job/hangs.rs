//! Finds the collective that a job hung in, and the ranks that never came to it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use crate::results::{AbsentRank, Hang, ProcessTime};
use crate::stages::collectives::{Member, UnfinishedCall};
use crate::stages::unfinished::LastSeen;

/// A job that is killed in good health is likely to be in a wait too, but not in one this long.
const LONG_WAIT: u64 = 1_000_000_000;
/// No communicator is larger, and a damaged file must not make us list billions of ranks.
const MOST_RANKS: u32 = 1 << 20;

/// How far each rank of one communicator came.
#[derive(Default)]
pub struct CommunicatorProgress {
    all: Vec<RankProgress>,
    /// By sequence. Only ranks that waited long add to it, so a healthy job has none.
    operations: BTreeMap<u64, String>,
}

struct RankProgress {
    process: usize,
    rank: Option<u32>,
    ranks: Option<u32>,
    sequences: Vec<RangeInclusive<u64>>,
    begun: u64,
    stuck: Option<UnfinishedCall>,
}

/// What is known of the processes, which are in order of rank.
#[derive(Clone, Copy)]
pub struct Processes<'a> {
    pub processes: &'a [ProcessTime],
    pub last_seen: &'a [LastSeen],
}

impl CommunicatorProgress {
    pub fn add(&mut self, process: usize, member: Member, last_seen: &LastSeen) {
        if member.stuck.as_ref().map_or(last_seen.wait_ns, |stuck| stuck.nanos) >= LONG_WAIT {
            for (sequence, operation, _) in member.parts() {
                self.operations.entry(sequence).or_insert_with(|| operation.into());
            }
        }
        let sequences = member.sequences().collect();
        let begun = member.begun();
        let Member { rank, ranks, stuck, .. } = member;
        self.all.push(RankProgress { process, rank, ranks, sequences, begun, stuck });
    }

    /// A collective's call mostly returns at once, and the rank then hangs in its next wait for the
    /// GPU. So a rank is held up if it is stuck in the call, or if it is ahead and stuck in a wait.
    pub fn hang(&self, communicator: u64, job: Processes) -> Option<Hang> {
        if self.operations.is_empty() && self.all.iter().all(|it| it.stuck.is_none()) {
            return None;
        }
        let unseen = self.unseen(job);
        let is_any_unseen = unseen.iter().any(|absent_rank| absent_rank.process.is_some());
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
        let behind = behind.iter().map(|it| job.absent_rank(it.rank, Some(it.process)));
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
    fn unseen(&self, job: Processes) -> Vec<AbsentRank> {
        let size = self.all.iter().filter_map(|it| it.ranks).max().unwrap_or(0);
        let seen: Option<BTreeSet<u32>> = self.all.iter().map(|it| it.rank).collect();
        let Some(seen) = seen.filter(|_| size <= MOST_RANKS) else { return Vec::new() };
        let is_whole_job = self.all.iter().all(|it| {
            let process = &job.processes[it.process];
            (process.rank, process.world_size) == (it.rank, Some(size))
        });
        let absent_rank =
            |rank| job.absent_rank(Some(rank), job.busiest(rank).filter(|_| is_whole_job));
        (0..size).filter(|rank| !seen.contains(rank)).map(absent_rank).collect()
    }
}

impl Processes<'_> {
    /// Of the processes that have this rank.
    fn busiest(self, rank: u32) -> Option<usize> {
        let count = |end| self.processes.partition_point(|it| it.rank.is_some_and(|it| it < end));
        (count(rank)..count(rank + 1)).max_by_key(|&at| self.processes[at].kernel_count)
    }

    fn absent_rank(self, rank: Option<u32>, process: Option<usize>) -> AbsentRank {
        let last_in = process.and_then(|process| self.last_seen[process].inside.clone());
        AbsentRank { communicator_rank: rank, process, last_in }
    }
}
