//! AMD: the GPU's work by one of three [routes](route), and calls from HIP's table or its tracer.
//!
//! AMD's own builds offer their tables through rocprofiler-register ([`register`]). Other builds
//! offer HSA's to any library that exports `OnLoad`, and HIP's calls through its tracer callback.
//! Whichever comes first is taken.
//!
//! The [`hooks`] also serve programs that profile themselves through [`rocprofiler`], recorded or not.

mod agents;
mod code;
mod copies;
pub mod counters;
mod faults;
pub mod hip;
mod hooks;
pub mod hsa;
pub mod hsa_calls;
mod memory;
pub mod paging;
mod queues;
mod register;
mod rocprofiler;
mod route;
pub mod scratch;
mod sdk;
mod substitutes;
mod times;

use std::ffi::c_char;

use crate::guard;
use hooks::{Runtime, latest_runtime, open_runtime, runtime};

pub fn device_of_agent(agent: u64) -> Option<u32> {
    Some(latest_runtime()?.agents.get(agent)?.device)
}

#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 25;

#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(root: *mut hsa::Root, _: u64, _: u64, _: *const *const c_char) -> bool {
    // SAFETY: the runtime passes its root table, from inside `hsa_init`.
    guard(|| unsafe { take_hsa_table(root) });
    true
}

/// One life of the runtime may offer its table several times, and only the first counts.
///
/// # Safety
/// `root` is the runtime's root table. The first time, no other thread is using the runtime yet.
unsafe fn take_hsa_table(root: *mut hsa::Root) {
    // SAFETY: the caller's promise.
    unsafe {
        if open_runtime().is_none() {
            route::begin(root);
        }
        open_runtime().inspect(|runtime| rocprofiler::welcome(runtime, root));
    }
}
