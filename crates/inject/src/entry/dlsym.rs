//! Catches libraries that are opened with `dlopen`, as Python's `ctypes` opens ROCTx.
//!
//! Preloading replaces functions for programs that are linked to them, but `dlsym` on a handle goes
//! straight to that library. So this library has a `dlsym` of its own, which answers for the ROCTx
//! functions and those that a back end asks for, and leaves every other name alone.

use std::ffi::{c_char, c_void};

use crate::markers::roctx;
use crate::sys::arch::export_detour;
use crate::sys::library::{Dlsym, real_dlsym};
use crate::{backends, c_bytes, guard};

// It has to be a detour: `dlsym` finds out who is asking from its return address, and `RTLD_NEXT`
// and `RTLD_DEFAULT` mean different things to different callers.
export_detour!(dlsym, choose);

/// The arguments of a call to `dlsym` that is under way. Its methods use nothing of the C library's
/// that a sanitizer or an allocator may have replaced.
pub struct Lookup {
    handle: *mut c_void,
    name: *const c_char,
}

impl Lookup {
    pub fn starts_with(&self, prefix: &[u8]) -> bool {
        // SAFETY: the name is a C string, and this stops at the first byte that differs, so at the
        // string's end if not before.
        let byte_at = |at: usize| unsafe { self.name.add(at).read_volatile() } as u8;
        prefix.iter().enumerate().all(|(at, &byte)| byte_at(at) == byte)
    }

    /// Whether it is in a library that the caller has opened.
    pub fn is_in_library(&self) -> bool {
        self.handle != libc::RTLD_DEFAULT && self.handle != libc::RTLD_NEXT
    }

    /// Whether it finds something in the global scope, which is the same whoever asks.
    pub fn is_global(&self) -> bool {
        // SAFETY: these are the arguments that the program gave to `dlsym`.
        let find = || unsafe { real_dlsym()(self.handle, self.name) };
        self.handle == libc::RTLD_DEFAULT && !find().is_null()
    }
}

/// # Safety
/// `name` is a C string.
unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char) -> Dlsym {
    let lookup = Lookup { handle, name };
    if lookup.is_in_library() && lookup.starts_with(b"roctx") {
        return replacing;
    }
    let intercepted = backends::ALL.iter().find_map(|backend| backend.intercept_dlsym(&lookup));
    intercepted.unwrap_or_else(real_dlsym)
}

/// Gives ours only where the library has the function, so that probing still tells the truth.
pub unsafe extern "C" fn replacing(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the arguments that the program gave to `dlsym`.
    let (theirs, name) = unsafe { (real_dlsym()(handle, name), c_bytes(name)) };
    if theirs.is_null() {
        return theirs;
    }
    let other = || backends::ALL.iter().find_map(|backend| backend.replacement(name, theirs));
    roctx::address(name).or_else(|| guard(other)?).unwrap_or(theirs)
}
