//! Asks the runtime for a kernel's scratch memory, as the command processor does: it stops the
//! queue, and sets the queue's "inactive" signal to a code. The runtime clears that when it is done.

use std::sync::atomic::Ordering;

use crate::clock::Time;
use crate::command_processor::{PROPERTIES, Signal};
use crate::driver::Driver;
use crate::queues::Ring;

// How far these are from a queue's read index, in `amd_queue_t`.
const SCRATCH_RING_SIZE: u64 = 140 - 128;
const INACTIVE_SIGNAL: u64 = 192 - 128;

/// A property: the scratch is too large to keep, and is to be given back after one kernel.
const USE_ONCE: u32 = 1 << 4;
const INSUFFICIENT: u64 = 1;
const GIVE_BACK: u64 = 512;
const LANES: u32 = 64;

#[derive(Default)]
pub struct Scratch {
    /// The code that the runtime has yet to answer, and when it was raised.
    raised: Option<(u64, Time)>,
}

impl Scratch {
    /// Whether the queue is running, and has `bytes` for each work-item. If not, this asks.
    pub fn is_ready(&mut self, driver: &Driver, ring: &Ring, bytes: u32) -> bool {
        if let Some((code, start)) = self.raised {
            if inactive_signal(ring).value() != 0 || code == GIVE_BACK && is_for_one_use(ring) {
                return false;
            }
            driver.log.scratch(ring, code == GIVE_BACK, [start, Time::now()]);
            self.raised = None;
        }
        let wave_kib = ring.read_index.plus(SCRATCH_RING_SIZE).read::<u32>() >> 12 & 0x1fff;
        let is_enough = bytes * LANES <= wave_kib * 1024;
        if !is_enough {
            self.raise(driver, ring, INSUFFICIENT);
        }
        is_enough
    }

    /// To be called after a kernel that used it.
    pub fn release(&mut self, driver: &Driver, ring: &Ring) {
        if is_for_one_use(ring) {
            self.raise(driver, ring, GIVE_BACK);
        }
    }

    fn raise(&mut self, driver: &Driver, ring: &Ring, code: u64) {
        self.raised = Some((code, Time::now()));
        inactive_signal(ring).change(driver, |value| value.store(code, Ordering::Release));
    }
}

fn is_for_one_use(ring: &Ring) -> bool {
    ring.read_index.plus(PROPERTIES).read::<u32>() & USE_ONCE != 0
}

fn inactive_signal(ring: &Ring) -> Signal {
    Signal::named_at(ring.read_index.plus(INACTIVE_SIGNAL)).expect("every queue has this signal")
}
