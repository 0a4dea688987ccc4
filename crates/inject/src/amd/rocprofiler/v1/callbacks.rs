//! Queue callbacks, through which a client chooses a context for each kernel.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wavetap_wire::{TraceDomain, clock};

use super::abi::{CallbackData, Group, QueueCallback, QueueCallbacks, Record};
use super::context::{Context, Mode, Reading};
use super::{INHERITED, answer};
use crate::amd::hsa::{self, Packet, SUCCESS, Status};
use crate::amd::observer::Submission;
use crate::amd::rocprofiler::callback_thread::{self, Task};
use crate::amd::rocprofiler::dispatch::{DispatchRequest, Kernel, Outcome};
use crate::amd::rocprofiler::{ERROR, check_in_time, error};
use crate::lock;

/// What a callback's data points to.
pub struct Dispatch {
    packet: Packet,
    record: Record,
}

#[inline]
pub fn is_listening() -> bool {
    INHERITED.is_started.load(Relaxed)
}

fn callbacks() -> Option<(QueueCallbacks, usize)> {
    lock(&INHERITED.callbacks).filter(|_| !callback_thread::is_exiting())
}

pub fn queue_made(queue: hsa::Queue) {
    tell(queue, |callbacks| callbacks.create);
}

pub fn queue_ends(queue: hsa::Queue) {
    tell(queue, |callbacks| callbacks.destroy);
}

fn tell(queue: hsa::Queue, choose: fn(QueueCallbacks) -> Option<QueueCallback>) {
    if let Some((callbacks, data)) = callbacks() {
        choose(callbacks).map(|call| call(queue, data));
    }
}

/// Asks the client whether it wants this kernel.
pub fn request(submission: Submission, kernel: Kernel) -> Option<DispatchRequest> {
    let (callbacks, data) = callbacks().filter(|_| is_listening())?;
    let Submission { handle, queue, agent, device, slot, packet, thread, .. } = submission;
    let record = [clock::boottime(), 0, 0, 0].map(Into::into);
    let dispatch = Arc::new(Dispatch { packet, record });
    let about = CallbackData {
        agent,
        agent_index: device,
        queue: handle,
        queue_index: slot,
        queue_id: queue,
        completion_signal: packet.completion,
        packet: &dispatch.packet,
        kernel_name: kernel.name.as_ptr(),
        kernel_object: packet.kernel_object,
        kernel_code: kernel.descriptor,
        thread_id: thread,
        record: &dispatch.record,
    };
    let mut group = Group::default();
    let status = callbacks.dispatch?(&about, data, &mut group);
    let context = Context::find(group.context).ok().filter(|_| status == SUCCESS)?;
    let program = context.pass(group.index).ok()?.program.clone();
    if matches!(context.mode, Mode::Standalone(_)) || context.features.gpu.agent != agent {
        return None;
    }
    context.set(group.index, Reading::Awaited);
    *lock(&context.dispatch) = Some(dispatch.clone());
    let finish = move |outcome| finish(context, group.index, dispatch, outcome);
    Some(DispatchRequest { program, finish: Box::new(finish) })
}

fn finish(
    context: Arc<Context>,
    index: u32,
    dispatch: Arc<Dispatch>,
    outcome: Outcome,
) -> Option<Task> {
    if let Some(times) = outcome.times {
        let known = [times.start, times.end, clock::boottime()];
        dispatch.record[1..].iter().zip(known).for_each(|(field, time)| field.store(time, Relaxed));
    }
    let needs_none = context.pass(index).ok()?.program.is_none();
    let inputs = outcome.inputs.or(needs_none.then(Vec::new));
    let keep = move |context: &Context| match &inputs {
        Some(inputs) => context.keep(index, inputs),
        None => context.set(index, Reading::None),
    };
    keep(&context);
    if let Mode::PerDispatch(None) = context.mode {
        return None;
    }
    Some(Box::new(move || {
        if let Mode::PerDispatch(Some(handler)) | Mode::Pooled(handler) = &context.mode
            && let Ok(group) = Context::find(context.handle).and_then(|open| open.group(index))
        {
            // A client may have given the context to a later kernel too.
            keep(&context);
            handler(group);
        }
        drop(dispatch);
    }))
}

pub extern "C" fn set_queue_callbacks(callbacks: QueueCallbacks, data: usize) -> Status {
    answer(|| {
        check_in_time(TraceDomain::Kernels.into())?;
        let mut known = lock(&INHERITED.callbacks);
        if known.is_some() {
            return Err(error(ERROR, "There are queue callbacks already. Remove them first."));
        }
        *known = Some((callbacks, data));
        INHERITED.is_started.store(true, Relaxed);
        Ok(())
    })
}

pub extern "C" fn remove_queue_callbacks() -> Status {
    INHERITED.is_started.store(false, Relaxed);
    *lock(&INHERITED.callbacks) = None;
    SUCCESS
}

pub extern "C" fn start_queue_callbacks() -> Status {
    switch(true)
}

pub extern "C" fn stop_queue_callbacks() -> Status {
    switch(false)
}

fn switch(is_on: bool) -> Status {
    answer(|| {
        let known = *lock(&INHERITED.callbacks);
        known.ok_or_else(|| error(ERROR, "There are no queue callbacks. Set them first."))?;
        INHERITED.is_started.store(is_on, Relaxed);
        Ok(())
    })
}
