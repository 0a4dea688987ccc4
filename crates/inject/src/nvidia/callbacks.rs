//! CUPTI's callbacks: about contexts, graphs and itself, and for the calls that may block or that
//! poll. None of them is on the path of a launch, unless [`counters`], stacks or
//! pauses need that.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use wavetap_wire::activity::{Graph, Work};
use wavetap_wire::{Activity, Api, StepKind, clock};

use super::calls::{Callbacks, Calls, Use};
use super::cupti::{Cupti, Handle, SUCCESS, Status};
use super::fatal::{FATAL_ERROR, STATE_DOMAIN};
use super::layout::{CallSite, GraphData, Resource};
use super::{Tracer, counters, records};
use crate::nvidia::state::INHERITED;
use crate::state::thread::{self, Thread};
use crate::tracing::pause;
use crate::{guard, lock};

pub const RESOURCE_DOMAIN: u32 = 3;
const CONTEXT_CREATED: u32 = 1;
pub const INITIALISED: u32 = 5;
const NODE_CREATED: u32 = 13;
const EXECUTABLE_CREATED: u32 = 18;
const NODE_CLONED: u32 = 20;

/// Our subscription to the callbacks. CUPTI has one subscriber. Without being that, all but the
/// callbacks still works.
#[derive(Default)]
pub struct Subscription {
    subscriber: AtomicPtr<c_void>,
    until: AtomicU64,
}

impl Subscription {
    /// While the program is using CUDA, this needs its threads [held](super::hold).
    pub fn new(cupti: &Cupti) -> Subscription {
        let mut subscriber = ptr::null_mut();
        // SAFETY: `subscriber` is writable, and the callback has CUPTI's signature.
        match unsafe { (cupti.subscribe)(&mut subscriber, callback, ptr::null_mut()) } {
            SUCCESS => Subscription { subscriber: subscriber.into(), until: u64::MAX.into() },
            _ => Subscription::default(),
        }
    }

    /// Enables the callbacks that no pause switches off.
    pub fn begin(&self, cupti: &Cupti, calls: &[Calls]) {
        if !self.is_live() {
            return;
        }
        let resources =
            [INITIALISED, CONTEXT_CREATED, NODE_CREATED, EXECUTABLE_CREATED, NODE_CLONED]
                .map(|event| (RESOURCE_DOMAIN, event));
        let calls = calls.iter().flat_map(|it| it.lasting.iter().map(|&call| (it.domain, call)));
        for (domain, event) in resources.into_iter().chain(calls) {
            self.enable(cupti, domain, event);
        }
        self.enable(cupti, STATE_DOMAIN, FATAL_ERROR);
    }

    pub fn set_calls(&self, cupti: &Cupti, calls: &[Calls], callbacks: Callbacks, on: bool) {
        let subscriber = self.subscriber.load(Relaxed);
        for calls in calls.iter().filter(|_| !subscriber.is_null()) {
            for function in calls.having(callbacks) {
                // SAFETY: the subscriber is live.
                unsafe { (cupti.enable_callback)(on.into(), subscriber, calls.domain, function) };
            }
        }
    }

    pub fn enable(&self, cupti: &Cupti, domain: u32, event: u32) {
        // SAFETY: the subscriber is live, or null, which CUPTI refuses.
        unsafe { (cupti.enable_callback)(1, self.subscriber.load(Relaxed), domain, event) };
    }

    pub fn end(&self, cupti: &Cupti) {
        let subscriber = self.subscriber.swap(ptr::null_mut(), Relaxed);
        if !subscriber.is_null() {
            // SAFETY: the subscriber is live, and this had the only copy of it.
            unsafe { (cupti.unsubscribe)(subscriber) };
            self.until.store(clock::boottime(), Relaxed);
        }
    }

    /// For when CUPTI has ended it.
    pub fn forget(&self) {
        self.subscriber.store(ptr::null_mut(), Relaxed);
        self.until.fetch_min(clock::boottime(), Relaxed);
    }

    pub fn is_live(&self) -> bool {
        !self.subscriber.load(Relaxed).is_null()
    }

    /// Whether a blocking call that began then was recorded by its callbacks.
    pub fn covered(&self, time: u64) -> bool {
        time < self.until.load(Relaxed)
    }
}

unsafe extern "C" fn callback(_: Handle, domain: u32, event: u32, data: *const c_void) {
    let Some(tracer) = INHERITED.tracer.get() else { return };
    // SAFETY: these are what CUPTI passes in each domain.
    guard(|| unsafe {
        let calls = tracer.calls.iter().find(|calls| calls.domain == domain);
        if calls.is_some() && CallSite::new(data).is_entry() && tracer.process.is_current() {
            tracer.gate.enter();
            tracer.late_pauses.note_call(CallSite::new(data).correlation());
        }
        counters::on_callback(domain, event, data);
        match calls {
            Some(calls) => call(tracer, calls, event, CallSite::new(data)),
            None if domain == RESOURCE_DOMAIN => resource(tracer, event, Resource::new(data)),
            None if (domain, event) == (STATE_DOMAIN, FATAL_ERROR) => tracer.on_fatal_error(data),
            None => {}
        }
    });
}

fn call(tracer: &Tracer, calls: &Calls, function: u32, site: CallSite) {
    if site.is_entry() && calls.graph_makers.contains(&function) && tracer.process.is_current() {
        tracer.follow_graphs();
    }
    if *calls.use_of(function) == (Use::Record { may_block: true }) {
        blocking_call(calls.api, calls.name(function), site);
    }
    if !site.is_entry() && tracer.process.is_current() {
        if calls.is_watched(function) {
            // SAFETY: every function that is watched returns a status.
            unsafe { tracer.errors.on_call_exit(tracer, calls, function, site) };
        }
        if tracer.gate.leave() {
            super::follow_pauses();
        }
    }
    if let Some(&(_, on)) = calls.profiler_calls.iter().find(|call| call.0 == function)
        && site.is_entry()
        && pause::follows_profiler_calls()
    {
        pause::set_all(!on);
        pause::notify_change();
    }
    if tracer.is_attach
        && !site.is_entry()
        && calls.waits.contains(&function)
        && thread::with(|thread| thread.backends.is_in_cuda_call) == Some(false)
    {
        tracer.finaliser.after_wait(tracer);
    }
}

/// CUPTI makes a record of a call only once it has returned, and a hung job's never does.
fn blocking_call(api: Api, name: &str, site: CallSite) {
    let scope = api as u16;
    let correlation = records::widen(site.correlation());
    // SAFETY: it points to a word that CUPTI keeps for us from a call's entry to its exit.
    let Some(scratch) = (unsafe { site.scratch().as_mut() }) else { return };
    // Not a flag, which a call that began before its callbacks were on might have by chance.
    let written = !correlation;
    thread::with(|thread| {
        if site.is_entry() {
            // A driver call that a runtime call makes is part of that one.
            let is_inner = api == Api::CudaDriver && thread.backends.is_in_cuda_call;
            if !is_inner {
                thread.note_stack();
            }
            let is_written = !is_inner
                && !thread.is_paused()
                && thread.writer().is_some_and(|writer| {
                    writer.begin(StepKind::Enter, scope, name.as_bytes(), correlation)
                });
            *scratch = if is_written { written } else { 0 };
            thread.backends.is_in_cuda_call |= is_written;
        } else if std::mem::take(scratch) == written {
            thread.backends.is_in_cuda_call = false;
            thread.writer()?.end(StepKind::Leave, scope, correlation);
        }
        Some(())
    });
}

fn resource(tracer: &Tracer, event: u32, resource: Resource) {
    if event == INITIALISED {
        // If this is too early, the first context has it tried again.
        return drop(tracer.paging.begin(tracer));
    }
    if event == CONTEXT_CREATED {
        tracer.paging.begin_or_warn(tracer);
        return note_default_stream(tracer, resource.context());
    }
    if !matches!(event, NODE_CREATED | EXECUTABLE_CREATED | NODE_CLONED) {
        return;
    }
    if event == NODE_CREATED {
        thread::with(Thread::reveal_ranges);
        thread::with(Thread::reveal_stack);
    }
    // SAFETY: these events come with this.
    let step = graph_step(&tracer.cupti, event, unsafe { GraphData::new(resource.descriptor()) });
    let now = clock::boottime();
    let thread = Some(thread::tid());
    if let Some(work) = step.map(Work::Graph) {
        thread::report(Activity { start: now, end: now, correlation: 0, thread, work });
    }
}

fn note_default_stream(tracer: &Tracer, context: Handle) {
    let mut stream = 0;
    // SAFETY: the context is live, null is its default stream, and `stream` is writable.
    if unsafe { (tracer.cupti.stream_id)(context, ptr::null_mut(), 0, &mut stream) } == SUCCESS {
        lock(&tracer.default_streams).push(stream);
    }
}

fn graph_step(cupti: &Cupti, event: u32, data: GraphData) -> Option<Graph> {
    fn id<T: Default + Into<u64>>(
        ask: unsafe extern "C" fn(Handle, *mut T) -> Status,
        handle: Handle,
    ) -> Option<u64> {
        let mut id = T::default();
        // SAFETY: the handle is from the callback that is under way, and `id` is writable.
        (unsafe { ask(handle, &mut id) } == SUCCESS).then(|| id.into())
    }
    let node = |handle| id(cupti.node_id, handle);
    Some(match event {
        NODE_CREATED => Graph::NodeAdded { node: node(data.node())? },
        NODE_CLONED => {
            Graph::NodeCloned { node: node(data.node())?, original: node(data.original_node())? }
        }
        _ => Graph::Instantiated {
            // A CUPTI without this function has no such field either.
            executable: id(cupti.executable_id?, data.executable())?,
            graph: id(cupti.graph_id, data.graph())?,
        },
    })
}
