//! One figure before and after, and whether the difference is more than noise.

use serde::{Deserialize, Serialize};

use crate::results::{Distribution, STANDARD_ERRORS, Times};

/// A few runs can't show their own jitter, so it is taken to be at least this part of the mean.
const LEAST_JITTER: f64 = 0.02;
/// One or two steps show none at all.
const UNKNOWN_JITTER: f64 = 0.1;
/// Clocks and temperatures differ between runs, which no number of kernels in one of them shows.
const DRIFT: f64 = 0.01;
/// The standard error of a median, for each median deviation and with one sample.
const MEDIAN_ERROR: f64 = 1.86;
/// How far the quickest runs of a short kernel may differ between equal programs, in per cent.
const QUICKEST_NOISE: f64 = 5.0;
/// Stalls are real if equal runs would have such stalls less often than this.
const BY_CHANCE: f64 = 0.002;
/// How heavy a tail equal runs are allowed: the exponent of a Pareto distribution.
const TAIL: f64 = 1.5;

/// One figure, before and after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// For a range, its path with ` > ` between the names.
    pub name: String,
    pub verdict: Verdict,
    pub before: Option<Times>,
    pub after: Option<Times>,
    /// `None` unless both runs have it, and it took time before.
    pub change_percent: Option<f64>,
    /// The same for the median, where that is known.
    pub median_change_percent: Option<f64>,
    /// The same for the quickest runs. It is known only on a shared GPU, where it decides.
    pub quickest_change_percent: Option<f64>,
    /// The largest change that would be put down to noise. For steps, it is that of the median.
    pub noise_percent: Option<f64>,
    /// Whether it is slower by more than the limit, and large enough to matter.
    pub regressed: bool,
}

/// What a [`Change`] amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
    WithinNoise,
    Added,
    Removed,
}

/// A figure, and its standard error.
#[derive(Clone, Copy)]
struct Estimate {
    value: f64,
    error: f64,
}

impl Estimate {
    fn of_mean(times: &Times) -> Estimate {
        let jitter = times.jitter_ns.max(times.mean_ns() * LEAST_JITTER);
        Estimate { value: times.mean_ns(), error: jitter / (times.count.max(1) as f64).sqrt() }
    }

    /// No outlier widens its error.
    fn of_median(all: &Distribution) -> Estimate {
        let value = all.median_ns as f64;
        let count = all.time.count as f64;
        let least = value * if count < 3.0 { UNKNOWN_JITTER } else { LEAST_JITTER };
        // A few samples tend to show too small a deviation.
        let jitter = all.median_deviation_ns as f64 * MEDIAN_ERROR * (1.0 + 8.0 / count);
        Estimate { value, error: jitter.max(least) / count.sqrt() }
    }
}

impl Change {
    pub(super) fn of_one_side(name: String, [before, after]: [Option<Times>; 2]) -> Change {
        Change {
            name,
            verdict: if before.is_some() { Verdict::Removed } else { Verdict::Added },
            before,
            after,
            change_percent: None,
            median_change_percent: None,
            quickest_change_percent: None,
            noise_percent: None,
            regressed: false,
        }
    }

    pub(super) fn of_means(name: &str, times: [Times; 2]) -> Change {
        Change::between(name, times, times.each_ref().map(Estimate::of_mean))
    }

    pub(super) fn of_totals(name: &str, times: [Times; 2]) -> Change {
        let total = |all: Times| {
            let Estimate { value, error } = Estimate::of_mean(&all);
            Estimate { value: value * all.count as f64, error: error * all.count as f64 }
        };
        Change::between(name, times, times.map(total))
    }

    /// The change is that of the mean, which is what users wait for. It is real if the usual steps
    /// moved too, or if one run has stalls that the other lacks.
    pub(super) fn of_steps(name: &str, [before, after]: [&Distribution; 2]) -> Change {
        let times = [before.time, after.time];
        let of_medians = Change::between(name, times, [before, after].map(Estimate::of_median));
        let of_means = Change::of_means(name, times);
        let is_longer = after.time.mean_ns() > before.time.mean_ns();
        // Where steps come in two lengths, chance throws the median from one to the other.
        let quick_steps_followed = percent([before, after].map(|it| it.p10_ns as f64))
            .zip(of_medians.change_percent)
            .is_none_or(|(quick, median)| quick / median > 0.5);
        let has_moved =
            |way| of_medians.verdict == way && (quick_steps_followed || of_means.verdict == way);
        let verdict = match is_longer {
            true if has_moved(Verdict::Slower) || has_stalls(after, before) => Verdict::Slower,
            false if has_moved(Verdict::Faster) || has_stalls(before, after) => Verdict::Faster,
            _ => Verdict::WithinNoise,
        };
        let median_change_percent = of_medians.change_percent;
        Change {
            verdict,
            median_change_percent,
            noise_percent: of_medians.noise_percent,
            ..of_means
        }
    }

    /// On a shared GPU, other processes' turns fall into different kernels in each run, and stay there
    /// for many steps. So a change is real only if the quickest runs, which have no turn in them, agree.
    pub(super) fn confirm_by_quickest(&mut self, figure: fn(&Times) -> f64) {
        let quickest = |it: Times| figure(&Times { total_ns: it.quickest_total_ns, ..it });
        let Some((before, after)) = self.before.zip(self.after) else { return };
        self.quickest_change_percent = percent([before, after].map(quickest));
        self.verdict = match (self.verdict, self.quickest_change_percent) {
            (Verdict::Slower, Some(..=QUICKEST_NOISE)) => Verdict::WithinNoise,
            (Verdict::Faster, Some(percent)) if percent >= -QUICKEST_NOISE => Verdict::WithinNoise,
            (verdict, _) => verdict,
        };
    }

    fn between(name: &str, times: [Times; 2], [before, after]: [Estimate; 2]) -> Change {
        let change = after.value - before.value;
        let noise = (STANDARD_ERRORS * before.error.hypot(after.error)).max(before.value * DRIFT);
        Change {
            verdict: match change {
                _ if change.abs() <= noise => Verdict::WithinNoise,
                ..0.0 => Verdict::Faster,
                _ => Verdict::Slower,
            },
            change_percent: percent([before.value, after.value]),
            noise_percent: percent([before.value, before.value + noise]),
            ..Change::of_one_side(name.into(), times.map(Some))
        }
    }

    /// By how many per cent it may have grown, be that noise or not.
    pub(super) fn growth(&self) -> Option<f64> {
        let figures = self.change_percent.into_iter().chain(self.median_change_percent);
        self.quickest_change_percent.or(figures.reduce(f64::max))
    }

    /// How much its total grew.
    pub fn added_ns(&self) -> f64 {
        let total = |times: Option<Times>| times.map_or(0.0, |times| times.total_ns as f64);
        total(self.after) - total(self.before)
    }
}

fn percent([before, after]: [f64; 2]) -> Option<f64> {
    (before > 0.0).then(|| (after - before) / before * 100.0)
}

/// Whether several of a run's longest steps are so far beyond any of the other's that it can't be chance.
fn has_stalls(run: &Distribution, other: &Distribution) -> bool {
    let share = run.time.count as f64 / (run.time.count + other.time.count) as f64;
    let others_longest = other.longest_ns[0].max(1) as f64;
    (1..).zip(&run.longest_ns).skip(1).any(|(count, &nanos)| {
        let ratio = nanos as f64 / others_longest;
        ratio > 1.0 + LEAST_JITTER && (share / ratio.powf(TAIL)).powi(count) < BY_CHANCE
    })
}
