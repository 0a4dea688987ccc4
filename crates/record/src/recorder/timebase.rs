//! Turns readings of the time-stamp counter into nanoseconds of `CLOCK_BOOTTIME`.
//!
//! Both clocks are read together on every turn, and a reading is placed on the line between the
//! pairs on either side of it. So there is no frequency to estimate and no drift, NTP's corrections
//! are followed, and the error is that of reading a pair: some tens of nanoseconds.

use std::collections::VecDeque;

use wavetap_wire::clock;

/// A record is drained within a turn or two, so this is ample.
const KEPT_POINTS: usize = 4096;

#[derive(Clone, Copy, Debug)]
struct Point {
    ticks: u64,
    nanos: u64,
}

impl Point {
    /// The tightest of a few tries, since any one may be interrupted.
    fn now() -> Point {
        let read = || {
            let before = clock::ordered_ticks();
            let nanos = clock::boottime();
            let after = clock::ordered_ticks();
            let width = after.wrapping_sub(before);
            (width, Point { ticks: before.wrapping_add(width / 2), nanos })
        };
        [read(), read()]
            .into_iter()
            .fold(read(), |best, next| if next.0 < best.0 { next } else { best })
            .1
    }
}

/// The line between two points.
#[derive(Default)]
struct Segment {
    ticks: u64,
    length: u64,
    nanos: u64,
    /// Nanoseconds for each tick, with 48 bits of fraction.
    rate: u128,
}

/// Pairs of readings of the two clocks, between which ticks are interpolated.
pub struct Timebase {
    /// Rising in both clocks. The first is kept for good, so that every reading has one before it.
    points: VecDeque<Point>,
    /// The last one used, which is nearly always the next one needed.
    segment: Segment,
}

impl Timebase {
    pub fn new() -> Timebase {
        Timebase { points: [Point::now()].into(), segment: Segment::default() }
    }

    pub fn calibrate(&mut self) {
        self.add(Point::now());
    }

    fn add(&mut self, point: Point) {
        // Suspending the machine may set the counter back.
        while self.points.pop_back_if(|last| last.ticks >= point.ticks).is_some() {}
        if self.points.len() == KEPT_POINTS {
            self.points.remove(1);
        }
        self.points.push_back(point);
    }

    /// A reading from before the first point or from the future gives the nearest point's time.
    #[inline]
    pub fn nanos(&mut self, ticks: u64) -> u64 {
        let Segment { ticks: start, length, nanos, rate } = self.segment;
        match ticks.wrapping_sub(start) {
            offset if offset < length => nanos + ((u128::from(offset) * rate) >> 48) as u64,
            _ => self.nanos_in_another_segment(ticks),
        }
    }

    #[cold]
    fn nanos_in_another_segment(&mut self, ticks: u64) -> u64 {
        if self.points.back().is_some_and(|last| last.ticks <= ticks) {
            self.calibrate();
        }
        let after = self.points.partition_point(|point| point.ticks <= ticks);
        let start = self.points[after.saturating_sub(1)];
        let Some(end) = self.points.get(after).filter(|_| after > 0) else { return start.nanos };
        let length = end.ticks - start.ticks;
        let rate = (u128::from(end.nanos - start.nanos) << 48) / u128::from(length);
        self.segment = Segment { ticks: start.ticks, length, nanos: start.nanos, rate };
        self.nanos(ticks)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn readings_lie_on_the_lines_between_points(
            strides in prop::collection::vec((1..1u64 << 32, 0..1u64 << 32), 1..20),
            places in prop::collection::vec((any::<prop::sample::Index>(), 0.0..1.0), 50),
        ) {
            let mut points = vec![Point { ticks: 1000, nanos: 5 }];
            for (ticks, nanos) in &strides {
                let last = points[points.len() - 1];
                points.push(Point { ticks: last.ticks + ticks, nanos: last.nanos + nanos });
            }
            let mut timebase = Timebase { points: points.clone().into(), segment: Segment::default() };
            for (index, fraction) in places {
                let index = index.index(strides.len());
                let (start, (ticks, nanos)) = (points[index], strides[index]);
                let offset = (ticks as f64 * fraction) as u64;
                let exact = start.nanos + offset * nanos / ticks;
                prop_assert!(timebase.nanos(start.ticks + offset).abs_diff(exact) <= 1);
            }
            prop_assert_eq!(timebase.nanos(0), 5);
        }
    }
}
