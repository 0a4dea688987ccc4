//! The passes of a program's main loop, from its ranges or else from how its kernels repeat.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use wavetap_analysis::Durations;
use wavetap_analysis::attribution::{Frame, Label, Labels};
use wavetap_model::{Result, Span};
use wavetap_spill::RecordSorter;

use super::pauses::Pauses;
use super::records::Work;
use crate::results::{SlowStep, StepSource, Steps, Times, median};

/// Fewer than this are not a loop.
const FEWEST_STEPS: usize = 3;
const MOST_OUTLIERS: usize = 10;

/// The ranges that are named like steps.
#[derive(Default)]
pub struct StepRanges(HashMap<Label, Vec<Range<u64>>>);

impl StepRanges {
    pub fn add(&mut self, frame: Frame) {
        self.0.entry(frame.label).or_default().push(frame.start..frame.end);
    }

    /// Goes by the name that covers most of the window, of those that repeat if any does.
    pub fn into_finder(self, window: Span) -> StepFinder {
        let families = self.0.into_iter().map(|(label, mut ranges)| {
            ranges.sort_by_key(|range| (range.start, Reverse(range.end)));
            ranges.dedup_by(|later, earlier| later.start < earlier.end);
            (label, ranges)
        });
        let weigh = |(label, ranges): (Label, Vec<Range<u64>>)| {
            let parts =
                ranges.iter().filter_map(|range| window.clip(Span::new(range.start, range.end)));
            let (count, covered) =
                parts.fold((0, 0), |(count, sum), part| (count + 1, sum + part.nanos()));
            (count > 0).then_some(((count >= FEWEST_STEPS, covered, Reverse(label)), ranges))
        };
        let best = families.filter_map(weigh).max_by_key(|&(weight, _)| weight);
        match best {
            Some(((.., Reverse(label)), ranges)) => {
                let ends = ranges.iter().map(|range| range.end).collect();
                StepFinder::Marked { label, ranges, ends }
            }
            None => StepFinder::Unmarked(Box::default()),
        }
    }
}

/// Finds the steps as the sweep goes through the work.
pub enum StepFinder {
    /// A step ends when its range has, and all the work that was launched meanwhile.
    Marked {
        label: Label,
        ranges: Vec<Range<u64>>,
        ends: Vec<u64>,
    },
    Unmarked(Box<Repeats>),
}

impl StepFinder {
    /// Work must come by device and start.
    pub fn add(&mut self, work: &Work, window: Span) -> Result<()> {
        match self {
            StepFinder::Marked { ranges, ends, .. } => {
                let Some(launch) = work.launch else { return Ok(()) };
                let step = ranges.partition_point(|range| range.end <= launch.start);
                if ranges.get(step).is_some_and(|range| range.start <= launch.start) {
                    ends[step] = ends[step].max(work.end());
                }
                Ok(())
            }
            StepFinder::Unmarked(repeats) if window.contains(Span::new(work.start, work.start)) => {
                repeats.add(work)
            }
            StepFinder::Unmarked(_) => Ok(()),
        }
    }

    /// The steps that are wholly in the window, and if they are a loop, the time of the steady ones.
    pub fn finish(
        self,
        labels: &Labels,
        window: Span,
        pauses: Pauses<'_>,
    ) -> Result<(Option<Steps>, Option<Range<u64>>)> {
        let (source, label, steps) = match self {
            StepFinder::Marked { label, mut ranges, ends } => {
                // A host that runs ahead begins a step while the GPU is still in an earlier one.
                let mut reached = 0;
                for (range, end) in ranges.iter_mut().zip(ends) {
                    *range = range.start.max(reached)..end.max(reached);
                    reached = range.end;
                }
                ranges.retain(|step| window.contains(Span::new(step.start, step.end)));
                (StepSource::Ranges, label, ranges)
            }
            StepFinder::Unmarked(repeats) => match repeats.finish()? {
                Some((label, mut steps)) => {
                    steps.retain(|step| !pauses.overlap(step));
                    (StepSource::Kernels, label, steps)
                }
                None => return Ok((None, None)),
            },
        };
        let Some(last) = steps.len().checked_sub(1) else { return Ok((None, None)) };
        let summary = summarise(source, labels.text(label), &steps, pauses);
        let steady =
            summary.steady.map(|it| steps[last + 1 - it.count as usize].start..steps[last].end);
        Ok((Some(summary), steady))
    }
}

fn summarise(source: StepSource, name: &str, steps: &[Range<u64>], pauses: Pauses<'_>) -> Steps {
    let lengths = || steps.iter().map(|step| step.end - step.start);
    let median_ns = median(lengths());
    // Five median deviations are about three and a half standard ones.
    let margin = median(lengths().map(|nanos| nanos.abs_diff(median_ns))).saturating_mul(5);
    let limit = median_ns.saturating_add(margin.max(median_ns / 5));
    let step = |(index, step): (u64, &Range<u64>)| SlowStep {
        index,
        start_ns: step.start,
        duration_ns: step.end - step.start,
    };
    let mut outliers: Vec<_> =
        (0..).zip(steps).map(step).filter(|step| step.duration_ns > limit).collect();
    let outlier_count = outliers.len() as u64;
    outliers.sort_by_key(|step| Reverse(step.duration_ns));
    outliers.truncate(MOST_OUTLIERS);
    // Compiling, tuning and capturing may each take a step of their own.
    let warm_up = 1 + lengths().skip(1).take_while(|&nanos| nanos > limit).count();
    let periods = steps[warm_up..].windows(2).map(|pair| pair[0].end..pair[1].end);
    let periods = periods.filter(|it| !pauses.overlap(it)).map(|it| it.end - it.start);
    let if_loop = |all: Durations| (steps.len() >= FEWEST_STEPS).then(|| Times::from(&all));
    Steps {
        source,
        name: name.into(),
        count: steps.len() as u64,
        median_ns,
        min_ns: lengths().min().unwrap_or(0),
        max_ns: lengths().max().unwrap_or(0),
        steady: if_loop(lengths().skip(warm_up).collect()),
        period: if_loop(periods.collect()).filter(|periods| periods.count > 0),
        outlier_count,
        outliers,
    }
}

/// Looks for a kernel with the same kernels between each of its runs and the next.
///
/// What lies between two runs is told by a sum of hashes. That takes constant space for each name,
/// and ignores order, which changes from step to step where there are several streams.
#[derive(Default)]
pub struct Repeats {
    devices: HashMap<u32, Position>,
    kernels: HashMap<(u32, Label), Recurrence>,
    starts: RecordSorter<2, Label>,
}

/// How many kernels a device has run, and the sum of their hashes.
#[derive(Clone, Copy, Default, PartialEq)]
struct Position(u64, u64);

#[derive(Default)]
struct Recurrence {
    runs: u64,
    first: u64,
    last: Position,
    /// What lay between its last two runs.
    stride: Position,
    /// How many strides were like the one before, and how many kernels those held.
    repeats: u64,
    covered: u64,
}

impl Repeats {
    fn add(&mut self, work: &Work) -> Result<()> {
        if !work.is_kernel() {
            return Ok(());
        }
        let now = self.devices.entry(work.device).or_default();
        let first = || Recurrence { first: now.0, last: *now, ..Recurrence::default() };
        let kernel = self.kernels.entry((work.device, work.label)).or_insert_with(first);
        let stride = Position(now.0 - kernel.last.0, now.1.wrapping_sub(kernel.last.1));
        if kernel.runs > 1 && stride == kernel.stride {
            // The first repeat vouches for the strides on either side of it as well.
            kernel.covered += stride.0 * if kernel.repeats == 0 { 3 } else { 1 };
            kernel.repeats += 1;
        }
        (kernel.runs, kernel.last, kernel.stride) = (kernel.runs + 1, *now, stride);
        *now = Position(now.0 + 1, now.1.wrapping_add(FixedState::default().hash_one(work.label)));
        self.starts.push([work.device.into(), work.start], work.label)
    }

    /// Of the kernels whose repeats hold most of the busiest device's, the rarest marks the
    /// outermost loop. Of several such, the earliest starts it.
    fn anchor(&self) -> Option<(u32, Label)> {
        let (&device, all) = self.devices.iter().max_by_key(|&(id, all)| (all.0, Reverse(id)))?;
        let regular = self.kernels.iter().filter(|((of, _), kernel)| {
            *of == device && kernel.repeats >= 2 && kernel.covered * 2 >= all.0
        });
        regular.min_by_key(|(_, kernel)| (kernel.runs, kernel.first)).map(|(&key, _)| key)
    }

    fn finish(self) -> Result<Option<(Label, Vec<Range<u64>>)>> {
        let Some((device, anchor)) = self.anchor() else { return Ok(None) };
        let mut starts = self.starts.finish()?;
        let mut steps = Vec::new();
        let mut last = None;
        while let Some(([of, start], label)) = starts.pop()? {
            if (of, label) == (device.into(), anchor) {
                steps.extend(last.replace(start).map(|last| last..start));
            }
        }
        Ok(Some((anchor, steps)))
    }
}
