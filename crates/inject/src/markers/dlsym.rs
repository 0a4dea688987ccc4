//! Catches ROCTx libraries that are opened with `dlopen`, as Python's `ctypes` does.
//!
//! Preloading covers programs that are linked to ROCTx, but `dlsym` on a handle goes straight to
//! that library. So this library has a `dlsym` of its own, which answers for the ROCTx functions
//! and leaves every other name alone.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::roctx;
use crate::arch::{DLSYM_VERSION, export_detour};

// It has to be a detour: `dlsym` finds out who is asking from its return address, and `RTLD_NEXT`
// and `RTLD_DEFAULT` mean different things to different callers.
export_detour!(dlsym, choose_dlsym);

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// Sanitizers and allocators call `dlsym` before they are ready to be called themselves, so this
/// uses nothing of the C library's that they may have replaced.
///
/// # Safety
/// `name` is a C string.
unsafe extern "C" fn choose_dlsym(handle: *mut c_void, name: *const c_char) -> Dlsym {
    let mut prefix = b"roctx".iter().enumerate();
    // SAFETY: this stops at the first byte that differs, so at the string's end if not before.
    let is_roctx = prefix.all(|(at, &byte)| unsafe { name.add(at).read_volatile() } as u8 == byte);
    let is_library = handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT;
    if is_roctx && is_library { roctx_dlsym } else { real_dlsym() }
}

/// Gives ours where the library has the function, so that probing for one still tells the truth.
unsafe extern "C" fn roctx_dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the arguments that the program gave to `dlsym`.
    let (theirs, name) = unsafe { (real_dlsym()(handle, name), crate::c_bytes(name)) };
    roctx::address(name).filter(|_| !theirs.is_null()).unwrap_or(theirs)
}

fn real_dlsym() -> Dlsym {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    let mut real = REAL.load(Relaxed);
    if real.is_null() {
        // SAFETY: both are C strings.
        real = unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), DLSYM_VERSION.as_ptr()) };
        REAL.store(real, Relaxed);
    }
    // SAFETY: this library links to the one that defines that symbol, so it was found.
    unsafe { std::mem::transmute::<*mut c_void, Dlsym>(real) }
}
