//! Kernels and copies of a program that was running before this library was loaded.
//!
//! Its queues are made, and can't be intercepted. But HIP's tracer callback can be set at any time,
//! and HIP then times its own commands and reports each. A report has no thread, stream or grid.
//! Those come from the call with the same correlation.

mod graphs;
mod record;
mod slot;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, thread as os_thread};

use foldhash::HashMap;
use wavetap_wire::{Subject, Subjects, clock};

use super::Origin;
use super::functions::{Argument, Function};
use super::tracer::{self, Data};
use crate::amd::agents::Nodes;
use crate::collector::{self, Backend};
use crate::image::Image;
use crate::library::{self, Library};
use crate::{guard, lock, thread};
use record::{Finished, Record, Shape};
use slot::Slot;

const OPERATIONS_DOMAIN: u32 = 2;
const DISPATCH: u32 = 0;
const COPY: u32 = 1;

/// How long a detach waits for the reports of kernels that have been launched.
const KERNEL_WAIT: Duration = Duration::from_millis(500);
/// Calls are remembered until at least this many more have been made.
const REMEMBERED_CALLS: usize = 1 << 16;

static PHASE: AtomicU8 = AtomicU8::new(OFF);
const OFF: u8 = 0;
const ON: u8 = 1;
/// Only the work of calls that were seen is still wanted.
const DRAINING: u8 = 2;

static HSA: OnceLock<Library> = OnceLock::new();

#[derive(Default)]
pub struct Late {
    shared: Mutex<Shared>,
    slot: Mutex<Option<Slot>>,
    /// Found once there is work, by when HSA is sure to be ready.
    nodes: Mutex<Option<Nodes>>,
    /// Kernel launches that have had no report.
    awaited: AtomicUsize,
}

#[derive(Default)]
struct Shared {
    subjects: Subjects,
    began: u64,
    /// By correlation: the latest calls, and those before. A call may have any number of reports.
    calls: [HashMap<u64, Submission>; 2],
    finished: Vec<Finished>,
}

#[derive(Clone)]
struct Submission {
    origin: Origin,
    shape: Option<Shape>,
    bytes: Option<u64>,
    is_awaited: bool,
}

fn late() -> &'static Late {
    &Image::current().late_hip
}

/// Gives false if HIP is not in use. If it is and can't be recorded, the trace says why. It is
/// recorded until the collector stops.
pub fn start(subjects: Subjects) -> bool {
    let Some(path) = library::loaded_paths("libamdhip64").next() else { return false };
    if Subject::any_needs_gpu(subjects)
        && let Err(why) = late().start(subjects)
    {
        thread::warn(format!("Nothing was recorded of {}: {why}.", path.display()));
    }
    true
}

pub fn is_on() -> bool {
    PHASE.load(Relaxed) != OFF
}

pub fn after_fork() {
    PHASE.store(OFF, Relaxed);
}

pub fn hsa() -> Option<Library> {
    HSA.get().copied().filter(|_| is_on())
}

impl Late {
    fn start(&'static self, subjects: Subjects) -> Result<(), &'static str> {
        const UNREADABLE: &str = "wavetap can't read this version. Use ROCm 6.3 to 7.2";
        let hip = tracer::readable_hip().ok_or(UNREADABLE)?;
        let slot = Slot::of(hip).ok_or(UNREADABLE)?;
        if slot.has_other_than(callback) {
            return Err("another profiler has its tracer callback. Attach when that has ended");
        }
        tracer::follow(hip, subjects).ok_or(UNREADABLE)?;
        if let Some(hsa) =
            library::loaded_paths("libhsa-runtime64").find_map(|it| Library::loaded(&it))
        {
            HSA.get_or_init(|| hsa);
        }
        *lock(&self.shared) = Shared { subjects, began: clock::boottime(), ..Shared::default() };
        self.awaited.store(0, Relaxed);
        graphs::begin();
        PHASE.store(ON, Relaxed);
        lock(&self.slot).insert(slot).take_for(callback);
        collector::start("HIP (tracer callback, attached)".into(), self);
        Ok(())
    }

    /// Gives false, and leaves it, if another profiler has taken it.
    fn give_back_slot(&self) -> bool {
        let Some(slot) = lock(&self.slot).take() else { return true };
        let is_ours = slot.may_have(callback);
        if is_ours && !graphs::must_stay_timed() {
            slot.clear();
        }
        is_ours
    }

    fn report(&self, operation: u32, record: &Record) {
        let mut shared = lock(&self.shared);
        let mut calls = shared.calls.iter_mut();
        let call = calls.find_map(|calls| calls.get_mut(&record.correlation)).map(|call| {
            if mem::take(&mut call.is_awaited) {
                self.awaited.fetch_sub(1, Relaxed);
            }
            call.clone()
        });
        // Work of an earlier attach may be reported long after.
        let is_ours = call.is_some() || PHASE.load(Relaxed) == ON && record.start >= shared.began;
        let subject = if operation == DISPATCH { Subject::Kernels } else { Subject::Copies };
        if is_ours && shared.subjects.contains(subject) {
            // SAFETY: the record is HIP's own, for this operation.
            let finished = unsafe { Finished::new(operation == DISPATCH, record, call) };
            shared.finished.push(finished);
        }
    }
}

/// Gives 0 for what is wanted.
unsafe extern "C" fn callback(domain: u32, operation: u32, data: *mut Data) -> i32 {
    if domain == tracer::API_DOMAIN {
        graphs::note_call(operation);
    }
    match (PHASE.load(Relaxed), domain) {
        (ON | DRAINING, OPERATIONS_DOMAIN) if matches!(operation, DISPATCH | COPY) => {
            // Null only asks, and 1 announces a record.
            if data as usize > 1 {
                // SAFETY: anything else in this domain is a record.
                guard(|| late().report(operation, unsafe { &*data.cast::<Record>() }));
            }
            0
        }
        (OFF, OPERATIONS_DOMAIN) if operation == DISPATCH && graphs::is_launching() => 0,
        // SAFETY: HIP's own call, passed on.
        (ON, _) if unsafe { tracer::callback(domain, operation, data) } == 0 => {
            // HIP takes the correlation now, before it gives the arguments.
            let correlation = thread::with(|thread| match &thread.hip_call {
                Some(outer) => outer.correlation,
                None => thread.coming_correlation(),
            });
            // SAFETY: the callback has just accepted `data` as a call's.
            unsafe { (*data).correlation = correlation.unwrap_or(0) };
            0
        }
        _ => 1,
    }
}

/// Notes the call that the thread has just entered, if it may submit work.
pub(super) fn note_call(function: &Function, read: impl Fn(Argument) -> u64) {
    if !function.is_work {
        return;
    }
    let Some(origin) = super::kernel_origin() else { return };
    let (shape, bytes) = (Shape::of_launch(function.name, &read), function.bytes.map(&read));
    let late = late();
    let mut shared = lock(&late.shared);
    if shared.calls[0].len() >= REMEMBERED_CALLS {
        shared.calls.swap(0, 1);
        shared.calls[0].clear();
    }
    let is_awaited =
        shared.subjects.contains(Subject::Kernels) && (shape.is_some() || function.launches_kernel);
    late.awaited.fetch_add(is_awaited.into(), Relaxed);
    shared.calls[0].insert(origin.correlation, Submission { origin, shape, bytes, is_awaited });
}

impl Backend for Late {
    fn period(&self) -> Duration {
        Duration::from_millis(10)
    }

    /// HIP reports when it likes, so there is no watermark.
    fn collect(&self) -> Option<u64> {
        let (finished, mut nodes) =
            (mem::take(&mut lock(&self.shared).finished), lock(&self.nodes));
        for work in finished {
            work.write(nodes.get_or_insert_with(|| Nodes::discover(HSA.get().copied())));
        }
        None
    }

    fn finish(&self) -> Option<u64> {
        PHASE.store(DRAINING, Relaxed);
        let since = Instant::now();
        while self.awaited.load(Relaxed) > 0 && since.elapsed() < KERNEL_WAIT {
            os_thread::sleep(Duration::from_millis(1));
        }
        PHASE.store(OFF, Relaxed);
        if !self.give_back_slot() {
            thread::warn(
                "Another profiler took HIP's tracer callback, so HIP's work is missing from then on.",
            );
        } else if let count @ 1.. = self.awaited.load(Relaxed) {
            thread::warn(format!(
                "HIP reported no kernel for {count} launches. They failed, were captured into a \
                 graph, or had not been waited for when the recording ended."
            ));
        }
        self.collect();
        *lock(&self.shared) = Shared::default();
        *lock(&self.nodes) = None;
        None
    }
}
