//! The GPU's work from HIP's activity records.
//!
//! HIP's tracer callback can be set at any time, and HIP then times its own commands and reports
//! each. That needs nothing of HSA's tables, so it serves an attach, whose queues are made already,
//! and a runtime that no other [route](crate::amd::route) can read. A report has no thread, stream
//! or grid. Those come from the call with the same correlation.

mod calls;
mod graphs;
mod record;
mod slot;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{mem, thread as os_thread};

use wavetap_wire::{AmdRoute, Metadata, TraceDomain, TraceDomains, clock};

use super::functions::{Argument, Function};
use super::table;
use super::tracer::{self, Data};
use crate::amd::agents::Agents;
use crate::amd::hsa::Queries;
use crate::amd::route::{self, Route};
use crate::amd::state::SessionState;
use crate::amd::times;
use crate::state::{session, thread};
use crate::tracing::collector::{self, ActivitySource};
use crate::tracing::pause;
use crate::{guard, lock, settings};
use calls::Calls;
use record::{BARRIER, COPY, DISPATCH, Finished, Record};
use slot::Slot;

const OPERATIONS_DOMAIN: u32 = 2;

/// How long the end of a recording waits for the reports of kernels that have been launched.
const KERNEL_WAIT: Duration = Duration::from_millis(500);

// The phases.
const OFF: u8 = 0;
const ON: u8 = 1;
/// Only the work of calls that were seen is still wanted.
const DRAINING: u8 = 2;
/// Kernels are asked for, in case another route turns out not to see them.
const STANDING_BY: u8 = 3;

/// The activity route: HIP's tracer callback while we have it, and the reports that have come.
#[derive(Default)]
pub struct Activity {
    phase: AtomicU8,
    shared: Mutex<Shared>,
    slot: Mutex<Option<Slot>>,
    has_taken_over: AtomicBool,
    /// Found once there is work, by when HSA is sure to be ready.
    agents: Mutex<Option<Agents>>,
}

#[derive(Default)]
struct Shared {
    trace_domains: TraceDomains,
    /// Work from before this is that of an earlier attach.
    began: u64,
    calls: Calls,
    finished: Vec<Finished>,
}

#[inline]
fn activity() -> &'static Activity {
    &SessionState::get().activity
}

/// Gives false if HIP is not in use, and an error if it is and can't be recorded. It is recorded
/// until the collector stops.
pub fn attach(trace_domains: TraceDomains) -> Result<bool, String> {
    let is_in_use = super::library().is_some();
    if is_in_use && TraceDomain::any_needs_gpu(trace_domains) {
        activity().start(trace_domains, ON)?;
        collector::start(title(), activity());
    }
    Ok(is_in_use)
}

/// It starts with [`Route::follow_hip`].
pub fn as_route() -> &'static dyn Route {
    activity()
}

fn title() -> String {
    route::title(AmdRoute::Activity, &activity().describe())
}

/// Whether calls are to be [noted](note_call).
pub fn is_on() -> bool {
    activity().phase.load(Relaxed) != OFF
}

pub fn is_recording() -> bool {
    matches!(activity().phase.load(Relaxed), ON | DRAINING)
}

/// Whether it has taken over from another route, though it may have finished since.
pub fn has_taken_over() -> bool {
    activity().has_taken_over.load(Relaxed)
}

/// Has HIP report kernels, until another route has shown that it [sees them](end_standby). An
/// SDK that is older than its runtime does not, and no kernel is then lost in finding that out.
pub fn stand_by() {
    if !is_on() {
        let _ = activity().start(TraceDomain::Kernels.into(), STANDING_BY);
    }
}

/// For a route that has seen a kernel. Gives true if HIP reported one first, and so records them.
#[inline]
pub fn end_standby() -> bool {
    if activity().phase.load(Relaxed) == STANDING_BY
        && activity().phase.compare_exchange(STANDING_BY, OFF, Relaxed, Relaxed).is_ok()
    {
        activity().stand_down();
    }
    is_recording() || has_taken_over()
}

impl Activity {
    fn start(&self, trace_domains: TraceDomains, phase: u8) -> Result<(), &'static str> {
        let slot = super::library().and_then(Slot::of);
        let slot = slot.ok_or("its HIP has no tracer callback. Use ROCm 6.3 or later")?;
        if slot.has_other_than([callback, tracer::callback]) {
            return Err("another profiler has HIP's tracer callback. Use one at a time");
        }
        // If its calls can't be read, its kernels are recorded without them.
        tracer::readable_hip().and_then(|hip| tracer::follow(hip, session::trace_domains()));
        let began = if settings::is_attach_mode() { clock::boottime() } else { 0 };
        *lock(&self.shared) = Shared { trace_domains, began, ..Shared::default() };
        graphs::begin();
        self.phase.store(phase, Relaxed);
        lock(&self.slot).insert(slot).take_for(callback);
        Ok(())
    }

    /// Gives false, and leaves it, if another profiler has taken it.
    fn give_back_slot(&self) -> bool {
        let Some(slot) = lock(&self.slot).take() else { return true };
        let is_ours = slot.may_have(callback);
        if is_ours && !graphs::must_stay_timed() && !are_calls_traced() {
            slot.clear();
        }
        is_ours
    }

    fn stand_down(&self) {
        self.give_back_slot();
        let shared = mem::take(&mut *lock(&self.shared));
        drop(shared);
    }

    #[cold]
    fn take_over(&self) {
        if self.phase.compare_exchange(STANDING_BY, ON, Relaxed, Relaxed).is_ok() {
            self.has_taken_over.store(true, Relaxed);
            thread::write_metadata(Metadata::Runtime(title()));
            let why = "rocprofiler-sdk did not see its kernels, nor any copies that HIP made with \
                       kernels. Install the SDK of this ROCm";
            route::warn_of_activity(why, session::trace_domains() - TraceDomain::Allocations);
        }
    }

    fn report(&self, operation: u32, record: &Record) {
        if operation == DISPATCH {
            self.take_over();
            route::note_dispatch();
        }
        let mut shared = lock(&self.shared);
        let call = shared.calls.claim(record.correlation, operation);
        let is_wanted = match &call {
            Some(call) => call.origin.is_some(),
            None => {
                self.phase.load(Relaxed) == ON
                    && record.start >= shared.began
                    && !pause::is_process_paused()
            }
        };
        if is_wanted && is_recording() && shared.wants(operation) {
            // SAFETY: the record is HIP's own, for this operation.
            shared.finished.extend(unsafe { Finished::new(operation, record, call) });
        }
    }
}

impl Shared {
    fn wants(&self, operation: u32) -> bool {
        match operation {
            DISPATCH => self.trace_domains.contains(TraceDomain::Kernels),
            COPY => self.trace_domains.contains(TraceDomain::Copies),
            _ => operation == BARRIER && self.trace_domains.contains(TraceDomain::EventBarriers),
        }
    }
}

/// Whether the tracer is how calls are seen, with activity records or without.
fn are_calls_traced() -> bool {
    !settings::is_attach_mode() && !table::is_taken()
}

/// Gives 0 for what is wanted.
unsafe extern "C" fn callback(domain: u32, operation: u32, data: *mut Data) -> i32 {
    let phase = activity().phase.load(Relaxed);
    if domain == OPERATIONS_DOMAIN {
        let is_wanted = match phase {
            OFF => operation == DISPATCH && graphs::is_launching(),
            _ => {
                operation == DISPATCH
                    || guard(|| lock(&activity().shared).wants(operation)) == Some(true)
            }
        };
        // Null only asks, and 1 announces a record.
        if is_wanted && phase != OFF && data as usize > 1 {
            // SAFETY: anything else in this domain is a record.
            guard(|| activity().report(operation, unsafe { &*data.cast::<Record>() }));
        }
        return (!is_wanted).into();
    }
    if domain == tracer::API_DOMAIN {
        graphs::note_call(operation);
    }
    let is_noted = matches!(phase, ON | STANDING_BY);
    // SAFETY: HIP's own call, passed on.
    if !is_noted && !are_calls_traced() || unsafe { tracer::callback(domain, operation, data) } != 0
    {
        return 1;
    }
    if is_noted {
        // HIP takes the correlation now, before it gives the arguments.
        let correlation = thread::with(|thread| match &thread.backends.hip_call {
            Some(outer) => outer.correlation,
            None => thread.coming_correlation(),
        });
        // SAFETY: the callback has just accepted `data` as a call's.
        unsafe { (*data).correlation = correlation.unwrap_or(0) };
    }
    0
}

/// Notes a call that the tracer has been told of, if it is the thread's own and may submit work.
pub(super) fn note_call(function: &Function, read: impl Fn(Argument) -> u64) {
    let correlation = thread::with(|thread| {
        let call =
            thread.backends.hip_call.as_ref().filter(|call| call.function.name == function.name);
        call.map(|call| call.correlation)
    });
    if let Some(correlation) = correlation.flatten().filter(|_| function.is_work) {
        let origin = super::kernel_origin();
        let mut shared = lock(&activity().shared);
        let wants_kernels = shared.wants(DISPATCH);
        shared.calls.note(correlation, function, origin, wants_kernels, read);
    }
}

/// The call with that correlation failed, and so has submitted nothing.
pub(super) fn note_failure(correlation: u64) {
    if is_on() {
        lock(&activity().shared).calls.claim(correlation, DISPATCH);
    }
}

impl Route for Activity {
    fn describe(&self) -> String {
        "HIP's activity records".into()
    }

    fn follow_hip(&self) {
        if !is_on()
            && super::library().is_some()
            && let Err(why) = self.start(session::trace_domains(), ON)
        {
            thread::warn(format!("Nothing was recorded of HIP's work: {why}."));
        }
    }

    /// HIP may never report what is launched now, and nothing would be left to write it.
    fn after_exit(&self, has_launched: bool) {
        route::count_unseen(has_launched);
    }
}

impl ActivitySource for Activity {
    fn period(&self) -> Duration {
        route::PERIOD
    }

    /// HIP reports when it likes, so there is no watermark.
    fn collect(&self) -> Option<u64> {
        let finished = mem::take(&mut lock(&self.shared).finished);
        let mut agents = lock(&self.agents);
        for work in finished {
            work.write(agents.get_or_insert_with(|| Agents::discover(Queries::exported())));
        }
        times::report_untimed();
        None
    }

    fn finish(&self) -> Option<u64> {
        if !is_on() {
            return None;
        }
        let _ = self.phase.compare_exchange(ON, DRAINING, Relaxed, Relaxed);
        // A wait for a copy may return before that thread has reported it.
        crate::amd::faults::let_event_thread_catch_up();
        let since = Instant::now();
        let awaited = || lock(&self.shared).calls.awaited();
        while awaited() > 0 && since.elapsed() < KERNEL_WAIT {
            os_thread::sleep(Duration::from_millis(1));
        }
        self.phase.store(OFF, Relaxed);
        if !self.give_back_slot() {
            thread::warn(
                "Another profiler took HIP's tracer callback, so HIP's work is missing from then on.",
            );
        } else if let count @ 1.. = awaited() {
            thread::warn(format!(
                "HIP reported no kernel for {count} launches. They were captured into a graph, or \
                 had not been waited for when the recording ended."
            ));
        }
        self.collect();
        *lock(&self.shared) = Shared::default();
        *lock(&self.agents) = None;
        None
    }
}
