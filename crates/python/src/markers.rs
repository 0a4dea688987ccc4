//! ROCTx, as the profiler that started this process defines it. wavetap's records on any GPU.
//!
//! With no profiler, each function keeps only what its result needs.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::PyString;
use wavetap_wire::Settings;
use wavetap_wire::schedule::Schedule;

/// Declares `ROCTX`. All are looked up at once, so that a push and its pop go to one library.
macro_rules! functions {
    ($($name:ident = $symbol:literal ($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct Roctx {
            $($name: Option<extern "C" fn($($argument),*) $(-> $result)?>,)*
        }

        // SAFETY: these are the signatures in ROCTx's header.
        static ROCTX: LazyLock<Roctx> = LazyLock::new(|| unsafe { Roctx { $($name: find($symbol),)* } });
    };
}

functions! {
    mark = c"roctxMarkA"(*const c_char);
    push = c"roctxRangePushA"(*const c_char) -> c_int;
    pop = c"roctxRangePop"() -> c_int;
    start = c"roctxRangeStartA"(*const c_char) -> u64;
    stop = c"roctxRangeStop"(u64);
    pause = c"roctxProfilerPause"(u64) -> c_int;
    resume = c"roctxProfilerResume"(u64) -> c_int;
    name_thread = c"roctxNameOsThread"(*const c_char) -> c_int;
    name_device = c"roctxNameHipDevice"(*const c_char, c_int) -> c_int;
}

/// # Safety
/// `F` is a pointer to a function with the signature of `symbol`.
unsafe fn find<F>(symbol: &CStr) -> Option<F> {
    // SAFETY: `symbol` is a C string, and an `Option` of a function is a pointer that may be null.
    unsafe {
        let address: *mut c_void = libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr());
        std::mem::transmute_copy(&address)
    }
}

thread_local! {
    static DEPTH: Cell<c_int> = const { Cell::new(0) };
}

/// No text fails, so that a program which works by itself works when it is recorded.
fn with_c_text<T>(text: &Bound<PyString>, call: impl FnOnce(*const c_char) -> T) -> T {
    call([&text.to_string_lossy(), "\0"].concat().as_ptr().cast())
}

#[pyfunction]
pub fn has_profiler() -> bool {
    ROCTX.push.is_some()
}

#[pyfunction]
pub fn mark(name: &Bound<PyString>) {
    if let Some(mark) = ROCTX.mark {
        with_c_text(name, |name| mark(name));
    }
}

#[pyfunction]
pub fn push_range(name: &Bound<PyString>) -> c_int {
    match ROCTX.push {
        Some(push) => with_c_text(name, |name| push(name)),
        None => DEPTH.replace(DEPTH.get().saturating_add(1)),
    }
}

#[pyfunction]
pub fn pop_range() -> c_int {
    match ROCTX.pop {
        Some(pop) => pop(),
        None => DEPTH.replace((DEPTH.get() - 1).max(0)) - 1,
    }
}

#[pyfunction]
pub fn start_range(name: &Bound<PyString>) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    match ROCTX.start {
        Some(start) => with_c_text(name, |name| start(name)),
        None => NEXT.fetch_add(1, Relaxed),
    }
}

#[pyfunction]
pub fn stop_range(id: u64) {
    if let Some(stop) = ROCTX.stop {
        stop(id);
    }
}

/// Both of these may wait for CUPTI.
#[pyfunction]
pub fn pause(py: Python, thread: u64) -> c_int {
    ROCTX.pause.map_or(0, |pause| py.detach(|| pause(thread)))
}

#[pyfunction]
pub fn resume(py: Python, thread: u64) -> c_int {
    ROCTX.resume.map_or(0, |resume| py.detach(|| resume(thread)))
}

#[pyfunction]
pub fn name_thread(name: &Bound<PyString>) -> c_int {
    ROCTX.name_thread.map_or(0, |give| with_c_text(name, |name| give(name)))
}

#[pyfunction]
pub fn name_device(name: &Bound<PyString>, device: c_int) -> c_int {
    ROCTX.name_device.map_or(0, |give| with_c_text(name, |name| give(name, device)))
}

/// The session that is recording this process.
#[pyfunction]
pub fn session() -> Option<String> {
    Settings::from_environment()?.control.session
}

/// Whether the recording began paused, and waits for [`resume`].
#[pyfunction]
pub fn follows_profiler_calls() -> bool {
    Settings::from_environment().is_some_and(|all| matches!(all.schedule, Schedule::Regions { .. }))
}
