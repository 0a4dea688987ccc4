//! A program's first pause, when nothing had said that it would make one.
//!
//! The [gate](super::gate) costs a callback in each launch, so it is put in only then. Calls that began
//! before that are not counted, so CUPTI has to stay on until those are sure to have returned.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_wire::clock;

/// A launch has returned once all work before it has finished. Any other call is given this long.
pub const GRACE: u64 = 1_000_000_000;

/// When the gate was put in, or 0 if it can be trusted.
#[derive(Default)]
pub struct FirstPause(AtomicU64);

impl FirstPause {
    pub fn note_gate(&self) {
        self.0.store(clock::boottime(), Relaxed);
    }

    /// No work that was launched before `watermark` is unfinished.
    pub fn note_watermark(&self, watermark: u64) {
        let gated_at = self.0.load(Relaxed);
        if watermark > gated_at && clock::boottime() > gated_at + GRACE {
            let _ = self.0.compare_exchange(gated_at, 0, Relaxed, Relaxed);
        }
    }

    pub fn may_have_uncounted_calls(&self) -> bool {
        self.0.load(Relaxed) != 0
    }
}
