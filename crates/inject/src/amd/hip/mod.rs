//! HIP's calls, and the tie between each and the device work that it submits.
//!
//! HIP hands work to HSA on the calling thread, before the call returns. So while a call lasts, the
//! thread knows of it, and the HSA hooks ask for its [`origin`]. Calls are followed for that reason
//! even when they are not themselves recorded.

pub mod activity;
mod arguments;
mod event;
mod functions;
pub mod handles;
mod last_error;
mod launch;
pub mod newer;
pub mod pinning;
pub mod table;
pub mod tracer;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wavetap_wire::activity::{Endpoint, Graph, Kernel, Node, Transfer, Work};
use wavetap_wire::detail::Values;
use wavetap_wire::{Activity, TraceDomain, clock};

use super::route;
use crate::amd::state::ProcessState;
use crate::state::session::Session;
use crate::state::thread::{self, Thread};
use crate::sys::library::Library;
use crate::tracing::{calls, errors, pause};
use crate::{guard, lock};
use arguments::Parameters;
pub use event::EventUse;
use functions::{Argument, Function, Role};
use launch::Launch;
use pinning::Registered;

fn library() -> Option<Library> {
    Library::first_loaded("libamdhip64")
}

/// The call that a thread is in. Those that HIP makes to itself are part of the outer one.
pub struct Call {
    function: &'static Function,
    correlation: u64,
    written: Option<calls::Call>,
    /// The stream's handle, if it is known.
    stream: Option<u64>,
    /// The arguments that the function's [`Role`] names.
    operands: [u64; 2],
    /// With the time at which it began, if it is to be recorded.
    launch: Option<(Arc<Launch>, Option<u64>)>,
    event: Option<Arc<EventUse>>,
}

/// Who is submitting work.
#[derive(Clone)]
pub struct Origin {
    correlation: u64,
    thread: u32,
    pub stream: Option<u32>,
    pub launch: Option<Arc<Launch>>,
    /// Set in a call that records an event or waits for one, if its barrier is wanted.
    pub event: Option<Arc<EventUse>>,
}

impl Origin {
    /// Work that no known call has caused gets a correlation of its own.
    fn numbered(mut self, thread: &mut Thread) -> Origin {
        if self.correlation == 0 {
            self.correlation = thread.next_correlation();
        }
        self
    }

    pub fn next_node(&self) -> Option<Node> {
        self.launch.as_deref().map(Launch::next_node)
    }

    pub fn activity(&self, times: Range<u64>, work: Work) -> Activity {
        let correlation = self.correlation;
        let thread = Some(self.thread);
        Activity { start: times.start, end: times.end, correlation, thread, work }
    }

    /// Work that is being submitted now. [`times::write`](super::times::write) gives it its times.
    pub fn submit(&self, work: Work) -> Activity {
        let now = clock::boottime();
        self.activity(now..now, work)
    }

    /// Numbers the kernel, and adds its stream and its node.
    pub fn submit_kernel(&self, kernel: Kernel) -> Activity {
        let kernel = Kernel {
            dispatch: next_dispatch(),
            stream: self.stream,
            node: self.next_node(),
            ..kernel
        };
        self.submit(Work::Kernel(kernel))
    }

    pub fn submit_copy(&self, from: Option<Endpoint>, to: Endpoint, bytes: u64) -> Activity {
        let copy = Transfer { from, to, bytes, stream: self.stream, node: self.next_node() };
        self.submit(Work::Transfer(copy))
    }
}

/// Numbers the process's kernels, from 1.
fn next_dispatch() -> u64 {
    ProcessState::get().dispatch_numbers.next()
}

/// That of the calling thread, unless it is paused. Its call is the innermost that is recorded.
pub fn origin() -> Option<Origin> {
    thread::with(|thread| {
        let origin =
            (!thread.is_paused()).then(|| thread.origin(thread.backends.hip_call.as_ref()));
        origin.map(|origin| origin.numbered(thread))
    })?
}

/// As [`origin`], but HIP's call counts before HSA's, several of which go into one launch.
pub fn kernel_origin() -> Option<Origin> {
    thread::with(|thread| {
        (!thread.is_paused()).then(|| thread.hip_origin(thread.backends.hip_call.as_ref()))
    })?
}

/// The thread and the correlation of some work. A paused thread's has no origin.
pub fn caller(origin: Option<&Origin>) -> (u32, u64) {
    origin.map_or_else(|| (thread::tid(), 0), |origin| (origin.thread, origin.correlation))
}

/// The correlation of the call to `function` that this thread has just begun.
pub fn correlation_of(function: &[u8]) -> Option<u64> {
    thread::with(|thread| match &thread.backends.hip_call {
        Some(call) if call.function.name.as_bytes() == function => call.correlation,
        _ => thread.next_correlation(),
    })
}

impl Thread {
    /// Whether a call that begins now is recorded. One that begins a capture is even in a pause,
    /// and `hipProfilerStart` and `hipProfilerStop` take effect first.
    #[inline(always)]
    fn wants_hip_call(&mut self, function: &Function) -> bool {
        if matches!(function.role, Some((Role::BeginCapture, _))) {
            self.reveal_ranges();
            return true;
        }
        if let Some(paused) = function.pauses.filter(|_| pause::follows_profiler_calls()) {
            pause::set_all(paused);
        }
        !self.skips_call()
    }

    fn origin(&self, call: Option<&Call>) -> Origin {
        Origin {
            correlation: match self.calls.innermost {
                0 => call.map_or(0, |call| call.correlation),
                innermost => innermost,
            },
            thread: self.tid,
            stream: call
                .and_then(|call| call.stream)
                .map(|stream| handles::stream_number(stream, self.tid)),
            launch: call.and_then(|call| Some(call.launch.as_ref()?.0.clone())),
            event: call.and_then(|call| call.event.clone()),
        }
    }

    fn hip_origin(&self, call: Option<&Call>) -> Origin {
        let origin = self.origin(call);
        let written = call.filter(|call| call.written.is_some());
        Origin {
            correlation: written.map_or(origin.correlation, |call| call.correlation),
            ..origin
        }
    }
}

/// Gives true if the call is to be ended with [`leave`].
///
/// # Safety
/// `read` gives the arguments of a call to `function`, with which HIP has yet to do anything.
/// `parameters` are the function's, if they are to be recorded.
#[inline(always)]
unsafe fn enter(
    function: &'static Function,
    parameters: Option<&Parameters>,
    read: impl Fn(Argument) -> u64,
) -> bool {
    // SAFETY: the caller's promise.
    let stream = unsafe { function.stream(&read) };
    let operands = function.role.map_or([0; 2], |(_, operands)| operands.map(&read));
    let entered = thread::with(|thread| {
        let has_launched = &thread.session.backends.amd.has_launched;
        if function.launches_kernel && !has_launched.load(Relaxed) {
            has_launched.store(true, Relaxed);
        }
        if thread.backends.hip_call.is_some() {
            return None;
        }
        if function.is_work {
            thread.note_stack();
        }
        let correlation = thread.next_correlation();
        let is_wanted = function.is_recorded && thread.wants_hip_call(function);
        let write = || thread.enter_even_if_paused(function.api, function.name, correlation);
        let written = is_wanted.then(write).flatten();
        let launch = matches!(function.role, Some((Role::LaunchGraph, _)))
            .then(|| begin_launch(thread, operands[0]));
        let event = match function.role {
            Some((Role::UseEvent(action), _)) => Some(Arc::new(EventUse::new(action, operands[0]))),
            _ => None,
        };
        thread.backends.hip_call =
            Some(Call { function, correlation, written, stream, operands, launch, event });
        Some((written, thread.tid))
    });
    if let (Some(parameters), Some(Some((Some(call), tid)))) = (parameters, entered) {
        let stream = stream.filter(|_| function.takes_stream());
        // SAFETY: the caller's promise.
        unsafe {
            describe(call, parameters, stream.map(|it| handles::stream_number(it, tid)), read)
        }
    }
    entered.flatten().is_some()
}

/// # Safety
/// As for [`enter`].
#[inline(never)]
unsafe fn describe(
    call: calls::Call,
    parameters: &Parameters,
    stream: Option<u32>,
    read: impl Fn(Argument) -> u64,
) {
    let mut values = Values::default();
    // SAFETY: the caller's promise.
    unsafe { parameters.copy(read, &mut values) };
    call.arguments(parameters.signature, &values);
    if let Some(stream) = stream {
        call.stream(stream);
    }
}

#[cold]
fn begin_launch(thread: &Thread, executable: u64) -> (Arc<Launch>, Option<u64>) {
    // HIP's activity records do not say when a launch has had its last kernel.
    let is_recorded = thread.trace_domains.contains(TraceDomain::GraphLaunches)
        && !thread.is_paused()
        && !activity::is_recording();
    (Arc::new(Launch::new(handles::graph_number(executable))), is_recorded.then(clock::boottime))
}

/// `result` is the call's, if that is known and matters.
///
/// # Safety
/// The call that [`enter`] was told of is returning.
#[inline(always)]
unsafe fn leave(result: Option<u64>) {
    if let Some(code @ 1..) = result {
        guard(|| note_failure(code as u32));
    }
    // A graph's launch is handed out, since it can't be dropped in here.
    let call = thread::with(|thread| {
        let call = thread.backends.hip_call.take()?;
        if let (Some(0), Some(writer)) = (result, &mut thread.writer) {
            errors::succeeded(thread.session, writer, call.function.name);
        }
        if let Some((role, _)) = call.function.role {
            // SAFETY: the caller's promise.
            unsafe { follow_handles(thread, role, &call, result) };
        }
        if let Some(written) = call.written {
            if let Some(result) = result.filter(|_| call.function.parameters.is_some()) {
                thread.result(written, result);
            }
            thread.leave(written);
        }
        Some((call.function.launches_kernel, call.launch))
    });
    let is_launch = call.flatten().is_some_and(|(is_kernel, graph)| is_kernel || graph.is_some());
    route::after_call(is_launch && result.unwrap_or(0) == 0);
}

/// The thread's call is returning `code`, which is an error if the function returns one.
#[cold]
fn note_failure(code: u32) -> Option<()> {
    let (function, correlation, is_written, tid) = thread::with(|thread| {
        let call = thread.backends.hip_call.as_ref().filter(|call| call.function.wants_status)?;
        Some((call.function, call.correlation, call.written.is_some(), thread.tid))
    })??;
    activity::note_failure(correlation);
    // To HIP this is one more call, which must come while the thread is still in the outer one.
    let name = last_error::name(code);
    let call = errors::Return {
        function: function.name,
        thread: tid,
        correlation: if is_written { correlation } else { 0 },
        time: clock::boottime(),
    };
    thread::write(|writer| errors::failed(writer, Some(call), code, || name));
    Some(())
}

/// For when a call has begun or ended the capture of a stream, and not merely tried to.
fn set_captured(session: &Session, stream: u32, is_captured: bool) {
    let mut streams = lock(&session.backends.amd.captured_streams);
    if is_captured {
        streams.insert(stream);
    } else {
        streams.remove(&stream);
    }
    session.pause.is_capturing_graph.store(!streams.is_empty(), Relaxed);
}

/// The failures of `hipStreamEndCapture` that end nothing: a bad argument, a stream that only
/// joined the capture, and the wrong thread.
const CAPTURE_GOES_ON: [u64; 3] = [1, 903, 908];

/// Notes what a call did to streams, graphs and memory, paused or not: they may be used much later.
///
/// # Safety
/// As for [`leave`], so that the call's out-pointer is still the caller's live variable, or null.
#[cold]
unsafe fn follow_handles(
    thread: &mut Thread,
    role: Role,
    call: &Call,
    result: Option<u64>,
) -> Option<()> {
    let [first, second] = call.operands;
    let now = clock::boottime();
    // SAFETY: the caller's promise.
    let made = || unsafe { (first as *const u64).as_ref() }.copied().filter(|&handle| handle != 0);
    let step = match role {
        Role::LaunchGraph => {
            let (launch, start) = call.launch.as_ref().filter(|_| result == Some(0))?;
            launch.record_as(thread.hip_origin(Some(call)).activity((*start)?..now, Work::Launch));
            return None;
        }
        Role::UseEvent(_) | Role::Copy => return None,
        Role::Register => return (result == Some(0)).then(|| Registered::get().add(first, second)),
        Role::Unregister => return (result == Some(0)).then(|| Registered::get().remove(first)),
        Role::DestroyStream => {
            set_captured(thread.session, handles::forget_stream(first)?, false);
            return None;
        }
        Role::BeginCapture => {
            let stream = call.stream.filter(|_| result.unwrap_or(0) == 0)?;
            set_captured(thread.session, handles::stream_number(stream, thread.tid), true);
            return None;
        }
        Role::DestroyGraph => return handles::forget_graph(first).map(drop),
        Role::EndCapture => {
            let stream = handles::stream_number(call.stream?, thread.tid);
            if !result.is_some_and(|code| CAPTURE_GOES_ON.contains(&code)) {
                set_captured(thread.session, stream, false);
            }
            Graph::Captured { graph: handles::graph_number(made()?), stream }
        }
        Role::Instantiate => {
            let graph = handles::graph_number(second);
            Graph::Instantiated { graph, executable: handles::graph_number(made()?) }
        }
    };
    let activity = thread.hip_origin(Some(call)).activity(now..now, Work::Graph(step));
    thread.writer().map(|writer| writer.activity(activity, &[]))
}
