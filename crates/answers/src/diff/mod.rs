//! What changed between two runs, and whether that passes a check.

mod change;
mod clock;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::change::{Change, Verdict};
pub use self::clock::ClockChange;
use crate::results::{Analysis, OperatorTime, STANDARD_ERRORS, StepSource, Steps, Times};

/// A kernel or range with a smaller part of all kernel time fails no check by itself.
const LEAST_SHARE: f64 = 0.01;

/// How a run differs from an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    /// The sum over all kernels. Every other change is of a mean.
    pub kernel_time: Change,
    /// These three are of the main kind of step, if both runs have it.
    pub step_time: Option<Change>,
    /// With the time between steps. `None` unless both runs have a loop.
    pub step_period: Option<Change>,
    /// `None` on a shared GPU too, where it is mostly of the order in which processes take turns.
    pub step_kernel_time: Option<Change>,
    /// The wall time of each other kind of step that both runs have.
    pub other_steps: Vec<Change>,
    /// Both from the largest effect on the total.
    pub kernels: Vec<Change>,
    pub ranges: Vec<Change>,
    /// By operator and shapes, if both runs have operators. These fail no check: their kernels do.
    pub operators: Vec<Change>,
    /// Whether processes took turns on a GPU in either run, so that the quickest kernels decide.
    pub is_gpu_shared: bool,
    /// Only if it may explain a change in kernel time.
    pub throttling: Option<ClockChange>,
    pub fail_above_percent: Option<f64>,
    /// Whether any change is a regression.
    pub regressed: bool,
    /// Why the check can be neither passed nor failed, if that is so.
    pub undecided: Option<String>,
}

impl Diff {
    /// `None` if either has no kernels.
    pub fn of(
        before: &Analysis,
        after: &Analysis,
        fail_above_percent: Option<f64>,
    ) -> Option<Diff> {
        let runs = [before, after];
        let kernels =
            changes(runs.map(|it| it.kernels.iter().map(|it| (it.name.clone(), it.time))));
        let ranges =
            changes(runs.map(|it| it.ranges.iter().map(|it| (it.path.join(" > "), it.inclusive))));
        let have_operators = runs.iter().all(|it| !it.operators.is_empty());
        let have_shapes = runs.iter().all(|run| run.operators.iter().any(|it| it.shapes.is_some()));
        let operators = changes(runs.map(|run| {
            let title = |it: &OperatorTime| if have_shapes { it.title() } else { it.name.clone() };
            run.operators.iter().filter(|_| have_operators).map(move |it| (title(it), it.time()))
        }));
        // A file of statistics has no processes, and does not give the quickest run of each grid.
        let are_traces = runs.iter().all(|run| !run.processes.is_empty());
        let mut diff = Diff {
            kernel_time: Change::of_totals(
                "all kernels",
                [before.kernel_time?, after.kernel_time?],
            ),
            step_time: None,
            step_period: None,
            step_kernel_time: None,
            other_steps: Vec::new(),
            kernels,
            ranges,
            operators,
            is_gpu_shared: are_traces && runs.iter().any(|run| run.is_gpu_shared),
            throttling: None,
            fail_above_percent,
            regressed: false,
            undecided: None,
        };
        if diff.have_nearly_all_kernels_slowed() {
            diff.kernel_time.verdict = Verdict::Slower;
        }
        diff.compare_steps(runs.map(kinds_of_step));
        if diff.is_gpu_shared {
            diff.leave_out_turns();
        }
        diff.throttling = ClockChange::of(runs, diff.judged_kernel_time());
        if let Some(limit) = fail_above_percent {
            diff.mark_regressions(limit);
            diff.undecided = diff.doubt(runs, limit).filter(|_| !diff.regressed);
        }
        Some(diff)
    }

    /// A few long stalls give a sum a wide error. But noise would not move so many kernels one way.
    fn have_nearly_all_kernels_slowed(&self) -> bool {
        let changes = Vec::from_iter(self.kernels.iter().filter_map(|it| it.change_percent));
        let growth = self.kernel_time.change_percent.unwrap_or(0.0);
        let slowed = changes.iter().filter(|&&percent| percent > growth / 2.0).count() as f64;
        let all = changes.len() as f64;
        growth > 1.0 && slowed - all / 2.0 > STANDARD_ERRORS * all.sqrt() / 2.0
    }

    fn compare_steps(&mut self, [before, after]: [Vec<&Steps>; 2]) {
        for (position, new) in after.iter().enumerate() {
            let by_name =
                before.iter().find(|old| (old.source, &old.name) == (new.source, &new.name));
            // Inferred steps are named after a kernel, which a change to the program may replace.
            let is_alike = |old: &&&Steps| {
                [old.source, new.source] == [StepSource::Kernels; 2] && old.count == new.count
            };
            let Some(old) = by_name.or(before.get(position).filter(is_alike)) else { continue };
            let wall_time = Change::of_steps(&new.name, [&old.wall_time, &new.wall_time]);
            if position > 0 {
                self.other_steps.push(wall_time);
                continue;
            }
            self.step_kernel_time =
                Some(Change::of_steps(&new.name, [&old.kernel_time, &new.kernel_time]));
            match old.steady.zip(new.steady) {
                Some(lengths) => {
                    self.step_time = Some(Change::of_means(&new.name, lengths.into()));
                    self.step_period = Some(wall_time);
                }
                None => self.step_time = Some(wall_time),
            }
        }
    }

    fn leave_out_turns(&mut self) {
        self.step_kernel_time = None;
        self.kernel_time.confirm_by_quickest(|all| all.total_ns as f64);
        for row in self.kernels.iter_mut().chain(&mut self.ranges).chain(&mut self.operators) {
            row.confirm_by_quickest(Times::mean_ns);
        }
    }

    /// The time that users wait for a step.
    pub fn wall_time(&self) -> Option<&Change> {
        self.step_period.as_ref().or(self.step_time.as_ref())
    }

    fn is_step_faster(&self) -> bool {
        self.wall_time().is_some_and(|it| it.verdict == Verdict::Faster)
    }

    /// Of a steady step if there are steps, which leaves out warm-up and autotuning.
    fn judged_kernel_time(&self) -> &Change {
        let has_kernels = |it: &&Change| it.before.is_some_and(|times| times.total_ns > 0);
        self.step_kernel_time.as_ref().filter(has_kernels).unwrap_or(&self.kernel_time)
    }

    /// The figures that a check goes by. A step that is faster may spend longer in its kernels.
    /// On a shared GPU, only their total is known, which also grows with the number of steps.
    fn judged(&self) -> impl Iterator<Item = (&'static str, &Change)> {
        let steps_decide =
            self.is_step_faster() || self.is_gpu_shared && self.wall_time().is_some();
        let kernel_time = (!steps_decide).then(|| ("kernel time", self.judged_kernel_time()));
        let steps = self.wall_time().into_iter().chain(&self.other_steps);
        steps.map(|change| ("step time", change)).chain(kernel_time)
    }

    fn mark_regressions(&mut self, limit: f64) {
        let is_regression = |it: &Change| {
            let percent = it.quickest_change_percent.or(it.change_percent);
            it.verdict == Verdict::Slower && percent.is_none_or(|percent| percent > limit)
        };
        let has_failed = self.judged().any(|(_, change)| is_regression(change));
        // One kernel fails the check only if the time that it adds shows in the whole.
        let whole = self.judged_kernel_time();
        let rows_count = has_failed || whole.verdict == Verdict::Slower && !self.is_step_faster();
        let least = self.kernel_time.after.unwrap_or_default().total_ns as f64 * LEAST_SHARE;
        let is_large = |row: &&mut Change| row.after.is_some_and(|it| it.total_ns as f64 >= least);
        let rows = self.kernels.iter_mut().chain(&mut self.ranges).filter(is_large);
        let steps = [&mut self.step_time, &mut self.step_period, &mut self.step_kernel_time];
        let totals =
            steps.into_iter().flatten().chain(&mut self.other_steps).chain([&mut self.kernel_time]);
        for change in rows.filter(|_| rows_count).chain(totals.filter(|_| has_failed)) {
            change.regressed = is_regression(change);
            self.regressed |= change.regressed;
        }
    }

    /// Why a run with no regression has not passed either.
    fn doubt(&self, runs: [&Analysis; 2], limit: f64) -> Option<String> {
        let mut growths = self.judged().filter_map(|(what, change)| Some((what, change.growth()?)));
        if let Some((what, percent)) = growths.find(|&(_, percent)| percent > limit) {
            return Some(format!(
                "The {what} grew by {percent:.1}%, which is above the limit, but can't be told from \
                 noise. Record more steps, or on a quieter machine."
            ));
        }
        if self.wall_time().is_some() {
            return None;
        }
        let advice = "Put a range named `step` around each step, in both runs.";
        if runs.iter().all(|run| !kinds_of_step(run).is_empty()) {
            return Some(format!("The two runs have steps of different kinds. {advice}"));
        }
        let [before, after] = runs.map(|run| {
            let gpus = run.processes.iter().flat_map(|process| &process.gpus);
            gpus.map(|gpu| gpu.time.span_ns()).max().unwrap_or(0).max(1) as f64
        });
        let percent = (after / before - 1.0) * 100.0;
        (percent > limit).then(|| {
            format!(
                "From its first work to its last, the GPU took {percent:.1}% longer. Without steps to \
                 compare, that can't be told from start-up or noise. {advice}"
            )
        })
    }
}

/// Those of the first process that has a loop, or else any steps. Ranks keep in step, so to add the
/// others' would only count the same noise again.
fn kinds_of_step(analysis: &Analysis) -> Vec<&Steps> {
    let with_steps = analysis.processes.iter().filter_map(|it| Some((it, it.steps.as_ref()?)));
    let first = with_steps.min_by_key(|(_, steps)| steps.steady.is_none());
    first.into_iter().flat_map(|(process, _)| process.kinds_of_step()).collect()
}

fn changes(runs: [impl Iterator<Item = (String, Times)>; 2]) -> Vec<Change> {
    let mut names = BTreeMap::<String, [Option<Times>; 2]>::new();
    for (side, rows) in runs.into_iter().enumerate() {
        for (name, times) in rows {
            names.entry(name).or_default()[side].get_or_insert_default().merge(&times);
        }
    }
    let change = |(name, sides): (String, [Option<Times>; 2])| match sides {
        [Some(before), Some(after)] => Change::of_means(&name, [before, after]),
        _ => Change::of_one_side(name, sides),
    };
    let mut changes: Vec<Change> = names.into_iter().map(change).collect();
    changes.sort_by(|a, b| b.added_ns().abs().total_cmp(&a.added_ns().abs()));
    changes
}
