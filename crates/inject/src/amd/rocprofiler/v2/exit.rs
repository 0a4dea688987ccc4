//! Delivers what is left in the buffers when the program exits.
//!
//! That must come before the destructors of what a callback uses. Exit handlers run last in, first
//! out, so ours is registered when a session starts, and again after a callback's first call, which
//! has made its static variables.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

use super::abi::BufferCallback;
use super::{INHERITED, session};
use crate::amd::rocprofiler::{ProcessState, TIMEOUT, callback_thread, collect};
use crate::{guard, lock};

/// When an exit handler is registered for a callback: as its session starts, or after its first
/// call.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Started,
    Called,
}

pub fn prepare(callback: BufferCallback, stage: Stage) {
    extern "C" fn at_exit() {
        if ProcessState::get().delivers_at_exit.swap(false, Relaxed) {
            guard(deliver);
        }
    }
    let mut prepared = lock(&INHERITED.exit_handlers);
    if prepared.contains(&(callback as usize, stage)) {
        return;
    }
    if prepared.is_empty() {
        // So that its own handler, which stops it, comes after ours.
        callback_thread::start();
        ProcessState::get().delivers_at_exit.store(true, Relaxed);
    }
    prepared.push((callback as usize, stage));
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    unsafe { libc::atexit(at_exit) };
}

/// On the callback thread, so that a callback that is stuck can't keep the program from ending.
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
