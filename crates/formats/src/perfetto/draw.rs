//! From records, in order of time, to packets.
//!
//! A slice's end is written right after its beginning, as rocprofv3 writes it. Perfetto sorts
//! packets by time and keeps the order of equal ones, which puts the ends right. So nothing is
//! pending between records, and a file can be cut after any.

use std::mem;

use wavetap_model::{Name, Result, Span};
use wavetap_spill::Sorted;

use super::annotations;
use super::counters::{Change, Counters, GAP};
use super::file::Files;
use super::proto::event::{self, Type};
use super::proto::{Message, interned, packet};
use super::record::{Record, SliceHead};
use super::tracks::{NOTES, Track};
use crate::timeline;

/// Writes the sorted records as packets.
pub struct Drawing {
    /// The packets that every file starts with.
    header: Vec<u8>,
    notes: Vec<String>,
    tracks: Vec<Track>,
    counters: Counters,
    names: Vec<Name>,
    /// Which of those the present file has interned.
    interned: Vec<bool>,
}

impl Drawing {
    pub fn new(
        header: Vec<u8>,
        notes: Vec<String>,
        tracks: Vec<Track>,
        names: Vec<Name>,
    ) -> Drawing {
        let interned = vec![false; names.len()];
        Drawing { header, notes, tracks, counters: Counters::default(), names, interned }
    }

    pub fn write(mut self, mut records: Sorted<2>, files: &mut Files) -> Result<()> {
        let mut latest = None;
        while let Some((key @ [time, _], record)) = records.pop()? {
            if latest.replace(time).is_none_or(|latest| latest < time && files.is_full()) {
                files.begin(|out| self.begin_file(time, out))?;
            }
            let out = files.buffer()?;
            match Record::read(record) {
                Record::Slice(slice, fields) => self.slice(slice, timeline::span(key), fields, out),
                Record::Change(Change::Gap { track }) => out.packet(|out| {
                    out.event(time, self.tracks[track as usize].uuid, Type::Counter, |out| {
                        out.uint(event::COUNTER_VALUE, 0_u64);
                        out.text(event::NAME, GAP);
                    });
                }),
                Record::Change(change) => self.counters.apply(change, |track, value| {
                    counter(&self.tracks[track as usize], time, value, out);
                }),
            }
        }
        if latest.is_none() {
            files.begin(|out| self.begin_file(0, out))?;
        }
        Ok(())
    }

    /// Says again all that a file needs to be read by itself.
    fn begin_file(&mut self, time: u64, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.header);
        self.interned.fill(false);
        self.tracks.iter_mut().for_each(|track| track.extra_lanes = 0);
        for (track, value) in self.counters.values() {
            counter(&self.tracks[track as usize], time, value, out);
        }
        for note in &self.notes {
            out.packet(|out| {
                out.event(time, NOTES, Type::Instant, |out| {
                    out.text(event::CATEGORY, "wavetap");
                    out.text(event::NAME, note);
                });
            });
        }
    }

    #[inline]
    fn slice(&mut self, slice: SliceHead, span: Span, fields: &[u8], out: &mut Vec<u8>) {
        let SliceHead { track, name, instant } = slice;
        let track = &mut self.tracks[track as usize];
        let lane = track.lane(span, out);
        out.packet(|out| {
            out.uint(packet::SEQUENCE_FLAGS, packet::NEEDS_STATE);
            if let Some(iid) = name
                && !mem::replace(&mut self.interned[iid as usize - 1], true)
            {
                let text = &self.names[iid as usize - 1];
                out.message(packet::INTERNED_DATA, |out| {
                    out.intern(interned::EVENT_NAMES, iid, text)
                });
            }
            out.event(
                span.start.0,
                lane,
                if instant { Type::Instant } else { Type::Begin },
                |out| {
                    if let Some(iid) = name {
                        out.uint(event::NAME_IID, iid);
                    }
                    annotations::times(track.shift.undo(span), out);
                    out.extend_from_slice(fields);
                },
            );
        });
        if !instant {
            out.packet(|out| out.event(span.end.0, lane, Type::End, |_| {}));
        }
    }
}

fn counter(track: &Track, time: u64, value: f64, out: &mut Vec<u8>) {
    out.packet(|out| {
        out.event(time, track.uuid, Type::Counter, |out| match value as i64 {
            whole if whole as f64 == value => out.uint(event::COUNTER_VALUE, whole as u64),
            _ => out.double(event::DOUBLE_COUNTER_VALUE, value),
        });
    });
}
