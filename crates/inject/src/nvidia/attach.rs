//! Starting and stopping in a process that is already running.

use std::time::{Duration, Instant};

use wavetap_wire::{TraceDomain, TraceDomains, clock};

use super::driver::Driver;
use super::handover::REGISTRATIONS;
use super::layout::kind;
use super::{EVEN_UNFINISHED, Tracer};
use crate::nvidia::state::INHERITED;
use crate::state::process::Process;
use crate::{guard, lock};

/// How long a stop waits for the kernels that are under way. Any that are left count as lost.
const KERNEL_WAIT: Duration = Duration::from_secs(1);

/// Gives false if CUDA is not in use. If it is and can't be recorded, this gives the cause and the
/// remedy.
pub fn attach(trace_domains: TraceDomains) -> Result<bool, String> {
    let hold = &Process::current().exit_hold;
    // As it starts, CUPTI lists the contexts. It is kept from meeting one that is half made.
    if !Driver::find().is_some_and(|driver| driver.await_start(hold)) {
        return Ok(false);
    }
    // The runtime may only just have registered the handlers that tear it down.
    hold.arm();
    if TraceDomain::any_needs_gpu(trace_domains)
        && !hold.is_exiting()
        && INHERITED.tracer.get().is_none_or(Tracer::has_left)
    {
        super::start(trace_domains, true).inspect_err(|_| detach())?;
        REGISTRATIONS.redirect_imports(true);
    }
    Ok(true)
}

/// Writes all that was recorded, and leaves CUPTI. It needs no call of the program's. To be called
/// while records can still be written, and before the collector finishes.
pub fn detach() {
    let Some(tracer) = INHERITED.tracer.get().filter(|tracer| tracer.is_attach) else { return };
    // In a forked child it is the parent's, as are CUPTI's threads and the locks that they held.
    if tracer.process.is_current() {
        guard(|| tracer.detach());
    }
    guard(|| Process::current().exit_hold.run(|| REGISTRATIONS.redirect_imports(false)));
}

impl Tracer {
    fn detach(&self) {
        let _not_collecting = lock(&self.displaced_at);
        if self.has_left() || !self.has_failed() && self.finaliser.try_to_finalise(self) {
            return;
        }
        if self.has_failed() {
            return self.let_go();
        }
        self.stop_recording();
        self.wait_for_kernels();
        self.write_the_rest();
        self.finaliser.give_up();
        self.leave();
    }

    /// Another client may have left a buffer with CUPTI. And a kernel that was launched while we
    /// looked whether CUPTI is free has a record in such a buffer, or was dropped for want of one.
    pub(super) fn discard_earlier_records(&self) {
        self.flush(EVEN_UNFINISHED);
        self.take_count_of_dropped();
    }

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
        let since = Instant::now();
        let stopped = clock::boottime();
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
        self.let_go();
        // SAFETY: it takes a plain number.
        unsafe { (self.cupti.set_thread_id_type)(0) };
    }
}
