//! The stretches in which a process was not recorded, and of which nothing can be concluded.

use std::ops::Range;

use wavetap_model::Span;

use super::records::Work;

/// In order, and apart.
#[derive(Clone, Copy)]
pub struct Pauses<'a>(pub &'a [Span]);

impl Pauses<'_> {
    pub fn overlap(self, time: &Range<u64>) -> bool {
        let next = self.0.partition_point(|pause| pause.end.0 <= time.start);
        self.0.get(next).is_some_and(|pause| pause.start.0 < time.end)
    }

    /// Whether `work` was launched in one, or if its launch is unknown, began in one.
    pub fn have_launch_of(self, work: &Work) -> bool {
        let time = work.launch.map_or(work.start, |call| call.start);
        self.overlap(&(time..time.saturating_add(1)))
    }

    /// Whether `work` ran unwatched. The light mode records graphs all the time, but not their
    /// launches, nor what runs between them.
    pub fn hide(self, work: &Work) -> bool {
        work.launch.is_none() && self.have_launch_of(work)
    }
}
