//! Sessions that count all that a GPU does.

use std::ffi::{c_char, c_int};
use std::sync::Arc;

use super::abi::Metric;
use super::{INHERITED, Result, Status, answer_anyway, required};
use crate::amd::rocprofiler::device_counters::{self, DeviceCounters};
use crate::amd::rocprofiler::gpu::Gpu;
use crate::amd::rocprofiler::plan::Plan;
use crate::amd::rocprofiler::{items, names, new_handle};
use crate::lock;

/// A session that a client has made, to count on one GPU.
pub struct DeviceSession {
    gpu: &'static Gpu,
    names: Vec<String>,
    /// Of one pass.
    plan: Arc<Plan>,
    counting: DeviceCounters,
}

/// `is_running` is what the session has to be.
fn with(
    session: u64,
    is_running: bool,
    body: impl FnOnce(&mut DeviceSession) -> Result<()>,
) -> Status {
    answer_anyway(|| {
        let session = lock(&INHERITED.device_sessions)
            .get(&session)
            .cloned()
            .ok_or(Status::SessionNotFound)?;
        let mut session = lock(&session);
        match (session.counting.running_pass().is_some(), is_running) {
            (true, false) => Err(Status::HasActiveSession),
            (false, true) => Err(Status::SessionNotActive),
            _ => body(&mut session),
        }
    })
}

pub fn destroy_all() {
    lock(&INHERITED.device_sessions).clear();
}

pub unsafe extern "C" fn device_profiling_session_create(
    counters: *const *const c_char,
    count: u64,
    session: Option<&mut u64>,
    _cpu: c_int,
    gpu: c_int,
) -> Status {
    answer_anyway(|| {
        // SAFETY: the header asks this of the client.
        let names = unsafe { items(counters, count).and_then(|all| names(all.iter().copied())) };
        let names = required(names)?;
        let session = required(session)?;
        let gpu = *Gpu::all()?.get(gpu as usize).ok_or(Status::AgentNotFound)?;
        let plan = gpu.plan(names.clone())?;
        plan.check_single()?;
        let queue = gpu.queue.get_or_init(|| device_counters::new_queue(gpu, 0)).clone()?;
        let new = DeviceSession { gpu, names, plan, counting: DeviceCounters::new(gpu, queue)? };
        *session = new_handle();
        lock(&INHERITED.device_sessions).insert(*session, Arc::new(new.into()));
        Ok(())
    })
}

pub extern "C" fn device_profiling_session_start(session: u64) -> Status {
    with(session, false, |it| Ok(it.counting.start(0, it.plan.passes[0].program.clone())?))
}

pub unsafe extern "C" fn device_profiling_session_poll(
    session: u64,
    metrics: *mut Metric,
) -> Status {
    with(session, true, |DeviceSession { gpu, names, plan, counting }| {
        required((!metrics.is_null()).then_some(()))?;
        let values = plan.passes[0].values(gpu, &counting.read()?);
        for (index, (name, value)) in names.iter().zip(values).enumerate() {
            let mut metric = Metric { metric_name: [0; 64], value };
            metric.metric_name[..63].iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte);
            // SAFETY: the client has room for a metric for each of its names.
            unsafe { metrics.add(index).write(metric) };
        }
        Ok(())
    })
}

pub extern "C" fn device_profiling_session_stop(session: u64) -> Status {
    with(session, true, |session| Ok(session.counting.stop().map(drop)?))
}

pub extern "C" fn device_profiling_session_destroy(session: u64) -> Status {
    answer_anyway(|| {
        let session = lock(&INHERITED.device_sessions).remove(&session);
        session.map(drop).ok_or(Status::SessionNotFound)
    })
}
