//! The timeline as the page takes it. Rows are columns of small differences, which compress well.

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use wavetap_model::Correlation;

use super::slices::Slice;
use super::{Detail, Group, Timeline, Track, TrackKey};

/// The finished timeline.
#[derive(Serialize)]
pub struct Drawing<'a> {
    groups: Vec<DrawnGroup<'a>>,
    details: Vec<Option<Detail>>,
    grain: Option<u64>,
    left_out: u64,
    clock_note: Option<&'static str>,
    /// Where the timeline's zero is on the page's clock. As text, since it has too many digits for
    /// JavaScript's numbers.
    origin: String,
}

#[derive(Serialize)]
struct DrawnGroup<'a> {
    process: usize,
    label: &'a str,
    /// The same, on the process's own clock.
    origin: String,
    tracks: Vec<DrawnTrack<'a>>,
}

#[derive(Serialize)]
struct DrawnTrack<'a> {
    owner: &'a str,
    name: &'a str,
    is_thread: bool,
    sharers: Option<&'static str>,
    rows: Vec<Row>,
}

#[derive(Default, Serialize)]
struct Row {
    /// From the end of the slice before.
    gaps: Vec<u64>,
    lengths: Vec<u64>,
    names: Vec<u32>,
    counts: Vec<u64>,
    /// Only on a shared track.
    ids: Vec<u32>,
    /// Only merged slices have this, and only single ones the next two.
    busy: Vec<u64>,
    details: Vec<u32>,
    /// A call and its work have the same link. This is 0 for none, or else the change from the
    /// row's last link, with 1 added unless that is negative.
    links: Vec<i64>,
}

impl Timeline {
    pub fn drawing(&self) -> Drawing<'_> {
        let first = |group: &Group| {
            let starts = self.rows(group.tracks.values()).map(|row| row[0].start);
            Some(i128::from(starts.min()?) + group.offset)
        };
        let origin = self.groups.iter().filter_map(first).min().unwrap_or(0);
        let mut details = vec![None; self.details.len() + 1];
        self.details.iter().for_each(|(&detail, &at)| details[at as usize] = Some(detail));
        Drawing {
            groups: self.groups.iter().map(|it| self.group(it, origin - it.offset)).collect(),
            details,
            grain: self.slices.grain,
            left_out: self.left_out,
            clock_note: self.clock_note,
            origin: origin.to_string(),
        }
    }

    fn rows<'a>(
        &'a self,
        tracks: impl IntoIterator<Item = &'a Track>,
    ) -> impl Iterator<Item = &'a Vec<Slice>> {
        tracks.into_iter().flat_map(|track| &track.rows).map(|&row| &self.slices.rows[row])
    }

    fn group<'a>(&self, group: &'a Group, origin: i128) -> DrawnGroup<'a> {
        let links = self.links(group);
        let track = |(place, track): (&TrackKey, &'a Track)| DrawnTrack {
            owner: &track.owner,
            name: &track.name,
            is_thread: place.is_thread(),
            sharers: place.sharers(),
            rows: self
                .rows([track])
                .map(|slices| Row::of(slices, *place, origin, &links))
                .collect(),
        };
        let (process, label) = (group.process, &group.label);
        let tracks = group.tracks.iter().map(track).collect();
        DrawnGroup { process, label, origin: origin.to_string(), tracks }
    }

    /// Numbers, from 1, the correlations whose call and work both have slices of their own.
    fn links(&self, group: &Group) -> HashMap<Correlation, i64> {
        let side = |is_thread| {
            let tracks = group.tracks.iter().filter(move |it| it.0.is_thread() == is_thread);
            self.rows(tracks.map(|it| it.1)).flatten().filter_map(|slice| slice.correlation)
        };
        let work = HashSet::from_iter(side(false));
        let mut both = Vec::from_iter(side(true).filter(|call| work.contains(call)));
        both.sort_unstable();
        both.into_iter().zip(1..).collect()
    }
}

impl Row {
    fn of(
        slices: &[Slice],
        place: TrackKey,
        origin: i128,
        links: &HashMap<Correlation, i64>,
    ) -> Row {
        let mut row = Row::default();
        let mut end = origin;
        let mut last_link = 0;
        for slice in slices {
            row.gaps.push((i128::from(slice.start) - end).try_into().unwrap_or(u64::MAX));
            row.lengths.push(slice.end - slice.start);
            row.names.push(slice.name);
            row.counts.push(slice.count);
            row.ids.extend(place.sharers().map(|_| slice.id));
            end = slice.end.into();
            if slice.count > 1 {
                row.busy.push(slice.busy);
                continue;
            }
            row.details.push(slice.detail);
            row.links.push(slice.correlation.and_then(|it| links.get(&it)).map_or(0, |&link| {
                let change = link - std::mem::replace(&mut last_link, link);
                change + i64::from(change >= 0)
            }));
        }
        row
    }
}
