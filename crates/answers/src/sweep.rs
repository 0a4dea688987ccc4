//! Goes through each device's work in order of time: how busy it was, and where the gaps are.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use wavetap_model::Result;

use crate::labels::Class;
use crate::pauses::Pauses;
use crate::records::{Probe, Spool, Unspooled, Work};
use crate::steps::StepFinder;

/// A GPU's time from the start of its first work to the end of its last. Each moment counts once,
/// as the first of compute, communication, copies and idle that it fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breakdown {
    pub start_ns: u64,
    pub end_ns: u64,
    pub compute_ns: u64,
    pub exposed_communication_ns: u64,
    pub exposed_copy_ns: u64,
    pub idle_ns: u64,
    /// The gaps in which recording was paused. They are no part of the span.
    pub paused_ns: u64,
    /// The part of `compute_ns` in which communication ran too.
    pub hidden_communication_ns: u64,
    /// The time in which copies ran beside compute or communication.
    pub hidden_copy_ns: u64,
}

impl Breakdown {
    pub fn span_ns(&self) -> u64 {
        self.end_ns - self.start_ns - self.paused_ns
    }

    pub fn communication_ns(&self) -> u64 {
        self.exposed_communication_ns + self.hidden_communication_ns
    }
}

/// The union of intervals that come in order of start.
#[derive(Default)]
struct Cover {
    end: u64,
    nanos: u64,
}

impl Cover {
    fn add_if(&mut self, condition: bool, work: &Work) {
        if condition && work.end() > self.end {
            self.nanos += work.end() - work.start.max(self.end);
            self.end = work.end();
        }
    }
}

#[derive(Default)]
pub struct Swept {
    start: u64,
    compute: Cover,
    communication: Cover,
    copies: Cover,
    all_but_copies: Cover,
    all: Cover,
    paused_gaps: Vec<Range<u64>>,
    has_hidden_work: bool,
    pub kernels: u64,
}

impl Swept {
    fn add(&mut self, work: &Work) {
        self.compute.add_if(work.class == Class::Compute, work);
        self.communication.add_if(work.class == Class::Communication, work);
        self.copies.add_if(work.class == Class::Copy, work);
        self.all_but_copies.add_if(work.class != Class::Copy, work);
        self.all.add_if(true, work);
    }

    /// Whether a pause kept any gap or work out of the breakdown.
    pub fn was_paused(&self) -> bool {
        self.has_hidden_work || !self.paused_gaps.is_empty()
    }

    pub fn paused_in(&self, time: &Range<u64>) -> u64 {
        let common =
            |gap: &Range<u64>| gap.end.min(time.end).saturating_sub(gap.start.max(time.start));
        self.paused_gaps.iter().map(common).sum()
    }

    pub fn breakdown(&self) -> Breakdown {
        let exposed_communication_ns = self.all_but_copies.nanos - self.compute.nanos;
        let exposed_copy_ns = self.all.nanos - self.all_but_copies.nanos;
        let paused_ns = self.paused_in(&(self.start..self.all.end));
        Breakdown {
            start_ns: self.start,
            end_ns: self.all.end,
            compute_ns: self.compute.nanos,
            exposed_communication_ns,
            exposed_copy_ns,
            idle_ns: self.all.end - self.start - self.all.nanos - paused_ns,
            paused_ns,
            hidden_communication_ns: self.communication.nanos - exposed_communication_ns,
            hidden_copy_ns: self.copies.nanos - exposed_copy_ns,
        }
    }
}

/// Leaves a probe for each piece of work and each gap.
pub fn sweep(
    mut timeline: Unspooled<2, Work>,
    pauses: Pauses<'_>,
    steps: &mut StepFinder,
    probes: &mut Spool<1, Probe>,
) -> Result<BTreeMap<u32, Swept>> {
    let mut devices = BTreeMap::<u32, Swept>::new();
    let mut next = timeline.pop()?;
    while let Some((_, mut work)) = next {
        next = timeline.pop()?;
        let all = Cover { end: work.start, nanos: 0 };
        let first = || Swept { start: work.start, all, ..Swept::default() };
        let device = devices.entry(work.device).or_insert_with(first);
        device.kernels += u64::from(work.is_kernel());
        if pauses.hide(&work) {
            device.has_hidden_work = true;
        } else {
            let gap = device.all.end..work.start;
            let is_joined =
                next.is_some_and(|(_, it)| it.device == work.device && it.start < work.end());
            if !gap.is_empty() && pauses.overlap(&gap) {
                device.paused_gaps.push(gap.clone());
            } else if !gap.is_empty() {
                probes.push([gap.start], &Probe::Gap(work))?;
            }
            work.is_alone = gap.end >= gap.start && !is_joined;
            device.add(&work);
            steps.add(&work)?;
        }
        probes.push([work.launch.map_or(work.start, |call| call.start)], &Probe::Work(work))?;
    }
    Ok(devices)
}
