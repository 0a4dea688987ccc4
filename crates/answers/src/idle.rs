//! What the host was doing while a GPU had nothing to do.
//!
//! A gap belongs to the thread that launched the work that ended it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::labels::{Label, Labels, Role};
use crate::records::{Frame, Work};

/// Work starts within about this long of its call's return, on a GPU that is free.
pub const LAUNCH_LATENCY: u64 = 20_000;
const MOST_ACTIVITIES: usize = 20;
const LONGEST_GAPS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Idle {
    pub gap_count: u64,
    /// These add up to all the idle time, and have no names.
    pub by_cause: Vec<IdleShare>,
    /// The calls, operators, functions and ranges that took most of it.
    pub by_activity: Vec<IdleShare>,
    pub longest_gaps: Vec<IdleGap>,
}

impl Idle {
    pub fn total_ns(&self) -> u64 {
        self.by_cause.iter().map(|share| share.idle_ns).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IdleShare {
    pub cause: Cause,
    /// The call, or in host code, the innermost operator, Python function or range.
    pub name: Option<String>,
    pub idle_ns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IdleGap {
    pub start_ns: u64,
    pub duration_ns: u64,
    /// What the host did for longest in it.
    pub host: IdleShare,
    /// The kernel or copy that ended it.
    pub next_work: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The thread was in no call of a GPU library.
    HostCode,
    Launch,
    Copy,
    Synchronization,
    Allocation,
    OtherCall,
    /// The work had been launched, and the GPU had not started it.
    Queued,
    /// The trace does not have the call that launched the work.
    Unknown,
}

impl Cause {
    const COUNT: usize = Cause::Unknown as usize + 1;

    pub(crate) fn of(role: Role) -> Cause {
        match role {
            Role::Launch | Role::Collective => Cause::Launch,
            Role::Copy | Role::BlockingCopy => Cause::Copy,
            Role::Wait => Cause::Synchronization,
            Role::Allocate => Cause::Allocation,
            _ => Cause::OtherCall,
        }
    }
}

pub type Doing = (Cause, Option<Label>);

/// What a gap counts for. One that crosses an edge of the steady loop is opened twice: whole for
/// the run, and cut for the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Run,
    Loop,
    Both,
}

pub struct OpenGap {
    pub start: u64,
    end: u64,
    pub scope: Scope,
    pub next: Work,
    /// The call in which the thread was waiting for the GPU to drain.
    pub wait: Option<Frame>,
    /// The innermost range at its start.
    pub range: Option<Label>,
    /// The thread answers for the gap up to `launched`, and has been charged up to `charged`.
    launched: u64,
    charged: u64,
    /// What the time after `launched` counts as.
    rest: Doing,
    by_cause: [u64; Cause::COUNT],
    /// Only for what may be one of the longest.
    by_doing: Option<HashMap<Doing, u64>>,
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
        let (by_cause, by_doing, wait, range) = Default::default();
        let charged = start;
        OpenGap {
            start,
            end,
            scope,
            next,
            wait,
            range,
            launched,
            charged,
            rest,
            by_cause,
            by_doing,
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

    pub fn needs_thread(&self) -> bool {
        self.charged < self.launched
    }

    pub fn keep_details(&mut self) {
        self.by_doing = Some(HashMap::default());
    }

    /// Charges the thread's time up to `until`, and says how much of it was in the gap.
    pub fn charge(&mut self, doing: Doing, until: u64) -> u64 {
        self.charge_to(doing, until.clamp(self.charged, self.launched))
    }

    /// Charges the time after the launch.
    pub fn charge_rest(&mut self) -> (Doing, u64) {
        (self.rest, self.charge_to(self.rest, self.end))
    }

    fn charge_to(&mut self, doing: Doing, until: u64) -> u64 {
        let nanos = until - std::mem::replace(&mut self.charged, until);
        self.by_cause[doing.0 as usize] += nanos;
        if let Some(sums) = self.by_doing.as_mut().filter(|_| nanos > 0) {
            *sums.entry(doing).or_default() += nanos;
        }
        nanos
    }

    fn order(&self) -> GapOrder {
        (Reverse(self.nanos()), self.start)
    }
}

/// From the longest, and of equals the first.
type GapOrder = (Reverse<u64>, u64);

/// One device's gaps.
#[derive(Default)]
pub struct Ledger {
    gap_count: u64,
    by_doing: HashMap<Doing, u64>,
    /// Each with the work that ended it, and what the host did for longest in it.
    longest: BTreeMap<GapOrder, (Label, (Doing, u64))>,
}

impl Ledger {
    pub fn charge(&mut self, doing: Doing, nanos: u64) {
        *self.by_doing.entry(doing).or_default() += nanos;
    }

    /// Whether it is among the longest so far.
    pub fn would_list(&self, gap: &OpenGap) -> bool {
        self.longest.len() < LONGEST_GAPS || self.longest.keys().next_back() > Some(&gap.order())
    }

    pub fn close(&mut self, gap: &OpenGap) {
        self.gap_count += 1;
        if let Some(host) = gap.by_doing.as_ref().and_then(largest) {
            self.longest.insert(gap.order(), (gap.next.label, host));
        }
        if self.longest.len() > LONGEST_GAPS {
            self.longest.pop_last();
        }
    }

    pub fn finish(self, labels: &Labels) -> Idle {
        let share = |((cause, label), idle_ns): (Doing, u64)| IdleShare {
            cause,
            name: label.map(|label| labels.text(label).into()),
            idle_ns,
        };
        let ranked = |sums: HashMap<Doing, u64>| {
            let mut sums = Vec::from_iter(sums);
            sums.sort_by_key(|&(doing, nanos)| (Reverse(nanos), doing));
            sums.into_iter().take(MOST_ACTIVITIES).map(share).collect()
        };
        let mut causes = HashMap::default();
        for (&(cause, _), nanos) in &self.by_doing {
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
            by_cause: ranked(causes),
            by_activity: ranked(self.by_doing),
            longest_gaps: self.longest.into_iter().map(gap).collect(),
        }
    }
}

pub fn largest<K: Copy + Ord + Hash>(sums: &HashMap<K, u64>) -> Option<(K, u64)> {
    sums.iter().map(|(&key, &sum)| (key, sum)).max_by_key(|&(key, sum)| (sum, Reverse(key)))
}
