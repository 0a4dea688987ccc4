//! The rules by which a record of GPU work can't be true, or a kernel is missing.
//!
//! Each is narrow, since to leave out a true record would be as wrong.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};
use wavetap_model::{Event, Kind, Kinds, Process, Result, Source, Span, Time};
use wavetap_spill::RecordSorter;

/// Work is on another clock if it starts this far from all the host's calls, and ten times their span.
pub const FAR: u64 = 3_600_000_000_000;
/// Work overruns its stream if it outlasts this many later pieces of work there, and takes
/// [`FAR_LONGER`] times as long as any other run of its name.
const OUTLASTED: usize = 2;
pub const FAR_LONGER: u64 = 100;

/// What is wrong with a record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Reversed,
    Misplaced,
    Overrun,
    Repeated,
}

/// A kernel or a copy, apart from its device, stream and times.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Work {
    /// A hash of a kernel's name, or of a copy's direction and size.
    name: u64,
    correlation: u64,
    /// Whether it had its stream to itself, which the branches of a graph do not.
    is_serial: bool,
}

/// The kinds of event that may be flawed.
pub const WORK: Kinds = enumset::enum_set!(Kind::Kernel | Kind::Transfer);

/// All that tells one record from another: its device and stream, its times, its name and its
/// correlation.
pub type Identity = [u64; 5];

/// What checking one process found.
#[derive(Default)]
pub struct Findings {
    /// Each with how many records it is the flaw of.
    pub flaws: HashMap<Identity, (Flaw, u64)>,
    /// How many launches have no kernel.
    pub missing_kernels: u64,
}

pub fn check(source: &dyn Source, process: &Process) -> Result<Findings> {
    let mut seen = Seen::default();
    for kinds in [WORK, Kind::Call.into()] {
        source.read(process.id, kinds, &mut |all| all.iter().try_for_each(|it| seen.add(it)))?;
        if seen.count == 0 {
            return Ok(Findings::default());
        }
    }
    // Counters are often taken of only some kernels, and a pause may fall after a launch.
    let has_all = process.kept(Kind::Kernel) > 0
        && process.kept(Kind::Counter) == 0
        && process.pauses.is_empty();
    let missing_kernels = if has_all { seen.missing_kernels()? } else { 0 };
    Ok(Findings { flaws: seen.flaws()?, missing_kernels })
}

pub fn identity(event: &Event) -> Option<Identity> {
    let ([lane, start, end], work) = Work::of(event)?;
    Some([lane, start, end, work.name, work.correlation])
}

impl Work {
    /// With its device and stream, its start and its end.
    fn of(event: &Event) -> Option<([u64; 3], Work)> {
        let (device, stream, origin, node, name) = match event {
            Event::Kernel(it) => {
                (it.device, it.stream, it.origin, it.node, it.symbol.mangled.digest())
            }
            Event::Transfer(it) => {
                let name = FixedState::default().hash_one((it.direction as u8, it.bytes));
                (it.device().unwrap_or_default(), it.stream, it.origin, it.node, name)
            }
            _ => return None,
        };
        let lane = u64::from(device.0) << 32 | u64::from(stream.unwrap_or_default().0);
        let correlation = origin.correlation.map_or(0, |id| id.0);
        let is_serial = stream.is_some() && node.is_none();
        let Span { start, end } = event.span();
        Some(([lane, start.0, end.0], Work { name, correlation, is_serial }))
    }
}

/// What the checks need of a process's events.
#[derive(Default)]
struct Seen {
    count: u64,
    /// By device and stream, and then by start and end.
    work: RecordSorter<3, Work>,
    /// By correlation, with work before its launch, and then by the launch's start.
    launches: RecordSorter<3, ()>,
    /// For each name, how many runs it has, and its longest two.
    longest: HashMap<u64, (u64, [u64; 2])>,
    /// The extents of the calls, of the work that does not start at zero, and of graphs' captures.
    host: Option<Span>,
    nonzero: Option<Span>,
    captures: Option<Span>,
    has_work_with_no_call: bool,
}

fn cover(extent: &mut Option<Span>, span: Span) {
    *extent = Some(extent.map_or(span, |so_far| so_far.union(span)));
}

impl Seen {
    fn add(&mut self, event: &Event) -> Result<()> {
        let span = event.span();
        if let Event::Call(call) = event {
            cover(&mut self.host, span);
            if call.name.contains("BeginCapture") || call.name.contains("EndCapture") {
                cover(&mut self.captures, span);
            } else if call.name.contains("LaunchKernel") && !call.name.contains([':', ' ']) {
                self.launches.push([call.correlation.0, 1, span.start.0], ())?;
            }
        }
        let Some((key, work @ Work { name, correlation, .. })) = Work::of(event) else {
            return Ok(());
        };
        self.count += 1;
        self.has_work_with_no_call |= correlation == 0 && event.kind() == Kind::Kernel;
        self.launches.push([correlation, 0, 0], ())?;
        if !event.is_timed() {
            return Ok(());
        }
        if span.start.0 > 0 {
            cover(&mut self.nonzero, span);
        }
        let (runs, longest) = self.longest.entry(name).or_default();
        *runs += 1;
        *longest = [longest[0].max(span.nanos()), longest[1].max(span.nanos().min(longest[0]))];
        self.work.push(key, work)
    }

    /// A launch inside a capture runs nothing, and one that was still queued when the trace ended
    /// is no loss.
    fn missing_kernels(&mut self) -> Result<u64> {
        let mut launches = std::mem::take(&mut self.launches).finish()?;
        let last_end = self.nonzero.unwrap_or_default().end;
        let mut last_seen = None;
        let mut matched = 0;
        let mut missing = 0;
        // Those since the last launch that has a kernel, which the GPU may not have reached.
        let mut queued = 0;
        while let Some(([correlation, is_call, start], ())) = launches.pop()? {
            let is_known = last_seen.replace(correlation) == Some(correlation);
            let is_captured =
                self.captures.is_some_and(|all| all.contains(Span::new(start, start)));
            if is_call == 1 && is_known {
                matched += 1;
                missing += std::mem::take(&mut queued);
            } else if is_call == 1 && !is_captured {
                *(if Time(start) < last_end { &mut queued } else { &mut missing }) += 1;
            }
        }
        Ok(if matched == 0 || self.has_work_with_no_call { 0 } else { missing })
    }

    fn is_misplaced(&self, start: u64) -> bool {
        let is_far = |host: Span| {
            let margin = FAR.max(host.nanos().saturating_mul(10));
            start.saturating_add(margin) < host.start.0 || start > host.end.0.saturating_add(margin)
        };
        // Some tools count from the first event.
        let is_far_from_zero = |all: Span| all.start.0 > all.nanos();
        self.host.is_some_and(is_far)
            || start == 0 && self.host.or(self.nonzero).is_some_and(is_far_from_zero)
    }

    fn is_far_longer(&self, work: &Work, nanos: u64) -> bool {
        let (runs, [_, next_longest]) = self.longest[&work.name];
        work.is_serial && (runs == 1 || nanos / FAR_LONGER > next_longest)
    }

    fn flaws(mut self) -> Result<HashMap<Identity, (Flaw, u64)>> {
        let mut sorted = std::mem::take(&mut self.work).finish()?;
        let mut flaws = HashMap::default();
        let mut flag = |[lane, start, end]: [u64; 3], work: Work, flaw| {
            let identity = [lane, start, end, work.name, work.correlation];
            flaws.entry(identity).or_insert((flaw, 0)).1 += 1;
        };
        let mut misplaced = 0;
        let mut earlier = VecDeque::<([u64; 3], Work)>::new();
        while let Some((key @ [lane, start, end], work)) = sorted.pop()? {
            earlier.retain(|([of, ..], _)| *of == lane);
            let is_same = |(other_key, other): &([u64; 3], Work)| {
                (*other_key, other.name, other.correlation) == (key, work.name, work.correlation)
            };
            if end < start {
                flag(key, work, Flaw::Reversed);
            } else if self.is_misplaced(start) {
                misplaced += 1;
                flag(key, work, Flaw::Misplaced);
            } else if work.correlation != 0 && end > start && earlier.iter().any(is_same) {
                flag(key, work, Flaw::Repeated);
            } else {
                earlier.push_back((key, work));
            }
            if earlier.len() > OUTLASTED
                && let Some((key @ [_, first_start, first_end], first)) = earlier.pop_front()
            {
                let nanos = first_end - first_start;
                let is_outlasted = |([_, _, end], later): &([u64; 3], Work)| {
                    later.is_serial
                        && later.correlation != first.correlation
                        && end - first_start < nanos / FAR_LONGER
                };
                if earlier.iter().all(is_outlasted) && self.is_far_longer(&first, nanos) {
                    flag(key, first, Flaw::Overrun);
                }
            }
        }
        // If most work is far from the calls, it is the two clocks that differ, and no one record.
        if misplaced * 2 >= self.count {
            flaws.retain(|_, (flaw, _)| *flaw != Flaw::Misplaced);
        }
        Ok(flaws)
    }
}
