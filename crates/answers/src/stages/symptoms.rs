//! Adds up the time that each known fault costs one device.

use std::ops::Range;

use foldhash::HashMap;
use wavetap_analysis::attribution::{Class, Label, Labels};

use super::gaps::{LAUNCH_LATENCY, NamedCause, OpenGap, largest};
use super::records::{CollectiveCall, Shape, Work};
use crate::results::{Cause, add};

/// A gap this long is more than the cost of getting to the next launch.
const LONG_GAP: u64 = 1_000_000;
/// A copy of no more bytes than this reads back a value, such as a loss.
const SMALL_COPY: u64 = 4096;
/// A kernel shorter than this would gain little from a larger grid.
const LONG_KERNEL: u64 = 20_000;

/// How often something happened, what it cost, and which name was behind most of that.
#[derive(Default)]
pub struct Tally {
    pub count: u64,
    pub nanos: u64,
    names: HashMap<Label, u64>,
}

impl Tally {
    pub fn add(&mut self, nanos: u64, name: Option<Label>) {
        self.count += 1;
        add(&mut self.nanos, nanos);
        self.blame(nanos, name);
    }

    fn blame(&mut self, nanos: u64, name: Option<Label>) {
        if let Some(name) = name {
            add(self.names.entry(name).or_default(), nanos);
        }
    }

    pub fn chief(&self) -> Option<(Label, u64)> {
        largest(&self.names)
    }
}

/// The collectives whose sizes are known.
#[derive(Default)]
pub struct Traffic {
    pub count: u64,
    pub bytes: u64,
    /// What each rank's link had to carry for those, as NCCL's tests reckon bus bandwidth.
    pub bus_bytes: f64,
    pub nanos: u64,
}

/// The long gaps in which the GPU waited for a launch.
#[derive(Default)]
pub struct Stalls {
    /// By what the host was in: the user's line or range, and the innermost operator or call.
    pub places: Tally,
    pub innermost: Tally,
    pub next_work: Tally,
    /// How many have no known launch.
    pub blind: u64,
    /// The time of those in which code was loaded, and of those that an upload ended.
    pub loading_ns: u64,
    pub before_upload_ns: u64,
    squares: f64,
}

impl Stalls {
    fn add(&mut self, gap: &OpenGap, nanos: u64) {
        self.places.add(nanos, None);
        self.next_work.add(nanos, Some(gap.next.label));
        self.blind += u64::from(gap.next.launch.is_none());
        add(&mut self.loading_ns, if gap.loads_code { nanos } else { 0 });
        add(&mut self.before_upload_ns, if gap.next.is_upload() { nanos } else { 0 });
        self.squares += (nanos as f64).powi(2);
    }

    /// About how many of them hold the time, however many short ones there are besides.
    pub fn effective_count(&self) -> f64 {
        (self.places.nanos as f64).powi(2) / self.squares
    }
}

/// The evidence that findings are made from.
#[derive(Default)]
pub struct Symptoms {
    /// Only what happens in this counts. It is the device's span, or the steady loop's part of that.
    pub window: Range<u64>,
    /// The part of it that these symptoms are of: what was recorded, perhaps of one kind of step,
    /// less the idle time that recording caused.
    pub watched_ns: u64,
    /// How many steps that is, if it is a loop.
    pub steps: Option<u64>,
    pub compute_units: Option<u64>,
    pub kernels: Tally,
    /// How many of those were replayed in graphs.
    pub graph_kernels: u64,
    /// By kernel.
    pub communication: Tally,
    pub traffic: Traffic,
    /// By range.
    pub launch_gaps: Tally,
    /// How many of those have no known launch.
    pub blind_gaps: u64,
    /// By call, and by range.
    pub waits: Tally,
    pub wait_ranges: Tally,
    /// The last gap and the copy that ended it, if that may be the value that the host then waited for.
    pub read_back_ns: u64,
    pub stalls: Stalls,
    /// By the work that was kept waiting.
    pub queued: Tally,
    /// By call.
    pub allocations: Tally,
    /// By direction.
    pub pageable: Tally,
    pub pageable_bytes: Option<u64>,
    /// The idle time in the calls of those copies, while the runtime copies to its own buffer.
    pub staging_nanos: u64,
    /// By kernel, and the workgroups of each one's last such run.
    pub small_grids: Tally,
    pub workgroups: HashMap<Label, u64>,
}

impl Symptoms {
    pub fn work(&mut self, work: &Work) {
        if !self.window.contains(&work.start) {
            return;
        }
        match work.shape {
            Shape::Kernel { workgroups } => self.kernel(work, workgroups),
            Shape::Transfer { bytes, is_pageable: true, .. } => {
                self.pageable.add(work.nanos, Some(work.label));
                bytes.inspect(|&bytes| add(self.pageable_bytes.get_or_insert(0), bytes));
            }
            Shape::Transfer { .. } => {}
        }
    }

    fn kernel(&mut self, work: &Work, workgroups: Option<u64>) {
        self.kernels.add(work.nanos, None);
        self.graph_kernels += u64::from(work.node.is_some());
        if work.class == Class::Communication {
            self.communication.add(work.nanos, Some(work.label));
        }
        let Some((groups, units)) = workgroups.zip(self.compute_units) else { return };
        let is_long = work.nanos >= LONG_KERNEL;
        if groups <= units / 2 && is_long && work.is_alone && work.class == Class::Compute {
            let unused = work.nanos as f64 * (1.0 - groups as f64 / units as f64);
            self.small_grids.add(unused as u64, Some(work.label));
            self.workgroups.insert(work.label, groups);
        }
    }

    pub fn collective(&mut self, kernel: &Work, call: &CollectiveCall, labels: &Labels) {
        let Some((bytes, ranks @ 2..)) = call.bytes.zip(call.ranks) else { return };
        let others = f64::from(ranks - 1);
        let factor = match labels.text(call.operation) {
            "AllReduce" => 2.0 * others / f64::from(ranks),
            // Their sizes are those of one rank's share.
            "AllGather" | "ReduceScatter" => others,
            "Broadcast" | "Reduce" => 1.0,
            _ => return,
        };
        if self.window.contains(&kernel.start) {
            self.traffic.count += 1;
            add(&mut self.traffic.bytes, bytes);
            self.traffic.bus_bytes += bytes as f64 * factor;
            add(&mut self.traffic.nanos, kernel.nanos);
        }
    }

    /// A part of a gap that is still open.
    pub fn idle(
        &mut self,
        gap: &OpenGap,
        (cause, name): NamedCause,
        innermost: Option<Label>,
        nanos: u64,
    ) {
        match cause {
            Cause::Allocation => self.allocations.blame(nanos, name),
            Cause::Copy if gap.next.is_pageable() => {}
            _ if gap.host_nanos() >= LONG_GAP => {
                self.stalls.places.blame(nanos, name);
                self.stalls.innermost.blame(nanos, innermost);
            }
            _ => {}
        }
    }

    /// `recording_ns` of it are not the program's.
    pub fn gap(&mut self, gap: &OpenGap, recording_ns: u64) {
        self.watched_ns = self.watched_ns.saturating_sub(recording_ns);
        let is_small = gap.next.transferred_bytes().is_some_and(|bytes| bytes <= SMALL_COPY);
        let next = if is_small && !gap.next.is_upload() {
            gap.nanos_of(Cause::Queued) + gap.next.nanos
        } else {
            0
        };
        let read_back_ns = std::mem::replace(&mut self.read_back_ns, next.min(LAUNCH_LATENCY));
        let mut allocating = gap.nanos_of(Cause::Allocation);
        // Freeing drains the GPU, so the short rest of such a gap would go with it.
        let rest =
            (gap.nanos() - allocating - gap.nanos_of(Cause::Queued)).saturating_sub(recording_ns);
        let is_allocation = rest < allocating.min(LONG_GAP) && !gap.next.is_pageable();
        allocating += if is_allocation { rest } else { 0 };
        if allocating > 0 {
            self.allocations.add(allocating, None);
        }
        let staging = if gap.next.is_pageable() { gap.nanos_of(Cause::Copy) } else { 0 };
        self.staging_nanos += staging;
        let late = gap.nanos() - allocating - staging - gap.nanos_of(Cause::Queued);
        let late = late.saturating_sub(recording_ns);
        let is_long = gap.host_nanos().saturating_sub(recording_ns) >= LONG_GAP;
        let is_blind = gap.next.launch.is_none();
        if is_long && late > 0 {
            self.stalls.add(gap, late);
        }
        if gap.nanos_of(Cause::Queued) >= LONG_GAP {
            self.queued.add(gap.nanos_of(Cause::Queued), Some(gap.next.label));
        }
        if let Some(wait) = gap.wait {
            // Had it not waited, the host would have been ahead by no more than the wait.
            let lead = gap.start.saturating_sub(wait.start).saturating_add(LAUNCH_LATENCY);
            self.waits.add(late.min(lead) + read_back_ns, Some(wait.label));
            self.wait_ranges.add(late.min(lead) + read_back_ns, gap.range);
        } else if !is_long && late > 0 {
            self.launch_gaps.add(late, gap.range);
            self.blind_gaps += u64::from(is_blind);
        }
    }
}
