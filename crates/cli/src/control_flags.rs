//! The flags of `wavetap record` that choose what to keep.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use wavetap_frontend::text;
use wavetap_model::{Kind, Process, Source};
use wavetap_record::{
    Control, Files, Last, Period, Ranges, Schedule, TraceDomain, TraceDomains, session,
};

const LAST_BYTES: u64 = 256 << 20;
const WINDOW: Duration = Duration::from_millis(100);
const EVERY: Duration = Duration::from_secs(10);

#[derive(Args, Default)]
#[command(next_help_heading = "What to keep")]
pub struct ControlFlags {
    /// Take commands from `wavetap ctl NAME`
    #[arg(long, value_name = "NAME", value_parser = session::name)]
    session: Option<String>,
    /// Record nothing until `wavetap ctl NAME start`
    #[arg(long, requires = "session", conflicts_with = "delay")]
    paused: bool,
    /// Record nothing for this long at first, such as 90s or 5m
    #[arg(long, value_name = "TIME", value_parser = text::parse_time)]
    delay: Option<Duration>,
    /// Stop recording this long after it starts. The program runs on
    #[arg(long, value_name = "TIME", value_parser = text::parse_some_time)]
    duration: Option<Duration>,
    /// Record only while a ROCTx or NVTX range of this name is open
    #[arg(long, value_name = "NAME")]
    range: Option<String>,
    /// Which of the ranges of that name, counting from 1: 5, 5-7 or 5-
    #[arg(long, value_name = "FIRST-LAST", requires = "range", value_parser = numbers)]
    nth: Option<RangeInclusive<u64>>,
    /// Record only between cudaProfilerStart and Stop, or HIP's two, or ROCTx's resume and pause
    #[arg(long, conflicts_with = "range")]
    profiler_calls: bool,
    /// For production: record in short windows, and on NVIDIA each graph's run as one kernel
    #[arg(long, conflicts_with_all = ["range", "profiler_calls"])]
    light: bool,
    /// How long a window of --light is [default: 100ms]
    #[arg(long, value_name = "TIME", requires = "light", value_parser = text::parse_some_time)]
    window: Option<Duration>,
    /// How often a window of --light comes [default: 10s]
    #[arg(long, value_name = "TIME", requires = "light", value_parser = text::parse_some_time)]
    every: Option<Duration>,
    /// Keep only the last stretch of this length, for a snapshot or for the program's end
    #[arg(long, value_name = "TIME", value_parser = text::parse_some_time)]
    last: Option<Duration>,
    /// The most space that --last may take [default: 256M]
    #[arg(long, value_name = "SIZE", requires = "last", value_parser = wavetap_engine::parse_bytes)]
    last_size: Option<u64>,
}

impl ControlFlags {
    pub fn control(&self, metrics_hertz: Option<u64>) -> Control {
        let bytes = self.last_size.unwrap_or(LAST_BYTES);
        let numbers = self.nth.clone().unwrap_or(1..=u64::MAX);
        Control {
            metrics_hertz,
            sampling_period: None,
            ignores_pauses: false,
            session: self.session.clone(),
            is_paused: self.paused,
            delay: self.delay.filter(|delay| !delay.is_zero()),
            duration: self.duration,
            last: self.last.map(|time| Last { time, bytes, follows_samples: false }),
            ranges: self.range.clone().map(|name| Ranges { name, numbers }),
        }
    }

    pub fn schedule(&self) -> Schedule {
        match (self.windows(), self.profiler_calls) {
            (Some([window, every]), _) => {
                let [delay, duration] = [every.saturating_sub(window), window]
                    .map(|time| time.as_nanos().try_into().unwrap_or(u64::MAX));
                Schedule::Periods(vec![Period { delay, duration, repeat: 0 }])
            }
            (None, true) => Schedule::Regions { counted: false },
            (None, false) => Schedule::Always,
        }
    }

    pub fn trace_domains(&self, asked: TraceDomains) -> TraceDomains {
        let has_graphs = self.light && asked.contains(TraceDomain::Kernels);
        if has_graphs { asked | TraceDomain::WholeGraphs } else { asked }
    }

    /// How long they are, and how often they come.
    fn windows(&self) -> Option<[Duration; 2]> {
        self.light.then(|| [self.window.unwrap_or(WINDOW), self.every.unwrap_or(EVERY)])
    }

    /// Refuses now what would otherwise spoil a whole run.
    pub fn check(&self, passes: usize) -> Result<()> {
        let by_the_clock = [
            ("--session", self.session.is_some()),
            (session::VARIABLE, session::inherited().is_some()),
            ("--delay", self.delay.is_some()),
            ("--duration", self.duration.is_some()),
            ("--last", self.last.is_some()),
            ("--light", self.light),
        ];
        // Passes are joined launch by launch.
        if let Some((flag, _)) = by_the_clock.iter().find(|(_, is_given)| *is_given && passes > 1) {
            bail!(
                "{flag} would keep other kernels in each of the {passes} passes that --pmc needs. \
                 Add --pmc-rotate, or choose with --range"
            );
        }
        if let Some([window, every]) = self.windows().filter(|[window, every]| window > every) {
            bail!("a window of {window:?} can't come every {every:?}. Give a longer --every");
        }
        Ok(())
    }

    pub fn warn_if_empty(&self, files: &Files) {
        let kinds = [Kind::Marker, Kind::Call, Kind::Kernel, Kind::Transfer];
        let is_empty = |process: &Process| kinds.iter().all(|&kind| process.kept(kind) == 0);
        let why = self.reasons_to_be_empty().join("; or ");
        if !why.is_empty()
            && files.open().is_ok_and(|trace| trace.catalog().processes.iter().all(is_empty))
        {
            text::tell(format_args!("warning: Nothing was recorded: {why}."));
        }
    }

    /// Any of these flags may be the cause.
    fn reasons_to_be_empty(&self) -> Vec<String> {
        let paused = match &self.session {
            Some(name) => self.paused.then(|| name.clone()),
            None => session::inherited(),
        };
        let first = self.nth.as_ref().map_or(1, |numbers| *numbers.start());
        let reasons = [
            paused
                .map(|name| format!("the program did nothing after a `wavetap ctl {name} start`")),
            self.delay.map(|time| format!("the program did nothing after the delay of {time:?}")),
            self.duration.map(|time| format!("the duration of {time:?} was over too soon")),
            self.range.as_ref().map(|name| match first {
                1 => format!("no range was named {name:?}, exactly"),
                _ => format!("no process had {first} ranges named {name:?}"),
            }),
            self.windows().map(|[_, every]| {
                format!(
                    "the program did nothing in a window, which comes at the end of each {every:?}"
                )
            }),
            self.profiler_calls.then(|| {
                "no call of cudaProfilerStart, hipProfilerStart or roctxProfilerResume was seen \
                 (HIP's is seen only if calls are traced)"
                    .into()
            }),
        ];
        reasons.into_iter().flatten().collect()
    }
}

fn numbers(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let last = if last.trim().is_empty() { Ok(u64::MAX) } else { last.trim().parse() };
    match (first.trim().parse(), last) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give a number from 1 such as 5, two such as 5-7, or 5- for all from there on"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_numbers_are_read_as_people_write_them() {
        let millis = |text| text::parse_time(text).ok().map(|time| time.as_millis());
        let times = ["1.5", "250ms", "30S", "1m 30s", "2 min"].map(millis);
        assert_eq!(times, [1500, 250, 30_000, 90_000, 120_000].map(Some));
        assert_eq!(["-1", "-1s", "nan", "soon", ""].map(millis), [None; 5]);
        assert_eq!(["5", "5-7", "5-"].map(numbers), [5..=5, 5..=7, 5..=u64::MAX].map(Ok));
        assert!(["0", "7-5", "-5", "x", ""].into_iter().all(|text| numbers(text).is_err()));
    }
}
