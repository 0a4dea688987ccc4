//! Lays events out in rows, one process at a time.

mod drawing;
mod places;
mod slices;

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use serde::Serialize;
use wavetap_model::{Correlation, Process, Result, Span};
use wavetap_spill::Sorter;

use self::places::Load;
pub use self::places::{Layer, TrackKey};
use self::slices::{Slice, Slices};
use crate::names::clipped;

const MOST_LEVELS: usize = 256;
const MOST_ROWS: usize = 30_000;
const MOST_DETAILS: usize = 30_000;

/// An event, but for its times.
pub struct TimelineEvent {
    pub place: TrackKey,
    pub name: u32,
    pub detail: Option<Detail>,
    pub correlation: Option<Correlation>,
}

impl TimelineEvent {
    pub fn new(place: TrackKey, name: u32) -> TimelineEvent {
        TimelineEvent { place, name, detail: None, correlation: None }
    }
}

/// What the page says of an event besides its name and times.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    /// A kernel's grid and workgroup.
    Shape(([u64; 3], [u32; 3])),
    Bytes(u64),
    Unfinished,
}

/// The timeline, as it is gathered.
pub struct Timeline {
    slices: Slices,
    groups: Vec<Group>,
    /// Of the process that is being read, if that is to be drawn.
    unsorted: Option<Unsorted>,
    /// Numbered from 1.
    details: HashMap<Detail, u32>,
    /// How many events found no row.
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
    tracks: BTreeMap<TrackKey, Track>,
}

struct Track {
    owner: String,
    name: String,
    /// Positions in [`Slices::rows`].
    rows: Vec<usize>,
}

struct Unsorted {
    group: Group,
    /// By start, and from the longest.
    events: Sorter<2>,
    places: Vec<(TrackKey, Load)>,
    numbers: HashMap<TrackKey, usize>,
}

impl Timeline {
    pub fn new(most_slices: usize, clock_note: Option<&'static str>) -> Timeline {
        let (groups, unsorted, details, left_out) = Default::default();
        let slices = Slices::new(most_slices);
        Timeline { slices, groups, unsorted, details, left_out, clock_note }
    }

    pub fn begin(&mut self, process: usize, label: &str, offset: i128) {
        let group = Group { process, label: clipped(label), offset, tracks: BTreeMap::new() };
        let (events, places, numbers) = Default::default();
        self.unsorted = Some(Unsorted { group, events, places, numbers });
    }

    /// Does nothing unless a process has begun.
    pub fn add(&mut self, span: Span, entry: TimelineEvent) -> Result<()> {
        let Some(Unsorted { events, places, numbers, .. }) = &mut self.unsorted else {
            return Ok(());
        };
        let place = *numbers.entry(entry.place).or_insert_with(|| {
            places.push((entry.place, Load::default()));
            places.len() - 1
        });
        places[place].1.count += 1;
        places[place].1.nanos += u128::from(span.nanos());

        let next = self.details.len() + 1;
        let detail = entry.detail.and_then(|detail| match next <= MOST_DETAILS {
            true => Some(*self.details.entry(detail).or_insert(next as u32)),
            false => self.details.get(&detail).copied(),
        });
        let record = Record {
            correlation: entry.correlation.unwrap_or_default().0,
            has_correlation: entry.correlation.is_some().into(),
            place: place as u32,
            name: entry.name,
            detail: detail.unwrap_or(0),
        };
        events.push([span.start.0, !span.end.max(span.start).0], bytemuck::bytes_of(&record))
    }

    pub fn end(&mut self, process: &Process) -> Result<()> {
        let Some(Unsorted { mut group, events, places, .. }) = self.unsorted.take() else {
            return Ok(());
        };
        let mut events = events.finish()?;
        let tracks = places::tracks(&places);
        while let Some(([start, end], record)) = events.pop()? {
            let record: Record = bytemuck::pod_read_unaligned(record);
            let track =
                group.tracks.entry(tracks[record.place as usize]).or_insert_with_key(|it| Track {
                    owner: it.owner(process),
                    name: it.name(process),
                    rows: Vec::new(),
                });
            let id = places[record.place as usize].0.id();
            match self.free_row(&mut track.rows, start) {
                Some(row) => self.slices.push(row, record.slice(start, !end, id)),
                None => self.left_out += 1,
            }
        }
        group.tracks.retain(|_, track| !track.rows.is_empty());
        self.groups.push(group);
        Ok(())
    }

    /// The first of a track's rows that is free at `start`. So what nests goes below its parent.
    fn free_row(&mut self, rows: &mut Vec<usize>, start: u64) -> Option<usize> {
        let all = &mut self.slices.rows;
        let free = rows.iter().find(|&&row| all[row].last().is_none_or(|last| last.end <= start));
        if free.is_some() || rows.len() == MOST_LEVELS || all.len() == MOST_ROWS {
            return free.copied();
        }
        rows.push(all.len());
        all.push(Vec::new());
        rows.last().copied()
    }

    /// Merges more events. False if there are no more to merge.
    pub fn shrink(&mut self) -> bool {
        self.slices.shrink()
    }
}

/// An [`TimelineEvent`] while it is sorted.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    correlation: u64,
    has_correlation: u32,
    place: u32,
    name: u32,
    detail: u32,
}

impl Record {
    fn slice(self, start: u64, end: u64, id: u32) -> Slice {
        let (Record { name, detail, .. }, busy) = (self, end - start);
        let correlation = (self.has_correlation != 0).then_some(Correlation(self.correlation));
        Slice { start, end, count: 1, busy, longest: busy, name, detail, id, correlation }
    }
}
