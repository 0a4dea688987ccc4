//! How a recording is steered, and what it keeps.
//!
//! A recorder that is steered has a switch, which it shows in the [status](crate::ring_status) of each
//! process. Processes get all of this too, to pass on to a recorder that they start.

use std::ops::RangeInclusive;
use std::time::Duration;

/// When a recording starts and stops, and how much of it is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Control {
    /// The name by which commands reach the recorder.
    pub session: Option<String>,
    /// The switch is off until a command, or the end of `delay`.
    pub is_paused: bool,
    pub delay: Option<Duration>,
    /// How long the switch stays on, each time.
    pub duration: Option<Duration>,
    pub last: Option<Last>,
    pub ranges: Option<Ranges>,
    /// Whether `roctxProfilerPause` and `roctxProfilerResume` do nothing.
    pub ignores_pauses: bool,
    /// How often in a second the recorder samples the counters of NVIDIA's GPUs, if it does.
    pub metrics_hertz: Option<u64>,
    /// The mean time between samples of the threads, if not the usual one.
    pub sampling_period: Option<Duration>,
}

/// The only ranges during which a process records. It counts those of this name from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranges {
    pub name: String,
    pub numbers: RangeInclusive<u64>,
}

/// What a flight recorder keeps: this much time, in no more than these bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Last {
    pub time: Duration,
    pub bytes: u64,
    /// Whether time goes on with the samples that are taken from outside, while the program is silent.
    pub follows_samples: bool,
}

impl Control {
    pub fn has_switch(&self) -> bool {
        self.session.is_some() || self.delay.is_some() || self.duration.is_some()
    }

    pub(crate) fn to_text(&self) -> String {
        let nanos = |time: Duration| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
        let numbers = [
            self.is_paused.then_some(1),
            self.ignores_pauses.then_some(1),
            self.delay.map(nanos),
            self.duration.map(nanos),
            self.sampling_period.map(nanos),
            self.last.map(|last| nanos(last.time)),
            self.last.map(|last| last.bytes),
            self.last.filter(|last| last.follows_samples).map(|_| 1),
            self.ranges.as_ref().map(|ranges| *ranges.numbers.start()),
            self.ranges.as_ref().map(|ranges| *ranges.numbers.end()),
            self.metrics_hertz,
        ];
        let numbers = numbers.map(|number| number.map_or(String::new(), |n| n.to_string()));
        let names = [self.session.as_ref(), self.ranges.as_ref().map(|ranges| &ranges.name)];
        [&numbers[..], &names.map(|name| name.cloned().unwrap_or_default())].concat().join(":")
    }

    pub(crate) fn from_text(text: &str) -> Control {
        // Only the last, a range's name, may have colons of its own.
        let mut fields = text.splitn(13, ':');
        let mut number = || fields.next().and_then(|field| field.parse::<u64>().ok());
        let is_paused = number().is_some();
        let ignores_pauses = number().is_some();
        let [delay, duration, sampling_period, time] =
            [(); 4].map(|()| number().map(Duration::from_nanos));
        let (bytes, follows_samples) = (number(), number().is_some());
        let last = time.zip(bytes).map(|(time, bytes)| Last { time, bytes, follows_samples });
        let numbers = number().zip(number()).map(|(first, last)| first..=last);
        let metrics_hertz = number();
        let session = fields.next().filter(|name| !name.is_empty()).map(String::from);
        let ranges = numbers.zip(fields.next());
        let ranges = ranges.map(|(numbers, name)| Ranges { name: name.into(), numbers });
        Control {
            session,
            is_paused,
            delay,
            duration,
            last,
            ranges,
            ignores_pauses,
            metrics_hertz,
            sampling_period,
        }
    }
}

#[test]
fn it_passes_through_the_environment() {
    let [delay, duration, time, period] = [1, 2, 3, 8].map(Duration::from_millis);
    let all = Control {
        ignores_pauses: true,
        metrics_hertz: Some(1000),
        sampling_period: Some(period),
        session: Some("a-1".into()),
        is_paused: true,
        delay: Some(delay),
        duration: Some(duration),
        last: Some(Last { time, bytes: 4, follows_samples: true }),
        ranges: Some(Ranges { name: "aten::add".into(), numbers: 5..=7 }),
    };
    for control in [Control::default(), Control { delay: None, last: None, ..all.clone() }, all] {
        assert_eq!(Control::from_text(&control.to_text()), control);
    }
    assert_eq!(Control::from_text(""), Control::default());
}
