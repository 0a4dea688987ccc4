//! Lays events out in rows, one process at a time.

mod drawing;
mod places;
mod slices;

use std::ops::Range;

use foldhash::HashMap;
use serde::Serialize;
use wavetap_model::{Correlation, Process, Result, Span};
use wavetap_spill::Sorter;

pub use self::places::{Layer, Place};
use self::slices::{Slice, Slices};
use crate::names::clipped;

/// Of a process's devices, and again of its threads.
const MOST_TRACKS: usize = 256;
const MOST_LEVELS: usize = 64;
const MOST_ROWS: usize = 30_000;
const MOST_DETAILS: usize = 30_000;

/// An event, but for its times.
pub struct Entry {
    pub place: Place,
    pub name: u32,
    pub detail: Option<Detail>,
    pub correlation: Option<Correlation>,
}

impl Entry {
    pub fn new(place: Place, name: u32) -> Entry {
        Entry { place, name, detail: None, correlation: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    /// A kernel's grid and workgroup.
    Shape(([u64; 3], [u32; 3])),
    Bytes(u64),
    Unfinished,
}

pub struct Timeline {
    slices: Slices,
    groups: Vec<Group>,
    /// Of the process that is being read, if that is to be drawn.
    unsorted: Option<Unsorted>,
    /// Numbered from 1.
    details: HashMap<Detail, u32>,
    /// How many events found no track or row.
    left_out: u64,
    clock_note: Option<&'static str>,
}

/// The tracks of one process.
struct Group {
    /// Its position in the analysis.
    process: usize,
    label: String,
    /// From its clock to the page's.
    offset: i128,
    tracks: Vec<Track>,
}

struct Track {
    place: Place,
    owner: String,
    name: String,
    rows: Range<usize>,
}

struct Unsorted {
    group: Group,
    /// By track and start, and from the longest.
    events: Sorter<3>,
    numbers: HashMap<Place, u64>,
    /// How many tracks are of devices, and how many of threads.
    counts: [usize; 2],
}

impl Timeline {
    pub fn new(most_slices: usize, clock_note: Option<&'static str>) -> Timeline {
        let (groups, unsorted, details, left_out) = Default::default();
        let slices = Slices::new(most_slices);
        Timeline { slices, groups, unsorted, details, left_out, clock_note }
    }

    pub fn begin(&mut self, process: usize, label: &str, offset: i128) {
        let group = Group { process, label: clipped(label), offset, tracks: Vec::new() };
        let (events, numbers, counts) = Default::default();
        self.unsorted = Some(Unsorted { group, events, numbers, counts });
    }

    /// Does nothing unless a process has begun.
    pub fn add(&mut self, span: Span, entry: Entry) -> Result<()> {
        let Some(unsorted) = &mut self.unsorted else { return Ok(()) };
        let Some(track) = unsorted.track(entry.place) else {
            self.left_out += 1;
            return Ok(());
        };
        let next = self.details.len() + 1;
        let detail = entry.detail.and_then(|detail| match next <= MOST_DETAILS {
            true => Some(*self.details.entry(detail).or_insert(next as u32)),
            false => self.details.get(&detail).copied(),
        });
        let labels = u64::from(entry.name) << 32 | u64::from(detail.unwrap_or(0));
        let record = [labels, entry.correlation.map_or(0, |it| it.0.wrapping_add(1))];
        let key = [track, span.start.0, !span.end.max(span.start).0];
        unsorted.events.push(key, bytemuck::bytes_of(&record))
    }

    pub fn end(&mut self, process: &Process) -> Result<()> {
        let Some(Unsorted { mut group, events, numbers, .. }) = self.unsorted.take() else {
            return Ok(());
        };
        let places = HashMap::from_iter(numbers.into_iter().map(|(place, at)| (at, place)));
        let (mut events, mut last_track) = (events.finish()?, None);
        while let Some(([track, start, end], record)) = events.pop()? {
            if last_track.replace(track) != Some(track) {
                let (place, next) = (places[&track], self.slices.rows.len());
                let (owner, name) = (place.owner(process), place.name(process));
                group.tracks.push(Track { place, owner, name, rows: next..next });
            }
            let rows = &mut group.tracks.last_mut().expect("one was just added").rows;
            match self.free_row(rows, start) {
                Some(row) => self.slices.push(row, slice(start..!end, record)),
                None => self.left_out += 1,
            }
        }
        group.tracks.retain(|track| !track.rows.is_empty());
        group.tracks.sort_by_key(|track| track.place);
        self.groups.push(group);
        Ok(())
    }

    /// The first of a track's rows that is free at `start`. So what nests goes below its parent.
    fn free_row(&mut self, rows: &mut Range<usize>, start: u64) -> Option<usize> {
        let all = &mut self.slices.rows;
        let free = rows.clone().find(|&row| all[row].last().is_none_or(|last| last.end <= start));
        if free.is_some() || rows.len() == MOST_LEVELS || all.len() == MOST_ROWS {
            return free;
        }
        all.push(Vec::new());
        rows.end += 1;
        Some(rows.end - 1)
    }

    /// Merges more events. False if there are no more to merge.
    pub fn shrink(&mut self) -> bool {
        self.slices.shrink()
    }
}

impl Unsorted {
    fn track(&mut self, place: Place) -> Option<u64> {
        let (known, next) = (self.numbers.get(&place).copied(), self.numbers.len() as u64);
        let count = &mut self.counts[usize::from(place.is_thread())];
        if known.is_some() || *count == MOST_TRACKS {
            return known;
        }
        *count += 1;
        self.numbers.insert(place, next);
        Some(next)
    }
}

fn slice(Range { start, end }: Range<u64>, record: &[u8]) -> Slice {
    let [labels, correlation]: [u64; 2] = bytemuck::pod_read_unaligned(record);
    Slice {
        start,
        end,
        count: 1,
        busy: end - start,
        longest: end - start,
        name: (labels >> 32) as u32,
        detail: labels as u32,
        correlation: correlation.checked_sub(1).map(Correlation),
    }
}
