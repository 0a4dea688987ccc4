//! The answers for a whole trace.

use std::mem;

use serde::{Deserialize, Serialize};
use wavetap_model::{Naming, Result, Source};

use crate::findings::{self, Finding};
use crate::hangs::{self, Hang, Job, LastSeen};
use crate::matching::Matching;
use crate::notes::Caveats;
use crate::profile::{KernelTime, ProcessTime, Profile};
use crate::ranges::{self, RangeTime};
use crate::ranks::{self, RankTime};
use crate::times::{Times, add};

/// The tables of this many profiles wait to be merged, since that sorts them.
const MERGED_AT_ONCE: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub findings: Vec<Finding>,
    /// In order of rank.
    pub processes: Vec<ProcessTime>,
    /// The sum over all kernels, so those that overlap count twice. `None` if there are none.
    pub kernel_time: Option<Times>,
    /// The part of that which was launched in no known range.
    pub unattributed_ns: Option<u64>,
    /// Each is followed by those below it.
    pub ranges: Vec<RangeTime>,
    pub kernels: Vec<KernelTime>,
    pub ranks: Vec<RankTime>,
    pub hangs: Vec<Hang>,
    /// What can't be answered from this trace, and why.
    pub notes: Vec<String>,
    /// Why the trace may be incomplete.
    pub missing: Vec<String>,
}

impl Analysis {
    pub fn of(source: &dyn Source, naming: Naming) -> Result<Analysis> {
        let catalog = source.catalog();
        let profiles = catalog.processes.iter().map(|it| Profile::of(source, it, naming));
        Ok(Analysis::combine(profiles.collect::<Result<_>>()?, catalog.missing()))
    }

    pub fn combine(mut profiles: Vec<Profile>, missing: Vec<String>) -> Analysis {
        profiles.sort_by_key(|profile| Combiner::order(profile.process.rank));
        let mut combiner = Combiner::default();
        profiles.into_iter().for_each(|profile| combiner.add(profile));
        combiner.finish(missing)
    }
}

/// Makes an [`Analysis`] of profiles as they come. Of each, it keeps little more than the answer.
#[derive(Default)]
pub struct Combiner {
    processes: Vec<ProcessTime>,
    last_seen: Vec<LastSeen>,
    matching: Matching,
    findings: Vec<Finding>,
    kernels: Vec<KernelTime>,
    ranges: Vec<RangeTime>,
    unattributed_ns: u64,
    caveats: Caveats,
}

impl Combiner {
    /// The key by which profiles must be sorted.
    pub fn order(rank: Option<u32>) -> impl Ord {
        (rank.is_none(), rank)
    }

    pub fn add(&mut self, profile: Profile) {
        let at = self.processes.len();
        if self.processes.last().is_some_and(|last| last.rank != profile.process.rank) {
            self.matching
                .settle_full(Job { processes: &self.processes, last_seen: &self.last_seen });
        }
        if at.is_multiple_of(MERGED_AT_ONCE) {
            self.merge_tables();
        }
        self.matching.add(&profile.process, profile.collectives, &profile.last_seen);
        let placed = |finding| Finding { processes: vec![at], ..finding };
        self.findings.extend(profile.findings.into_iter().map(placed));
        self.processes.push(profile.process);
        self.last_seen.push(profile.last_seen);
        self.kernels.extend(profile.kernels);
        self.ranges.extend(profile.ranges);
        add(&mut self.unattributed_ns, profile.unattributed_ns);
        self.caveats.merge(profile.caveats);
    }

    fn merge_tables(&mut self) {
        self.kernels = KernelTime::merge(mem::take(&mut self.kernels));
        self.ranges = ranges::merge(mem::take(&mut self.ranges));
    }

    pub fn finish(mut self, missing: Vec<String>) -> Analysis {
        self.merge_tables();
        let job = Job { processes: &self.processes, last_seen: &self.last_seen };
        let (ranks, hangs) = mem::take(&mut self.matching).finish(job);
        let notes = self.caveats.notes(&self.processes, &ranks);
        let Combiner { processes, mut findings, kernels, ranges, unattributed_ns, .. } = self;
        findings.extend(hangs::finding(&hangs, &processes));
        findings.extend(ranks::straggler(&ranks, &processes));
        let kernel_time =
            (!kernels.is_empty()).then(|| kernels.iter().map(|it| &it.time).collect());
        Analysis {
            findings: findings::rank(findings),
            processes,
            kernel_time,
            unattributed_ns: kernel_time.map(|_| unattributed_ns),
            ranges,
            kernels,
            ranks,
            hangs,
            notes,
            missing,
        }
    }
}
