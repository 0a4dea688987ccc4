//! What PyTorch's caching allocator hands out, which the driver never sees.
//!
//! The allocator tells its own profiler of each change, whether or not that is on, and those calls
//! are wrapped. It holds its lock meanwhile, so one GPU's changes come one at a time.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use wavetap_model::tensors;
use wavetap_wire::counters::{Definition, FIRST_OWN_SERIES_GROUP, Group, Measure, Source};
use wavetap_wire::slice::{Owner, Slice, Value};
use wavetap_wire::{Metadata, TraceDomain, clock};

use crate::backends;
use crate::output::Writer;
use crate::state::session::{self, Session};
use crate::state::thread::{self, Thread};
use crate::sys::library::Library;
use crate::sys::redirect::{Redirect, redirect_imports};

const CHANGE: &CStr = c"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
const FAILURE: &CStr = c"_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";

const MOST_GPUS: usize = 32;
/// A total is written when it makes a new peak, or has moved by this much and by 1% of the peak.
const LEAST_MOVE: u64 = 4 << 20;

/// A `c10::Device`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Device {
    kind: i8,
    ordinal: i8,
}

type Change = unsafe extern "C" fn(usize, i64, u64, u64, Device);
type Failure = unsafe extern "C" fn(i64, u64, u64, Device);

static REAL: OnceLock<(Change, Failure)> = OnceLock::new();

/// What the recorder has been told of each GPU's two totals.
#[derive(Default)]
pub struct SessionState {
    totals: [[Total; 2]; MOST_GPUS],
    has_series: AtomicBool,
}

#[derive(Default)]
struct Total {
    written: AtomicU64,
    peak: AtomicU64,
}

pub fn follow() -> Option<()> {
    let c10 = Library::first_loaded("libc10.so")?;
    // SAFETY: their names spell their parameters, and they give nothing.
    let real = unsafe { (c10.function(CHANGE)?, c10.function(FAILURE)?) };
    REAL.set(real).ok()?;
    let redirects = [
        Redirect {
            name: CHANGE.to_bytes(),
            real: real.0 as usize,
            wrapper: change as Change as usize,
        },
        Redirect {
            name: FAILURE.to_bytes(),
            real: real.1 as usize,
            wrapper: failure as Failure as usize,
        },
    ];
    redirect_imports("libc10_", &redirects, true);
    Some(())
}

unsafe extern "C" fn change(address: usize, bytes: i64, used: u64, reserved: u64, device: Device) {
    if let Some((real, _)) = REAL.get() {
        // SAFETY: these are the allocator's own arguments.
        unsafe { real(address, bytes, used, reserved, device) };
    }
    let Some(totals) = totals_of(device) else { return };
    let name = if bytes < 0 { tensors::FREE } else { tensors::ALLOCATE };
    let has_stacks = session::trace_domains().contains(TraceDomain::Python);
    let news = [totals[0].news(used), totals[1].news(reserved)];
    if has_stacks || news != [None; 2] {
        thread::with(|thread| {
            let block = (has_stacks && !thread.is_paused()).then_some((name, address, bytes));
            write(thread, device, block, news)
        });
    }
}

unsafe extern "C" fn failure(bytes: i64, used: u64, reserved: u64, device: Device) {
    if let Some((_, real)) = REAL.get() {
        // SAFETY: these are the allocator's own arguments.
        unsafe { real(bytes, used, reserved, device) };
    }
    if totals_of(device).is_some() {
        let request = (tensors::OUT_OF_MEMORY, 0, bytes);
        thread::with(|thread| write(thread, device, Some(request), [Some(used), Some(reserved)]));
    }
}

/// `None` unless they are to be recorded.
fn totals_of(device: Device) -> Option<&'static [Total; 2]> {
    let wanted = TraceDomain::Torch | TraceDomain::Allocations;
    session::trace_domains().is_superset(wanted).then_some(())?;
    Session::current().backends.tensors.totals.get(usize::try_from(device.ordinal).ok()?)
}

impl Total {
    /// The value, if it is to be written.
    fn news(&self, bytes: u64) -> Option<u64> {
        let peak = self.peak.load(Relaxed);
        let has_moved = bytes.abs_diff(self.written.load(Relaxed)) >= LEAST_MOVE.max(peak / 100);
        (bytes > peak || has_moved).then_some(bytes)
    }
}

/// In a pause, only a new peak or a failure is written.
fn write(
    thread: &mut Thread,
    device: Device,
    block: Option<(&'static str, usize, i64)>,
    news: [Option<u64>; 2],
) -> Option<()> {
    // Compiled code allocates outside any operator.
    if block.is_some_and(|(name, ..)| name != tensors::FREE) {
        thread.note_stack();
    }
    let gpu = backends::gpu_of_ordinal(device.ordinal as u32);
    let (time, owner) = (clock::boottime(), Owner::Thread(thread.tid));
    let is_quiet = block.is_none() && thread.is_paused();
    let state = &thread.session.backends.tensors;
    let writer = thread.writer()?;
    let totals = state.totals[device.ordinal as usize].iter().zip(FIRST_OWN_SERIES_GROUP..);
    for ((total, group), bytes) in totals.zip(news) {
        let Some(bytes) = bytes else { continue };
        total.written.store(bytes, Relaxed);
        let is_peak = total.peak.fetch_max(bytes, Relaxed) < bytes;
        if is_peak || !is_quiet {
            state.define_series(writer);
            let (owner, value) = (Owner::Device(gpu), Some(bytes as f64));
            writer.measure(&Measure::Reading { time, group, owner, value });
        }
    }
    if let Some((name, address, bytes)) = block {
        let numbers = [gpu.into(), address as i64, bytes.abs()].map(Value::Integer);
        let attributes = tensors::ATTRIBUTES.map(Into::into).into_iter().zip(numbers).collect();
        let (track, name, stack) = (tensors::TRACK.into(), name.into(), Vec::new());
        let slice = Slice { start: time, end: time, owner, track, name, attributes, stack };
        writer.measure(&Measure::Slice(slice));
    }
    Some(())
}

impl SessionState {
    fn define_series(&self, writer: &mut Writer) {
        if self.has_series.load(Relaxed) || self.has_series.swap(true, Relaxed) {
            return;
        }
        for (number, (name, description)) in (FIRST_OWN_SERIES_GROUP..).zip(tensors::SERIES) {
            let source = Source::Reporter(tensors::REPORTER.into());
            let definition =
                Definition { unit: "bytes".into(), ..Definition::new(name, description, source) };
            let group = Group { counters: vec![definition], shown: vec![0] };
            writer.metadata(&Metadata::Counters { number, group });
        }
    }
}
