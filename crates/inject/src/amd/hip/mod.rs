//! HIP's calls, and the tie between each and the device work that it submits.
//!
//! HIP hands work to HSA on the calling thread, before the call returns. So while a call lasts, the
//! thread knows of it, and the HSA hooks ask for its [`origin`]. Calls are followed for that reason
//! even when they are not themselves recorded.

mod functions;
pub mod handles;
pub mod table;
pub mod tracer;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use wavetap_wire::activity::{Graph, Node, Work};
use wavetap_wire::{Activity, Api, clock};

use crate::calls;
use crate::thread::{self, Thread};
use functions::{Argument, Function, Role};

static HAS_LAUNCHED: AtomicBool = AtomicBool::new(false);

/// Whether the program has asked HIP to launch any kernel.
pub fn has_launched() -> bool {
    HAS_LAUNCHED.load(Relaxed)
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
    launch: Option<Arc<GraphLaunch>>,
}

/// One launch of a graph. HIP does not say which node a dispatch is, so they are numbered in order.
struct GraphLaunch {
    executable: u64,
    nodes: AtomicU64,
}

/// Who is submitting work.
#[derive(Clone)]
pub struct Origin {
    correlation: u64,
    thread: u32,
    pub stream: Option<u32>,
    launch: Option<Arc<GraphLaunch>>,
}

impl Origin {
    pub fn next_node(&self) -> Option<Node> {
        let launch = self.launch.as_ref()?;
        Some(Node { executable: launch.executable, node: launch.nodes.fetch_add(1, Relaxed) })
    }

    pub fn activity(&self, times: Range<u64>, work: Work) -> Activity {
        let (correlation, thread) = (self.correlation, Some(self.thread));
        Activity { start: times.start, end: times.end, correlation, thread, work }
    }
}

/// That of the calling thread, unless it is paused.
pub fn origin() -> Option<Origin> {
    thread::with(|thread| (!thread.is_paused()).then(|| thread.origin(thread.hip_call.as_ref())))?
}

impl Thread {
    fn origin(&self, call: Option<&Call>) -> Origin {
        Origin {
            correlation: call.map_or(0, |call| call.correlation),
            thread: self.tid,
            stream: call
                .and_then(|call| call.stream)
                .map(|stream| handles::stream_number(stream, self.tid)),
            launch: call.and_then(|call| call.launch.clone()),
        }
    }
}

/// Gives true if the call is to be ended with [`leave`].
///
/// # Safety
/// `read` gives the arguments of a call to `function`, with which HIP has yet to do anything.
#[inline(always)]
unsafe fn enter(function: &'static Function, read: impl Fn(Argument) -> u64) -> bool {
    // SAFETY: the caller's promise.
    let stream = unsafe { function.stream(&read) };
    let operands = function.role.map_or([0; 2], |(_, operands)| operands.map(read));
    if function.launches_kernel && !has_launched() {
        HAS_LAUNCHED.store(true, Relaxed);
    }
    let entered = thread::with(|thread| {
        if thread.hip_call.is_some() {
            return false;
        }
        let launch = matches!(function.role, Some((Role::LaunchGraph, _)))
            .then(|| graph_launch(operands[0]));
        let correlation = thread.next_correlation();
        let write = || thread.enter(Api::HipRuntime, function.name, correlation);
        let written = function.is_recorded.then(write).flatten();
        thread.hip_call = Some(Call { function, correlation, written, stream, operands, launch });
        true
    });
    entered == Some(true)
}

#[cold]
fn graph_launch(executable: u64) -> Arc<GraphLaunch> {
    Arc::new(GraphLaunch {
        executable: handles::graph_number(executable),
        nodes: AtomicU64::new(0),
    })
}

/// # Safety
/// The call that [`enter`] was told of is returning.
#[inline(always)]
unsafe fn leave() {
    thread::with(|thread| {
        let call = thread.hip_call.take()?;
        if let Some(written) = call.written {
            thread.leave(written);
        }
        // SAFETY: the caller's promise.
        unsafe { follow_handles(thread, call.function.role?.0, &call) }
    });
    super::collect_if_exiting();
}

/// Notes what a call did to streams and graphs, paused or not: a graph may be launched much later.
///
/// # Safety
/// As for [`leave`], so that the call's out-pointer is still the caller's live variable, or null.
#[cold]
unsafe fn follow_handles(thread: &mut Thread, role: Role, call: &Call) -> Option<()> {
    let [first, second] = call.operands;
    // SAFETY: the caller's promise.
    let made = || unsafe { (first as *const u64).as_ref() }.copied().filter(|&handle| handle != 0);
    let step = match role {
        Role::LaunchGraph => return None,
        Role::DestroyStream => return handles::forget_stream(first).map(drop),
        Role::DestroyGraph => return handles::forget_graph(first).map(drop),
        Role::EndCapture => {
            let stream = handles::stream_number(call.stream?, thread.tid);
            Graph::Captured { graph: handles::graph_number(made()?), stream }
        }
        Role::Instantiate => {
            let graph = handles::graph_number(second);
            Graph::Instantiated { graph, executable: handles::graph_number(made()?) }
        }
    };
    let now = clock::boottime();
    let activity = thread.origin(Some(call)).activity(now..now, Work::Graph(step));
    thread.writer().map(|writer| writer.activity(activity, &[]))
}
