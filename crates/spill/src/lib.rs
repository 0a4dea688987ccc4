//! Sorts more records than fit in memory, and keeps [`Blob`]s of bytes that may not fit either.
//!
//! Sources give their events in no set order, and some formats and analyses need them by time.
//! What does not fit goes to a nameless file in `TMPDIR`, in sorted runs that are merged as they
//! are read back.
//!
//! ```
//! let mut sorter = wavetap_spill::Sorter::new();
//! sorter.push([20], b"later")?;
//! sorter.push([10], b"sooner")?;
//! assert_eq!(sorter.finish()?.pop()?, Some(([10], &b"sooner"[..])));
//! # Ok::<(), wavetap_model::Error>(())
//! ```

#![forbid(unsafe_code)]

mod blob;
mod merge;
mod records;

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{env, mem, vec};

use wavetap_model::{Error, Result};

pub use blob::Blob;
use merge::Merge;
pub use records::{RecordSorter, SortedRecords};

/// Of one run. Another fills while that is sorted and written.
const RUN_BYTES: usize = 8 << 20;

/// Orders records by a key of `N` words. Those with equal keys stay in the order of their coming.
pub struct Sorter<const N: usize> {
    memory: usize,
    filling: Buffer<N>,
    /// Gives back its buffer, emptied, and where its run ends.
    writing: Option<JoinHandle<io::Result<(Buffer<N>, u64)>>>,
    file: Option<Arc<File>>,
    /// Where each run ends in the file.
    ends: Vec<u64>,
}

#[derive(Default)]
struct Buffer<const N: usize> {
    entries: Vec<IndexEntry<N>>,
    bytes: Vec<u8>,
}

impl<const N: usize> Buffer<N> {
    /// Events come nearly in order, which this sort is quick to notice.
    fn sort(&mut self) {
        self.entries.sort_by_key(|entry| entry.key);
    }

    fn write(mut self, file: &File) -> io::Result<(Self, u64)> {
        let mut out = BufWriter::with_capacity(1 << 18, file);
        self.sort();
        for entry in self.entries.drain(..) {
            out.write_all(bytemuck::cast_slice(&entry.key))?;
            out.write_all(&entry.length.to_ne_bytes())?;
            out.write_all(entry.record(&self.bytes))?;
        }
        self.bytes.clear();
        Ok((self, out.stream_position()?))
    }
}

struct IndexEntry<const N: usize> {
    key: [u64; N],
    start: u32,
    length: u32,
}

impl<const N: usize> IndexEntry<N> {
    fn record<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start as usize..][..self.length as usize]
    }
}

impl<const N: usize> Default for Sorter<N> {
    fn default() -> Self {
        Sorter::new()
    }
}

impl<const N: usize> Sorter<N> {
    pub fn new() -> Self {
        Sorter::with_memory(RUN_BYTES)
    }

    /// One that spills whenever it holds `memory` bytes.
    pub fn with_memory(memory: usize) -> Self {
        Sorter { memory, filling: Buffer::default(), writing: None, file: None, ends: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, key: [u64; N], record: &[u8]) -> Result<()> {
        self.push_with(key, |bytes| bytes.extend_from_slice(record))
    }

    /// The record is what `append` adds to the bytes that it is given.
    #[inline]
    pub fn push_with(&mut self, key: [u64; N], append: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let Buffer { entries, bytes } = &mut self.filling;
        let start = bytes.len();
        append(bytes);
        entries.push(IndexEntry { key, start: start as u32, length: (bytes.len() - start) as u32 });
        if bytes.len() + size_of_val(&**entries) >= self.memory {
            self.spill().map_err(in_temporary_folder)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sorted<N>> {
        if self.file.is_none() {
            self.filling.sort();
            let Buffer { entries, bytes } = self.filling;
            return Ok(Sorted(Store::Memory(entries.into_iter(), bytes)));
        }
        self.merge().map(|merge| Sorted(Store::File(merge))).map_err(in_temporary_folder)
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file.clone(),
            None => self.file.insert(tempfile::tempfile()?.into()).clone(),
        };
        let empty = self.wait()?;
        let full = mem::replace(&mut self.filling, empty);
        self.writing = Some(thread::Builder::new().spawn(move || full.write(&file))?);
        Ok(())
    }

    /// Waits for the run that is being written, and gives an empty buffer.
    fn wait(&mut self) -> io::Result<Buffer<N>> {
        let Some(writing) = self.writing.take() else { return Ok(Buffer::default()) };
        let (buffer, end) = writing.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        self.ends.push(end);
        Ok(buffer)
    }

    fn merge(mut self) -> io::Result<Merge<N>> {
        self.spill()?;
        self.wait()?;
        let file = self.file.expect("it has just spilled");
        Merge::new(file, &self.ends, self.memory)
    }
}

fn in_temporary_folder(error: io::Error) -> Error {
    let cause = format!("can't sort here ({error}). Set TMPDIR to a folder with more room");
    Error::new(&env::temp_dir(), cause)
}

/// The records, from the least key up.
pub struct Sorted<const N: usize>(Store<N>);

enum Store<const N: usize> {
    Memory(vec::IntoIter<IndexEntry<N>>, Vec<u8>),
    File(Merge<N>),
}

impl<const N: usize> Sorted<N> {
    #[inline]
    pub fn pop(&mut self) -> Result<Option<([u64; N], &[u8])>> {
        match &mut self.0 {
            Store::Memory(entries, bytes) => {
                Ok(entries.next().map(|entry| (entry.key, entry.record(bytes))))
            }
            Store::File(merge) => merge.pop().map_err(in_temporary_folder),
        }
    }
}
