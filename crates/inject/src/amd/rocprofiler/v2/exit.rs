//! Delivers what is left in the buffers when the program exits.
//!
//! That must come before the destructors of what a callback uses. Exit handlers run last in, first
//! out, so ours is registered when a session starts, and again after a callback's first call, which
//! has made its static variables.

use std::mem::MaybeUninit;
use std::process;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::abi::BufferCallback;
use super::session;
use crate::amd::rocprofiler::{TIMEOUT, callback_thread, collect};
use crate::{guard, lock};

/// The process that has yet to deliver its records. A forked child has only its parent's.
static OWNER: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Started,
    Called,
}

pub fn prepare(callback: BufferCallback, stage: Stage) {
    static PREPARED: Mutex<Vec<(usize, Stage)>> = Mutex::new(Vec::new());
    extern "C" fn at_exit() {
        if OWNER.swap(0, Relaxed) == process::id() {
            guard(deliver);
        }
    }
    let mut prepared = lock(&PREPARED);
    if prepared.contains(&(callback as usize, stage)) {
        return;
    }
    if prepared.is_empty() {
        // So that its own handler, which stops it, comes after ours.
        callback_thread::start();
        OWNER.store(process::id(), Relaxed);
    }
    prepared.push((callback as usize, stage));
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    unsafe { libc::atexit(at_exit) };
}

/// On the courier's thread, so that a callback that is stuck can't keep the program from ending.
fn deliver() {
    collect();
    let buffers = session::buffers();
    buffers.iter().filter(|it| is_loaded(it.callback)).for_each(|buffer| buffer.flush_soon());
    callback_thread::drain(TIMEOUT);
    callback_thread::stop();
    buffers.iter().for_each(|buffer| buffer.abandon());
}

/// False if its library has been closed, or if it is a closure of an interpreter that has ended.
fn is_loaded(callback: BufferCallback) -> bool {
    // SAFETY: it takes any address, and only fills in the structure.
    unsafe { libc::dladdr(callback as _, MaybeUninit::uninit().as_mut_ptr()) != 0 }
}
