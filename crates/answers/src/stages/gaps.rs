//! What the host was doing while a GPU had nothing to do.
//!
//! A gap belongs to the thread that launched the work that ended it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;

use foldhash::HashMap;
use wavetap_analysis::attribution::{Frame, Label, Labels, Role};

use super::host::Lateness;
use super::overhead::{Distortion, Overhead};
use super::records::Work;
use crate::results::{Cause, Idle, IdleGap, IdleShare, Instance};

/// Work starts within about this long of its call's return, on a GPU that is free.
pub const LAUNCH_LATENCY: u64 = 20_000;
const MOST_ACTIVITIES: usize = 20;
const MOST_PARTS: usize = 4096;
const LONGEST_GAPS: usize = 10;

impl Cause {
    const COUNT: usize = Cause::Unknown as usize + 1;

    /// Those that have findings of their own.
    pub(crate) const SPECIFIC: [Cause; 7] = [
        Cause::Communication,
        Cause::GarbageCollection,
        Cause::GilContention,
        Cause::CpuStarved,
        Cause::DataLoader,
        Cause::Compilation,
        Cause::FileIo,
    ];

    pub(crate) fn of(role: Role) -> Cause {
        match role {
            Role::Launch | Role::Collective => Cause::Launch,
            Role::Copy | Role::BlockingCopy => Cause::Copy,
            Role::Wait => Cause::Synchronization,
            Role::Allocate => Cause::Allocation,
            Role::Message => Cause::Communication,
            _ => Cause::OtherCall,
        }
    }
}

/// A cause of idle time, with the name of the call, code or range.
pub type NamedCause = (Cause, Option<Label>);

/// What a thread was doing in a part of a gap.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub named_cause: NamedCause,
    /// The innermost operator, function or call.
    pub innermost: Option<Label>,
    pub late: Lateness,
}

/// What a gap counts for. One that crosses an edge of the steady loop is opened twice: whole for
/// the run, and cut for the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Run,
    Loop,
    Both,
}

/// A gap whose time is being charged to what the host does meanwhile.
pub struct OpenGap {
    pub start: u64,
    end: u64,
    pub scope: Scope,
    pub next: Work,
    /// The call in which the thread was waiting for the GPU to drain.
    pub wait: Option<Frame>,
    /// The innermost range at its start.
    pub range: Option<Label>,
    /// Whether the thread gave the driver new kernels in it.
    pub loads_code: bool,
    /// The thread answers for the gap up to `launched`, and has been charged up to `charged`.
    launched: u64,
    charged: u64,
    /// What the time after `launched` counts as.
    rest: NamedCause,
    by_cause: [u64; Cause::COUNT],
    /// What the thread was in, where that may be named in a finding.
    pub parts: Vec<(Part, u64)>,
    /// Only for what may be one of the longest.
    by_named_cause: Option<HashMap<NamedCause, u64>>,
}

impl OpenGap {
    pub fn new(time: Range<u64>, scope: Scope, next: Work, labels: &Labels) -> OpenGap {
        let Range { start, end } = time;
        let launched = next.launch.map_or(start, |call| call.end().clamp(start, end));
        // A graph's nodes do not come through the host one by one.
        let latency = if next.node.is_some() { 0 } else { LAUNCH_LATENCY };
        let rest = match next.launch {
            None => (Cause::Unknown, None),
            Some(call) if next.start.saturating_sub(call.end()) > latency => (Cause::Queued, None),
            Some(call) => (Cause::of(labels.role(call.label)), Some(call.label)),
        };
        OpenGap {
            start,
            end,
            scope,
            next,
            wait: None,
            range: None,
            loads_code: false,
            launched,
            charged: start,
            rest,
            by_cause: [0; Cause::COUNT],
            parts: Vec::new(),
            by_named_cause: None,
        }
    }

    pub fn nanos(&self) -> u64 {
        self.end - self.start
    }

    /// The part before the next work was launched, or all of it if the launch is unknown.
    pub fn host_nanos(&self) -> u64 {
        self.next.launch.map_or(self.nanos(), |_| self.launched - self.start)
    }

    pub fn nanos_of(&self, cause: Cause) -> u64 {
        self.by_cause[cause as usize]
    }

    /// The part that has a [specific](Cause::SPECIFIC) cause.
    pub fn explained_nanos(&self) -> u64 {
        Cause::SPECIFIC.iter().map(|&cause| self.nanos_of(cause)).sum()
    }

    pub fn instance(&self) -> Instance {
        Instance { start_ns: self.start, duration_ns: self.nanos(), ..self.next.instance() }
    }

    /// A part is added to one of the last few if it is like that.
    pub fn keep_part(&mut self, part: Part, nanos: u64) {
        let is_full = self.parts.len() >= MOST_PARTS;
        let mut recent = self.parts.iter_mut().rev().take(if is_full { MOST_PARTS } else { 8 });
        match recent.find(|it| it.0 == part || is_full && it.0.named_cause.0 == part.named_cause.0)
        {
            Some(known) => known.1 += nanos,
            None => self.parts.push((part, nanos)),
        }
    }

    pub fn needs_thread(&self) -> bool {
        self.charged < self.launched
    }

    pub fn keep_details(&mut self) {
        self.by_named_cause = Some(HashMap::default());
    }

    /// Charges the thread's time up to `until`, and says how much of it was in the gap.
    pub fn charge(&mut self, named_cause: NamedCause, until: u64) -> u64 {
        self.charge_to(named_cause, until.clamp(self.charged, self.launched))
    }

    /// Charges the time after the launch.
    pub fn charge_rest(&mut self) -> (NamedCause, u64) {
        (self.rest, self.charge_to(self.rest, self.end))
    }

    fn charge_to(&mut self, named_cause: NamedCause, until: u64) -> u64 {
        let nanos = until - std::mem::replace(&mut self.charged, until);
        self.by_cause[named_cause.0 as usize] += nanos;
        if let Some(sums) = self.by_named_cause.as_mut().filter(|_| nanos > 0) {
            *sums.entry(named_cause).or_default() += nanos;
        }
        nanos
    }

    fn order(&self) -> GapOrder {
        (Reverse(self.nanos()), self.start)
    }
}

/// From the longest, and of equals the first.
type GapOrder = (Reverse<u64>, u64);

/// The sums over one device's gaps, and the longest of them.
#[derive(Default)]
pub struct GapTotals {
    gap_count: u64,
    /// The part of their time that recording caused, and how far its cost has been taken up.
    pub recording_ns: u64,
    pub settled_ns: u64,
    by_named_cause: HashMap<NamedCause, u64>,
    /// Each with the work that ended it, and what the host did for longest in it.
    longest: BTreeMap<GapOrder, (Label, (NamedCause, u64))>,
}

impl GapTotals {
    pub fn charge(&mut self, named_cause: NamedCause, nanos: u64) {
        *self.by_named_cause.entry(named_cause).or_default() += nanos;
    }

    pub fn total_ns(&self) -> u64 {
        self.by_named_cause.values().sum()
    }

    /// Whether it is among the longest so far.
    pub fn would_list(&self, gap: &OpenGap) -> bool {
        self.longest.len() < LONGEST_GAPS || self.longest.keys().next_back() > Some(&gap.order())
    }

    pub fn close(&mut self, gap: &OpenGap, overhead: &Overhead) -> Distortion {
        self.gap_count += 1;
        let of_host = gap.nanos() - gap.nanos_of(Cause::Queued) - gap.nanos_of(Cause::Unknown);
        let distortion = overhead.explain(of_host - gap.explained_nanos(), &mut self.settled_ns);
        self.recording_ns += distortion.idle_ns;
        if let Some(host) = gap.by_named_cause.as_ref().and_then(largest) {
            self.longest.insert(gap.order(), (gap.next.label, host));
        }
        if self.longest.len() > LONGEST_GAPS {
            self.longest.pop_last();
        }
        distortion
    }

    pub fn finish(self, labels: &Labels) -> Idle {
        let share = |((cause, label), idle_ns): (NamedCause, u64)| IdleShare {
            cause,
            name: label.map(|label| labels.text(label).into()),
            idle_ns,
        };
        let ranked = |sums: HashMap<NamedCause, u64>| {
            let mut sums = Vec::from_iter(sums);
            sums.sort_by_key(|&(named_cause, nanos)| (Reverse(nanos), named_cause));
            sums.into_iter().take(MOST_ACTIVITIES).map(share).collect()
        };
        let mut causes = HashMap::default();
        for (&(cause, _), nanos) in &self.by_named_cause {
            *causes.entry((cause, None)).or_default() += nanos;
        }
        let gap = |((Reverse(duration_ns), start_ns), (next, host))| IdleGap {
            start_ns,
            duration_ns,
            host: share(host),
            next_work: labels.text(next).into(),
        };
        Idle {
            gap_count: self.gap_count,
            recording_ns: self.recording_ns,
            by_cause: ranked(causes),
            by_activity: ranked(self.by_named_cause),
            longest_gaps: self.longest.into_iter().map(gap).collect(),
        }
    }
}

pub fn largest<K: Copy + Ord + Hash>(sums: &HashMap<K, u64>) -> Option<(K, u64)> {
    sums.iter().map(|(&key, &sum)| (key, sum)).max_by_key(|&(key, sum)| (sum, Reverse(key)))
}
