//! Steps that nothing marks, found from how kernels repeat.
//!
//! An *anchor* is a kernel that runs once in each step. Its *stride* is what lies between one of its
//! runs and the next. A loop shows as kernels whose strides stay alike, and the outermost loop has the
//! longest strides. That passes over the layers within a step, the batches whose gradients are added
//! up, and the short loops in which an autotuner times its candidates.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};
use wavetap_analysis::attribution::Label;
use wavetap_model::Result;
use wavetap_spill::RecordSorter;

use super::summary::{FEWEST_STEPS, Step, StepKind};
use crate::results::StepSource;
use crate::stages::pauses::Pauses;
use crate::stages::records::Work;

/// Strides that repeat this often are no accident, however little of the run they are.
const MANY_REPEATS: u64 = 10;
/// Nor are they if this many kernels agree on the number of steps.
const MANY_ANCHORS: usize = 3;

/// Follows each kernel's strides, in constant space for each name.
#[derive(Default)]
pub struct InferredSteps {
    devices: HashMap<u32, Position>,
    kernels: HashMap<(u32, Label), Recurrence>,
    /// By device and start.
    runs: RecordSorter<2, Run>,
    /// The time of the work that ran unwatched, in pauses.
    pub(super) hidden_ns: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Run {
    label: Label,
    nanos: u64,
    is_in_graph: bool,
}

/// How many kernels a device has run, and the sum of their names' hashes. A sum ignores order, which
/// changes from step to step where there are several streams.
#[derive(Clone, Copy, Default, PartialEq)]
struct Position {
    kernels: u64,
    hash: u64,
}

#[derive(Default)]
struct Recurrence {
    runs: u64,
    first: u64,
    last: Position,
    stride: Position,
    /// How many strides had just the kernels of the one before.
    exact_repeats: u64,
    /// How many had about as many. Under dynamic shapes, libraries choose other kernels each time.
    repeats: u64,
    /// The kernels in those.
    repeated_kernels: u64,
}

impl Recurrence {
    fn usual_stride(&self) -> u64 {
        self.repeated_kernels / self.repeats.max(1)
    }

    /// Whether its loop is most of what a device with `kernels` ran, from its first run on.
    fn is_regular(&self, kernels: u64) -> bool {
        // The first repeat vouches for the strides on either side of it as well.
        let covered = self.repeated_kernels + 2 * self.usual_stride();
        self.repeats >= 2
            && covered * 2 >= kernels - self.first
            && (covered * 50 >= kernels || self.repeats >= MANY_REPEATS)
    }
}

/// Whether the lesser is within a fifth of the greater.
fn are_close(a: u64, b: u64) -> bool {
    a.abs_diff(b) * 5 <= a.max(b)
}

impl InferredSteps {
    pub(super) fn add(&mut self, work: &Work) -> Result<()> {
        if !work.is_kernel() {
            return Ok(());
        }
        let now = self.devices.entry(work.device).or_default();
        let first = || Recurrence { first: now.kernels, last: *now, ..Recurrence::default() };
        let kernel = self.kernels.entry((work.device, work.label)).or_insert_with(first);
        let stride = Position {
            kernels: now.kernels - kernel.last.kernels,
            hash: now.hash.wrapping_sub(kernel.last.hash),
        };
        if kernel.runs > 1 && are_close(stride.kernels, kernel.stride.kernels) {
            kernel.exact_repeats += u64::from(stride == kernel.stride);
            kernel.repeats += 1;
            kernel.repeated_kernels += stride.kernels;
        }
        kernel.runs += 1;
        kernel.last = *now;
        kernel.stride = stride;
        now.kernels += 1;
        now.hash = now.hash.wrapping_add(FixedState::default().hash_one(work.label));
        let run = Run { label: work.label, nanos: work.nanos, is_in_graph: work.node.is_some() };
        self.runs.push([work.device.into(), work.start], run)
    }

    /// On the busiest device. Of the outermost loop's anchors, it is the one that most steps have.
    fn anchor(&self) -> Option<(u32, Label)> {
        let (&device, all) =
            self.devices.iter().max_by_key(|&(id, all)| (all.kernels, Reverse(id)))?;
        let of_device = self.kernels.iter().filter(|((of, _), _)| *of == device);
        let mut anchors = Vec::from_iter(of_device.filter(|(_, it)| it.is_regular(all.kernels)));
        let mut by_runs = HashMap::<u64, usize>::default();
        anchors.iter().for_each(|(_, it)| *by_runs.entry(it.runs).or_default() += 1);
        anchors.retain(|(_, it)| {
            it.exact_repeats >= 2
                || by_runs[&it.runs] >= MANY_ANCHORS
                || it.repeats >= MANY_REPEATS && it.repeats * 4 >= it.runs * 3
        });
        let longest = anchors.iter().map(|(_, it)| it.usual_stride()).max()?;
        anchors.retain(|(_, it)| are_close(it.usual_stride(), longest));
        let best =
            anchors.into_iter().max_by_key(|(_, it)| (it.repeats, Reverse((it.runs, it.first))));
        best.map(|(&key, _)| key)
    }

    pub(super) fn finish(self, pauses: Pauses<'_>) -> Result<Vec<StepKind>> {
        let Some((device, anchor)) = self.anchor() else { return Ok(Vec::new()) };
        let mut cutter =
            Cutter::new(&self.kernels[&(device, anchor)], self.devices[&device].kernels);
        let mut runs = self.runs.finish()?;
        while let Some(([of, start], run)) = runs.pop()? {
            if of == u64::from(device) {
                cutter.add(start, run, run.label == anchor);
            }
        }
        let all_ns = cutter.totals.kernel_ns.saturating_add(self.hidden_ns);
        let mut passes = cutter.finish();
        passes.retain(|pass| !pauses.overlap(&pass.step.time));
        // Stretches between pauses that are shorter than a step show only the layers of one.
        let in_steps = passes.iter().map(|pass| pass.step.kernel_ns).fold(0, u64::saturating_add);
        if !pauses.0.is_empty() && in_steps < all_ns / 10 {
            return Ok(Vec::new());
        }
        Ok(kinds(passes, anchor))
    }
}

/// A step, with what tells its kind.
struct Pass {
    step: Step,
    kernels: u64,
    is_graph: bool,
    first_kernel: Label,
}

/// Sums over a device's kernels, up to some point.
#[derive(Clone, Copy, Default)]
struct Totals {
    kernels: u64,
    graph_kernels: u64,
    kernel_ns: u64,
    end: u64,
}

/// Cuts a device's kernels into steps. An anchor may be anywhere in its step. A run mostly ends with a
/// whole step, so the kernels after the anchor's last run show where.
struct Cutter {
    /// A step is cut off this many kernels after an anchor, or if negative, before.
    offset: i64,
    stride: u64,
    /// The numbers of the kernels that begin steps, which have yet to be reached.
    cuts: VecDeque<u64>,
    /// The latest kernels, each with its start and the totals before it.
    recent: VecDeque<(Totals, u64, Label)>,
    totals: Totals,
    open: Option<(Totals, u64, Label)>,
    passes: Vec<Pass>,
}

impl Cutter {
    fn new(anchor: &Recurrence, kernels: u64) -> Cutter {
        let stride = anchor.usual_stride();
        let tail = kernels - anchor.last.kernels;
        // A longer tail is work after the loop, and says nothing.
        let after = tail.min(stride) as i64;
        let offset = if after * 2 <= stride as i64 { after } else { after - stride as i64 };
        // The first step lacks a few kernels if the trace began in it, or its shapes differ.
        let first = anchor.first as i64 + after - stride as i64;
        let first = (first * 10 > -(stride as i64)).then_some(first.max(0) as u64);
        let cuts =
            first.filter(|&first| offset > 0 || first == 0 && anchor.first as i64 + offset < 0);
        Cutter {
            offset,
            stride,
            cuts: cuts.into_iter().collect(),
            recent: VecDeque::new(),
            totals: Totals::default(),
            open: None,
            passes: Vec::new(),
        }
    }

    fn add(&mut self, start: u64, run: Run, is_anchor: bool) {
        let number = self.totals.kernels;
        if self.recent.len() as u64 > self.offset.min(0).unsigned_abs() {
            self.recent.pop_front();
        }
        self.recent.push_back((self.totals, start, run.label));
        self.cuts.extend(number.checked_add_signed(self.offset).filter(|_| is_anchor));
        while let Some(cut) = self.cuts.pop_front_if(|cut| *cut <= number) {
            let next = self.recent[self.recent.len() - 1 - (number - cut) as usize];
            self.close(next.0);
            self.open = Some(next);
        }
        self.totals.kernels += 1;
        self.totals.graph_kernels += u64::from(run.is_in_graph);
        self.totals.kernel_ns = self.totals.kernel_ns.saturating_add(run.nanos);
        self.totals.end = self.totals.end.max(start + run.nanos);
    }

    /// The gap before a step is part of it, since that is when the host prepares it.
    fn close(&mut self, after: Totals) {
        let Some((before, start, first_kernel)) = self.open.take() else { return };
        let kernels = after.kernels - before.kernels;
        let start = if self.passes.is_empty() { start } else { before.end };
        let time = start..after.end.max(start);
        let step = Step {
            on_host: time.clone(),
            time,
            previous_end: start,
            kernel_ns: after.kernel_ns - before.kernel_ns,
        };
        let is_graph = (after.graph_kernels - before.graph_kernels) * 2 > kernels;
        self.passes.push(Pass { step, kernels, is_graph, first_kernel });
    }

    fn finish(mut self) -> Vec<Pass> {
        let rest = self.open.map_or(0, |(before, ..)| self.totals.kernels - before.kernels);
        let is_last_cut_at_end = self.cuts.front() == Some(&self.totals.kernels);
        if is_last_cut_at_end || are_close(rest, self.stride) && rest <= self.stride {
            self.close(self.totals);
        }
        self.passes
    }
}

/// Steps are of one kind if both or neither are graphs, and neither has half again as many kernels. The
/// kind that has most kernels comes first, and is named after the anchor.
fn kinds(passes: Vec<Pass>, anchor: Label) -> Vec<StepKind> {
    let mut sizes = Vec::from_iter(passes.iter().map(|pass| (pass.is_graph, pass.kernels)));
    sizes.sort_unstable();
    // The least size of each kind.
    let groups = sizes.chunk_by(|a, b| a.0 == b.0 && b.1 * 2 <= a.1 * 3);
    let groups = Vec::from_iter(
        groups.map(|all| (all[0], all.len(), all.iter().map(|it| it.1).sum::<u64>())),
    );
    let Some(main) = (0..groups.len()).max_by_key(|&at| groups[at].2) else { return Vec::new() };
    let kind = |_| StepKind { source: StepSource::Kernels, label: anchor, steps: Vec::new() };
    let mut kinds = Vec::from_iter(groups.iter().map(kind));
    let group_of =
        |pass: &Pass| groups.partition_point(|group| group.0 <= (pass.is_graph, pass.kernels)) - 1;
    // What comes before the main kind is start-up, but for the step that leads to it.
    let first = passes.iter().position(|pass| group_of(pass) == main).unwrap_or(0);
    for pass in passes.into_iter().skip(first.saturating_sub(1)) {
        let own = group_of(&pass);
        // One or two odd steps, such as a first one that tunes its kernels, are no kind of their own.
        let position = if groups[own].1 < FEWEST_STEPS { main } else { own };
        if position != main {
            kinds[position].label = pass.first_kernel;
        }
        kinds[position].steps.push(pass.step);
    }
    let main = kinds.remove(main);
    kinds.retain(|kind| kind.steps.len() >= FEWEST_STEPS);
    kinds.insert(0, main);
    kinds
}
