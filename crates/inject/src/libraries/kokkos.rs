//! Kokkos's interface for tools, as ROCTx ranges with the names that AMD's tool gives them.
//!
//! Kokkos opens the library that `KOKKOS_TOOLS_LIBS` names, and asks `dlsym` for each function.
//! They are not exported, or they would take the place of another tool's.
//!
//! # Safety
//! Every pointer is as Kokkos passes it: a C string, or a variable to fill in.

use std::env;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;
use std::sync::Arc;

use wavetap_wire::TraceDomain;

use super::INHERITED;
use crate::c_bytes;
use crate::state::session;
use crate::sys::library;

pub const PREFIX: &[u8] = b"kokkosp_";

// This library's own.
unsafe extern "C" {
    fn roctxMarkA(message: *const c_char);
    fn roctxRangePushA(message: *const c_char) -> c_int;
    safe fn roctxRangePop() -> c_int;
    fn roctxRangeStartA(message: *const c_char) -> u64;
    safe fn roctxRangeStop(id: u64);
}

/// The name of a profile section, and the id of its range while that is open.
pub type Section = (Arc<CStr>, Option<u64>);

/// A `dlsym` that answers only for this library, which is known by a function that no other has.
pub unsafe extern "C" fn look_up(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    #[unsafe(no_mangle)]
    extern "C" fn wavetap_is_here() {}
    let real = library::real_dlsym();
    // SAFETY: these are the arguments that the program gave to `dlsym`.
    unsafe {
        let is_ours = !real(handle, c"wavetap_is_here".as_ptr()).is_null();
        address(c_bytes(name)).filter(|_| is_ours).unwrap_or_else(|| real(handle, name))
    }
}

fn address(name: &[u8]) -> Option<*mut c_void> {
    // Arguments that a function does not take, it ignores.
    Some(match name.strip_prefix(PREFIX)? {
        b"request_tool_settings" => choose_settings as _,
        b"init_library" => initialised as _,
        b"finalize_library" => finalised as _,
        b"profile_event" => roctxMarkA as _,
        b"begin_parallel_for"
        | b"begin_parallel_reduce"
        | b"begin_parallel_scan"
        | b"push_profile_region" => roctxRangePushA as _,
        b"begin_deep_copy" => begin_copy as _,
        b"end_parallel_for"
        | b"end_parallel_reduce"
        | b"end_parallel_scan"
        | b"pop_profile_region"
        | b"end_deep_copy" => roctxRangePop as _,
        b"begin_fence" => begin_fence as _,
        b"end_fence" => roctxRangeStop as _,
        b"create_profile_section" => create_section as _,
        b"start_profile_section" => start_section as _,
        b"stop_profile_section" => stop_section as _,
        b"destroy_profile_section" => destroy_section as _,
        _ => return None,
    })
}

/// Kokkos before 3.7 reads another variable. Later ones complain of that, so it is set only in a
/// program that is linked to a `Kokkos::initialize`, and not to the one that 3.7 added. They abort
/// if the two differ, so a tool of the user's that is named there takes the place of ours.
pub fn reconcile_variables() {
    let real = library::real_dlsym();
    // SAFETY: `name` is a C string.
    let has = |name: &CStr| !unsafe { real(libc::RTLD_DEFAULT, name.as_ptr()) }.is_null();
    // SAFETY: these are C strings, and the program has yet to start.
    unsafe {
        let tools = libc::getenv(c"KOKKOS_TOOLS_LIBS".as_ptr());
        if tools.is_null() || !session::trace_domains().contains(TraceDomain::Kokkos) {
            return;
        }
        let old = libc::getenv(c"KOKKOS_PROFILE_LIBRARY".as_ptr());
        if !c_bytes(old).is_empty() {
            libc::setenv(c"KOKKOS_TOOLS_LIBS".as_ptr(), old, 1);
        } else if !old.is_null()
            || (has(c"_ZN6Kokkos10initializeERiPPc")
                && !has(c"_ZN6Kokkos10initializeERKNS_22InitializationSettingsE"))
        {
            libc::setenv(c"KOKKOS_PROFILE_LIBRARY".as_ptr(), tools, 1);
        }
        libc::dlerror();
    }
}

/// Left to itself, Kokkos waits for the GPU around each kernel when there is a tool.
unsafe extern "C" fn choose_settings(_: u32, fences_every_kernel: *mut bool) {
    let given = env::var("KOKKOS_TOOLS_GLOBALFENCES").unwrap_or_default().to_ascii_lowercase();
    // SAFETY: the module's contract. This is the first of the settings.
    unsafe { *fences_every_kernel = matches!(&*given, "1" | "on" | "true" | "yes") };
}

extern "C" fn initialised() {
    // SAFETY: it is a C string.
    unsafe { roctxMarkA(c"Kokkos::Initialization Complete".as_ptr()) };
}

extern "C" fn finalised() {
    // SAFETY: it is a C string.
    unsafe { roctxMarkA(c"Kokkos::Finalization Complete".as_ptr()) };
}

#[repr(C)]
struct Space([c_char; 64]);

unsafe extern "C" fn begin_copy(
    _: Space,
    to: *const c_char,
    _: *const c_void,
    _: Space,
    from: *const c_char,
) {
    let mut name = [0; 256];
    let mut room = &mut name[..255];
    // SAFETY: the module's contract, and the last byte of the name stays zero.
    unsafe {
        for part in [b"Kokkos::deep_copy ", c_bytes(from), b" to ", c_bytes(to)] {
            let _ = room.write_all(part);
        }
        roctxRangePushA(name.as_ptr().cast());
    }
}

unsafe extern "C" fn begin_fence(name: *const c_char, _: u32, id: *mut u64) {
    // SAFETY: the module's contract.
    unsafe { *id = roctxRangeStartA(name) };
}

unsafe extern "C" fn create_section(name: *const c_char, section: *mut u32) {
    let mut sections = INHERITED.kokkos_sections.lock();
    let id = sections.last_key_value().map_or(0, |(last, _)| last.wrapping_add(1));
    // SAFETY: the module's contract.
    unsafe {
        *section = id;
        sections.insert(id, (CStr::from_ptr(name).into(), None));
    }
}

/// A range may take other locks, so it is started and stopped without this one.
extern "C" fn start_section(section: u32) {
    let Some((name, None)) = INHERITED.kokkos_sections.lock().get(&section).cloned() else {
        return;
    };
    // SAFETY: it is a C string.
    let range = unsafe { roctxRangeStartA(name.as_ptr()) };
    let kept =
        INHERITED.kokkos_sections.lock().get_mut(&section).map(|it| *it.1.get_or_insert(range));
    if kept != Some(range) {
        roctxRangeStop(range);
    }
}

extern "C" fn stop_section(section: u32) {
    let range = INHERITED.kokkos_sections.lock().get_mut(&section).and_then(|it| it.1.take());
    if let Some(range) = range {
        roctxRangeStop(range);
    }
}

extern "C" fn destroy_section(section: u32) {
    stop_section(section);
    INHERITED.kokkos_sections.lock().remove(&section);
}
