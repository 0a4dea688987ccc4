//! Compares the ranks of a job.
//!
//! Hosts' clocks are not aligned, so only durations are compared. A collective ends on all its ranks
//! at about the same moment. The rank whose kernel was shortest therefore came last, and waited for
//! nobody: its time is the transfer, and what the others took beyond that is waiting.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::findings::{Fault, Finding};
use crate::profile::ProcessTime;
use crate::steps::median;
use crate::times::{STANDARD_ERRORS, add};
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

impl RankTime {
    /// Before any of its collectives has been matched.
    pub(crate) fn of(position: usize, process: &ProcessTime) -> RankTime {
        let compute = process.gpus.iter().map(|gpu| gpu.time.compute_ns);
        let compute_ns = compute.fold(0, u64::saturating_add);
        RankTime { process: position, compute_ns, ..RankTime::default() }
    }
}

/// Empty unless several processes with GPU work have a rank or a part in collectives.
pub fn comparable(mut ranks: Vec<RankTime>, processes: &[ProcessTime]) -> Vec<RankTime> {
    ranks.retain(|rank| {
        let process = &processes[rank.process];
        !process.gpus.is_empty() && (process.rank.is_some() || rank.collective_count > 0)
    });
    if ranks.len() < 2 { Vec::new() } else { ranks }
}

/// The collectives of one group of ranks. It keeps a row for each collective and one for each rank,
/// and none for each pair of those.
#[derive(Default)]
pub struct Meetings {
    by_sequence: BTreeMap<u64, Meeting>,
    attendees: Vec<Attendee>,
}

struct Meeting {
    ranks: u64,
    total_ns: u64,
    /// The shortest kernel's time, and its process.
    last: (u64, usize),
}

struct Attendee {
    process: usize,
    sequences: Vec<RangeInclusive<u64>>,
    total_ns: u64,
}

impl Meetings {
    /// `parts` has the sequence and the kernel time of each of a process's collectives, in order.
    pub fn add(&mut self, process: usize, parts: impl Iterator<Item = (u64, u64)>) {
        let mut attendee = Attendee { process, sequences: Vec::new(), total_ns: 0 };
        for (sequence, nanos) in parts.filter(|&(_, nanos)| nanos > 0) {
            let first = Meeting { ranks: 0, total_ns: 0, last: (nanos, process) };
            let meeting = self.by_sequence.entry(sequence).or_insert(first);
            meeting.ranks += 1;
            meeting.last = meeting.last.min((nanos, process));
            add(&mut meeting.total_ns, nanos);
            add(&mut attendee.total_ns, nanos);
            let run = attendee.sequences.pop_if(|run| *run.end() == sequence - 1);
            attendee.sequences.push(run.map_or(sequence, |run| *run.start())..=sequence);
        }
        self.attendees.push(attendee);
    }

    /// Splits each rank's time into transfer and waiting, once all have been added.
    pub fn settle(self, ranks: &mut [RankTime]) {
        for Attendee { process, sequences, total_ns } in self.attendees {
            let (rank, mut unwaited) = (&mut ranks[process], 0);
            for (_, meeting) in sequences.into_iter().flat_map(|run| self.by_sequence.range(run)) {
                add(&mut unwaited, meeting.last.0);
                if meeting.ranks > 1 {
                    rank.collective_count += 1;
                    add(rank.transfer_ns.get_or_insert(0), meeting.last.0);
                }
            }
            if rank.collective_count > 0 {
                add(rank.wait_ns.get_or_insert(0), total_ns - unwaited);
                rank.last_count.get_or_insert(0);
                rank.delay_ns.get_or_insert(0);
            }
        }
        for meeting in self.by_sequence.values().filter(|meeting| meeting.ranks > 1).skip(1) {
            let (transfer, last) = meeting.last;
            let waits = meeting.total_ns.saturating_sub(transfer.saturating_mul(meeting.ranks));
            if waits > 0 {
                add(ranks[last].last_count.get_or_insert(0), 1);
                add(ranks[last].delay_ns.get_or_insert(0), waits / (meeting.ranks - 1));
            }
        }
    }
}

pub fn straggler(ranks: &[RankTime], processes: &[ProcessTime]) -> Option<Finding> {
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
            let kernels = |rank: &RankTime| processes[rank.process].kernel_count;
            let is_same_work = others().all(|rank| kernels(rank) == kernels(slow));
            // Ranks that share a GPU get each other's time slices, at random, in their kernels.
            let error =
                |rank: &RankTime| processes[rank.process].kernel_time.map(|it| it.error_ns());
            let usual_error = median(others().map(|rank| error(rank).unwrap_or(0.0) as u64));
            let is_real = extra as f64 > STANDARD_ERRORS * error(slow)?.hypot(usual_error as f64);
            (
                (is_same_work && is_real).then_some(extra)?,
                format!("{computing} All ran as many kernels."),
            )
        }
    };
    let next_step = if extra >= stake / 2 {
        "Its kernels are slower, or have more to do. Check how the work is divided, and that \
         GPU's clocks, power and temperature."
    } else {
        "Its kernels do not explain it, so look at its idle time: data loading, logging, or a CPU \
         that it shares."
    };
    let process = &processes[slow.process];
    let span = process.gpus.iter().map(|gpu| gpu.time.span_ns()).max()?;
    let title = format!("{} holds the others back.", process.label);
    let finding = Finding::new(Fault::Straggler, stake, span, [&title, &evidence, next_step]);
    Some(Finding { processes: vec![slow.process], ..finding }).filter(Finding::matters)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// With every rank's every time at hand. 0 is a collective that a rank's trace lacks.
    fn plainly(times: &[Vec<u64>]) -> Vec<RankTime> {
        let mut ranks = vec![RankTime::default(); times.len()];
        let parts = |at: usize| {
            Vec::from_iter(times.iter().map(|it| it[at]).zip(0usize..).filter(|part| part.0 > 0))
        };
        for (number, parts) in (0..times[0].len()).map(parts).filter(|it| it.len() > 1).enumerate()
        {
            let (transfer, last) = *parts.iter().min().unwrap();
            let waits: u64 = parts.iter().map(|(nanos, _)| nanos - transfer).sum();
            for &(nanos, process) in &parts {
                let is_to_blame = u64::from(process == last && number > 0 && waits > 0);
                let rank = &mut ranks[process];
                rank.collective_count += 1;
                *rank.transfer_ns.get_or_insert(0) += transfer;
                *rank.wait_ns.get_or_insert(0) += nanos - transfer;
                *rank.last_count.get_or_insert(0) += is_to_blame;
                *rank.delay_ns.get_or_insert(0) += is_to_blame * waits / (parts.len() as u64 - 1);
            }
        }
        ranks
    }

    proptest::proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn ranks_added_one_by_one_give_what_the_whole_table_would(
            times in vec(vec(0..4u64, 12), 1..5)
        ) {
            let (mut meetings, mut ranks) = (Meetings::default(), vec![RankTime::default(); times.len()]);
            for (process, times) in times.iter().enumerate() {
                meetings.add(process, (0..).zip(times.iter().copied()));
            }
            meetings.settle(&mut ranks);
            assert_eq!(ranks, plainly(&times));
        }
    }
}
