//! Gives each piece of GPU work the call that launched it, by their correlation.

use serde::{Deserialize, Serialize};
use wavetap_model::{Origin, Result};
use wavetap_spill::{RecordSorter, SortedRecords};

use super::records::{Launch, Work};

const FILTER_WORDS: u64 = 1 << 18;

#[derive(Serialize, Deserialize)]
enum Side {
    Call(Launch),
    Work(Work),
}

/// The calls that have one correlation.
#[derive(Clone, Copy)]
struct Calls {
    correlation: u64,
    first: Launch,
    /// A runtime's call and the driver's call inside it may share a correlation. Calls that follow
    /// one another do if the tracer has stopped counting, and then none is known to be the launch.
    is_one_launch: bool,
}

/// Work and calls, on their way to being matched by correlation.
pub struct LaunchJoin {
    sides: RecordSorter<2, Side>,
    /// A bit for each correlation that has work. Some share a bit, which costs only time.
    filter: Vec<u64>,
    /// By device and start.
    timeline: RecordSorter<2, Work>,
}

impl Default for LaunchJoin {
    fn default() -> LaunchJoin {
        let filter = vec![0; FILTER_WORDS as usize];
        LaunchJoin { sides: RecordSorter::default(), filter, timeline: RecordSorter::default() }
    }
}

impl LaunchJoin {
    fn bit(&mut self, correlation: u64) -> (&mut u64, u64) {
        (&mut self.filter[(correlation / 64 % FILTER_WORDS) as usize], 1 << (correlation % 64))
    }

    pub fn work(&mut self, origin: Origin, work: Work) -> Result<()> {
        let Some(correlation) = origin.correlation else {
            return self.timeline.push([work.device.into(), work.start], work);
        };
        let (word, bit) = self.bit(correlation.0);
        *word |= bit;
        self.sides.push([correlation.0, u64::MAX], Side::Work(work))
    }

    /// All the work must have been added first.
    pub fn call(&mut self, correlation: u64, launch: Launch) -> Result<()> {
        let (word, bit) = self.bit(correlation);
        if *word & bit == 0 {
            return Ok(());
        }
        self.sides.push([correlation, launch.start], Side::Call(launch))
    }

    /// All the work, by device and start, with its launches.
    pub fn join(mut self) -> Result<SortedRecords<2, Work>> {
        let mut sides = self.sides.finish()?;
        let mut calls = None::<Calls>;
        while let Some(([correlation, _], side)) = sides.pop()? {
            calls = calls.filter(|it| it.correlation == correlation);
            match (side, &mut calls) {
                (Side::Call(first), None) => {
                    calls = Some(Calls { correlation, first, is_one_launch: true });
                }
                (Side::Call(later), Some(calls)) => {
                    calls.is_one_launch &= later.start <= calls.first.end();
                }
                (Side::Work(work), calls) => {
                    let launch = calls.filter(|it| it.is_one_launch).map(|it| it.first);
                    self.timeline
                        .push([work.device.into(), work.start], Work { launch, ..work })?;
                }
            }
        }
        self.timeline.finish()
    }
}
