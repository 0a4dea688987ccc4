//! Rows of events, in which those too short to see are merged.
//!
//! Time is cut into cells of one length, the grain, which is a power of two. Events that are shorter
//! than that, and start in the same cell of a row, become one slice. A cell is two of half the grain,
//! so to merge in stages gives the same as to merge at once.

use serde::{Deserialize, Serialize};
use wavetap_model::Span;

/// The [number](Slice::number) of a reading that is the mean since the one before. Any other lasts
/// until the next.
pub const MEAN: u32 = 1;

/// One event, or several in a row. A reading of a series is an event with no length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    pub count: u64,
    /// The sum of the events' durations.
    pub busy: u64,
    /// The duration of the longest, which the next four are of.
    pub longest: u64,
    pub name: u32,
    pub detail: u32,
    /// On a shared track, that of the stream, queue or thread.
    pub id: u32,
    /// A step's position, a collective's sequence, a sample's stack, a marker's shape, or [`MEAN`].
    pub number: u32,
    /// One more than its correlation. 0 if it has none, or is merged.
    pub link: u64,
    /// Of a series, the value that reaches outside the slice, and the highest. That is the last, or
    /// the first of means. It is NaN, and null on the page, for time that was not sampled.
    pub values: [f32; 2],
}

impl Slice {
    pub fn new(span: Span, name: u32) -> Slice {
        let start = span.start.0;
        let busy = span.nanos();
        Slice { start, end: start + busy, count: 1, busy, longest: busy, name, ..Slice::default() }
    }

    pub fn span(&self) -> Span {
        Span::new(self.start, self.end)
    }

    /// Takes in `next`, if the two belong together. A grain of 0 merges nothing.
    pub fn absorb(&mut self, next: &Slice, grain: u64) -> bool {
        if self.longest.max(next.longest) >= grain || (self.start ^ next.start) >= grain {
            return false;
        }
        let outer = if self.number == MEAN { self.values[0] } else { next.values[0] };
        *self = Slice {
            start: self.start,
            end: next.end,
            count: self.count + next.count,
            busy: self.busy + next.busy,
            link: 0,
            values: [outer, self.values[1].max(next.values[1])],
            ..if next.longest > self.longest { *next } else { *self }
        };
        true
    }
}

/// Appends to a row, which is in order of time and has no overlaps. False if the slice was merged.
pub fn push(row: &mut Vec<Slice>, slice: Slice, grain: u64) -> bool {
    let is_new = !row.last_mut().is_some_and(|last| last.absorb(&slice, grain));
    if is_new {
        row.push(slice);
    }
    is_new
}

pub fn merge(row: &mut Vec<Slice>, grain: u64) {
    row.dedup_by(|next, last| last.absorb(next, grain));
}

/// A slice as it is stored: small differences from the one before it.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    gap: u64,
    nanos: u64,
    name: u32,
    detail: u32,
    link: i64,
    /// Most slices have only the usual values of the rest.
    rest: Option<Box<Rest>>,
}

#[derive(Serialize, Deserialize)]
struct Rest {
    count: u64,
    busy: u64,
    longest: u64,
    id: u32,
    number: u32,
    values: Option<[f32; 2]>,
}

pub fn pack(row: &[Slice]) -> Vec<Packed> {
    let mut last = Slice::default();
    let pack = |&slice: &Slice| {
        let Slice { count, busy, longest, id, number, values, .. } = slice;
        let values = (values != [0.0; 2]).then_some(values);
        let is_usual = count == 1 && id == 0 && number == 0 && values.is_none();
        let before = std::mem::replace(&mut last, slice);
        Packed {
            gap: slice.start - before.end,
            nanos: slice.end - slice.start,
            name: slice.name,
            detail: slice.detail,
            link: slice.link.wrapping_sub(before.link) as i64,
            rest: (!is_usual).then(|| Rest { count, busy, longest, id, number, values }.into()),
        }
    };
    row.iter().map(pack).collect()
}

pub fn unpack(row: Vec<Packed>) -> impl Iterator<Item = Slice> {
    row.into_iter().scan(Slice::default(), |last, packed| {
        let start = last.end + packed.gap;
        let mut slice = Slice::new(Span::new(start, start + packed.nanos), packed.name);
        slice.detail = packed.detail;
        slice.link = last.link.wrapping_add(packed.link as u64);
        if let Some(rest) = packed.rest {
            let Rest { count, busy, longest, id, number, values } = *rest;
            slice = Slice { count, busy, longest, id, number, ..slice };
            slice.values = values.unwrap_or_default();
        }
        *last = slice;
        Some(slice)
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn merging_loses_no_time_and_no_long_event(
            steps in vec((0..40u64, prop_oneof![0..10u64, 0..500u64]), 0..200),
            power in 0..12u32,
        ) {
            let mut end = 0;
            let events = Vec::from_iter((0..).zip(steps).map(|(name, (gap, busy))| {
                let start = end + gap;
                end = start + busy;
                Slice { link: busy, ..Slice::new(Span::new(start, end), name) }
            }));
            let grain = 1 << power;
            let mut row = Vec::new();
            events.iter().for_each(|&event| _ = push(&mut row, event, grain));
            let sums = |all: &[Slice]| {
                all.iter().fold((0, 0), |(count, busy), it| (count + it.count, busy + it.busy))
            };
            prop_assert_eq!(sums(&row), sums(&events));
            prop_assert!(row.is_sorted_by(|a, b| a.end <= b.start));
            prop_assert!(events.iter().all(|it| it.busy < grain || row.contains(it)));
            let mut in_stages = events.clone();
            (0..=power).for_each(|power| merge(&mut in_stages, 1 << power));
            prop_assert_eq!(&row, &in_stages);
            prop_assert_eq!(Vec::from_iter(unpack(pack(&row))), row);
        }
    }
}
