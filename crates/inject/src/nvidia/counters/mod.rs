//! Hardware counters for each kernel, from CUPTI's range profiler.
//!
//! Both they and [samples](super::sampling) are started as a launch begins and read as it ends.
//! They take in whatever the context runs meanwhile, so a launch has its GPU to itself.

pub(super) mod api;
mod gpu;
#[cfg(test)]
mod header_tests;
mod launch;
mod profiler;
mod times;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, OnceLock};

use wavetap_wire::counters::Request;

use super::callbacks::RESOURCE_DOMAIN;
use super::cupti::Cupti;
use super::layout::{CallSite, Resource};
use super::{Tracer, sampling};
use crate::lock;
use crate::nvidia::state::SessionState;
use crate::state::thread;
use gpu::{Gpu, Measurement};
use launch::{DRIVER_DOMAIN, Driver};
pub use times::KernelTimes;

const CONTEXT_ENDING: u32 = 2;
const MODULE_LOADED: u32 = 6;

/// Counts or samples each launch, from the callbacks at its entry and its exit.
pub struct LaunchMeasurer {
    cupti: &'static Cupti,
    request: &'static Request,
    driver: Driver,
    /// By handle. The driver can't be asked about them until it has initialised.
    gpus: OnceLock<BTreeMap<u32, Mutex<Gpu>>>,
}

thread_local! {
    /// From a launch's entry to its exit.
    static HELD: Cell<Option<(MutexGuard<'static, Gpu>, Option<Measurement>)>> = const { Cell::new(None) };
}

/// Asks for the callbacks that counters or sampling need, if either is wanted.
pub(super) fn begin(tracer: &'static Tracer) {
    let Some(request) = crate::tracing::counters::request() else { return };
    let is_counting = request.plans.iter().any(|plan| plan.architecture.starts_with("sm_"));
    let is_counting = is_counting && !request.groups.is_empty();
    if (is_counting || request.sampling.is_some())
        && let Err(why) = listen(tracer, request)
    {
        thread::warn(format!("CUDA's kernels were neither counted nor sampled: {why}."));
    }
}

fn listen(tracer: &'static Tracer, request: &'static Request) -> Result<(), String> {
    let cupti = &tracer.cupti;
    api::prepare(cupti)?;
    if !tracer.subscription.is_live() {
        return Err("another profiler has CUPTI's callbacks. Run the program without it".into());
    }
    if request.period.is_some() {
        return Err("wavetap counts NVIDIA's GPUs by kernel, and not by interval".into());
    }
    let driver = Driver::find().ok_or("libcuda.so.1 is not loaded")?;
    SessionState::get().measurer.get_or_init(|| LaunchMeasurer {
        cupti,
        request,
        driver,
        gpus: OnceLock::new(),
    });
    let enable = |domain, event| tracer.subscription.enable(cupti, domain, event);
    for (_, pair, _) in launch::FUNCTIONS {
        pair.into_iter().for_each(|function| enable(DRIVER_DOMAIN, function));
    }
    enable(RESOURCE_DOMAIN, CONTEXT_ENDING);
    if request.sampling.is_some() {
        sampling::begin(cupti);
        enable(RESOURCE_DOMAIN, MODULE_LOADED);
    }
    Ok(())
}

/// The range profiler runs a kernel of its own in each launch that it counts. CUPTI 13.5 reports that
/// as the program's, where 13.0 hides it.
pub(super) fn is_cuptis_own(kernel: &[u8]) -> bool {
    kernel == b"WaitNs" && SessionState::get().measurer.get().is_some()
}

/// # Safety
/// These are the arguments of one of CUPTI's callbacks.
pub unsafe fn on_callback(domain: u32, event: u32, data: *const c_void) {
    let Some(measurer) = SessionState::get().measurer.get() else { return };
    // SAFETY: these are what CUPTI passes with each event.
    unsafe {
        match (domain, event) {
            (DRIVER_DOMAIN, _) if launch::is_launch(event) => {
                measurer.call(event, CallSite::new(data))
            }
            (RESOURCE_DOMAIN, CONTEXT_ENDING) if super::tracer().is_some() => {
                let gpus = measurer.gpus.get().into_iter().flat_map(BTreeMap::values);
                gpus.for_each(|gpu| lock(gpu).forget(Resource::new(data).context()));
            }
            (RESOURCE_DOMAIN, MODULE_LOADED) => {
                sampling::keep_lines(measurer.cupti, &*Resource::new(data).descriptor().cast());
            }
            _ => {}
        }
    }
}

impl LaunchMeasurer {
    /// # Safety
    /// `site` is of a call of the driver's function of that number.
    unsafe fn call(&'static self, function: u32, site: CallSite) {
        // A thread that launches as it ends has nowhere to hold the GPU.
        let Ok(held) = HELD.try_with(Cell::take) else { return };
        if !site.is_entry() {
            if let Some((mut gpu, Some(measurement))) = held {
                // SAFETY: at an exit it points to the call's status.
                gpu.stop(measurement, unsafe { *site.result() } == 0);
            }
            return;
        }
        drop(held);
        // SAFETY: the caller's promise.
        let launch = super::tracer().and_then(|_| unsafe { self.driver.launch(function, &site) });
        if let Some(launch) = launch
            && let Some(gpu) = self.gpus().get(&launch.device)
        {
            let mut gpu = lock(gpu);
            // SAFETY: the launch's context is current, and the GPU is told when one ends.
            let measurement = unsafe { gpu.start(&launch) };
            HELD.set(Some((gpu, measurement)));
        }
    }

    fn gpus(&self) -> &BTreeMap<u32, Mutex<Gpu>> {
        let gpu = |(ordinal, device)| {
            let architecture = self.driver.architecture(device);
            (device, Gpu::new(self.cupti, self.request, &architecture, ordinal).into())
        };
        self.gpus.get_or_init(|| (0..).zip(self.driver.gpus()).map(gpu).collect())
    }
}
