//! Rows of events, in which those too short to see are merged once there are too many.
//!
//! Time is cut into cells of one length, the grain. Events that are shorter than that, and start in
//! the same cell of a row, become one slice. The grain doubles whenever there are too many slices.
//! A cell is then two old ones, so the result is the same as if it had been known from the start.

use wavetap_model::Correlation;

/// One event, or several in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    pub count: u64,
    /// The sum of the events' durations.
    pub busy: u64,
    /// The duration of the longest, which the next two are of.
    pub longest: u64,
    pub name: u32,
    pub detail: u32,
    /// This and the next are of single events. It is that of the stream, queue or thread.
    pub id: u32,
    pub correlation: Option<Correlation>,
}

impl Slice {
    /// Takes in `next`, if the two belong together.
    fn absorb(&mut self, next: &Slice, grain: u64) -> bool {
        let cell = |slice: &Slice| slice.start & !(grain - 1);
        if self.longest.max(next.longest) >= grain || cell(self) != cell(next) {
            return false;
        }
        let longer = if next.longest > self.longest { *next } else { *self };
        let count = self.count + next.count;
        let busy = self.busy + next.busy;
        *self =
            Slice { start: self.start, end: next.end, count, busy, correlation: None, ..longer };
        true
    }
}

/// The slices of all rows, within a limit on their number.
pub struct Slices {
    /// Each is in order of time, and has no overlaps.
    pub rows: Vec<Vec<Slice>>,
    /// In nanoseconds, and a power of two. `None` while all events are kept.
    pub grain: Option<u64>,
    count: usize,
    most: usize,
}

impl Slices {
    pub fn new(most: usize) -> Slices {
        Slices { rows: Vec::new(), grain: None, count: 0, most }
    }

    pub fn push(&mut self, row: usize, slice: Slice) {
        let row = &mut self.rows[row];
        if !row.last_mut().zip(self.grain).is_some_and(|(last, grain)| last.absorb(&slice, grain)) {
            row.push(slice);
            self.count += 1;
            self.fit();
        }
    }

    /// Allows a quarter fewer slices than there are. False if that merged none.
    pub fn shrink(&mut self) -> bool {
        let before = self.count;
        self.most = before / 4 * 3;
        self.fit();
        self.count < before
    }

    fn fit(&mut self) {
        while self.count > self.most
            && let Some(grain) = self.grain.unwrap_or(1).checked_mul(2)
        {
            self.grain = Some(grain);
            for row in &mut self.rows {
                row.dedup_by(|next, last| last.absorb(next, grain));
                row.shrink_to_fit();
            }
            self.count = self.rows.iter().map(Vec::len).sum();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn filled(mut slices: Slices, events: &[Slice]) -> Slices {
        slices.rows.push(Vec::new());
        events.iter().for_each(|&event| slices.push(0, event));
        slices
    }

    #[test]
    fn shrinking_ends_with_one_slice() {
        let count = 1;
        let name = 0;
        let detail = 0;
        let id = 0;
        let correlation = None;
        let events = Vec::from_iter((0..1000).map(|start| Slice {
            start,
            end: start + 1,
            count,
            busy: 1,
            longest: 1,
            name,
            detail,
            id,
            correlation,
        }));
        let mut slices = filled(Slices::new(1000), &events);
        assert!(slices.shrink() && slices.rows[0].len() == 500);
        while slices.shrink() {}
        assert_eq!(Vec::from_iter(slices.rows[0].iter().map(|it| it.count)), [1000]);
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn merging_loses_no_time_and_no_long_event(
            steps in vec((0..40u64, prop_oneof![0..10u64, 0..500u64]), 0..200),
            most in 1..100usize,
        ) {
            let mut end = 0;
            let events = Vec::from_iter((0..).zip(steps).map(|(name, (gap, busy))| {
                let start = end + gap;
                end = start + busy;
                let count = 1;
                let detail = 0;
                let id = 0;
                let correlation = None;
                Slice { start, end, count, busy, longest: busy, name, detail, id, correlation }
            }));
            let slices = filled(Slices::new(most), &events);
            let (row, grain) = (&slices.rows[0], slices.grain);
            let sums = |all: &[Slice]| {
                all.iter().fold((0, 0), |(count, busy), it| (count + it.count, busy + it.busy))
            };
            prop_assert!(row.len() <= most);
            prop_assert_eq!(grain.is_some(), events.len() > most);
            prop_assert_eq!(sums(row), sums(&events));
            prop_assert!(row.is_sorted_by(|a, b| a.end <= b.start));
            prop_assert!(events.iter().all(|it| Some(it.busy) < grain || row.contains(it)));
            let at_once = filled(Slices { grain, ..Slices::new(usize::MAX) }, &events);
            prop_assert_eq!(row, &at_once.rows[0]);
        }
    }
}
