//! The payload of a chunk of steps, activities, measures or slices.
//!
//! It has two columns. `shapes` has what a loop repeats exactly, and so compresses to almost
//! nothing; `noise` has the times, as differences. Mixed together they would compress several times
//! more slowly, and worse. The payload is the length of `shapes` in four bytes, `shapes`, and
//! `noise`. Numbers are LEB128, and differences are zigzag first.

use std::{io, mem};

use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wavetap_model::{Kind, Span};
use wavetap_wire::activity::Work;
use wavetap_wire::counters::{Measure, Sample};
use wavetap_wire::{Activity, Detail, Step, StepKind};

use super::chunk::Packer;
use super::counts::kind_of;
use super::header::{Header, Stream};
use super::slices::{Frames, SliceRecord, StoredSlice};
use super::unpaired::Pairing;

/// Stands where a step's kind would, before a detail.
const DETAIL: u8 = 9;

/// The values that the next ones are written as differences from.
#[derive(Clone, Copy, Default)]
struct Last {
    time: u64,
    /// For steps, the ids of pushes, starts and calls. For activities, the correlation and the
    /// dispatch.
    ids: [u64; 3],
}

#[inline]
fn id_family(kind: StepKind) -> usize {
    match kind {
        StepKind::Start | StepKind::Stop => 1,
        StepKind::Enter | StepKind::Leave => 2,
        _ => 0,
    }
}

/// Fills one chunk.
pub struct Encoder {
    header: Header,
    shapes: Vec<u8>,
    noise: Vec<u8>,
    last: Last,
    pairing: Pairing,
    /// The number of each stack that it has defined.
    stacks: HashMap<Frames, u32>,
}

impl Encoder {
    pub fn new(header: Header) -> Encoder {
        Encoder {
            header,
            shapes: vec![0; 4],
            noise: Vec::new(),
            last: Last::default(),
            pairing: Pairing::default(),
            stacks: HashMap::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.shapes.len() + self.noise.len()
    }

    /// Appends the chunk to `out`.
    pub fn pack(mut self, packer: &mut Packer, out: &mut Vec<u8>) -> io::Result<()> {
        let mut header = self.header.clone();
        if header.is(Stream::Steps) {
            let unpaired = mem::take(&mut self.pairing).finish();
            header.unpaired_steps =
                postcard::to_stdvec(&unpaired).map_err(io::Error::other)?.into();
        }
        packer.pack(header, &self.parts(), out)
    }

    fn parts(&mut self) -> [&[u8]; 2] {
        let length = self.shapes.len() as u32 - 4;
        self.shapes[..4].copy_from_slice(&length.to_le_bytes());
        [&self.shapes, &self.noise]
    }

    /// The recorder's inner loop, which has to keep up with a thread that does nothing else.
    pub fn steps(&mut self, steps: &[Step]) {
        self.pairing.steps(steps);
        // In locals, these stay in registers.
        let mut shapes = mem::take(&mut self.shapes);
        let mut noise = mem::take(&mut self.noise);
        let Header { mut times, mut correlations, .. } = self.header;
        let mut last = self.last;
        let mut markers = 0;
        let mut calls = 0;
        for &Step { kind, scope, name, time, id } in steps {
            let id_difference = difference(&mut last.ids[id_family(kind)], id);
            if kind.begins() {
                put_all(&mut shapes, [kind as u64, scope.into(), name.into(), id_difference]);
                if kind != StepKind::Enter {
                    markers += 1;
                } else {
                    calls += 1;
                    correlations.add_unless_zero(id);
                }
            } else {
                put_all(&mut shapes, [kind as u64, scope.into(), id_difference]);
            }
            put_all(&mut noise, [difference(&mut last.time, time)]);
            times.add(time);
        }
        self.header.counts.add(Kind::Marker, markers);
        self.header.counts.add(Kind::Call, calls);
        (self.header.times, self.header.correlations) = (times, correlations);
        (self.shapes, self.noise, self.last) = (shapes, noise, last);
    }

    pub fn detail(&mut self, detail: &Detail<'_>) {
        self.pairing.detail(detail.scope);
        self.record(&(DETAIL, detail));
    }

    fn record(&mut self, record: &impl Serialize) {
        postcard::to_io(record, &mut self.shapes).expect("a vector takes any number of bytes");
    }

    pub fn slice(&mut self, mut start: u64, end: u64, mut slice: StoredSlice, frames: Frames) {
        if !frames.is_empty() {
            let next = self.stacks.len() as u32;
            slice.stack = Some(self.stacks.get(&frames).copied().unwrap_or_else(|| {
                self.stacks.insert(frames.clone(), next);
                self.record(&SliceRecord::Stack(frames));
                next
            }));
        }
        self.record(&SliceRecord::Slice(slice));
        self.header.counts.add(Kind::Slice, 1);
        self.header.times.add(start);
        self.header.times.add(end);
        let times = [difference(&mut self.last.time, start), difference(&mut start, end)];
        put_all(&mut self.noise, times);
    }

    pub fn measure(&mut self, measure: &Measure) {
        match *measure {
            Measure::Kernel { launch, .. } => self.header.correlations.add(launch.number()),
            Measure::Device { time, .. }
            | Measure::Sample(Sample { time, .. })
            | Measure::Reading { time, .. } => self.header.times.add(time),
            Measure::Slice(_) => unreachable!("slices have a stream of their own"),
        }
        let (class, count) = measure.class();
        self.header.counts.add(kind_of(class), count.into());
        self.record(measure);
    }

    /// `symbol` is the number of a kernel's [symbol](Shape::symbol).
    pub fn activity(&mut self, activity: &Activity, symbol: u32) {
        let Activity { mut start, end, correlation, thread, mut work } = *activity;
        self.header.times.add(start);
        self.header.times.add(end);
        self.header.correlations.add_unless_zero(correlation);
        if let Some(class) = work.class() {
            self.header.counts.add(kind_of(class), 1);
        }
        let times = [difference(&mut self.last.time, start), difference(&mut start, end)];
        put_all(&mut self.noise, times);
        put_all(&mut self.noise, [difference(&mut self.last.ids[0], correlation)]);
        if let Work::Kernel(kernel) = &mut work {
            let dispatch = mem::replace(&mut kernel.dispatch, symbol.into());
            put_all(&mut self.noise, [difference(&mut self.last.ids[1], dispatch)]);
        }
        self.record(&(thread, work));
    }
}

#[inline(always)]
fn put_all<const N: usize>(column: &mut Vec<u8>, numbers: [u64; N]) {
    if numbers.iter().fold(0, |all, number| all | number) < 0x80 {
        return column.extend_from_slice(&numbers.map(|number| number as u8));
    }
    for mut number in numbers {
        while number >= 0x80 {
            column.push(number as u8 | 0x80);
            number >>= 7;
        }
        column.push(number as u8);
    }
}

#[inline(always)]
fn difference(last: &mut u64, value: u64) -> u64 {
    let difference = value.wrapping_sub(mem::replace(last, value)) as i64;
    (difference << 1 ^ difference >> 63) as u64
}

/// Each method gives `None` at the end, or at anything that an encoder could not have written.
pub struct Decoder<'a> {
    shapes: &'a [u8],
    noise: &'a [u8],
    last: Last,
}

impl<'a> Decoder<'a> {
    pub fn new(payload: &'a [u8]) -> Decoder<'a> {
        let split = |(length, rest): (&[u8; 4], &'a [u8])| {
            rest.split_at_checked(u32::from_le_bytes(*length) as usize)
        };
        let (shapes, noise) = payload.split_first_chunk().and_then(split).unwrap_or_default();
        Decoder { shapes, noise, last: Last::default() }
    }

    /// After a `None`: whether that was the end.
    pub fn is_done(&self) -> bool {
        self.shapes.is_empty()
    }

    /// Also gives `None` where a [detail](Decoder::detail) is next.
    #[inline(always)]
    pub fn step(&mut self) -> Option<Step> {
        let (&kind, rest) = self.shapes.split_first()?;
        let kind = StepKind::from_byte(kind)?;
        self.shapes = rest;
        Some(Step {
            kind,
            scope: take(&mut self.shapes)? as u16,
            name: if kind.begins() { take(&mut self.shapes)? as u32 } else { 0 },
            id: take_difference(&mut self.shapes, &mut self.last.ids[id_family(kind)])?,
            time: take_difference(&mut self.noise, &mut self.last.time)?,
        })
    }

    pub fn detail(&mut self) -> Option<Detail<'a>> {
        let (detail, rest) =
            postcard::take_from_bytes(self.shapes.strip_prefix(&[DETAIL])?).ok()?;
        self.shapes = rest;
        Some(detail)
    }

    /// A measure, or a record of a chunk of slices.
    pub fn record<T: DeserializeOwned>(&mut self) -> Option<T> {
        let (record, rest) = postcard::take_from_bytes(self.shapes).ok()?;
        self.shapes = rest;
        Some(record)
    }

    /// The times of the slice that was just read.
    pub fn span(&mut self) -> Option<Span> {
        let start = take_difference(&mut self.noise, &mut self.last.time)?;
        let end = take_difference(&mut self.noise, &mut start.clone())?;
        Some(Span::new(start, end.max(start)))
    }

    /// All the activities that are left: the shapes that differ, and each use of one.
    ///
    /// A program's loop makes the same shapes in the same order. So the one that followed the last
    /// time is tried first, and if its bytes are next, nothing has to be parsed.
    pub fn activities(&mut self) -> (Vec<Shape>, Vec<(usize, Timing)>) {
        let (mut shapes, mut uses) = (Vec::new(), Vec::new());
        // For each shape, its bytes and the number of the one that came after it.
        let mut known: Vec<(&[u8], usize)> = Vec::new();
        let (mut numbers, mut last) = (HashMap::default(), 0);
        loop {
            let guess = known.get(last).map(|&(_, next)| (next, known[next].0));
            if let Some((next, bytes)) = guess.filter(|(_, bytes)| self.shapes.starts_with(bytes)) {
                (self.shapes, last) = (&self.shapes[bytes.len()..], next);
            } else {
                let Some((shape, bytes)) = self.shape() else { break };
                let number = *numbers.entry(bytes).or_insert(shapes.len());
                if number == shapes.len() {
                    shapes.push(shape);
                    known.push((bytes, number));
                }
                known[mem::replace(&mut last, number)].1 = number;
            }
            let Some(timing) = self.timing(&shapes[last]) else { break };
            uses.push((last, timing));
        }
        (shapes, uses)
    }

    /// With the bytes that it was read from.
    fn shape(&mut self) -> Option<(Shape, &'a [u8])> {
        let ((thread, work), rest) = postcard::take_from_bytes(self.shapes).ok()?;
        let bytes = self.shapes.split_off(..self.shapes.len() - rest.len())?;
        Some((Shape { thread, work }, bytes))
    }

    #[inline]
    fn timing(&mut self, shape: &Shape) -> Option<Timing> {
        let start = take_difference(&mut self.noise, &mut self.last.time)?;
        let end = take_difference(&mut self.noise, &mut start.clone())?;
        let correlation = take_difference(&mut self.noise, &mut self.last.ids[0])?;
        let dispatch = match shape.work {
            Work::Kernel(_) => take_difference(&mut self.noise, &mut self.last.ids[1])?,
            _ => 0,
        };
        Some(Timing { start, end, correlation, dispatch })
    }
}

/// The part of an activity that repeats.
pub struct Shape {
    pub thread: Option<u32>,
    pub work: Work,
}

impl Shape {
    /// The number that the writer gave a kernel's symbol, which stands in the place of its dispatch.
    /// Version 1 has none.
    pub fn symbol(&self) -> Option<u32> {
        let Work::Kernel(kernel) = self.work else { return None };
        u32::try_from(kernel.dispatch).ok().filter(|&number| number != 0)
    }
}

/// The part that does not.
#[derive(Clone, Copy)]
pub struct Timing {
    pub start: u64,
    pub end: u64,
    pub correlation: u64,
    pub dispatch: u64,
}

impl Timing {
    /// Work that has no times is an instant, at its submission.
    #[inline]
    pub fn span(self) -> Span {
        Span::new(self.start, self.end.max(self.start))
    }

    pub fn apply(self, &Shape { thread, mut work }: &Shape) -> Activity {
        let Timing { start, end, correlation, dispatch } = self;
        if let Work::Kernel(kernel) = &mut work {
            kernel.dispatch = dispatch;
        }
        Activity { start, end, correlation, thread, work }
    }
}

#[inline]
fn take(column: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *column.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[inline]
fn take_difference(column: &mut &[u8], last: &mut u64) -> Option<u64> {
    let zigzag = take(column)?;
    *last = last.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
    Some(*last)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use wavetap_wire::activity::Kernel;

    use super::*;

    fn payload(fill: impl FnOnce(&mut Encoder)) -> Vec<u8> {
        let mut encoder = Encoder::new(Header::new(Stream::Steps, 0, 0, 0));
        fill(&mut encoder);
        encoder.parts().concat()
    }

    fn any_step() -> impl Strategy<Value = Step> {
        (1..=8u8, any::<(u16, u32, u64, u64)>()).prop_map(|(kind, (scope, name, time, id))| {
            let kind = StepKind::from_byte(kind).unwrap();
            Step { kind, scope, name: if kind.begins() { name } else { 0 }, time, id }
        })
    }

    fn any_activity() -> impl Strategy<Value = Activity> {
        any::<([u64; 3], Option<u32>, Option<(u64, [u64; 3])>)>().prop_map(
            |([start, end, correlation], thread, kernel)| {
                let kernel =
                    kernel.map(|(dispatch, grid)| Kernel { dispatch, grid, ..Kernel::default() });
                Activity {
                    start,
                    end,
                    correlation,
                    thread,
                    work: kernel.map_or(Work::Launch, Work::Kernel),
                }
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn steps_come_back(steps in prop::collection::vec(any_step(), 0..50)) {
            let payload = payload(|encoder| encoder.steps(&steps));
            let mut decoder = Decoder::new(&payload);
            prop_assert_eq!(std::iter::from_fn(|| decoder.step()).collect::<Vec<_>>(), steps);
        }

        #[test]
        fn activities_come_back(
            few in prop::collection::vec(any_activity(), 4),
            order in prop::collection::vec(0..4usize, 0..80),
        ) {
            let activities = Vec::from_iter(order.into_iter().map(|which| few[which]));
            let payload = payload(|encoder| activities.iter().for_each(|each| encoder.activity(each, 1)));
            let (shapes, uses) = Decoder::new(&payload).activities();
            prop_assert!(shapes.len() <= few.len());
            let read = uses.into_iter().map(|(shape, timing)| timing.apply(&shapes[shape]));
            prop_assert_eq!(Vec::from_iter(read), activities);
        }

        #[test]
        fn any_bytes_end_in_time(length in 0..100u32, bytes in prop::collection::vec(0..12u8, 0..200)) {
            let payload = [&length.to_le_bytes(), &bytes[..]].concat();
            let mut steps = Decoder::new(&payload);
            let mut activities = Decoder::new(&payload);
            prop_assert!(std::iter::from_fn(|| steps.step()).count() <= bytes.len());
            prop_assert!(activities.activities().1.len() <= bytes.len());
        }
    }
}
