//! Adds up the time that each known fault costs one device.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use wavetap_analysis::attribution::{Class, Label, Labels};

use super::gaps::{LAUNCH_LATENCY, OpenGap, Part, largest};
use super::host::Lateness;
use super::overhead::Distortion;
use super::records::{CollectiveCall, Shape, Work};
use crate::results::{Cause, Instance, add};

/// A gap this long is more than the cost of getting to the next launch.
const LONG_GAP: u64 = 1_000_000;
/// A copy of no more bytes than this reads back a value, such as a loss.
const SMALL_COPY: u64 = 4096;
/// A kernel shorter than this would gain little from a larger grid.
const LONG_KERNEL: u64 = 20_000;
/// A launch blocks once about this many are waiting to run.
const QUEUED_KERNELS: u64 = 1000;

/// The ranges, operators and functions whose names say what they do.
pub type NamedCauses = HashMap<Label, Cause>;

/// How often something happened, what it cost, and which name was behind most of that.
#[derive(Default)]
pub struct Tally {
    pub count: u64,
    pub nanos: u64,
    names: HashMap<Label, u64>,
    /// The time that cost most, and that cost.
    pub worst: Option<Instance>,
    pub worst_ns: u64,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, nanos: u64, name: Option<Label>, instance: Instance) {
        self.count += 1;
        add(&mut self.nanos, nanos);
        self.blame(nanos, name);
        if nanos > self.worst_ns {
            self.worst = Some(instance);
            self.worst_ns = nanos;
        }
    }

    fn blame(&mut self, nanos: u64, name: Option<Label>) {
        if let Some(name) = name {
            add(self.names.entry(name).or_default(), nanos);
        }
    }

    pub fn names(&self) -> impl Iterator<Item = (Label, u64)> {
        self.names.iter().map(|(&label, &nanos)| (label, nanos))
    }

    pub fn chief(&self) -> Option<(Label, u64)> {
        largest(&self.names)
    }
}

/// The gaps, or the parts of gaps, that have one [specific](Cause::SPECIFIC) cause.
#[derive(Default)]
pub struct Explained {
    /// By the line, or else the range or the call.
    pub places: Tally,
    /// By [`Lateness::detail`], and by the holder of the GIL.
    pub details: Tally,
    pub rivals: HashMap<(u32, Option<Label>), u64>,
    /// The time that is known only by the loading of code in its gap.
    pub loading_ns: u64,
    pub next_work: Tally,
}

impl Explained {
    pub fn blame(&mut self, place: Option<Label>, late: Lateness, nanos: u64) {
        self.places.blame(nanos, place);
        self.details.blame(nanos, late.detail);
        late.rival.inspect(|&rival| add(self.rivals.entry(rival).or_default(), nanos));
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
pub struct LongGaps {
    /// By what the host was in: the user's line or range, and the innermost operator or call.
    pub places: Tally,
    pub innermost: Tally,
    /// By the line that was sampled.
    pub lines: Tally,
    /// By the framework that the line had called.
    pub frameworks: Tally,
    pub next_work: Tally,
    /// How many have no known launch.
    pub blind: u64,
    /// The time of those that an upload ended.
    pub before_upload_ns: u64,
    squares: f64,
}

impl LongGaps {
    fn add(&mut self, gap: &OpenGap, nanos: u64) {
        self.places.add(nanos, None, gap.instance());
        self.next_work.blame(nanos, Some(gap.next.label));
        self.blind += u64::from(gap.next.launch.is_none());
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
    /// By name, of those that are long enough to be bound by more than their launch.
    pub long_kernels: Tally,
    /// How many kernels were replayed in graphs.
    pub graph_kernels: u64,
    /// By kernel.
    pub communication: Tally,
    pub traffic: Traffic,
    /// By range.
    pub launch_gaps: Tally,
    /// How many of those have no known launch.
    pub blind_gaps: u64,
    /// The short gaps that the GPU leaves between work that was launched singly, and in time.
    pub dispatch_ns: u64,
    /// By call, and by range.
    pub waits: Tally,
    pub wait_ranges: Tally,
    /// What is left of the lead that those have cost the host.
    pub lead_ns: u64,
    /// The last gap and the copy that ended it, if that may be the value that the host then waited for.
    pub read_back_ns: u64,
    pub stalls: LongGaps,
    pub explained: BTreeMap<Cause, Explained>,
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
                self.pageable.add(work.nanos, Some(work.label), work.instance());
                bytes.inspect(|&bytes| add(self.pageable_bytes.get_or_insert(0), bytes));
            }
            Shape::Transfer { .. } => {}
        }
    }

    fn kernel(&mut self, work: &Work, workgroups: Option<u64>) {
        self.kernels.add(work.nanos, None, work.instance());
        self.graph_kernels += u64::from(work.node.is_some());
        if work.class == Class::Communication {
            self.communication.add(work.nanos, Some(work.label), work.instance());
        }
        let is_long = work.nanos >= LONG_KERNEL;
        if is_long {
            self.long_kernels.add(work.nanos, Some(work.label), work.instance());
        }
        let Some((groups, units)) = workgroups.zip(self.compute_units) else { return };
        if groups <= units / 2 && is_long && work.is_alone && work.class == Class::Compute {
            let unused = work.nanos as f64 * (1.0 - groups as f64 / units as f64);
            self.small_grids.add(unused as u64, Some(work.label), work.instance());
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

    /// Whether [`Symptoms::gap`] will want to know what the thread was in, for a part with this cause.
    pub fn may_name(gap: &OpenGap, cause: Cause) -> bool {
        cause == Cause::Allocation
            || gap.host_nanos() >= LONG_GAP
            || Cause::SPECIFIC.contains(&cause)
    }

    /// Blames each part of a gap on its place. Gives the time that has a specific cause only by its
    /// names, or by the code that was loaded in it. That is no more than `unexplained`.
    fn blame_parts(&mut self, gap: &OpenGap, mut unexplained: u64, named: &NamedCauses) -> u64 {
        let mut sums = BTreeMap::<Cause, u64>::new();
        let mut inferred_ns = 0;
        for &(Part { named_cause: (cause, name), innermost, late }, mut nanos) in &gap.parts {
            let is_staging = cause == Cause::Copy && gap.next.is_pageable();
            if cause == Cause::Allocation {
                self.allocations.blame(nanos, name);
            }
            if is_staging || matches!(cause, Cause::Allocation | Cause::Queued) {
                continue;
            }
            let is_known = Cause::SPECIFIC.contains(&cause);
            let by_name = [innermost, name].into_iter().flatten().find_map(|it| named.get(&it));
            let by_loading = (gap.loads_code && self.steps.is_some()).then_some(Cause::Compilation);
            let Some(specific) = is_known.then_some(cause).or(by_name.copied()).or(by_loading)
            else {
                self.stalls.places.blame(nanos, name);
                self.stalls.innermost.blame(nanos, innermost);
                self.stalls.lines.blame(nanos, late.line);
                self.stalls.frameworks.blame(nanos, late.detail);
                continue;
            };
            let explained = self.explained.entry(specific).or_default();
            if !is_known {
                nanos = nanos.min(unexplained);
                unexplained -= nanos;
                inferred_ns += nanos;
                add(&mut explained.loading_ns, if by_name.is_none() { nanos } else { 0 });
            }
            match cause {
                Cause::Communication => explained.blame(
                    late.line,
                    Lateness { detail: name, rival: None, ..late },
                    nanos,
                ),
                _ => explained.blame(late.line.or(name), late, nanos),
            }
            *sums.entry(specific).or_default() += nanos;
        }
        for (cause, nanos) in sums.into_iter().filter(|it| it.1 > 0) {
            let explained = self.explained.entry(cause).or_default();
            explained.places.add(nanos, None, gap.instance());
            explained.next_work.blame(nanos, Some(gap.next.label));
        }
        inferred_ns
    }

    /// Gives how far ahead the host would have been as the gap began, had it never waited. Each wait
    /// adds to that, each gap takes from it, and the GPU's queue holds only so much.
    fn spend_lead(&mut self, gap: &OpenGap, distortion: Distortion) -> u64 {
        let waited = gap.wait.map_or(0, |wait| gap.start.saturating_sub(wait.start));
        let lead = self.lead_ns.saturating_add(waited).saturating_add(distortion.wait_ns);
        let kernel_ns = self.kernels.nanos / self.kernels.count.max(1);
        let left = lead.saturating_sub(gap.host_nanos().saturating_sub(distortion.idle_ns));
        self.lead_ns = left.min(kernel_ns.saturating_mul(QUEUED_KERNELS));
        lead
    }

    pub fn gap(&mut self, gap: &OpenGap, distortion: Distortion, named: &NamedCauses) {
        let recording_ns = distortion.idle_ns;
        self.watched_ns = self.watched_ns.saturating_sub(recording_ns);
        let is_small = gap.next.transferred_bytes().is_some_and(|bytes| bytes <= SMALL_COPY);
        let next = if is_small && !gap.next.is_upload() {
            gap.nanos_of(Cause::Queued) + gap.next.nanos
        } else {
            0
        };
        let read_back_ns = std::mem::replace(&mut self.read_back_ns, next.min(LAUNCH_LATENCY));
        let mut allocating = gap.nanos_of(Cause::Allocation);
        let mut staging = if gap.next.is_pageable() { gap.nanos_of(Cause::Copy) } else { 0 };
        let mut explained = gap.explained_nanos();
        let mut late = gap.nanos() - allocating - staging - explained - gap.nanos_of(Cause::Queued);
        let mut excused = recording_ns;
        for part in [&mut late, &mut allocating, &mut staging] {
            (*part, excused) = (part.saturating_sub(excused), excused.saturating_sub(*part));
        }
        self.staging_nanos += staging;
        if !gap.parts.is_empty() {
            let inferred = self.blame_parts(gap, late, named);
            explained += inferred;
            late -= inferred;
        }
        // Freeing drains the GPU, so the short rest of such a gap would go with it.
        if late < allocating.min(LONG_GAP) && !gap.next.is_pageable() {
            allocating += std::mem::take(&mut late);
        }
        let instance = gap.instance();
        if allocating > 0 {
            self.allocations.add(allocating, None, instance);
        }
        let is_long = gap.host_nanos().saturating_sub(recording_ns + explained) >= LONG_GAP;
        let is_blind = gap.next.launch.is_none();
        if is_long && late > 0 {
            self.stalls.add(gap, late);
        }
        match gap.nanos_of(Cause::Queued) {
            nanos @ LONG_GAP.. => self.queued.add(nanos, Some(gap.next.label), instance),
            nanos @ ..LAUNCH_LATENCY if gap.next.node.is_none() => {
                add(&mut self.dispatch_ns, nanos)
            }
            _ => {}
        }
        let lead = self.spend_lead(gap, distortion).saturating_add(LAUNCH_LATENCY);
        // A gap that has a cause of its own would be there without the wait before it.
        if let Some(wait) = gap.wait.filter(|_| explained <= late) {
            self.waits.add(late.min(lead) + read_back_ns, Some(wait.label), instance);
            self.wait_ranges.add(late.min(lead) + read_back_ns, gap.range, instance);
        } else if !is_long && late > 0 {
            self.launch_gaps.add(late, gap.range, instance);
            self.blind_gaps += u64::from(is_blind);
        }
    }
}
