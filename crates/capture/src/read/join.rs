//! Finds the calls that made a chunk's work, by correlation.
//!
//! CUPTI's records of device work do not say which thread asked for it. Work arrives soon after its
//! call, so the chunks' bounds narrow the search to a chunk or two, and nothing has to be kept from
//! one chunk of work to the next.

use foldhash::HashMap;
use wavetap_model::{Result, Span};

use super::Part;
use super::file::Reader;
use crate::chunk::Chunk;
use crate::columns::Decoder;
use crate::header::{Bounds, Stream};

/// A process's chunks of calls, in an order that finds a correlation quickly.
pub struct Calls<'a> {
    /// By their lowest correlations, each with the highest of any up to it.
    chunks: Vec<(&'a Chunk, u64)>,
}

/// The thread and the times of the call that made some work.
#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: Option<u32>,
    pub span: Span,
}

impl<'a> Calls<'a> {
    pub fn new(part: &'a Part) -> Calls<'a> {
        let mut chunks: Vec<_> =
            part.chunks.iter().filter(|chunk| chunk.header.is(Stream::Calls)).collect();
        chunks.sort_by_key(|chunk| chunk.header.correlations.low);
        let with_highest = chunks.into_iter().scan(0, |highest, chunk| {
            *highest = chunk.header.correlations.high.max(*highest);
            Some((chunk, *highest))
        });
        Calls { chunks: with_highest.collect() }
    }

    /// The chunks that may have a call with one of these correlations.
    fn chunks_with(&self, correlations: Bounds) -> impl Iterator<Item = &'a Chunk> {
        let Bounds { low, high } = correlations;
        let first = self.chunks.partition_point(|&(_, highest_so_far)| highest_so_far < low);
        let chunks = self.chunks[first..].iter().map(|&(chunk, _)| chunk);
        chunks
            .take_while(move |chunk| chunk.header.correlations.low <= high)
            .filter(move |chunk| chunk.header.correlations.high >= low)
    }

    /// Bounds of time that hold every call with one of these correlations.
    pub fn times(&self, correlations: Bounds) -> Bounds {
        let times = self.chunks_with(correlations).map(|chunk| chunk.header.times);
        times.fold(Bounds::EMPTY, Bounds::union)
    }

    /// Where a driver call is inside a runtime call, this gives the outer one.
    pub fn find(&self, file: &Reader<'_>, mut wanted: Vec<u64>) -> Result<HashMap<u64, Caller>> {
        wanted.sort_unstable();
        wanted.dedup();
        let mut found = HashMap::<u64, Caller>::default();
        let (Some(&low), Some(&high)) = (wanted.first(), wanted.last()) else { return Ok(found) };
        for chunk in self.chunks_with(Bounds { low, high }) {
            let bounds = chunk.header.correlations;
            let inside = &wanted[wanted.partition_point(|&id| id < bounds.low)..];
            let inside = &inside[..inside.partition_point(|&id| id <= bounds.high)];
            if inside.is_empty() {
                continue;
            }
            let (shapes, uses) = Decoder::new(&file.payload(chunk)?).activities();
            for (shape, call) in uses {
                if inside.binary_search(&call.correlation).is_ok() {
                    let first = Caller { thread: shapes[shape].thread, span: call.span() };
                    let caller = found.entry(call.correlation).or_insert(first);
                    caller.span = caller.span.union(first.span);
                }
            }
        }
        Ok(found)
    }
}
