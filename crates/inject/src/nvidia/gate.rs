//! Keeps CUPTI from being switched off while a thread is inside a call.
//!
//! CUPTI 13.0 keeps state for a thread from a call's entry to its exit, and never clears that if it is
//! switched off in between. After a launch, none of that thread's later kernels is recorded. After
//! any other call of the driver, all its later calls have one correlation. A program that keeps its
//! GPU busy is nearly always in such a call.
//!
//! A function of the runtime that is switched off during a call is handled once more in each later
//! call, for good. That doubles its records. After a few such times they have false times too, and the
//! driver's calls inside it have no callbacks at their entries.
//!
//! CUPTI sees a call a moment before the gate does, and nothing tells of a thread that is in between.
//! Its exit is seen for as long as it has callbacks. So those outlast the records, and are removed only
//! by a thread that has had CUDA to itself for a while.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::state::thread;

/// A call is held up for no longer than this, whatever happens to the thread that switches.
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// A thread has CUDA to itself once it has made this many calls with no other's between them.
const LONE_CALLS: u32 = 64;

/// Counts the calls that have callbacks, from their entries to their exits.
#[derive(Default)]
pub struct Gate {
    open_calls: AtomicU32,
    is_closed: AtomicBool,
    /// Whether a switch is waiting for the open calls.
    is_awaited: AtomicBool,
    /// Whether the callbacks are waiting to be removed.
    is_unwanted: AtomicBool,
    /// The last thread to enter meanwhile, and how many calls it has made in a row.
    last_thread: AtomicU32,
    streak: AtomicU32,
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
        // First, since a thread's state takes a while to make.
        self.open_calls.fetch_add(1, SeqCst);
        let Some(tid) = thread::with(|thread| {
            thread.backends.open_cuda_calls += 1;
            thread.tid
        }) else {
            self.open_calls.fetch_sub(1, SeqCst);
            return;
        };
        if self.is_unwanted.load(SeqCst) {
            let is_same = self.last_thread.swap(tid, SeqCst) == tid;
            let before = if is_same { self.streak.load(SeqCst) } else { 0 };
            self.streak.store(before.saturating_add(1), SeqCst);
        }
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
            && (self.is_awaited.swap(false, SeqCst) || self.streak.load(SeqCst) >= LONE_CALLS)
    }

    /// Says whether the callbacks are to be removed. Gives true if this thread may do that now, and
    /// otherwise a call that leaves says when.
    pub fn await_lone_thread(&self, is_unwanted: bool) -> bool {
        self.is_unwanted.store(is_unwanted, SeqCst);
        let is_alone = is_unwanted
            && self.streak.load(SeqCst) >= LONE_CALLS
            && self.last_thread.load(SeqCst) == thread::tid();
        if is_alone || !is_unwanted {
            self.streak.store(0, SeqCst);
        }
        is_alone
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
