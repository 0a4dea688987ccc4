//! Keeps CUPTI from being switched off while a thread is inside a call.
//!
//! CUPTI 13.0 keeps state for a thread from a call's entry to its exit, and never clears that if it is
//! switched off in between. After a launch, none of that thread's later kernels is recorded. After
//! any other call of the driver, all its later calls have one correlation. A program that keeps its
//! GPU busy is nearly always in such a call.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::state::thread;

/// A call is held up for no longer than this, whatever happens to the thread that switches.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// Counts the calls that have callbacks, from their entries to their exits.
#[derive(Default)]
pub struct Gate {
    open_calls: AtomicU32,
    is_closed: AtomicBool,
    /// Whether a switch is waiting for the open calls.
    is_awaited: AtomicBool,
}

/// While this lasts, new calls wait at their entries.
pub struct Closed<'a>(&'a Gate);

impl Drop for Closed<'_> {
    fn drop(&mut self) {
        self.0.is_closed.store(false, SeqCst);
    }
}

impl Gate {
    pub fn enter(&self) {
        if thread::with(|thread| thread.backends.open_cuda_calls += 1).is_none() {
            return;
        }
        self.open_calls.fetch_add(1, SeqCst);
        if self.is_closed.load(SeqCst) {
            let began = Instant::now();
            while self.is_closed.load(SeqCst) && began.elapsed() < LONGEST_WAIT {
                std::thread::yield_now();
            }
        }
    }

    /// Gives true if a switch has been waiting for just this. A call whose entry had no callback
    /// was not counted.
    pub fn leave(&self) -> bool {
        let was_counted = thread::with(|thread| {
            let open = &mut thread.backends.open_cuda_calls;
            open.checked_sub(1).map(|fewer| *open = fewer)
        });
        was_counted.flatten().is_some()
            && self.open_calls.fetch_sub(1, SeqCst) == 1
            && self.is_awaited.swap(false, SeqCst)
    }

    pub fn close(&self) -> Closed<'_> {
        self.is_closed.store(true, SeqCst);
        Closed(self)
    }

    /// If it is not, the last call to leave says so.
    pub fn is_empty(&self) -> bool {
        self.is_awaited.store(true, SeqCst);
        let is_empty = self.open_calls.load(SeqCst) == 0;
        self.is_awaited.store(!is_empty, SeqCst);
        is_empty
    }
}
