//! Taking CUPTI out of a process, at a detach.
//!
//! Once it has traced kernels, CUPTI slows every launch until `cuptiFinalize`, whatever is
//! disabled. That call is for the exit of one of the program's own. With CUPTI 13.0 it can hang a
//! program that uses graphs: if one is launched between disabling and finalising, or if another
//! thread is launching them. So nothing is disabled first, and it is called only as a wait returns,
//! with nothing left on the GPU. Where that moment does not come, CUPTI stays.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::time::{Duration, Instant};

use super::Tracer;
use crate::nvidia::state::INHERITED;
use crate::state::thread;

/// How long a detach waits for the moment.
const TIMEOUT: Duration = Duration::from_millis(500);
/// By now CUPTI is hanging, and the attacher has yet to give up on this process.
const STUCK: Duration = Duration::from_secs(5);
/// It has not been tried with an older one, and before 12.6 it is known to crash.
const OLDEST_RELEASE: u32 = 130_000;

const UNWANTED: u8 = 0;
const WANTED: u8 = 1;
const TRYING: u8 = 2;
const DONE: u8 = 3;

const SEVERAL_THREADS: u32 = u32::MAX;

/// Waits for a safe moment to call `cuptiFinalize`.
#[derive(Default)]
pub struct Finaliser {
    state: AtomicU8,
    /// The thread that has given the GPU work, or 0.
    caller: AtomicU32,
    has_graphs: AtomicBool,
}

impl Finaliser {
    pub fn note_call(&self, thread: u32, launches_graph: bool) {
        if self.caller.compare_exchange(0, thread, Relaxed, Relaxed).is_err_and(|it| it != thread) {
            self.caller.store(SEVERAL_THREADS, Relaxed);
        }
        if launches_graph {
            self.has_graphs.store(true, Relaxed);
        }
    }

    /// Gives true if all that was recorded has been written, and CUPTI has gone.
    pub fn try_to_finalise(&self, tracer: &Tracer) -> bool {
        let cupti = &tracer.cupti;
        let subscription = &tracer.subscription;
        if subscription.is_live()
            && cupti.release() >= OLDEST_RELEASE
            && !INHERITED.cant_finalise.load(Relaxed)
        {
            self.state.store(WANTED, Release);
            for calls in tracer.calls {
                calls.waits.iter().for_each(|&wait| subscription.enable(cupti, calls.domain, wait));
            }
        }
        let since = Instant::now();
        let mut has_warned = false;
        // Nothing may touch CUPTI while a thread is trying, so that wait can't be cut short.
        while matches!(self.state.load(Acquire), WANTED | TRYING) {
            std::thread::sleep(Duration::from_millis(2));
            if since.elapsed() > TIMEOUT {
                let _ = self.state.compare_exchange(WANTED, UNWANTED, AcqRel, Acquire);
            }
            if since.elapsed() > STUCK && !std::mem::replace(&mut has_warned, true) {
                thread::warn(
                    "CUPTI is hanging in one of the program's threads, as the detach takes it out. \
                     If that lasts, restart the program, and record it with `wavetap record --session`.",
                );
            }
        }
        self.state.load(Acquire) == DONE
    }

    /// CUPTI is staying, and has given its last records.
    pub fn give_up(&self) {
        INHERITED.cant_finalise.fetch_or(self.has_graphs.load(Relaxed), Relaxed);
    }

    /// For the exit of a call that waits for the GPU.
    pub fn after_wait(&self, tracer: &Tracer) {
        if self.state.compare_exchange(WANTED, TRYING, AcqRel, Acquire).is_ok() {
            let is_done = crate::guard(|| self.finalise_if_safe(tracer)) == Some(true);
            self.state.store(if is_done { DONE } else { WANTED }, Release);
        }
    }

    fn finalise_if_safe(&self, tracer: &Tracer) -> bool {
        tracer.flush(0);
        let is_safe = tracer.buffers.oldest_lent().is_none()
            && (!self.has_graphs.load(Relaxed) || self.caller.load(Relaxed) == thread::tid());
        let Some(finalise) = tracer.cupti.finalise.filter(|_| is_safe) else { return false };
        tracer.write_the_rest();
        tracer.let_go();
        // SAFETY: it takes nothing, and this is the exit of a call.
        unsafe { finalise() };
        true
    }
}
