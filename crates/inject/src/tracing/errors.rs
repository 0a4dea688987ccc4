//! The errors that CUDA and HIP return, of which one may end the program.
//!
//! Programs handle many errors, as PyTorch does when it empties its cache and allocates again. So a
//! back end reports both the calls that fail and those that succeed, and the recorder, which sees
//! how the process ends, keeps at most one error. HIP numbers its errors as CUDA does.

use std::sync::atomic::Ordering::Relaxed;

use wavetap_wire::metadata::{FailedCall, GpuError};
use wavetap_wire::{Metadata, clock};

use crate::output::Writer;
use crate::state::session::Session;
use crate::tracing::calls;

/// The runtime is shutting down, the work is not ready, and peer access is enabled already.
const ROUTINE: [u32; 3] = [4, 600, 704];
/// Uncorrectable memory errors, and faults of a kernel: an illegal address, a timeout, an assert, a
/// bad stack, instruction, alignment, address space or program counter, and any other.
const STICKY: [u32; 13] = [214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721];

/// A call that has returned.
#[derive(Clone, Copy)]
pub struct Return<'a> {
    pub function: &'a str,
    pub thread: u32,
    /// 0 if it has none.
    pub correlation: u64,
    /// Nanoseconds of `CLOCK_BOOTTIME`.
    pub time: u64,
}

pub fn is_sticky(code: u32) -> bool {
    STICKY.contains(&code)
}

/// Reports that `call` returned `code`, whose `name` is asked for only if the error matters. With
/// no call, the back end has just found the error itself.
///
/// Libraries probe with queries that fail, so only a sticky error counts from one of those.
#[cold]
pub fn failed(
    writer: &mut Writer,
    call: Option<Return<'_>>,
    code: u32,
    name: impl FnOnce() -> String,
) {
    let is_sticky = is_sticky(code);
    let is_work = || call.is_some_and(|call| calls::is_work(call.function));
    if !is_sticky && (ROUTINE.contains(&code) || !is_work()) {
        return;
    }
    let time = call.map_or_else(clock::boottime, |call| call.time);
    if !is_sticky {
        Session::current().unhandled_error.fetch_max(time, Relaxed);
    }
    let call = call.map(|Return { function, thread, correlation, .. }| FailedCall {
        name: function.into(),
        thread,
        correlation,
    });
    writer.metadata(&Metadata::Error(GpuError { name: name(), code, is_sticky, time, call }));
}

/// Reports that a call of `function` has just succeeded. It costs one load, but after an error.
#[inline(always)]
pub fn succeeded(session: &Session, writer: &mut Writer, function: &str) {
    if session.unhandled_error.load(Relaxed) != 0 && shows_recovery(function) {
        recovered(writer, clock::boottime());
    }
}

/// Whether a program that calls this has gone on with its work. One that is giving up still waits
/// and frees.
pub fn shows_recovery(function: &str) -> bool {
    let words = ["Launch", "Memcpy", "Memset", "Malloc", "Alloc"];
    calls::is_work(function) && words.iter().any(|word| function.contains(word))
}

/// As [`succeeded`], for a back end that learns of calls later: `time` is that of the latest one
/// that [shows recovery](shows_recovery).
pub fn recovered(writer: &mut Writer, time: u64) {
    let clear = |error| (error != 0 && error < time).then_some(0);
    if Session::current().unhandled_error.try_update(Relaxed, Relaxed, clear).is_ok() {
        writer.metadata(&Metadata::Recovered(time));
    }
}
