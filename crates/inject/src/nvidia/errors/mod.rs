//! The errors that CUDA's calls return, and what is left to save after a kernel has faulted.
//!
//! A call's record has its result, so launches need no callback for this. But after a fault CUPTI
//! keeps back its last buffers for good, and the program is about to end. So a callback that sees a
//! sticky error has the collector take them at once.

mod names;
mod suspects;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use wavetap_wire::{Api, Metadata, clock};

use super::calls::{Calls, Wait};
use super::cupti::SUCCESS;
use super::layout::{self, CallSite};
use super::{Tracer, records};
use crate::lock;
use crate::output::Writer;
use crate::state::thread;
use crate::tracing::collector::Request;
use crate::tracing::errors::{self, Return};
use suspects::{Scope, Suspects};

/// What is known of a session's CUDA errors.
#[derive(Default)]
pub struct Errors {
    has_sticky: AtomicBool,
    wants_flush: AtomicBool,
    /// When the latest call began that shows recovery. Records come in no order.
    progress: AtomicU64,
    suspects: Mutex<Suspects>,
    /// The ordinals of the GPUs that have untimed kernels.
    gpus: Mutex<BTreeSet<u32>>,
}

impl Errors {
    /// For the callback at the exit of a call.
    ///
    /// # Safety
    /// `site` is the exit of that function, which returns a status.
    pub unsafe fn on_call_exit(
        &self,
        tracer: &Tracer,
        calls: &Calls,
        function: u32,
        site: CallSite,
    ) {
        // SAFETY: the caller's promise.
        let Some(&code) = (unsafe { site.result().as_ref() }) else { return };
        let correlation = records::widen(site.correlation());
        if code == 0 {
            // SAFETY: the caller's promise.
            if let Some(scope) = unsafe { waited_for(tracer, calls.wait(function), site) } {
                lock(&self.suspects).add_wait(scope, correlation);
            }
        } else if errors::is_sticky(code) {
            let call = Return {
                function: calls.name(function),
                thread: thread::tid(),
                correlation,
                time: clock::boottime(),
            };
            thread::write(|writer| report(writer, calls.api, Some(call), code));
            if !self.has_sticky.swap(true, Relaxed) {
                self.wants_flush.store(true, Release);
                tracer.session.collector.ask(Request::Collect);
            }
        }
    }

    pub fn add_call(&self, writer: &mut Writer, calls: &Calls, record: layout::Call) {
        let function = record.function();
        let code = record.result();
        if code != 0 {
            let call = Return {
                function: calls.name(function),
                thread: record.thread(),
                correlation: records::widen(record.correlation()),
                time: record.end(),
            };
            self.has_sticky.fetch_or(errors::is_sticky(code), Relaxed);
            report(writer, calls.api, Some(call), code);
        } else if calls.shows_recovery(function) {
            self.progress.fetch_max(record.start(), Relaxed);
        }
    }

    pub fn end_buffer(&self, writer: &mut Writer) {
        errors::recovered(writer, self.progress.load(Relaxed));
    }

    pub fn add_untimed_kernel(&self, record: layout::Kernel, name: &[u8]) {
        let scopes = [Scope::Context(record.context()), Scope::Stream(record.stream())];
        lock(&self.suspects).add_kernel(name, scopes, records::widen(record.correlation()));
        lock(&self.gpus).insert(record.device());
    }

    /// Whether a sticky error has just been seen, and unfinished records are to be taken.
    pub fn wants_flush(&self) -> bool {
        self.wants_flush.load(Relaxed)
    }

    pub fn take_flush_request(&self) -> bool {
        self.wants_flush.swap(false, AcqRel)
    }

    /// For after a flush that took unfinished records. The program may have met an error in a call
    /// that is not watched, or not at all, so the driver is asked too.
    pub fn report_untimed_kernels(&self, tracer: &Tracer) {
        let gpus = std::mem::take(&mut *lock(&self.gpus));
        if !self.has_sticky.load(Relaxed) {
            let driver = tracer.driver.filter(|_| !gpus.is_empty());
            let Some(code) = driver.and_then(|it| it.sticky_error(Vec::from_iter(gpus))) else {
                return;
            };
            self.has_sticky.store(true, Relaxed);
            thread::write(|writer| report(writer, Api::CudaDriver, None, code));
        }
        let untimed = lock(&self.suspects).take();
        untimed.into_iter().map(Metadata::UntimedKernel).for_each(thread::write_metadata);
    }
}

fn report(writer: &mut Writer, api: Api, call: Option<Return<'_>>, code: u32) {
    errors::failed(writer, call, code, || names::name(api, code));
}

/// # Safety
/// `site` is the exit of a call that succeeded, and `wait` is true of it.
unsafe fn waited_for(tracer: &Tracer, wait: Option<Wait>, site: CallSite) -> Option<Scope> {
    let Wait::Stream { is_per_thread } = wait? else {
        return Some(Scope::Context(site.context_id()));
    };
    let mut id = 0;
    // SAFETY: the call's only parameter is a stream that it found valid, and `id` is writable.
    let status = unsafe {
        let stream = *site.parameters().as_ref()?;
        (tracer.cupti.stream_id)(site.context(), stream, is_per_thread.into(), &mut id)
    };
    (status == SUCCESS).then_some(Scope::Stream(id))
}
