//! ROCTx. Being preloaded, these take the place of both `libroctx64` and
//! `librocprofiler-sdk-roctx`.
//!
//! # Safety
//! Every string is null or a C string, and every other pointer is null or points to its type.

use std::ffi::{c_char, c_int, c_void};

use wavetap_wire::{Api, Fact, ROCTX_SCOPE, StepKind};

use super::Scope;
use crate::state::thread;
use crate::tracing::pause;
use crate::{amd, c_bytes, lossy};

const SCOPE: &Scope = &Scope { number: ROCTX_SCOPE, name: None };

/// Defines exported functions, and `address`, which finds one by name.
macro_rules! exported {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? $body
        )*

        pub fn address(name: &[u8]) -> Option<*mut c_void> {
            $(if name == stringify!($name).as_bytes() {
                return Some($name as *mut c_void);
            })*
            None
        }
    };
}

exported! {
    fn roctxMarkA(message: *const c_char) {
        // SAFETY: the module's contract.
        super::mark(SCOPE, unsafe { c_bytes(message) });
    }

    fn roctxRangePushA(message: *const c_char) -> c_int {
        // SAFETY: the module's contract.
        super::push(SCOPE, unsafe { c_bytes(message) })
    }

    fn roctxRangePop() -> c_int {
        super::pop(SCOPE)
    }

    fn roctxRangeStartA(message: *const c_char) -> u64 {
        // SAFETY: the module's contract.
        super::start(SCOPE, unsafe { c_bytes(message) })
    }

    fn roctxRangeStop(id: u64) {
        super::stop(id);
    }

    fn roctxProfilerPause(tid: u64) -> c_int {
        set_paused(b"roctxProfilerPause", tid, true)
    }

    fn roctxProfilerResume(tid: u64) -> c_int {
        set_paused(b"roctxProfilerResume", tid, false)
    }

    fn roctxGetThreadId(tid: *mut u64) -> c_int {
        // SAFETY: the module's contract.
        let Some(tid) = (unsafe { tid.as_mut() }) else { return -1 };
        *tid = thread::tid().into();
        0
    }

    fn roctxNameOsThread(name: *const c_char) -> c_int {
        // SAFETY: the module's contract.
        super::name_thread(thread::tid(), unsafe { c_bytes(name) });
        0
    }

    fn roctxNameHsaAgent(name: *const c_char, agent: *const u64) -> c_int {
        // SAFETY: the module's contract.
        let (name, agent) = unsafe { (lossy(c_bytes(name)), agent.as_ref()) };
        if let Some(device) = agent.and_then(|&agent| amd::device_of_agent(agent)) {
            super::label(Fact::DeviceName { device, name });
        }
        0
    }

    fn roctxNameHipDevice(name: *const c_char, ordinal: c_int) -> c_int {
        // SAFETY: the module's contract.
        let name = lossy(unsafe { c_bytes(name) });
        super::label(Fact::OrdinalName { ordinal: ordinal as u32, name });
        0
    }

    fn roctxNameHipStream(name: *const c_char, stream: usize) -> c_int {
        // SAFETY: the module's contract.
        let name = lossy(unsafe { c_bytes(name) });
        let stream = amd::hip::handles::stream_number(stream as u64, thread::tid());
        super::label(Fact::StreamName { stream, name });
        0
    }
}

/// A `tid` of 0 stands for every thread.
fn set_paused(function: &[u8], tid: u64, paused: bool) -> c_int {
    if tid == 0 {
        pause::set_all(paused);
        pause::notify_change();
    } else {
        pause::set_thread(tid as u32, paused);
    }
    if super::is_recorded() {
        let scope = Api::MarkerControl as u16;
        thread::write(|writer| {
            if writer.begin(StepKind::Enter, scope, function, 0) {
                writer.end(StepKind::Leave, scope, 0);
            }
        });
    }
    0
}
