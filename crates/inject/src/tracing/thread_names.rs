//! Records the names that Linux has for the threads that launch work.
//!
//! They say whose work it is: PyTorch's backward pass runs on `pt_autograd_0`. On NVIDIA no code of
//! ours runs on such a thread, so whoever collects its work looks the name up.

use std::cell::Cell;
use std::fs;

use wavetap_wire::Metadata;

use crate::output::Writer;
use crate::state::session::Session;
use crate::sys::slow_path::SlowPathGuard;
use crate::{lock, lossy};

/// Whether `thread` had yet to be named in this session.
pub fn claim(thread: u32) -> bool {
    lock(&Session::current().named_threads).insert(thread)
}

/// Leaves out a thread that has ended, or has only the name that it inherited from the program.
pub fn name(thread: u32, writer: &mut Writer) {
    thread_local!(static LAST: Cell<(usize, u32)> = const { Cell::new((0, 0)) });
    let key = (std::ptr::from_ref(Session::current()).addr(), thread);
    if LAST.replace(key) == key || !claim(thread) {
        return;
    }
    let _slow_path = SlowPathGuard::new();
    if let Ok(name) = fs::read(format!("/proc/self/task/{thread}/comm"))
        && fs::read("/proc/self/comm").is_ok_and(|program| program != name)
    {
        writer.metadata(&Metadata::ThreadName { thread, name: lossy(name.trim_ascii_end()) });
    }
}
