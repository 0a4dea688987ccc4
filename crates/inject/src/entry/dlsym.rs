//! Catches libraries that are opened with `dlopen`, as Python's `ctypes` opens ROCTx.
//!
//! Preloading replaces functions for programs that are linked to them, but `dlsym` on a handle goes
//! straight to that library. So this library has a `dlsym` of its own, which answers for the ROCTx
//! functions and those of [`other_profilers`] and [`libraries`], and leaves every other name alone.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::entry::other_profilers;
use crate::libraries::{self, kokkos};
use crate::markers::roctx;
use crate::sys::arch::{DLSYM_VERSION, export_detour};
use crate::{c_bytes, guard};

// It has to be a detour: `dlsym` finds out who is asking from its return address, and `RTLD_NEXT`
// and `RTLD_DEFAULT` mean different things to different callers.
export_detour!(dlsym, choose);

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// Sanitizers and allocators call `dlsym` before they are ready to be called themselves, so this
/// uses nothing of the C library's that they may have replaced.
///
/// # Safety
/// `name` is a C string.
unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char) -> Dlsym {
    let starts_with = |prefix: &[u8]| {
        // SAFETY: this stops at the first byte that differs, so at the string's end if not before.
        prefix
            .iter()
            .enumerate()
            .all(|(at, &byte)| unsafe { name.add(at).read_volatile() } as u8 == byte)
    };
    let is_library = handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT;
    let may_be_ours =
        starts_with(b"roctx") || other_profilers::PREFIXES.into_iter().any(starts_with);
    let may_be_wrapped =
        libraries::are_followed() && libraries::PREFIXES.into_iter().any(starts_with);
    // What is in the global scope is the same whoever asks.
    // SAFETY: these are the arguments that the program gave to `dlsym`.
    let is_global = || handle == libc::RTLD_DEFAULT && !unsafe { real()(handle, name) }.is_null();
    if (is_library && (may_be_ours || may_be_wrapped)) || (may_be_wrapped && is_global()) {
        replacing
    } else if is_library && starts_with(kokkos::PREFIX) {
        kokkos_tool
    } else {
        real()
    }
}

/// Gives ours only where the library has the function, so that probing still tells the truth.
unsafe extern "C" fn replacing(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the arguments that the program gave to `dlsym`.
    let (theirs, name) = unsafe { (real()(handle, name), c_bytes(name)) };
    if theirs.is_null() {
        return theirs;
    }
    let other = || {
        other_profilers::replacement(name, theirs).or_else(|| libraries::replacement(name, theirs))
    };
    roctx::address(name).or_else(|| guard(other)?).unwrap_or(theirs)
}

/// Answers only for this library, which is known by a function that no other has.
unsafe extern "C" fn kokkos_tool(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    #[unsafe(no_mangle)]
    extern "C" fn wavetap_is_here() {}
    // SAFETY: these are the arguments that the program gave to `dlsym`.
    unsafe {
        let is_ours = !real()(handle, c"wavetap_is_here".as_ptr()).is_null();
        kokkos::address(c_bytes(name)).filter(|_| is_ours).unwrap_or_else(|| real()(handle, name))
    }
}

/// The C library's `dlsym`.
pub fn real() -> Dlsym {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    let mut real = REAL.load(Relaxed);
    if real.is_null() {
        // SAFETY: both are C strings.
        let find =
            |scope| unsafe { libc::dlvsym(scope, c"dlsym".as_ptr(), DLSYM_VERSION.as_ptr()) };
        real = find(libc::RTLD_NEXT);
        if real.is_null() {
            // The C library was preloaded too, and so comes before this one.
            real = find(libc::RTLD_DEFAULT);
        }
        REAL.store(real, Relaxed);
    }
    // SAFETY: this library links to the one that defines that symbol, so it was found.
    unsafe { std::mem::transmute::<*mut c_void, Dlsym>(real) }
}
