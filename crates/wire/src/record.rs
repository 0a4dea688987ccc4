//! How records lie in a ring.
//!
//! A record is a whole number of 64-bit words. The low 16 bits of the first say what it is, and are
//! never zero.
//!
//! ```text
//!            bits 0-15  16-31   32-63     then
//! step       1 to 8     scope   slot      time, id
//! thread     0x80               tid
//! name       0x81       slot    length    the text, padded with zeroes
//! activity   0x82               length    postcard, padded
//! metadata   0x83               length    postcard, padded
//! detail     0x84               length    postcard, padded
//! measure    0x85               length    postcard, padded
//! ```
//!
//! Each ring has a table of names that the writer fills in order. Defining slot 0 empties it.

use crate::counters::Measure;
use crate::{Activity, Detail, Metadata, Step, StepKind};

/// The slots of a ring's name table.
pub const MAX_NAMES: usize = 4096;
/// The text that a ring's name table may hold.
pub const NAME_TABLE_BYTES: usize = 1 << 20;
/// Longer names are cut.
pub const MAX_NAME_BYTES: usize = 200 << 10;

const THREAD: u8 = 0x80;
const NAME: u8 = 0x81;
const ACTIVITY: u8 = 0x82;
const METADATA: u8 = 0x83;
const DETAIL: u8 = 0x84;
const MEASURE: u8 = 0x85;

/// One record of a ring.
#[derive(Clone, Debug, PartialEq)]
pub enum Record<'a> {
    Step(Step),
    /// The steps that follow are this thread's. A ring outlives its thread and passes to another.
    Thread(u32),
    Name {
        slot: u16,
        text: &'a [u8],
    },
    /// See [`Record::activity`]. Left packed so that a `Record` stays small.
    Activity(&'a [u8]),
    Metadata(&'a [u8]),
    Detail(&'a [u8]),
    Measure(&'a [u8]),
}

/// What kept and lost events are counted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Marker,
    Call,
    Kernel,
    Transfer,
    Allocation,
    Graph,
    /// Those that are kept are barriers. Those that are lost may also be any record of a thread
    /// that could not write at all.
    Other,
    GraphLaunch,
    Paging,
    /// One counter over one kernel.
    Counter,
    Reading,
    Sample,
    Slice,
}

/// Indexed by [`Class`].
pub type Counts<T> = [T; Class::Slice as usize + 1];

impl Record<'_> {
    pub fn activity(packed: &[u8]) -> Option<Activity> {
        postcard::from_bytes(packed).ok()
    }

    pub fn detail(packed: &[u8]) -> Option<Detail<'_>> {
        postcard::from_bytes(packed).ok()
    }

    pub fn measure(packed: &[u8]) -> Option<Measure> {
        postcard::from_bytes(packed).ok()
    }

    pub fn metadata(packed: &[u8]) -> Option<Metadata> {
        postcard::from_bytes(packed).ok()
    }
}

/// The first words of each kind of record.
pub mod words {
    use super::*;

    #[inline]
    pub fn step(step: Step) -> [u64; 3] {
        [first(step.kind as u8, step.scope, step.name), step.time, step.id]
    }

    pub fn thread(tid: u32) -> [u64; 1] {
        [first(THREAD, 0, tid)]
    }

    pub fn name(slot: u16, text: &[u8]) -> [u64; 1] {
        [first(NAME, slot, text.len() as u32)]
    }

    pub fn activity(packed: &[u8]) -> [u64; 1] {
        [first(ACTIVITY, 0, packed.len() as u32)]
    }

    pub fn metadata(packed: &[u8]) -> [u64; 1] {
        [first(METADATA, 0, packed.len() as u32)]
    }

    pub fn detail(packed: &[u8]) -> [u64; 1] {
        [first(DETAIL, 0, packed.len() as u32)]
    }

    pub fn measure(packed: &[u8]) -> [u64; 1] {
        [first(MEASURE, 0, packed.len() as u32)]
    }

    #[inline]
    fn first(tag: u8, middle: u16, high: u32) -> u64 {
        u64::from(tag) | u64::from(middle) << 16 | u64::from(high) << 32
    }
}

/// Parses what was drained from a ring, and skips what is not a record.
pub struct Records<'a> {
    rest: &'a [[u8; 8]],
    is_damaged: bool,
}

impl<'a> Records<'a> {
    pub fn new(drained: &'a [[u8; 8]]) -> Records<'a> {
        Records { rest: drained, is_damaged: false }
    }

    /// Whether anything has been skipped, which the program must have written over.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged
    }

    /// Most records are steps, so the next one is most likely three words on.
    #[cold]
    fn skip_damage(&mut self) {
        let after_step = self.rest.get(3..).filter(|rest| parse(rest).is_some());
        self.rest = after_step.unwrap_or(&self.rest[1..]);
        self.is_damaged = true;
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        while !self.rest.is_empty() {
            if let Some((record, rest)) = parse(self.rest) {
                self.rest = rest;
                return Some(record);
            }
            self.skip_damage();
        }
        None
    }
}

/// The first record, and the words after it.
#[inline(always)]
fn parse(words: &[[u8; 8]]) -> Option<(Record<'_>, &[[u8; 8]])> {
    let (first, body) = words.split_first()?;
    let first = u64::from_le_bytes(*first);
    let tag = u8::try_from(first as u16).ok()?;
    let middle = (first >> 16) as u16;
    let high = (first >> 32) as u32;
    if let Some(kind) = StepKind::from_byte(tag) {
        let ([time, id], rest) = body.split_first_chunk()?;
        let time = u64::from_le_bytes(*time);
        let id = u64::from_le_bytes(*id);
        return Some((Record::Step(Step { kind, scope: middle, name: high, time, id }), rest));
    }
    if tag == THREAD {
        return Some((Record::Thread(high), body));
    }
    let (padded, rest) = body.split_at_checked((high as usize).div_ceil(8))?;
    let bytes = &padded.as_flattened()[..high as usize];
    let record = match tag {
        NAME => Record::Name { slot: middle, text: bytes },
        ACTIVITY => Record::Activity(bytes),
        METADATA => Record::Metadata(bytes),
        DETAIL => Record::Detail(bytes),
        MEASURE => Record::Measure(bytes),
        _ => return None,
    };
    Some((record, rest))
}
