//! Copies by the DMA engines. HIP does small and device-to-device ones with kernels instead.

mod tracker;

use wavetap_wire::{Class, TraceDomain};

use super::hsa::{Agent, Data, Functions, Pitched, SUCCESS, Signal, Status};
use super::observer::Observer;
use super::{Runtime, hip, runtime};
use crate::guard;
use crate::state::thread;
use tracker::Copy;
pub use tracker::CopyTracker;

/// An address, and the agent that the program gave with it.
type End = (u64, Agent);

pub fn hook(hooks: &mut Functions) {
    // SAFETY: the runtime is initialised.
    unsafe { (hooks.profiling_async_copy_enable)(true) };
    hooks.profiling_async_copy_enable = keep_profiling;
    hooks.memory_async_copy = copy;
    hooks.memory_async_copy_on_engine = copy_on_engine;
    hooks.memory_async_copy_rect = copy_rectangle;
}

extern "C" fn keep_profiling(_: bool) -> Status {
    SUCCESS
}

unsafe extern "C" fn copy(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    bytes: usize,
    waits: u32,
    after: Data,
    done: Signal,
) -> Status {
    let real = runtime().real.memory_async_copy;
    // SAFETY: the program's own call, with its signal or another that is live.
    let submit = |done| unsafe { real(to, to_agent, from, from_agent, bytes, waits, after, done) };
    trace((from, from_agent), (to, to_agent), bytes as u64, done, submit)
}

unsafe extern "C" fn copy_on_engine(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    bytes: usize,
    waits: u32,
    after: Data,
    done: Signal,
    engine: u32,
    force: bool,
) -> Status {
    let real = runtime().real.memory_async_copy_on_engine;
    // SAFETY: as in `copy`.
    let submit = |done| unsafe {
        real(to, to_agent, from, from_agent, bytes, waits, after, done, engine, force)
    };
    trace((from, from_agent), (to, to_agent), bytes as u64, done, submit)
}

unsafe extern "C" fn copy_rectangle(
    to: *const Pitched,
    to_offset: Data,
    from: *const Pitched,
    from_offset: Data,
    size: *const [u32; 3],
    agent: Agent,
    direction: u32,
    waits: u32,
    after: Data,
    done: Signal,
) -> Status {
    let real = runtime().real.memory_async_copy_rect;
    // SAFETY: as in `copy`.
    let submit = |done| unsafe {
        real(to, to_offset, from, from_offset, size, agent, direction, waits, after, done)
    };
    // SAFETY: each is null or points to its type.
    let (Some(from), Some(to), Some(size)) =
        (unsafe { (from.as_ref(), to.as_ref(), size.as_ref()) })
    else {
        return submit(done);
    };
    let bytes = size.iter().fold(1, |bytes: u64, &side| bytes.saturating_mul(side.into()));
    trace((from.base, agent), (to.base, agent), bytes, done, submit)
}

fn trace(
    from: End,
    to: End,
    bytes: u64,
    theirs: Signal,
    submit: impl FnOnce(Signal) -> Status,
) -> Status {
    let runtime = runtime();
    if !runtime.is_traced() {
        return submit(theirs);
    }
    runtime.substitutes.forget(theirs);
    let Some(copy) = guard(|| prepare(runtime, from, to, bytes, theirs)).flatten() else {
        return submit(theirs);
    };
    let status = submit(copy.ours);
    if status == SUCCESS {
        runtime.copies.watch(runtime, copy);
    } else {
        runtime.copies.give_back(copy.ours);
    }
    status
}

/// `None` for a copy that nobody wants. An empty one may never complete its signal.
fn prepare(
    runtime: &'static Runtime,
    from: End,
    to: End,
    bytes: u64,
    theirs: Signal,
) -> Option<Copy> {
    let origin = hip::origin().filter(|_| runtime.trace_domains.contains(TraceDomain::Copies));
    if bytes == 0 || theirs == 0 || origin.is_none() && !runtime.observer.is_listening() {
        return None;
    }
    let ends = [from, to].map(|(address, given)| (address, runtime.agents.get(given)));
    let [from, to] = runtime.agents.endpoints(ends);
    let on_complete = runtime.observer.on_copy(from, to);
    let activity = origin.map(|origin| origin.submit_copy(Some(from), to, bytes));
    if activity.is_none() && on_complete.is_none() {
        return None;
    }
    let Some(ours) = runtime.copies.take_signal(runtime) else {
        thread::write(|writer| writer.count_lost(Class::Transfer, activity.is_some().into()));
        return None;
    };
    Some(Copy { ours, theirs, activity, on_complete })
}
