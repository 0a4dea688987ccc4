//! Matches the ranks' collectives, one process at a time.
//!
//! A large job has thousands of communicators. Each is settled, and its table dropped, as soon as
//! all its ranks have been seen.

use std::collections::{BTreeMap, BTreeSet};

use super::hangs::{CommunicatorProgress, Processes};
use super::ranks::{self, CollectiveTimes};
use crate::results::{Hang, ProcessTime, RankTime};
use crate::stages::collectives::Collectives;
use crate::stages::unfinished::LastSeen;

/// The collectives of the ranks that have been added so far.
#[derive(Default)]
pub struct Matching {
    /// One for each process.
    ranks: Vec<RankTime>,
    open: BTreeMap<u64, Communicator>,
    /// Those of `open` that lack no rank.
    full: Vec<u64>,
    /// Kernels with no call are matched by order, among the ranks that have as many.
    by_count: BTreeMap<usize, CollectiveTimes>,
    hangs: Vec<(u64, Hang)>,
}

#[derive(Default)]
struct Communicator {
    ranks: BTreeSet<u32>,
    times: CollectiveTimes,
    progress: CommunicatorProgress,
}

impl Matching {
    pub fn add(&mut self, process: &ProcessTime, collectives: Collectives, last_seen: &LastSeen) {
        let at = self.ranks.len();
        self.ranks.push(RankTime::of(at, process));
        for member in collectives.members {
            let communicator = self.open.entry(member.communicator).or_default();
            communicator.ranks.extend(member.rank);
            if member.ranks == Some(communicator.ranks.len() as u32) {
                self.full.push(member.communicator);
            }
            let parts = member.parts().map(|(sequence, _, nanos)| (sequence, nanos));
            communicator.times.add(at, parts);
            communicator.progress.add(at, member, last_seen);
        }
        for kernels in collectives.unmatched.into_values() {
            self.by_count.entry(kernels.len()).or_default().add(at, (0..).zip(kernels));
        }
    }

    /// To be called between ranks, since one rank may have several processes.
    pub fn settle_full(&mut self, job: Processes) {
        while let Some(id) = self.full.pop() {
            if let Some(Communicator { times, progress, .. }) = self.open.remove(&id) {
                times.settle(&mut self.ranks);
                self.hangs.extend(progress.hang(id, job).map(|hang| (id, hang)));
            }
        }
    }

    pub fn finish(mut self, job: Processes) -> (Vec<RankTime>, Vec<Hang>) {
        self.full = self.open.keys().copied().collect();
        self.settle_full(job);
        self.by_count.into_values().for_each(|times| times.settle(&mut self.ranks));
        self.hangs.sort_by_key(|&(id, _)| id);
        let hangs = self.hangs.into_iter().map(|(_, hang)| hang).collect();
        (ranks::comparable(self.ranks, job.processes), hangs)
    }
}
