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
use crate::header::Stream;

pub struct Calls<'a> {
    /// By their lowest correlations, each with the highest of any up to it.
    chunks: Vec<(&'a Chunk, u64)>,
}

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

    /// Where a driver call is inside a runtime call, this gives the outer one.
    pub fn find(&self, file: &Reader<'_>, mut wanted: Vec<u64>) -> Result<HashMap<u64, Caller>> {
        wanted.sort_unstable();
        wanted.dedup();
        let mut found = HashMap::<u64, Caller>::default();
        let (Some(&lowest), Some(&highest)) = (wanted.first(), wanted.last()) else {
            return Ok(found);
        };
        let first = self.chunks.partition_point(|&(_, highest_so_far)| highest_so_far < lowest);
        for (chunk, _) in self.chunks[first..]
            .iter()
            .take_while(|(chunk, _)| chunk.header.correlations.low <= highest)
        {
            let bounds = chunk.header.correlations;
            let inside = &wanted[wanted.partition_point(|&id| id < bounds.low)..];
            let inside = &inside[..inside.partition_point(|&id| id <= bounds.high)];
            if inside.is_empty() {
                continue;
            }
            let payload = file.payload(chunk)?;
            let mut decoder = Decoder::new(&payload);
            while let Some(call) = decoder.activity() {
                if inside.binary_search(&call.correlation).is_ok() {
                    let span = Span::new(call.start, call.end);
                    let caller = found
                        .entry(call.correlation)
                        .or_insert(Caller { thread: call.thread, span });
                    caller.span = caller.span.union(span);
                }
            }
        }
        Ok(found)
    }
}
