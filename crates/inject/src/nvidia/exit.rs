//! Work that a program gives the GPU after wavetap's exit handler has flushed CUPTI.
//!
//! Handlers and destructors that were registered before ours run after it, as all of the program's
//! do in an attach. That flush left CUPTI without a buffer, so it asks for one at the next record,
//! and we then register a handler again. The C library runs it as soon as the present one returns.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::guard;
use crate::state::thread;
use crate::sys::slow_path::SlowPathGuard;

/// A thread that launches without end must not keep the process from exiting.
const MOST_ROUNDS_FOR_OTHERS: u32 = 3;

/// Keeps count of the flushes that are made as the process exits.
#[derive(Default)]
pub struct Exit {
    has_begun: AtomicBool,
    /// Whether the next request for a buffer is to register a handler.
    is_armed: AtomicBool,
    /// The thread that made that request.
    requester: AtomicU32,
    /// How many flushes were for threads other than the one that is exiting.
    rounds_for_others: AtomicU32,
}

impl Exit {
    pub fn has_begun(&self) -> bool {
        self.has_begun.load(Relaxed)
    }

    /// For just before a last flush. Gives false if no other can follow it, though there may be
    /// more.
    pub fn arm(&self) -> bool {
        let can_repeat = self.rounds_for_others.load(Relaxed) < MOST_ROUNDS_FOR_OTHERS;
        self.has_begun.store(true, Relaxed);
        self.is_armed.store(can_repeat, Release);
        can_repeat
    }

    pub fn note_request_for_buffer(&self) {
        if self.is_armed.swap(false, AcqRel) {
            let _slow_path = SlowPathGuard::new();
            self.requester.store(thread::tid(), Release);
            // SAFETY: the handler is a plain function of a library that is never unloaded.
            unsafe { libc::atexit(flush_again) };
        }
    }
}

extern "C" fn flush_again() {
    guard(|| {
        let Some(tracer) = super::tracer() else { return };
        if tracer.exit.requester.load(Acquire) != thread::tid() {
            tracer.exit.rounds_for_others.fetch_add(1, Relaxed);
        }
        tracer.session.collector.finish_again(tracer);
    });
}
