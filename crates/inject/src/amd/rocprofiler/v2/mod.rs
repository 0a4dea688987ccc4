//! Version 2 of the interface: `rocprofiler/v2/rocprofiler.h`, which says what each function does.
//!
//! Every pointer that a client passes is null, or to what the header says. Handles are looked up.

pub mod abi;
mod buffer;
mod calls;
mod device;
mod exit;
mod filter;
mod operations;
mod queries;
mod session;
pub mod status;
mod work;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::by_name;
use crate::guard;
use crate::state::fork::inherited;
use crate::sys::sync::Sequence;
pub use calls::{hook_hsa, hook_libraries};
pub use session::is_listening;
use status::Status;
pub use work::{watch_copy, watch_kernel};

type Result<T> = super::Result<T, Status>;

inherited! {
    is_initialised: AtomicBool = AtomicBool::new(false),
    /// By their handles. These are the client's sessions, and not the recorder's.
    sessions: Mutex<BTreeMap<u64, session::ClientSession>> = Mutex::new(BTreeMap::new()),
    device_sessions: Mutex<BTreeMap<u64, Arc<Mutex<device::DeviceSession>>>> =
        Mutex::new(BTreeMap::new()),
    /// The session that has been started, and a quick test for whether there is one.
    active: Mutex<Option<Arc<session::Active>>> = Mutex::new(None),
    is_active: AtomicBool = AtomicBool::new(false),
    record_ids: Sequence = Sequence::new(),
    /// The addresses of the records that callbacks are being given, with their session and buffer.
    shown_records: Mutex<Vec<(Range<usize>, u64, u64)>> = Mutex::new(Vec::new()),
    /// By their ids. A record may be read after its kernel is unloaded or its queue destroyed.
    kernel_names: Mutex<BTreeMap<u64, &'static CStr>> = Mutex::new(BTreeMap::new()),
    queue_sizes: Mutex<BTreeMap<u64, u32>> = Mutex::new(BTreeMap::new()),
    /// The callbacks for which an exit handler has been registered.
    exit_handlers: Mutex<Vec<(usize, exit::Stage)>> = Mutex::new(Vec::new()),
}

pub fn function(name: &[u8]) -> usize {
    let found = by_name!(name,
        self: initialize finalize;
        buffer: next_record;
        device: device_profiling_session_create device_profiling_session_destroy;
        device: device_profiling_session_start device_profiling_session_poll device_profiling_session_stop;
        operations: query_tracer_operation_name tracer_operation_id;
        queries: get_timestamp iterate_counters query_agent_info query_agent_info_size;
        queries: query_queue_info query_queue_info_size query_kernel_info query_kernel_info_size;
        session: create_session create_ready_session start_session terminate_session destroy_session;
        session: create_filter set_filter_buffer set_api_trace_sync_callback destroy_filter;
        session: create_buffer set_buffer_properties flush_data destroy_buffer;
        status: error_str;
    );
    found.unwrap_or(unsupported as *const () as usize)
}

/// For the functions that need no `rocprofiler_initialize`.
fn answer_anyway(body: impl FnOnce() -> Result<()>) -> Status {
    guard(body).map_or(Status::Error, |result| result.err().unwrap_or(Status::Success))
}

fn answer(body: impl FnOnce() -> Result<()>) -> Status {
    if INHERITED.is_initialised.load(Relaxed) {
        answer_anyway(body)
    } else {
        Status::NotInitialized
    }
}

fn required<T>(argument: Option<T>) -> Result<T> {
    argument.ok_or(Status::InvalidArguments)
}

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Runs a client's callback. The calls that it makes are not traced, or there would be no end.
fn call_back(body: impl FnOnce()) {
    let was = IS_IN_CALLBACK.replace(true);
    body();
    IS_IN_CALLBACK.set(was);
}

extern "C" fn unsupported() -> Status {
    Status::NotImplemented
}

extern "C" fn initialize() -> Status {
    if INHERITED.is_initialised.swap(true, Relaxed) {
        Status::AlreadyInitialized
    } else {
        Status::Success
    }
}

extern "C" fn finalize() -> Status {
    answer(|| {
        session::destroy_all();
        device::destroy_all();
        INHERITED.is_initialised.store(false, Relaxed);
        Ok(())
    })
}
