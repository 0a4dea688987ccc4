//! Small numbers for HIP's streams and graphs. Their handles are addresses, which get reused.

use std::sync::Mutex;

use foldhash::HashMap;

use crate::amd::state::ProcessState;
use crate::lock;

const LEGACY_STREAM: u64 = 1;
pub const PER_THREAD_STREAM: u64 = 2;

/// Our numbers for the streams and graphs that are live.
#[derive(Default)]
pub struct Handles {
    streams: Mutex<Numbers>,
    graphs: Mutex<Numbers>,
    /// The queue on which each event was last recorded.
    pub(super) events: Mutex<HashMap<u64, u32>>,
}

pub(super) fn handles() -> &'static Handles {
    &ProcessState::get().handles
}

/// Gives out numbers from 1, in order of first use.
#[derive(Default)]
struct Numbers {
    live: HashMap<u64, u32>,
    last: u32,
}

impl Numbers {
    fn of(&mut self, handle: u64) -> u32 {
        *self.live.entry(handle).or_insert_with(|| {
            self.last = self.last.wrapping_add(1);
            self.last
        })
    }
}

/// The default stream is 0.
pub fn stream_number(handle: u64, tid: u32) -> u32 {
    match handle {
        0 | LEGACY_STREAM => 0,
        // No address has all its high bits set.
        PER_THREAD_STREAM => lock(&handles().streams).of(!u64::from(tid)),
        _ => lock(&handles().streams).of(handle),
    }
}

pub fn forget_stream(handle: u64) -> Option<u32> {
    lock(&handles().streams).live.remove(&handle)
}

/// Of a graph or an executable.
pub fn graph_number(handle: u64) -> u64 {
    lock(&handles().graphs).of(handle).into()
}

pub fn forget_graph(handle: u64) -> Option<u32> {
    lock(&handles().graphs).live.remove(&handle)
}
