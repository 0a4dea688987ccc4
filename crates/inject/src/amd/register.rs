//! The way in through rocprofiler-register.
//!
//! That library takes any exported `rocprofiler_configure` as a sign that a tool is present, and
//! then gives each runtime's tables to the first `rocprofiler_set_api_table` that it finds. That is
//! this one, even when AMD's SDK is loaded too, as PyTorch's wheels load it. So the tables are
//! passed on, with our functions in them, and the SDK wraps those.
//!
//! The first table that the SDK gets closes it to new clients. So it gets none until it has a
//! client, just as it would get none without wavetap.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::{env, mem, slice};

use super::hip;
use super::hsa::Root;
use super::sdk::{self, Sdk};
use crate::amd::state::{INHERITED, SessionState};
use crate::guard;
use crate::sys::{elf, library};

/// The arguments of one call to `rocprofiler_set_api_table`.
pub struct Offer {
    name: CString,
    version: u64,
    instance: u64,
    tables: Vec<usize>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_set_api_table(
    name: *const c_char,
    version: u64,
    instance: u64,
    tables: *mut usize,
    count: u64,
) -> c_int {
    // SAFETY: rocprofiler-register passes a runtime's name, and at least one table of its, before
    // that runtime has used them. It may offer the same again later.
    let take = || unsafe {
        let name = CStr::from_ptr(name);
        let tables = slice::from_raw_parts(tables, count as usize);
        let mut held = INHERITED.held_offers.lock();
        held.retain(|offer| (&*offer.name, offer.instance) != (name, instance));
        held.push(Offer { name: name.into(), version, instance, tables: tables.into() });
        drop(held);
        let has_other_tool = has_other_tool();
        let is_first_of_hsa = name == c"hsa" && super::open_runtime().is_none();
        match name.to_bytes() {
            b"hsa" => super::take_hsa_table(tables[0] as _),
            b"hip" => hip::table::take(tables[0] as _),
            b"hip_compiler" => hip::table::take_compilers(tables[0] as _),
            _ => {}
        }
        pass_on(has_other_tool);
        // HSA loads its own tools, such as those in HSA_TOOLS_LIB, only if its offer is declined.
        c_int::from(is_first_of_hsa && (!has_other_tool || names_other_hsa_tool()))
    };
    guard(take).unwrap_or(0)
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

fn names_other_hsa_tool() -> bool {
    let tools = env::var("HSA_TOOLS_LIB").unwrap_or_default();
    tools.split_whitespace().any(|tool| !tool.contains("libwavetap"))
}

fn pass_on(has_other_tool: bool) {
    if has_other_tool || sdk::has_joined() {
        match Sdk::find() {
            Some(sdk) => release(sdk),
            None if is_set("ROCP_TOOL_LIBRARIES") => warn_of_missing_sdk(),
            None => {}
        }
    }
    // HIP's come before HSA's, and so before the route is chosen. The others may be unloaded.
    INHERITED.held_offers.lock().retain(|offer| offer.name.to_bytes().starts_with(b"hip"));
}

/// Whether rocprofiler-register would have called the SDK without us.
fn has_other_tool() -> bool {
    let asking =
        ["ROCP_TOOL_LIBRARIES", "ROCPROFILER_REGISTER_LIBRARY", "ROCPROFILER_REGISTER_FORCE_LOAD"];
    let ours =
        elf::objects().into_iter().find(|object| object.contains((&raw const INHERITED).addr()));
    let is_exported = [libc::RTLD_DEFAULT, libc::RTLD_NEXT].into_iter().any(|scope| {
        // SAFETY: these are the loader's own handles, and the name is a C string.
        let found: *mut c_void =
            unsafe { library::real_dlsym()(scope, c"rocprofiler_configure".as_ptr()) };
        !found.is_null() && !ours.as_ref().is_some_and(|ours| ours.contains(found.addr()))
    });
    is_exported || asking.into_iter().any(is_set)
}

fn warn_of_missing_sdk() {
    SessionState::get().missing_sdk.warn(
        "The tools in ROCP_TOOL_LIBRARIES were not loaded, since there is no rocprofiler-sdk \
             beside the runtime. Install that, or unset the variable.",
    );
}

/// Gives the SDK HSA's table, after those that came before it.
///
/// # Safety
/// `root` is the runtime's root table, and no other thread is using the runtime yet.
pub unsafe fn hand_over(sdk: Sdk, root: *mut Root) {
    let mut held = INHERITED.held_offers.lock();
    // Then it came through `OnLoad`.
    if !held.iter().any(|offer| *offer.name == *c"hsa") {
        let instance = INHERITED.hsa_instances.fetch_add(1, Relaxed);
        held.push(Offer { name: c"hsa".into(), version: 0, instance, tables: vec![root as usize] });
    }
    drop(held);
    release(sdk);
}

/// The SDK may load tools that start other runtimes, so no lock is held meanwhile.
fn release(sdk: Sdk) {
    let held = mem::take(&mut *INHERITED.held_offers.lock());
    for Offer { name, version, instance, mut tables } in held {
        // SAFETY: it is the call that the SDK would have had, and the tables are still loaded.
        unsafe { sdk.set_api_table(&name, version, instance, &mut tables) };
    }
}
