//! The way in through rocprofiler-register.
//!
//! That library takes any exported `rocprofiler_configure` as a sign that a tool is present, and
//! then gives each runtime's tables to the first `rocprofiler_set_api_table` that it finds. That is
//! this one, even when AMD's SDK is loaded too, as PyTorch's wheels load it. So the tables are
//! passed on, with our functions in them, and the SDK wraps those.

use std::ffi::{c_char, c_int, c_void};
use std::sync::Once;
use std::{env, ptr};

use super::hip;
use crate::library::{self, Library};
use crate::{c_bytes, guard, thread};

type SetApiTable = unsafe extern "C" fn(*const c_char, u64, u64, *mut *mut c_void, u64) -> c_int;

/// Declines to be a client of the SDK, should one ask.
#[unsafe(no_mangle)]
extern "C" fn rocprofiler_configure(
    _: u32,
    _: *const c_char,
    _: u32,
    _: *mut c_void,
) -> *mut c_void {
    ptr::null_mut()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_set_api_table(
    name: *const c_char,
    version: u64,
    instance: u64,
    tables: *mut *mut c_void,
    count: u64,
) -> c_int {
    // SAFETY: rocprofiler-register passes a runtime's name, and at least one table of its, before
    // that runtime has used them.
    guard(|| unsafe {
        match c_bytes(name) {
            b"hsa" => super::take_hsa_table((*tables).cast()),
            b"hip" => hip::table::take((*tables).cast()),
            b"hip_compiler" => hip::table::take_compilers((*tables).cast()),
            _ => {}
        }
    });
    // SAFETY: the same call, to the function that would have had it.
    guard(sdk).flatten().map_or(0, |sdk| unsafe { sdk(name, version, instance, tables, count) })
}

fn sdk() -> Option<SetApiTable> {
    let sdk =
        library::loaded_paths("librocprofiler-sdk.so").find_map(|path| Library::loaded(&path));
    if sdk.is_none() && env::var_os("ROCP_TOOL_LIBRARIES").is_some_and(|tools| !tools.is_empty()) {
        static WARNED: Once = Once::new();
        WARNED.call_once(|| {
            thread::warn("The tools in ROCP_TOOL_LIBRARIES were not loaded, and got nothing. Run them without wavetap.");
        });
    }
    // SAFETY: this is the signature in the SDK's header.
    unsafe { sdk?.function(c"rocprofiler_set_api_table") }
}
