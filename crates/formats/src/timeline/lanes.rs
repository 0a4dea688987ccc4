//! Room for spans that overlap.
//!
//! Both formats pair an end with the latest beginning on its track, so spans on one track must
//! nest. Rather than alter their times, we give those that don't a track of their own: a lane.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use wavetap_model::{Span, Time};

/// The lanes of one track. Spans nest in lane 0, and follow one another in the others.
pub struct Lanes {
    depth: usize,
    /// The ends of what is open in lane 0, from the outermost in.
    open: Vec<Time>,
    /// The other lanes: those in use, by when they come free, and the rest.
    busy: BinaryHeap<Reverse<(Time, u32)>>,
    free: BinaryHeap<Reverse<u32>>,
}

impl Lanes {
    /// At most `depth` spans are open in lane 0 at once. With 1, none is shown inside another.
    pub fn new(depth: usize) -> Lanes {
        Lanes { depth, open: Vec::new(), busy: BinaryHeap::new(), free: BinaryHeap::new() }
    }

    /// The first lane with room for `span`. Spans must come in the order of their [`super::key`].
    #[inline]
    pub fn place(&mut self, span: Span) -> u32 {
        while self.open.pop_if(|end| *end <= span.start).is_some() {}
        if self.open.len() < self.depth && self.open.last().is_none_or(|&end| span.end <= end) {
            self.open.push(span.end);
            return 0;
        }
        self.place_aside(span)
    }

    fn place_aside(&mut self, span: Span) -> u32 {
        while let Some(&Reverse((end, lane))) = self.busy.peek()
            && end <= span.start
        {
            self.busy.pop();
            self.free.push(Reverse(lane));
        }
        let lane = self.free.pop().map_or(self.busy.len() as u32 + 1, |Reverse(lane)| lane);
        self.busy.push(Reverse((span.end, lane)));
        lane
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::timeline::key;

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_span_takes_the_first_lane_with_room(
            spans in vec((0..60u64, 0..20u64), 0..50),
            depth in 1..5usize,
        ) {
            let mut spans: Vec<_> = spans.iter().map(|&(at, n)| Span::new(at, at + n)).collect();
            spans.sort_by_key(|&span| key(span));
            let mut lanes = Lanes::new(depth);
            let mut placed = Vec::<(Span, u32)>::new();
            for span in spans {
                let has_room = |lane: &u32| {
                    let open = placed.iter().filter(|(s, l)| l == lane && s.end > span.start);
                    open.clone().count() < if *lane == 0 { depth } else { 1 }
                        && open.clone().all(|(outer, _)| span.end <= outer.end)
                };
                let lane = lanes.place(span);
                prop_assert_eq!(Some(lane), (0..100).find(has_room));
                placed.push((span, lane));
            }
        }
    }
}
