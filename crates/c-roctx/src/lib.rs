//! ROCTx for programs that are built without ROCm.
//!
//! These are the functions that run when nothing is recording: they keep only what their results
//! need, and read no string. Under wavetap, the injected library's take their place.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

thread_local! {
    static DEPTH: Cell<c_int> = const { Cell::new(0) };
}

#[unsafe(no_mangle)]
extern "C" fn roctxMarkA(_message: *const c_char) {}

#[unsafe(no_mangle)]
extern "C" fn roctxRangePushA(_message: *const c_char) -> c_int {
    DEPTH.replace(DEPTH.get().saturating_add(1))
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangePop() -> c_int {
    let depth = DEPTH.get() - 1;
    DEPTH.set(depth.max(0));
    depth
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangeStartA(_message: *const c_char) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangeStop(_id: u64) {}

#[unsafe(no_mangle)]
extern "C" fn roctxGetThreadId(tid: Option<&mut u64>) -> c_int {
    let Some(tid) = tid else { return -1 };
    // SAFETY: it takes no argument. The C library's own wrapper is newer than glibc 2.28.
    *tid = unsafe { libc::syscall(libc::SYS_gettid) } as u64;
    0
}

/// Defines functions that only give a constant.
macro_rules! constant {
    ($($name:ident($($type:ty),*) = $result:literal;)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $name($(_: $type),*) -> c_int {
                $result
            }
        )*
    };
}

constant! {
    roctxProfilerPause(u64) = 0;
    roctxProfilerResume(u64) = 0;
    roctxNameOsThread(*const c_char) = 0;
    roctxNameHsaAgent(*const c_char, *const c_void) = 0;
    roctxNameHipDevice(*const c_char, c_int) = 0;
    roctxNameHipStream(*const c_char, *const c_void) = 0;
    roctx_version_major() = 4;
    roctx_version_minor() = 1;
}
