//! How far in time the events reach that each chunk of steps has a part of.
//!
//! A range may begin in one chunk and end hours later in another, and both are needed to read any
//! moment in between. Pairing only the chunks' [unpaired steps](crate::unpaired) finds those.

use foldhash::HashMap;
use wavetap_model::{Result, Time};
use wavetap_wire::{Step, StepKind};

use super::file::Reader;
use crate::chunk::Chunk;
use crate::header::{Bounds, Stream};
use crate::unpaired::{NamelessStep, Unpaired};

/// A step that waits for its other half.
struct Waiting {
    step: Step,
    /// The positions of the chunks that have a part of its event.
    chunks: Vec<usize>,
}

/// For each of a process's chunks, bounds that hold every range and call that it has a part of.
/// What never ends lasts until `process_end`.
pub fn of_chunks(chunks: &[Chunk], file: &Reader<'_>, process_end: Time) -> Result<Vec<Bounds>> {
    let mut reach = Vec::from_iter(chunks.iter().map(|chunk| chunk.header.times));
    let mut widen = |waiting: Waiting, other_chunk: Option<usize>, other_time: u64| {
        for position in waiting.chunks.into_iter().chain(other_chunk) {
            reach[position].add(waiting.step.time);
            reach[position].add(other_time);
        }
    };
    let mut stacks = HashMap::<u32, Vec<Waiting>>::default();
    // By id. A stop may come first, if it is in another thread's chunk.
    let mut started = HashMap::<u64, Waiting>::default();
    let mut stopped = HashMap::<u64, Waiting>::default();

    let of_steps = chunks.iter().enumerate().filter(|(_, chunk)| chunk.header.is(Stream::Steps));
    for (position, chunk) in of_steps {
        let unpaired = match Unpaired::parse(&chunk.header.unpaired_steps) {
            Some(unpaired) => unpaired,
            None => Unpaired::of_payload(&file.payload(chunk)?),
        };
        let waiting = |step| Waiting { step, chunks: vec![position] };
        let stack = stacks.entry(chunk.header.thread).or_default();
        for &scope in &unpaired.detail_scopes {
            let calls = stack.iter_mut().filter(|open| open.step.begins_call(scope));
            calls.for_each(|call| call.chunks.push(position));
        }
        for NamelessStep(end) in unpaired.ends {
            if end.kind != StepKind::Stop {
                let ended = stack.extract_if(.., |open| open.step.is_over_at(&end));
                ended.for_each(|open| widen(open, Some(position), end.time));
            } else if let Some(start) = started.remove(&end.id) {
                widen(start, Some(position), end.time);
            } else {
                stopped.insert(end.id, waiting(end));
            }
        }
        for (NamelessStep(begin), _) in unpaired.begins {
            if begin.kind != StepKind::Start {
                stack.push(waiting(begin));
            } else if let Some(stop) = stopped.remove(&begin.id) {
                widen(stop, Some(position), begin.time);
            } else {
                started.insert(begin.id, waiting(begin));
            }
        }
    }
    for open in stacks.into_values().flatten().chain(started.into_values()) {
        widen(open, None, process_end.0);
    }
    Ok(reach)
}
