//! One call that records an event on a stream, or has a stream wait for one.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use wavetap_wire::activity::{Barrier, BarrierAction};

use super::handles::handles;
use crate::lock;

/// The event that a call records or waits for, and the barriers that the call has submitted.
pub struct EventUse {
    action: BarrierAction,
    pub handle: u64,
    /// For a wait, the queue on which the event had last been recorded when the call was made.
    source_queue: Option<u32>,
    barriers: AtomicU32,
}

impl EventUse {
    pub fn new(action: BarrierAction, handle: u64) -> EventUse {
        let source_queue = lock(&handles().events).get(&handle).copied();
        EventUse { action, handle, source_queue, barriers: 0.into() }
    }

    /// Describes its barrier, which is on that queue.
    pub fn barrier(&self, device: u32, queue: u32, stream: Option<u32>) -> Barrier {
        let source_queue = match self.action {
            BarrierAction::Wait => self.source_queue,
            BarrierAction::Record => {
                lock(&handles().events).insert(self.handle, queue);
                Some(queue)
            }
        };
        Barrier { action: self.action, event: self.handle, device, queue, stream, source_queue }
    }

    /// Numbers a barrier that the call has submitted. HIP may first submit others, to order the
    /// stream with the default one, so only the [last](EventUse::is_last) is the event's.
    pub fn count_barrier(&self) -> u32 {
        self.barriers.fetch_add(1, Relaxed) + 1
    }

    pub fn is_last(&self, number: u32) -> bool {
        self.barriers.load(Relaxed) == number
    }
}
