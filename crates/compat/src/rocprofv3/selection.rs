//! When to record, and in which ranks.

use std::env;

use anyhow::{Context, Result, ensure};
use wavetap_frontend::intervals::Intervals;
use wavetap_model::Rank;
use wavetap_record::{Period, Schedule};

use super::settings::Settings;

pub fn schedule(settings: &Settings) -> Result<Schedule> {
    if settings.has("selected-regions") {
        return Ok(Schedule::Regions { counted: settings.has("selected-regions-ref-count") });
    }
    let unit = match settings.text("collection-period-unit").as_deref() {
        _ if settings.is_from_variable("collection-period") => 1.0,
        Some("hour") => 3600e9,
        Some("min") => 60e9,
        Some("msec") => 1e6,
        Some("usec") => 1e3,
        Some("nsec") => 1.0,
        _ => 1e9,
    };
    let periods = settings.parse("collection-period", |words| {
        words.join(" ").split_whitespace().map(|word| period(word, unit)).collect()
    })?;
    Ok(periods.map_or(Schedule::Always, Schedule::Periods))
}

/// `unit` is in nanoseconds.
fn period(word: &str, unit: f64) -> Result<Period> {
    let time = |text: &str| {
        let time = text.parse::<f64>().ok().filter(|time| time.is_finite() && *time >= 0.0)?;
        Some((time * unit).round() as u64)
    };
    let parse = || {
        let [delay, duration, repeat] = Vec::from_iter(word.split(':'))[..] else { return None };
        Some(Period {
            delay: time(delay)?,
            duration: time(duration)?,
            repeat: repeat.parse().ok()?,
        })
    };
    let period =
        parse().with_context(|| format!("{word:?} is not DELAY:DURATION:REPEAT, as 5:0.5:2 is"))?;
    ensure!(period.duration > 0, "{word} lasts no time. Give it a duration");
    Ok(period)
}

/// This command's place in its job.
#[derive(Clone, Copy, PartialEq)]
pub struct JobPosition {
    pub rank: Option<Rank>,
    /// Whether that is from variables that the user named, which a trace knows nothing of.
    pub is_custom: bool,
    pub is_profiled: bool,
}

impl JobPosition {
    pub fn of(settings: &Settings) -> Result<JobPosition> {
        let number = |name| env::var(settings.path(name)?).ok()?.trim().parse().ok();
        let is_custom = settings.has("mpi-world-rank-variable");
        let rank = match is_custom {
            true => number("mpi-world-rank-variable")
                .map(|index| Rank { index, size: number("mpi-world-size-variable") }),
            false => Rank::from_environment(|name| env::var(name).ok()),
        };
        let is_chosen = settings.parse("profile-mpi-ranks", |words| {
            let chosen = Intervals::parse(words)?;
            if let Some(size) = rank.and_then(|rank| rank.size) {
                let last = chosen.last();
                ensure!(last < size.into(), "a job of {size} ranks has no rank {last}");
            }
            Ok(rank.is_none_or(|rank| chosen.contains(rank.index.into())))
        })?;
        Ok(JobPosition { rank, is_custom, is_profiled: is_chosen.unwrap_or(true) })
    }
}
