//! When a process records.

use std::fmt::{self, Display, Formatter};

/// Which stretches of its run a process records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Schedule {
    /// From its start, but for its own pauses.
    #[default]
    Always,
    /// It starts paused. If they are `counted`, each resume of all threads needs a pause to undo it.
    Regions { counted: bool },
    /// In these, which follow one another from the start of the process.
    Periods(Vec<Period>),
}

/// A wait and then a stretch of recording, both in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub delay: u64,
    pub duration: u64,
    /// How many times the two come. 0 is without end.
    pub repeat: u64,
}

/// Where a process is among its periods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase {
    pub is_recording: bool,
    /// Nanoseconds until the next wait or stretch.
    pub left: u64,
}

impl Phase {
    pub fn at(periods: &[Period], mut elapsed: u64) -> Phase {
        for &Period { delay, duration, repeat } in periods {
            let cycle = delay.saturating_add(duration);
            let whole = cycle.saturating_mul(if repeat == 0 { u64::MAX } else { repeat });
            if elapsed < whole {
                let into = elapsed % cycle;
                let is_recording = into >= delay;
                return Phase {
                    is_recording,
                    left: if is_recording { cycle } else { delay } - into,
                };
            }
            elapsed -= whole;
        }
        Phase { is_recording: false, left: u64::MAX }
    }
}

impl Display for Period {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.delay, self.duration, self.repeat)
    }
}

impl Schedule {
    pub(crate) fn to_text(&self) -> String {
        match self {
            Schedule::Always => "always".into(),
            Schedule::Regions { counted: false } => "regions".into(),
            Schedule::Regions { counted: true } => "counted-regions".into(),
            Schedule::Periods(periods) => {
                Vec::from_iter(periods.iter().map(Period::to_string)).join(",")
            }
        }
    }

    pub(crate) fn from_text(text: &str) -> Option<Schedule> {
        let period = |text: &str| {
            let mut numbers = text.split(':').map(|number| number.parse().ok());
            let mut next = || numbers.next().flatten();
            Some(Period { delay: next()?, duration: next()?, repeat: next()? })
        };
        Some(match text {
            "always" => Schedule::Always,
            "regions" => Schedule::Regions { counted: false },
            "counted-regions" => Schedule::Regions { counted: true },
            _ => Schedule::Periods(text.split(',').map(period).collect::<Option<_>>()?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn periods(text: &str) -> Vec<Period> {
        let Some(Schedule::Periods(periods)) = Schedule::from_text(text) else { panic!("{text}") };
        assert_eq!(Schedule::Periods(periods.clone()).to_text(), text);
        periods
    }

    #[test]
    fn periods_follow_one_another() {
        for (text, expected) in [
            ("2:1:2,0:3:1", "..#..####......"),
            ("1:1:1,1:2:0", ".#.##.##.##.##."),
            ("0:0:0,3:1:1", "...#..........."),
        ] {
            let phases = (0..15).map(|time| Phase::at(&periods(text), time));
            let drawn = phases.map(|phase| if phase.is_recording { '#' } else { '.' });
            assert_eq!(String::from_iter(drawn), expected);
        }
    }

    #[test]
    fn a_phase_knows_when_it_ends() {
        let left = |time| Phase::at(&periods("10:5:2"), time).left;
        assert_eq!([0, 9, 10, 14, 15, 30].map(left), [10, 1, 5, 1, 10, u64::MAX]);
        let longest = periods(&format!("1:{0}:{0}", u64::MAX));
        assert!(Phase::at(&longest, u64::MAX - 1).is_recording);
    }
}
