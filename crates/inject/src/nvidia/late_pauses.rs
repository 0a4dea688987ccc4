//! The pauses that CUPTI could not follow at once, because a thread was [inside a call](super::gate).
//! What it records of the other threads meanwhile is left out.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use wavetap_wire::clock;

use super::first_pause::GRACE;
use super::records;
use crate::lock;

/// Those that a record may still be of.
#[derive(Default)]
pub struct LatePauses {
    is_open: AtomicBool,
    highest_call: AtomicU64,
    pauses: Mutex<Pauses>,
}

/// They are in order, both by time and by correlation.
#[derive(Clone, Default)]
pub struct Pauses(Vec<Pause>);

#[derive(Clone)]
struct Pause {
    time: Range<u64>,
    /// The highest correlation that had been seen when it began.
    after: u64,
    /// Those of the calls that began in it.
    correlations: Range<u64>,
}

impl LatePauses {
    /// The process is paused, and CUPTI is staying on.
    pub fn begin(&self) {
        let mut pauses = lock(&self.pauses);
        if !self.is_open.swap(true, Relaxed) {
            let after = self.highest_call.load(Relaxed);
            let time = clock::boottime()..u64::MAX;
            pauses.0.push(Pause { time, after, correlations: after + 1..after + 1 });
        }
    }

    /// The process is not paused.
    pub fn end(&self) {
        if let Some(last) = lock(&self.pauses).0.last_mut()
            && self.is_open.swap(false, Relaxed)
        {
            last.time.end = clock::boottime();
        }
    }

    /// For the entry of each call that has callbacks. One of the driver has the correlation of the
    /// runtime's call that made it, which may be older than calls that were seen before the pause.
    #[inline]
    pub fn note_call(&self, correlation: u32) {
        let call = records::widen(correlation);
        self.highest_call.fetch_max(call, Relaxed);
        if self.is_open.load(Relaxed)
            && let Some(Pause { time, after, correlations: all }) = lock(&self.pauses).0.last_mut()
            && time.end == u64::MAX
            && call > *after
        {
            let start = if Range::is_empty(all) { call } else { all.start.min(call) };
            *all = start..all.end.max(call + 1);
        }
    }

    /// Forgets those that ended well before `watermark`, and gives the rest.
    pub fn since(&self, watermark: u64) -> Pauses {
        let mut pauses = lock(&self.pauses);
        pauses.0.retain(|it| it.time.end.saturating_add(GRACE) >= watermark);
        pauses.clone()
    }
}

impl Pauses {
    pub fn hold_time(&self, time: u64) -> bool {
        self.hold(time, |pause| &pause.time)
    }

    pub fn hold_call(&self, correlation: u64) -> bool {
        self.hold(correlation, |pause| &pause.correlations)
    }

    fn hold(&self, value: u64, range: fn(&Pause) -> &Range<u64>) -> bool {
        let next = self.0.partition_point(|pause| range(pause).end <= value);
        self.0.get(next).is_some_and(|pause| range(pause).contains(&value))
    }
}
