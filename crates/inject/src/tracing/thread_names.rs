//! Records the names that Linux has for the threads that launch work.
//!
//! They say whose work it is: PyTorch's backward pass runs on `pt_autograd_0`. On NVIDIA no code of
//! ours runs on such a thread, so whoever collects its work looks the name up.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::sync::Mutex;

use wavetap_wire::Fact;

use crate::output::Writer;
use crate::state::image::{self, Image};
use crate::sys::slow_path::SlowPathGuard;
use crate::{lock, lossy};

/// An epoch, and the threads that need no more naming in it.
#[derive(Default)]
pub struct Named(Mutex<(u32, BTreeSet<u32>)>);

/// Whether `thread` had yet to be named.
pub fn claim(thread: u32) -> bool {
    let (epoch, named) = &mut *lock(&Image::current().named_threads.0);
    if *epoch != image::epoch() {
        (*epoch, *named) = (image::epoch(), BTreeSet::new());
    }
    named.insert(thread)
}

/// Leaves out a thread that has ended, or has only the name that it inherited from the program.
pub fn name(thread: u32, writer: &mut Writer) {
    thread_local!(static LAST: Cell<(u32, u32)> = const { Cell::new((0, 0)) });
    let key = (image::epoch(), thread);
    if LAST.replace(key) == key || !claim(thread) {
        return;
    }
    let _slow_path = SlowPathGuard::new();
    if let Ok(name) = fs::read(format!("/proc/self/task/{thread}/comm"))
        && fs::read("/proc/self/comm").is_ok_and(|program| program != name)
    {
        writer.fact(&Fact::ThreadName { thread, name: lossy(name.trim_ascii_end()) });
    }
}
