//! Starting and stopping in a process that is already running.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use wavetap_wire::{Subject, Subjects, clock};

use super::layout::kind;
use super::{TRACER, Tracer};
use crate::library::Library;
use crate::{guard, lock, thread};

/// How long a stop waits for the kernels that are under way. Any that are left count as lost.
const KERNEL_WAIT: Duration = Duration::from_secs(1);

/// Gives false if CUDA is not in use. If it is and can't be recorded, the trace says why.
pub fn start_late(subjects: Subjects) -> bool {
    if Library::loaded(Path::new("libcuda.so.1")).is_none() {
        return false;
    }
    if Subject::any_needs_gpu(subjects)
        && TRACER.get().is_none_or(Tracer::has_left)
        && let Some(Err(why)) = guard(|| super::start(subjects, true))
    {
        thread::warn(format!("Nothing was recorded of CUDA: {why}."));
        stop_late();
    }
    true
}

/// Writes all that was recorded, and leaves CUPTI. It needs no call of the program's. To be called
/// while records can still be written, and before the collector finishes.
pub fn stop_late() {
    if let Some(tracer) = TRACER.get().filter(|tracer| tracer.is_late && !tracer.has_left()) {
        guard(|| {
            let _not_collecting = lock(&tracer.displaced_at);
            if !tracer.finaliser.try_to_finalise(tracer) {
                tracer.stop_recording();
                tracer.wait_for_kernels();
                tracer.write_the_rest();
                tracer.finaliser.give_up();
                tracer.leave();
            }
        });
    }
}

impl Tracer {
    /// The devices, and each context's default stream, which later records refer to.
    pub(super) fn list_what_exists(&self) -> Result<(), String> {
        let list = self.cupti.enable_and_dump.unwrap_or(self.cupti.enable);
        for kind in [kind::DEVICE, kind::CONTEXT] {
            // SAFETY: it takes a plain number.
            self.cupti.check(unsafe { list(kind) })?;
        }
        self.flush(0);
        self.cupti.set_kind(kind::CONTEXT, false)
    }

    fn wait_for_kernels(&self) {
        let (since, stopped) = (Instant::now(), clock::boottime());
        self.flush(0);
        while self.buffers.oldest_lent().is_some_and(|lent| lent <= stopped)
            && since.elapsed() < KERNEL_WAIT
        {
            std::thread::sleep(Duration::from_millis(2));
            self.flush(0);
        }
    }

    /// Leaves CUPTI as a first client would find it.
    pub(super) fn leave(&self) {
        let _ = self.cupti.set_kind(kind::DEVICE, false);
        self.subscription.end(&self.cupti);
        self.has_left.store(true, Relaxed);
        // SAFETY: it takes a plain number.
        unsafe { (self.cupti.set_thread_id_type)(0) };
        self.buffers.free_spares();
    }
}
