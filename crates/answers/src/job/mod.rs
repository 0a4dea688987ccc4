//! Combines the profiles of a job's processes into one analysis.

mod hangs;
mod matching;
mod ranks;
pub(crate) mod sharing;

use std::mem;

use wavetap_model::{Catalog, Naming, Process, Result, Source};

use self::hangs::Processes;
use self::matching::Matching;
use self::sharing::{GpuUse, is_any_gpu_shared};
use crate::caveats::Caveats;
use crate::findings;
use crate::profile::{Profile, Request};
use crate::results::{
    Analysis, Fault, Finding, KernelTime, OperatorTime, ProcessTime, RangeTime, StackFrame,
    StackTree, Stacks, add,
};
use crate::stages::unfinished::LastSeen;

/// The tables of this many profiles wait to be merged, since that sorts them.
const MERGED_AT_ONCE: usize = 16;

impl Analysis {
    /// Of a whole trace, one process after another.
    pub fn of(source: &dyn Source, naming: Naming) -> Result<Analysis> {
        Ok(Combiner::of(source, Request { naming, ..Request::default() })?
            .finish(source.catalog())
            .0)
    }
}

/// Makes an [`Analysis`] of profiles as they come. Of each, it keeps little more than the answer.
#[derive(Default)]
pub struct Combiner {
    processes: Vec<ProcessTime>,
    last_seen: Vec<LastSeen>,
    gpu_uses: Vec<GpuUse>,
    matching: Matching,
    findings: Vec<Finding>,
    kernels: Vec<KernelTime>,
    operators: Vec<OperatorTime>,
    ranges: Vec<RangeTime>,
    unattributed_ns: u64,
    caveats: Caveats,
    stacks: StackTree<StackFrame>,
    idle_stacks: StackTree<StackFrame>,
}

impl Combiner {
    /// The processes whose profiles must be added, in order: by rank, and then by start.
    pub fn order(catalog: &Catalog) -> Vec<&Process> {
        let mut processes = Vec::from_iter(catalog.single_run());
        processes
            .sort_by_key(|it| (it.rank.is_none(), it.rank.map(|rank| (rank.index, it.span.start))));
        processes
    }

    /// With the profiles of all of a trace's processes.
    pub fn of(source: &dyn Source, request: Request) -> Result<Combiner> {
        let mut combiner = Combiner::default();
        for process in Combiner::order(source.catalog()) {
            combiner.add(Profile::of(source, process, request)?);
        }
        Ok(combiner)
    }

    pub fn add(&mut self, profile: Profile) {
        let at = self.processes.len();
        if self.processes.last().is_some_and(|last| last.rank != profile.process.rank) {
            self.matching
                .settle_full(Processes { processes: &self.processes, last_seen: &self.last_seen });
        }
        if at.is_multiple_of(MERGED_AT_ONCE) {
            self.merge_tables();
        }
        let ProcessTime { rank, pid, .. } = profile.process;
        let of_rank =
            self.processes.iter().rev().take_while(|it| rank.is_some() && it.rank == rank);
        let window = of_rank.filter(|it| it.pid == pid && !it.gpus.is_empty()).count();
        self.matching.add(&profile.process, window, profile.collectives, &profile.last_seen);
        let placed = |finding| Finding { processes: vec![at], ..finding };
        self.findings.extend(profile.findings.into_iter().map(placed));
        self.processes.push(profile.process);
        self.last_seen.push(profile.last_seen);
        self.gpu_uses.extend(profile.gpu_uses);
        self.kernels.extend(profile.kernels);
        self.operators.extend(profile.operators);
        self.ranges.extend(profile.ranges);
        add(&mut self.unattributed_ns, profile.unattributed_ns);
        self.caveats.merge(profile.caveats);
        self.stacks.merge(&profile.stacks);
        self.idle_stacks.merge(&profile.idle_stacks);
    }

    fn merge_tables(&mut self) {
        self.kernels = KernelTime::merge(mem::take(&mut self.kernels));
        self.operators = OperatorTime::merge(mem::take(&mut self.operators));
        self.ranges = RangeTime::merge(mem::take(&mut self.ranges));
    }

    /// The stacks are empty unless they were asked for.
    pub fn finish(mut self, catalog: &Catalog) -> (Analysis, Stacks) {
        self.merge_tables();
        let job = Processes { processes: &self.processes, last_seen: &self.last_seen };
        let (ranks, hangs) = mem::take(&mut self.matching).finish(job);
        let notes = self.caveats.notes(&self.processes, &ranks);
        let Combiner {
            processes, mut findings, kernels, operators, ranges, unattributed_ns, ..
        } = self;
        // A rank that was ended while it waited for another did not fail by itself.
        let is_held = |process: &usize| hangs.iter().any(|hang| hang.arrived.contains(process));
        findings.retain(|it| it.fault != Fault::Crash || !it.processes.iter().any(is_held));
        findings.extend(findings::hang::finding(&hangs, &processes));
        let is_gpu_shared = is_any_gpu_shared(self.gpu_uses);
        findings.extend(findings::straggler::finding(&ranks, &processes, is_gpu_shared));
        let kernel_time =
            (!kernels.is_empty()).then(|| kernels.iter().map(|it| &it.time).collect());
        let analysis = Analysis {
            findings: findings::rank(findings),
            processes,
            kernel_time,
            unattributed_ns: kernel_time.map(|_| unattributed_ns),
            ranges,
            kernels,
            operators,
            ranks,
            is_gpu_shared,
            hangs,
            notes,
            missing: catalog.missing(),
            diagnostics: catalog.all_diagnostics(),
            idle_stacks: self.idle_stacks.finish(StackFrame::clone),
        };
        (analysis, self.stacks.finish(StackFrame::clone))
    }
}
