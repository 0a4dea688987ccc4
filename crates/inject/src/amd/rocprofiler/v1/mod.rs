//! Version 1 of the interface: `rocprofiler/rocprofiler.h`, which says what each function does.
//!
//! Every pointer that a client passes is null, or to what the header says. Handles are looked up.

pub mod abi;
mod callbacks;
mod context;
mod info;
mod pool;
mod tool;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::{ERROR, Error, INVALID_ARGUMENT, Result, by_name, error};
use crate::amd::hsa::{SUCCESS, Status};
use crate::guard;
use crate::state::fork::inherited;
pub use callbacks::{is_listening, queue_ends, queue_made, request};
pub use tool::{load_tool, unload_tool};

inherited! {
    /// The queue callbacks, with their data, and whether they have been started.
    callbacks: Mutex<Option<(abi::QueueCallbacks, usize)>> = Mutex::new(None),
    is_started: AtomicBool = AtomicBool::new(false),
    /// By their handles.
    contexts: Mutex<BTreeMap<u64, Arc<context::Context>>> = Mutex::new(BTreeMap::new()),
    pools: Mutex<BTreeMap<u64, Arc<pool::Pool>>> = Mutex::new(BTreeMap::new()),
    /// The `OnUnloadTool` of the tool that is loaded.
    on_unload: Mutex<Option<extern "C" fn()>> = Mutex::new(None),
}

pub fn function(name: &[u8]) -> usize {
    let found = by_name!(name,
        self: error_string;
        callbacks: set_queue_callbacks remove_queue_callbacks start_queue_callbacks stop_queue_callbacks;
        context: open close reset get_agent start stop read get_data get_metrics group_count get_group;
        context: group_start group_stop group_read group_get_data;
        info: get_info iterate_info get_time;
        pool: pool_open pool_close pool_fetch pool_flush;
    );
    found.unwrap_or(unsupported as *const () as usize)
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

fn answer(body: impl FnOnce() -> Result<()>) -> Status {
    let result =
        guard(body).unwrap_or_else(|| Err(error(ERROR, "wavetap has a fault. Report it.")));
    let Err(Error { status, text }) = result else { return SUCCESS };
    let _ = LAST_ERROR.try_with(|last| last.replace(CString::new(text).unwrap_or_default()));
    status
}

fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| error(INVALID_ARGUMENT, format!("`{name}` must not be null.")))
}

fn not_supported(what: &str) -> Error {
    error(ERROR, format!("{what} is not supported by wavetap's librocprofiler64."))
}

extern "C" fn unsupported() -> Status {
    answer(|| Err(not_supported("This function")))
}

extern "C" fn error_string(text: Option<&mut *const c_char>) -> Status {
    let last = LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr());
    answer(|| required(text, "text").map(|text| *text = last))
}
