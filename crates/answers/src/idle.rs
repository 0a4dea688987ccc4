//! What the host was doing while a GPU had nothing to do.
//!
//! A gap belongs to the thread that launched the work that ended it.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::labels::{Label, Labels, Role};
use crate::records::{Frame, Work};

/// Work starts within about this long of its call's return, on a GPU that is free.
pub const LAUNCH_LATENCY: u64 = 20_000;
const MOST_ACTIVITIES: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Idle {
    pub gap_count: u64,
    /// These add up to all the idle time, and have no names.
    pub by_cause: Vec<IdleShare>,
    /// The calls, operators, functions and ranges that took most of it.
    pub by_activity: Vec<IdleShare>,
    pub longest_gaps: Vec<IdleGap>,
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

pub struct OpenGap {
    pub start: u64,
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
    /// Only for one of the longest.
    by_doing: Option<HashMap<Doing, u64>>,
}

impl OpenGap {
    pub fn new(start: u64, next: Work, is_longest: bool, labels: &Labels) -> OpenGap {
        let launched = next.launch.map_or(start, |call| call.end().clamp(start, next.start));
        // A graph's nodes do not come through the host one by one.
        let latency = if next.node.is_some() { 0 } else { LAUNCH_LATENCY };
        let rest = match next.launch {
            None => (Cause::Unknown, None),
            Some(call) if next.start.saturating_sub(call.end()) > latency => (Cause::Queued, None),
            Some(call) => (Cause::of(labels.role(call.label)), Some(call.label)),
        };
        let (by_cause, by_doing) = ([0; Cause::COUNT], is_longest.then(HashMap::default));
        let (wait, range) = (None, None);
        OpenGap { start, next, wait, range, launched, charged: start, rest, by_cause, by_doing }
    }

    pub fn nanos(&self) -> u64 {
        self.next.start - self.start
    }

    pub fn nanos_of(&self, cause: Cause) -> u64 {
        self.by_cause[cause as usize]
    }

    pub fn needs_thread(&self) -> bool {
        self.charged < self.launched
    }
}

/// One device's gaps.
#[derive(Default)]
pub struct Ledger {
    gap_count: u64,
    by_doing: HashMap<Doing, u64>,
    longest: Vec<(u64, Work, Doing, u64)>,
}

impl Ledger {
    /// Charges the thread's time up to `until`, and says how much of it was in the gap.
    pub fn charge(&mut self, gap: &mut OpenGap, doing: Doing, until: u64) -> u64 {
        self.charge_to(gap, doing, until.min(gap.launched))
    }

    fn charge_to(&mut self, gap: &mut OpenGap, doing: Doing, until: u64) -> u64 {
        let nanos = until - std::mem::replace(&mut gap.charged, until);
        if nanos > 0 {
            gap.by_cause[doing.0 as usize] += nanos;
            for sums in [Some(&mut self.by_doing), gap.by_doing.as_mut()].into_iter().flatten() {
                *sums.entry(doing).or_default() += nanos;
            }
        }
        nanos
    }

    pub fn close(&mut self, gap: &mut OpenGap) {
        self.charge_to(gap, gap.rest, gap.next.start);
        self.gap_count += 1;
        if let Some((doing, nanos)) = gap.by_doing.as_ref().and_then(largest) {
            self.longest.push((gap.start, gap.next, doing, nanos));
        }
    }

    pub fn finish(mut self, labels: &Labels) -> Idle {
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
        self.longest.sort_by_key(|&(start, next, ..)| (Reverse(next.start - start), start));
        let gap = |(start_ns, next, doing, nanos): (u64, Work, Doing, u64)| IdleGap {
            start_ns,
            duration_ns: next.start - start_ns,
            host: share((doing, nanos)),
            next_work: labels.text(next.label).into(),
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
