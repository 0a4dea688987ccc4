//! The answers for a whole trace.

use serde::{Deserialize, Serialize};
use wavetap_model::{Naming, Result, Source};

use crate::findings::{self, Finding};
use crate::hangs::{self, Hang};
use crate::profile::{KernelTime, ProcessTime, Profile};
use crate::ranges::{self, RangeTime};
use crate::ranks::{self, RankTime};
use crate::times::Times;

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
        profiles.sort_by_key(|profile| (profile.process.rank.is_none(), profile.process.rank));
        let (ranks, hangs) = (ranks::compare(&profiles), hangs::find(&profiles));
        let mut findings = Vec::from_iter(hangs::finding(&hangs, &profiles));
        findings.extend(ranks::straggler(&ranks, &profiles));
        let notes = notes(&profiles, &ranks);
        let unattributed =
            profiles.iter().map(|it| it.unattributed_ns).fold(0, u64::saturating_add);

        let (mut processes, mut kernels, mut ranges) = (Vec::new(), Vec::new(), Vec::new());
        for (at, profile) in profiles.into_iter().enumerate() {
            let placed = |finding| Finding { processes: vec![at], ..finding };
            findings.extend(profile.findings.into_iter().map(placed));
            processes.push(profile.process);
            kernels.extend(profile.kernels);
            ranges.extend(profile.ranges);
        }
        let kernels = KernelTime::merge(kernels);
        let kernel_time =
            (!kernels.is_empty()).then(|| kernels.iter().map(|it| &it.time).collect());
        Analysis {
            findings: findings::rank(findings),
            processes,
            kernel_time,
            unattributed_ns: kernel_time.map(|_| unattributed),
            ranges: ranges::merge(ranges),
            kernels,
            ranks,
            hangs,
            notes,
            missing,
        }
    }
}

fn notes(profiles: &[Profile], ranks: &[RankTime]) -> Vec<String> {
    let sum = |count: fn(&Profile) -> u64| profiles.iter().map(count).sum::<u64>();
    let (kernels, untimed) = (sum(|it| it.process.kernel_count), sum(|it| it.untimed_kernels));
    let unlaunched = sum(|it| it.unlaunched_kernels);
    let gpus = || profiles.iter().flat_map(|profile| &profile.process.gpus);
    let mut notes = Vec::new();
    let mut note_if = |condition: bool, note: &str| notes.extend(condition.then(|| note.into()));
    note_if(untimed > 0, &format!("{untimed} kernels have no times, and are left out."));
    if gpus().next().is_none() {
        note_if(true, "The trace has no timed GPU work. `wavetap info` shows what it holds.");
        return notes;
    }
    note_if(kernels == 0, "The trace has copies, but no kernels.");
    note_if(
        !profiles.iter().any(|profile| profile.has_ranges),
        "The trace has no marker ranges. Add ROCTx or NVTX ranges, or PyTorch's record_function, \
         to see GPU time by part of the program.",
    );
    note_if(
        unlaunched > 0,
        &format!(
            "The trace lacks the calls that launched {unlaunched} of {kernels} kernels, so their \
             ranges and the causes of the gaps before them are unknown."
        ),
    );
    note_if(
        kernels > 0 && profiles.iter().all(|profile| profile.process.steps.is_none()),
        "No steps were found: no range is named like one, and the kernels do not repeat.",
    );
    note_if(
        gpus().all(|gpu| gpu.peak_memory.is_none()),
        "The trace has no allocations on a GPU, so peak memory is unknown.",
    );
    note_if(
        gpus().any(|gpu| gpu.time.exposed_communication_ns + gpu.time.hidden_communication_ns > 0)
            && ranks.iter().all(|rank| rank.collective_count == 0),
        "No collective was matched with another rank's, so waiting can't be told from transfer. \
         Give the traces of all ranks, recorded with their RCCL or NCCL calls.",
    );
    notes
}
