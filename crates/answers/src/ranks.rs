//! Compares the ranks of a job.
//!
//! Hosts' clocks are not aligned, so only durations are compared. A collective ends on all its ranks
//! at about the same moment. The rank whose kernel was shortest therefore came last, and waited for
//! nobody: its time is the transfer, and what the others took beyond that is waiting.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::findings::{Fault, Finding};
use crate::profile::Profile;
use crate::steps::median;
use crate::times::add;
use crate::words::duration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankTime {
    /// Its position in [`Analysis::processes`](crate::Analysis::processes).
    pub process: usize,
    pub compute_ns: u64,
    /// How many of its collectives were matched with other ranks'. The rest are of those alone,
    /// and `None` if there are none.
    pub collective_count: u64,
    pub transfer_ns: Option<u64>,
    pub wait_ns: Option<u64>,
    /// In how many it came last, and the sum of the others' mean waits in those. Each
    /// communicator's first is left out, since ranks start at different times.
    pub last_count: Option<u64>,
    pub delay_ns: Option<u64>,
}

/// Empty unless several processes with GPU work have a rank or a part in collectives.
pub fn compare(profiles: &[Profile]) -> Vec<RankTime> {
    let start = |(process, profile): (usize, &Profile)| {
        let compute = profile.process.gpus.iter().map(|gpu| gpu.time.compute_ns);
        RankTime { process, compute_ns: compute.fold(0, u64::saturating_add), ..Default::default() }
    };
    let mut ranks: Vec<RankTime> = profiles.iter().enumerate().map(start).collect();
    for group in groups(profiles) {
        let mut collectives = BTreeMap::<u64, Vec<(u64, usize)>>::new();
        for (process, parts) in group {
            for (sequence, nanos) in parts.filter(|&(_, nanos)| nanos > 0) {
                collectives.entry(sequence).or_default().push((nanos, process));
            }
        }
        for (number, parts) in collectives.values().filter(|parts| parts.len() > 1).enumerate() {
            split(parts, number == 0, &mut ranks);
        }
    }
    ranks.retain(|rank| {
        let process = &profiles[rank.process].process;
        !process.gpus.is_empty() && (process.rank.is_some() || rank.collective_count > 0)
    });
    if ranks.len() < 2 { Vec::new() } else { ranks }
}

/// A process, and the sequence and kernel time of each of its collectives.
type Series<'a> = (usize, Box<dyn Iterator<Item = (u64, u64)> + 'a>);

/// The ranks of each communicator. Kernels with no call are matched by order, among the ranks that
/// have as many.
fn groups(profiles: &[Profile]) -> impl Iterator<Item = Vec<Series<'_>>> {
    let mut by_communicator = BTreeMap::<u64, Vec<Series>>::new();
    let mut by_count = BTreeMap::<usize, Vec<Series>>::new();
    for (process, Profile { collectives, .. }) in profiles.iter().enumerate() {
        for member in &collectives.members {
            let parts = member.parts.iter().map(|(&sequence, part)| (sequence, part.kernel_ns));
            by_communicator
                .entry(member.communicator)
                .or_default()
                .push((process, Box::new(parts)));
        }
        for kernels in collectives.loose.values() {
            let parts = (0..).zip(kernels.iter().copied());
            by_count.entry(kernels.len()).or_default().push((process, Box::new(parts)));
        }
    }
    by_communicator.into_values().chain(by_count.into_values())
}

fn split(parts: &[(u64, usize)], is_first: bool, ranks: &mut [RankTime]) {
    let Some(&(transfer, last)) = parts.iter().min() else { return };
    let mut waits = 0;
    for &(nanos, process) in parts {
        let rank = &mut ranks[process];
        rank.collective_count += 1;
        add(rank.transfer_ns.get_or_insert(0), transfer);
        add(rank.wait_ns.get_or_insert(0), nanos - transfer);
        rank.last_count.get_or_insert(0);
        rank.delay_ns.get_or_insert(0);
        add(&mut waits, nanos - transfer);
    }
    if !is_first && waits > 0 {
        add(ranks[last].last_count.get_or_insert(0), 1);
        add(ranks[last].delay_ns.get_or_insert(0), waits / (parts.len() as u64 - 1));
    }
}

pub fn straggler(ranks: &[RankTime], profiles: &[Profile]) -> Option<Finding> {
    let slow = ranks.iter().max_by_key(|rank| (rank.delay_ns, rank.compute_ns))?;
    let others = || ranks.iter().filter(|rank| rank.process != slow.process);
    let usual = median(others().map(|rank| rank.compute_ns));
    let extra = slow.compute_ns.saturating_sub(usual);
    let computing = format!(
        "It computed for {}, and the median of the others for {}.",
        duration(slow.compute_ns),
        duration(usual)
    );
    let (stake, evidence) = match slow.delay_ns.zip(slow.last_count) {
        Some((delay, last)) => {
            // Where ranks take turns to come last, none is to blame.
            let all: f64 = ranks.iter().filter_map(|rank| rank.delay_ns).map(|ns| ns as f64).sum();
            let stands_out = delay as f64 >= all * (2.0 / ranks.len() as f64).min(0.75);
            let (count, waited) = (slow.collective_count, duration(delay));
            let evidence = format!(
                "It came last to {last} of {count} collectives, where the others waited {waited} \
                 each. {computing}"
            );
            (stands_out.then_some(delay)?, evidence)
        }
        None => {
            let kernels = |rank: &RankTime| profiles[rank.process].process.kernel_count;
            let is_same_work = others().all(|rank| kernels(rank) == kernels(slow));
            (is_same_work.then_some(extra)?, format!("{computing} All ran as many kernels."))
        }
    };
    let next_step = if extra >= stake / 2 {
        "Its kernels are slower, or have more to do. Check how the work is divided, and that \
         GPU's clocks, power and temperature."
    } else {
        "Its kernels do not explain it, so look at its idle time: data loading, logging, or a CPU \
         that it shares."
    };
    let process = &profiles[slow.process].process;
    let span = process.gpus.iter().map(|gpu| gpu.time.span_ns()).max()?;
    let title = format!("{} holds the others back.", process.label);
    let finding = Finding::new(Fault::Straggler, stake, span, [&title, &evidence, next_step]);
    Some(Finding { processes: vec![slow.process], ..finding }).filter(Finding::matters)
}
