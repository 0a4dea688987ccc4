//! What changed between two runs, and whether that is more than noise.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::results::{Analysis, STANDARD_ERRORS, StepSource, Steps, Times};

/// A few runs can't show their own jitter, so it is taken to be at least this part of the mean.
const LEAST_JITTER: f64 = 0.02;
/// Clocks and temperatures differ between runs, which no number of kernels in one of them shows.
const DRIFT: f64 = 0.01;
/// A kernel or range with a smaller part of all kernel time fails no check by itself.
const LEAST_SHARE: f64 = 0.01;

/// How a run differs from an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    /// The sum over all kernels. Every other change is of a mean.
    pub kernel_time: Change,
    /// If both runs have steps of one kind.
    pub step_time: Option<Change>,
    /// The same, with the time between steps.
    pub step_period: Option<Change>,
    /// Both from the largest effect on the total.
    pub kernels: Vec<Change>,
    pub ranges: Vec<Change>,
    pub fail_above_percent: Option<f64>,
    /// Whether any change is a regression.
    pub regressed: bool,
}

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
    /// The largest change that would be put down to noise.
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

impl Diff {
    /// `None` if either has no kernels.
    pub fn of(
        before: &Analysis,
        after: &Analysis,
        fail_above_percent: Option<f64>,
    ) -> Option<Diff> {
        let totals = [before.kernel_time?, after.kernel_time?];
        let sums = totals.map(|all| {
            let (mean, error) = estimate(&all);
            (mean * all.count as f64, error * all.count as f64)
        });
        let mut kernel_time = Change::between("all kernels", totals, sums);
        let steps = steps(before).zip(steps(after)).filter(|(a, b)| are_alike(a, b));
        let [mut step_time, mut step_period] = [|it: &Steps| it.steady, |it: &Steps| it.period]
            .map(|times| {
                let (before, after) = steps?;
                Some(Change::of_means(&after.name, [times(before)?, times(after)?]))
            });
        let mut kernels = changes(
            [before, after].map(|it| it.kernels.iter().map(|it| (it.name.clone(), it.time))),
        );
        let mut ranges = changes(
            [before, after]
                .map(|it| it.ranges.iter().map(|it| (it.path.join(" > "), it.inclusive))),
        );

        let least = totals[1].total_ns as f64 * LEAST_SHARE;
        let is_large = |row: &&mut Change| row.after.is_some_and(|it| it.total_ns as f64 >= least);
        let rows = kernels.iter_mut().chain(&mut ranges).filter(is_large);
        let mut regressed = false;
        for change in rows.chain([&mut kernel_time]).chain(&mut step_time).chain(&mut step_period) {
            let is_over = |limit| change.change_percent.is_none_or(|percent| percent > limit);
            change.regressed =
                change.verdict == Verdict::Slower && fail_above_percent.is_some_and(is_over);
            regressed |= change.regressed;
        }
        Some(Diff {
            kernel_time,
            step_time,
            step_period,
            kernels,
            ranges,
            fail_above_percent,
            regressed,
        })
    }
}

/// The steady steps of the first process that has any. Ranks keep in step, so to add the others'
/// would only count the same noise again.
fn steps(analysis: &Analysis) -> Option<&Steps> {
    let mut all = analysis.processes.iter().filter_map(|process| process.steps.as_ref());
    all.find(|steps| steps.steady.is_some())
}

/// Inferred steps are named after a kernel, which a change to the program may well replace.
fn are_alike(a: &Steps, b: &Steps) -> bool {
    a.source == b.source
        && (a.name == b.name || (a.source == StepSource::Kernels && a.count == b.count))
}

/// The mean and its standard error.
fn estimate(times: &Times) -> (f64, f64) {
    let jitter = times.jitter_ns.max(times.mean_ns() * LEAST_JITTER);
    (times.mean_ns(), jitter / (times.count.max(1) as f64).sqrt())
}

fn changes(runs: [impl Iterator<Item = (String, Times)>; 2]) -> Vec<Change> {
    let mut names = BTreeMap::<String, [Option<Times>; 2]>::new();
    for (side, rows) in runs.into_iter().enumerate() {
        for (name, times) in rows {
            names.entry(name).or_default()[side].get_or_insert_default().merge(&times);
        }
    }
    let change = |(name, [before, after]): (String, [Option<Times>; 2])| match before.zip(after) {
        Some((a, b)) => Change::of_means(&name, [a, b]),
        None => {
            let verdict = if before.is_some() { Verdict::Removed } else { Verdict::Added };
            let (change_percent, noise_percent) = (None, None);
            Change { name, verdict, before, after, change_percent, noise_percent, regressed: false }
        }
    };
    let mut changes: Vec<Change> = names.into_iter().map(change).collect();
    changes.sort_by(|a, b| b.added_ns().abs().total_cmp(&a.added_ns().abs()));
    changes
}

impl Change {
    fn of_means(name: &str, times: [Times; 2]) -> Change {
        Change::between(name, times, times.map(|it| estimate(&it)))
    }

    fn between(name: &str, times: [Times; 2], [before, after]: [(f64, f64); 2]) -> Change {
        let change = after.0 - before.0;
        let noise = (STANDARD_ERRORS * before.1.hypot(after.1)).max(before.0 * DRIFT);
        let percent = |nanos: f64| (before.0 > 0.0).then(|| nanos / before.0 * 100.0);
        Change {
            name: name.into(),
            verdict: match change {
                _ if change.abs() <= noise => Verdict::WithinNoise,
                ..0.0 => Verdict::Faster,
                _ => Verdict::Slower,
            },
            before: Some(times[0]),
            after: Some(times[1]),
            change_percent: percent(change),
            noise_percent: percent(noise),
            regressed: false,
        }
    }

    /// How much its total grew.
    pub fn added_ns(&self) -> f64 {
        let total = |times: Option<Times>| times.map_or(0.0, |times| times.total_ns as f64);
        total(self.after) - total(self.before)
    }
}
