//! Durations, as much of them as a comparison needs.

use serde::{Deserialize, Serialize};
use wavetap_analysis::Durations;

/// A difference is real if it is over this many standard errors. Hundreds are tested at once.
pub const STANDARD_ERRORS: f64 = 3.0;

/// A number of durations: their sum, and how much they vary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Times {
    pub count: u64,
    pub total_ns: u64,
    /// The standard deviation among runs that should be alike: those in one process, and of a
    /// kernel, those with one grid. That a kernel is run on several sizes of input is not noise.
    pub jitter_ns: f64,
    /// What the sum would be if each of those had been as quick as the quickest.
    pub quickest_total_ns: u64,
}

impl Times {
    pub fn mean_ns(&self) -> f64 {
        self.total_ns as f64 / self.count.max(1) as f64
    }

    /// The standard error of the total.
    pub fn error_ns(&self) -> f64 {
        self.jitter_ns * (self.count as f64).sqrt()
    }

    pub fn merge(&mut self, other: &Times) {
        let squares = |times: &Times| times.jitter_ns.powi(2) * times.count as f64;
        let count = self.count + other.count;
        self.jitter_ns = ((squares(self) + squares(other)) / count.max(1) as f64).sqrt();
        self.count = count;
        add(&mut self.total_ns, other.total_ns);
        add(&mut self.quickest_total_ns, other.quickest_total_ns);
    }
}

impl From<&Durations> for Times {
    fn from(all: &Durations) -> Times {
        let total_ns = all.total().try_into().unwrap_or(u64::MAX);
        let quickest_total_ns = all.min().saturating_mul(all.count());
        Times { count: all.count(), total_ns, jitter_ns: all.deviation(), quickest_total_ns }
    }
}

impl<'a> FromIterator<&'a Times> for Times {
    fn from_iter<I: IntoIterator<Item = &'a Times>>(parts: I) -> Times {
        let mut all = Times::default();
        parts.into_iter().for_each(|part| all.merge(part));
        all
    }
}

/// Durations, with their middle and their tail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distribution {
    pub time: Times,
    pub median_ns: u64,
    /// The median distance from the median, which outliers do not move.
    pub median_deviation_ns: u64,
    pub p10_ns: u64,
    pub p95_ns: u64,
    /// Up to ten, from the longest.
    pub longest_ns: Vec<u64>,
}

impl Distribution {
    /// There must be some.
    pub(crate) fn of(mut all: Vec<u64>) -> Distribution {
        all.sort_unstable();
        let median_ns = all[(all.len() - 1) / 2];
        let percentile = |percent: usize| all[(all.len() * percent).div_ceil(100) - 1];
        Distribution {
            time: Times::from(&Durations::from_iter(all.iter().copied())),
            median_ns,
            median_deviation_ns: median(all.iter().map(|nanos| nanos.abs_diff(median_ns))),
            p10_ns: percentile(10),
            p95_ns: percentile(95),
            longest_ns: all.iter().rev().take(10).copied().collect(),
        }
    }
}

/// Adds to a sum of durations, which the times in a damaged file could make overflow.
pub fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

/// The lower one, of an even number. There must be some.
pub fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<u64> = values.collect();
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable(middle).1
}
