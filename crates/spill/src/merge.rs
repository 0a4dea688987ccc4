//! Merges the sorted runs of a file.
//!
//! In a run, each record is its key, its length in four bytes, and its bytes.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

pub struct Merge<const N: usize> {
    file: Arc<File>,
    runs: Vec<Run>,
    /// The next key of each run that has one.
    heads: BinaryHeap<Reverse<([u64; N], usize)>>,
}

impl<const N: usize> Merge<N> {
    const KEY_BYTES: usize = 8 * N;

    /// `ends` are where the runs end, and `memory` is shared among their buffers.
    pub fn new(file: Arc<File>, ends: &[u64], memory: usize) -> io::Result<Merge<N>> {
        let read_bytes = (memory / ends.len()).clamp(4 << 10, 256 << 10);
        let mut merge = Merge { file, runs: Vec::new(), heads: BinaryHeap::new() };
        for (&start, &end) in [0].iter().chain(ends).zip(ends) {
            let mut run = Run { unread: start..end, buffer: Vec::new(), at: 0, read_bytes };
            let first = run.peek(&merge.file, Self::KEY_BYTES)?;
            merge.heads.extend(key(first).map(|key| Reverse((key, merge.runs.len()))));
            merge.runs.push(run);
        }
        Ok(merge)
    }

    #[inline]
    pub fn pop(&mut self) -> io::Result<Option<([u64; N], &[u8])>> {
        let Some(mut head) = self.heads.peek_mut() else { return Ok(None) };
        let Reverse((least, number)) = *head;
        let run = &mut self.runs[number];
        let start = Self::KEY_BYTES + 4;
        let length = &run.peek(&self.file, start)?[Self::KEY_BYTES..start];
        let end = start + bytemuck::pod_read_unaligned::<u32>(length) as usize;
        match key(&run.peek(&self.file, end + Self::KEY_BYTES)?[end..]) {
            Some(next) => *head = Reverse((next, number)),
            None => drop(PeekMut::pop(head)),
        }
        run.at += end;
        Ok(Some((least, &run.buffer[run.at - end + start..run.at])))
    }
}

/// The key that `bytes` start with, unless they are too few.
#[inline]
fn key<const N: usize>(bytes: &[u8]) -> Option<[u64; N]> {
    let words = bytes.as_chunks().0.first_chunk::<N>()?;
    Some(words.map(u64::from_ne_bytes))
}

/// What is left of one run. Records are handed out straight from its buffer.
struct Run {
    /// In the file.
    unread: Range<u64>,
    buffer: Vec<u8>,
    /// How much of the buffer has been handed out.
    at: usize,
    read_bytes: usize,
}

impl Run {
    /// What comes next: at least `wanted` bytes, unless the run has fewer.
    #[inline]
    fn peek(&mut self, file: &File, wanted: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.at < wanted {
            self.refill(file, wanted)?;
        }
        Ok(&self.buffer[self.at..])
    }

    #[cold]
    fn refill(&mut self, file: &File, wanted: usize) -> io::Result<()> {
        self.buffer.drain(..self.at);
        self.at = 0;
        let kept = self.buffer.len();
        let left = self.unread.end - self.unread.start;
        let more = left.min((wanted.max(self.read_bytes) - kept) as u64);
        self.buffer.resize(kept + more as usize, 0);
        file.read_exact_at(&mut self.buffer[kept..], self.unread.start)?;
        self.unread.start += more;
        Ok(())
    }
}
