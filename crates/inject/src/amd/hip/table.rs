//! HIP's calls through its dispatch tables, where rocprofiler-register offers those.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use wavetap_wire::{Metadata, TraceDomain};

use super::functions::{COMPILER_FUNCTIONS, FUNCTIONS, Function};
use crate::amd::route;
use crate::amd::state::INHERITED;
use crate::settings;
use crate::state::{session, thread};
use crate::sys::arch::{self, Arguments};

pub fn is_taken() -> bool {
    INHERITED.hip_table.load(Relaxed) != 0
}

/// For a route that has no other way to see those calls.
pub fn warn_of_newer_functions() {
    if let newer @ 1.. = INHERITED.newer_hip_functions.swap(0, Relaxed)
        && session::trace_domains().contains(TraceDomain::RuntimeCalls)
    {
        thread::warn(format!(
            "Calls to the {newer} functions that HIP has gained since ROCm 7.2 were not recorded."
        ));
    }
}

/// # Safety
/// `table` is HIP's dispatch table, not yet in use: its size in bytes, and then the functions.
pub unsafe fn take(table: *mut usize) {
    if !route::is_wanted() {
        return;
    }
    match INHERITED.hip_table.compare_exchange(0, table.addr(), Relaxed, Relaxed) {
        Ok(_) => {
            // SAFETY: the caller's promise.
            INHERITED.newer_hip_functions.store(unsafe { wrap(table, &FUNCTIONS) }, Relaxed);
            thread::write_metadata(Metadata::Runtime("HIP (dispatch table)".into()));
        }
        // Every table is offered again when a client joins AMD's SDK.
        Err(taken) if taken == table.addr() => {}
        Err(_) => thread::warn(
            "The program has two copies of HIP. Only the first one's calls were recorded.",
        ),
    }
}

/// # Safety
/// As for [`take`], with the table of the calls that the compiler makes.
pub unsafe fn take_compilers(table: *mut usize) {
    if !settings::is_attach_mode()
        && session::trace_domains().contains(TraceDomain::CompilerCalls)
        && !INHERITED.has_hip_compiler_table.swap(true, Relaxed)
    {
        // SAFETY: the caller's promise.
        unsafe { wrap(table, &COMPILER_FUNCTIONS) };
    }
}

/// Gives the number of slots that are past the last of `functions`.
///
/// # Safety
/// As for [`take`], and these are the table's functions.
unsafe fn wrap(table: *mut usize, functions: &'static [Function]) -> usize {
    // SAFETY: the caller's promise.
    let slots =
        unsafe { std::slice::from_raw_parts_mut(table.add(1), (*table / 8).saturating_sub(1)) };
    for (slot, function) in slots.iter_mut().zip(functions) {
        if function.is_followed && *slot != 0 {
            *slot = arch::wrap(*slot, traced, ptr::from_ref(function) as usize).unwrap_or(*slot);
        }
    }
    slots.len().saturating_sub(functions.len())
}

/// # Safety
/// `key` is the address of the [`Function`] that `real` is, and that was called with `arguments`.
unsafe fn traced(key: usize, real: usize, arguments: &Arguments) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        let function = &*(key as *const Function);
        let read = |argument: super::Argument| arguments.word(argument.word).unwrap_or(0);
        let entered = super::enter(function, function.parameters.as_ref(), read);
        let result = arguments.call(real);
        if entered {
            super::leave(function.result(result));
        }
        result
    }
}
