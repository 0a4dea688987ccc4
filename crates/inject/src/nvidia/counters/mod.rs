//! Hardware counters for each kernel, from CUPTI's range profiler.

use std::ffi::c_void;

use super::Tracer;

/// Asks for the callbacks that counters or sampling need, if either is wanted.
pub(super) fn begin(_tracer: &'static Tracer) {}

/// # Safety
/// These are the arguments of one of CUPTI's callbacks.
pub unsafe fn hear(_domain: u32, _event: u32, _data: *const c_void) {}

/// CUPTI's record of a kernel that it counted has no times.
pub fn take_times(_correlation: u32) -> Option<[u64; 2]> {
    None
}
