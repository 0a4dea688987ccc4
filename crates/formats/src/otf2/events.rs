//! The files of one location.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use bytemuck::{Pod, Zeroable};
use wavetap_model::{At, Result, Span, Time};

use super::archive::Archive;
use super::definitions::{self, CATEGORY_ATTRIBUTE, DURATION_ATTRIBUTE, STRING_TYPE, UINT64_TYPE};
use super::encoding::{Chunks, Encode};

/// The least that OTF2 allows. Readers keep a chunk in memory for every location.
pub const CHUNK_BYTES: usize = 256 << 10;

const TIMESTAMP: u8 = 5;
const ATTRIBUTE_LIST: u8 = 6;
const ENTER: u8 = 12;
const LEAVE: u8 = 13;

/// A stay in a region, by the ids of that and of its category's string.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Visit {
    pub region: u32,
    pub category: u32,
}

/// Writes the events of one location.
pub struct EventFile {
    chunks: Chunks<File>,
    /// The archive's folder, for errors to name.
    folder: PathBuf,
    /// The regions that have been entered, with when they are left.
    open: Vec<(Time, u32)>,
}

impl EventFile {
    pub fn create(archive: &Archive, location: u32) -> Result<EventFile> {
        let folder = archive.folder().to_owned();
        // All definitions are global, but readers look for a file of local ones.
        let local = archive.file(location, "def")?;
        Chunks::new(local, definitions::CHUNK_BYTES).finish().at(&folder)?;
        let chunks = Chunks::new(archive.file(location, "evt")?, CHUNK_BYTES);
        Ok(EventFile { chunks, folder, open: Vec::new() })
    }

    /// Visits must nest, and come in the order of their [key](crate::timeline::key).
    pub fn visit(&mut self, span: Span, visit: Visit) -> Result<()> {
        self.enter(span, visit, None)
    }

    /// A visit of no length, with the length of `span` as an attribute. These need not nest.
    pub fn instant(&mut self, span: Span, visit: Visit) -> Result<()> {
        self.enter(Span { end: span.start, ..span }, visit, Some(span.nanos()))
    }

    fn enter(&mut self, span: Span, visit: Visit, duration: Option<u64>) -> Result<()> {
        self.leave_until(span.start).at(&self.folder)?;
        self.open.push((span.end, visit.region));
        self.event(span.start, |out| {
            out.record(ATTRIBUTE_LIST, |out| {
                out.uint32(1 + u32::from(duration.is_some()));
                out.uint32(CATEGORY_ATTRIBUTE);
                out.push(STRING_TYPE);
                out.uint32(visit.category);
                if let Some(duration) = duration {
                    out.uint32(DURATION_ATTRIBUTE);
                    out.push(UINT64_TYPE);
                    out.uint64(duration);
                }
            });
            out.push(ENTER);
            out.uint32(visit.region);
        })
        .at(&self.folder)
    }

    /// Returns the number of events.
    pub fn finish(mut self) -> Result<u64> {
        self.leave_until(Time(u64::MAX)).at(&self.folder)?;
        let events = self.chunks.events;
        self.chunks.finish().at(&self.folder)?;
        Ok(events)
    }

    fn leave_until(&mut self, time: Time) -> io::Result<()> {
        while let Some((end, region)) = self.open.pop_if(|(end, _)| *end <= time) {
            self.event(end, |out| {
                out.push(LEAVE);
                out.uint32(region);
            })?;
        }
        Ok(())
    }

    fn event(&mut self, time: Time, records: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        self.chunks.append(|out| {
            out.push(TIMESTAMP);
            out.extend(time.0.to_le_bytes());
            records(out);
        })?;
        self.chunks.events += 1;
        Ok(())
    }
}
