//! `wavetap diff`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;

use anyhow::Result;
use clap::Args;
use wavetap_answers::{Analysis, Change, Diff, Times, Verdict, words};
use wavetap_engine::{Comparison, DiffOptions, Keep};
use wavetap_frontend::{reading, text};

use crate::analyze::section;

const NAME_WIDTH: usize = 80;
const NO_STEPS: &str =
    "Step time: not compared. Put a range named `step` around each, in both runs.\n";
const SHARED: &str = "Processes share a GPU, and their turns lengthen each other's kernels. So a \
                      kernel has changed only if its quickest run has.\n";

/// Compare two runs, by operator, by kernel and by range
#[derive(Args)]
pub struct Compare {
    /// The run to compare with: a capture, another tool's trace, or a folder of them
    before: PathBuf,
    /// The run to judge
    after: PathBuf,
    /// Rows in each table. JSON has them all
    #[arg(long, value_name = "N", default_value = "20")]
    top: usize,
    /// Print JSON, with times in nanoseconds
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: DiffOptions,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let (before, after) = (self.analyse(&self.before)?, self.analyse(&self.after)?);
        let comparison = Comparison::of(before, after, &self.options)?;
        let diff = &comparison.diff;
        let output = match self.json {
            true => text::json(&comparison)? + "\n",
            false => as_text(diff, self.top, comparison.is_of_statistics()),
        };
        let written = io::stdout().write_all(output.as_bytes());
        // A reader that stops early, as `head` does, must not turn a regression into a success.
        let is_delivered =
            written.as_ref().err().is_none_or(|it| it.kind() == io::ErrorKind::BrokenPipe);
        if is_delivered && diff.regressed {
            process::exit(1);
        } else if is_delivered && diff.undecided.is_some() {
            process::exit(2);
        }
        Ok(written?)
    }

    fn analyse(&self, path: &Path) -> Result<Analysis> {
        let mut job = reading::open(&[path.into()], Keep::Few)?;
        let analysis = job.analysis_to_compare(&self.options);
        for diagnostic in if self.json { job.warnings().into() } else { job.diagnostics() } {
            text::tell(format_args!(
                "warning: {}: {}",
                path.display(),
                text::printable(&diagnostic.text)
            ));
        }
        analysis
    }
}

fn as_text(diff: &Diff, top: usize, is_of_statistics: bool) -> String {
    let no_steps = if is_of_statistics { "" } else { NO_STEPS };
    let mean = |title: &str, change: &Change| line(title, change, Times::mean_ns);
    let mut totals = diff.wall_time().map_or(no_steps.into(), |change| mean("Step time", change));
    for change in &diff.other_steps {
        totals += &mean(
            &format!("Step time of {}", text::printable(&words::quoted(&change.name))),
            change,
        );
    }
    totals
        .extend(diff.step_kernel_time.as_ref().map(|change| mean("Kernel time in a step", change)));
    totals += &line("Kernel time", &diff.kernel_time, |times| times.total_ns as f64);
    totals.extend(diff.is_gpu_shared.then_some(SHARED));
    totals.extend(
        diff.throttling.as_ref().map(|it| text::printable(&it.to_string()).into_owned() + "\n"),
    );
    let unqualified = |name: &str| text::shortened(&words::unqualified(name), NAME_WIDTH);
    let sections = [
        Some(totals),
        table("Operators", &diff.operators, top, unqualified),
        table("Kernels", &diff.kernels, top, unqualified),
        table("Ranges", &diff.ranges, top, path_text),
        diff.fail_above_percent.map(|limit| verdict(diff, limit)),
    ];
    sections.into_iter().flatten().collect::<Vec<String>>().join("\n")
}

fn change_text(change: &Change) -> String {
    match (change.verdict, change.change_percent) {
        (Verdict::Added, _) => "added".into(),
        (Verdict::Removed, _) => "removed".into(),
        (_, Some(percent)) => format!("{percent:+.1}%"),
        (_, None) => "-".into(),
    }
}

fn noise_text(change: &Change) -> String {
    change.noise_percent.map_or("-".into(), |percent| format!("±{percent:.1}%"))
}

fn figures(change: &Change, figure: impl Fn(&Times) -> String) -> [String; 2] {
    [change.before, change.after].map(|times| times.as_ref().map_or("-".into(), &figure))
}

fn line(title: &str, change: &Change, nanos: fn(&Times) -> f64) -> String {
    let [before, after] = figures(change, |times| text::duration(nanos(times)));
    let verdict = match change.verdict {
        Verdict::Slower => "slower",
        Verdict::Faster => "faster",
        _ => "within noise",
    };
    let also = |what, percent: Option<f64>| percent.map(|it| format!("{what} {it:+.1}%, "));
    let other = also("median", change.median_change_percent)
        .or(also("quickest", change.quickest_change_percent))
        .unwrap_or_default();
    let (change, noise) = (change_text(change), noise_text(change));
    format!("{title}: {before} → {after}, {verdict} ({change}, {other}noise {noise})\n")
}

/// Regressions come first, so that `top` does not hide them.
fn table(what: &str, changes: &[Change], top: usize, name: fn(&str) -> String) -> Option<String> {
    let count = |times: Option<Times>| times.map(|times| times.count);
    let is_news =
        |it: &&Change| it.verdict != Verdict::WithinNoise || count(it.before) != count(it.after);
    let mut news: Vec<&Change> = changes.iter().filter(is_news).collect();
    news.sort_by_key(|change| !change.regressed);
    let row = |change: &&Change| {
        let [before, after] = figures(change, |times| text::duration(times.mean_ns()));
        let [was, is] = figures(change, |times| times.count.to_string());
        let sign = if change.added_ns() < 0.0 { '-' } else { '+' };
        vec![
            format!("{sign}{}", text::duration(change.added_ns().abs())),
            before,
            after,
            change_text(change) + if change.regressed { " !" } else { "" },
            noise_text(change),
            match change.verdict {
                Verdict::Removed => was,
                Verdict::Added => is,
                _ if was == is => is,
                _ => format!("{was} → {is}"),
            },
            name(&change.name),
        ]
    };
    let title = format!("{what}: {} of {} changed", news.len(), changes.len());
    let header = ["total", "mean before", "mean after", "change", "noise", "count", "name"];
    let table = section(&title, &header, news.iter().map(row).collect(), top);
    (!changes.is_empty()).then(|| table.unwrap_or(title + "\n"))
}

/// A long path loses its start, since it is the end that tells it from the others.
fn path_text(path: &str) -> String {
    match path.char_indices().nth_back(NAME_WIDTH) {
        Some((start, _)) => format!("…{}", text::printable(&path[start..])),
        None => text::printable(path).into(),
    }
}

fn verdict(diff: &Diff, limit: f64) -> String {
    if let Some(reason) = &diff.undecided {
        return format!("Undecided: {reason}\n");
    }
    let count = |changes: &[Change]| changes.iter().filter(|change| change.regressed).count();
    let counted = |count, what| (count > 0).then(|| format!("{count} of the {what} (!)"));
    let culprits = [
        diff.wall_time()
            .into_iter()
            .chain(&diff.other_steps)
            .any(|it| it.regressed)
            .then(|| "step time".into()),
        diff.step_kernel_time
            .iter()
            .chain([&diff.kernel_time])
            .any(|it| it.regressed)
            .then(|| "kernel time".into()),
        counted(count(&diff.kernels), "kernels"),
        counted(count(&diff.ranges), "ranges"),
    ];
    match culprits.into_iter().flatten().collect::<Vec<String>>().join(", ") {
        none if none.is_empty() => format!("Passed: no regression above {limit}%.\n"),
        some => format!("Failed: slower by more than {limit}%: {some}.\n"),
    }
}
