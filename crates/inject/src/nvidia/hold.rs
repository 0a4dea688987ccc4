//! Keeps the program's threads out of CUPTI while an attach subscribes, or takes that back.
//!
//! CUPTI 13.0 to 13.5 announce their first subscriber before they have a table for it. A thread that is
//! making a graph, a stream or a module just then reads that table, and crashes. Each time that the
//! driver calls CUPTI, it first looks up its data for the thread, so a thread can be held there.

use std::ffi::c_void;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use wavetap_wire::clock;

use super::cupti::Cupti;
use super::state::INHERITED;
use crate::state::thread::tid;
use crate::sys::redirect::{Redirect, redirect_imports};

/// The time that threads which are inside CUPTI already are given to leave it.
const GRACE: Duration = Duration::from_millis(2);
/// A held thread may have a lock that the holder needs, or be in a forked child.
const LONGEST_HOLD: Duration = Duration::from_secs(1);

/// Runs `body` while other threads wait at CUPTI's door.
pub fn with_others_held<T>(cupti: &Cupti, body: impl FnOnce() -> T) -> T {
    // CUPTI starts at a call such as this, and then needs the locks that a held thread would have.
    // SAFETY: it writes one number.
    unsafe { (cupti.thread_id_type)(&mut 0) };
    let lookup = [Redirect {
        name: b"pthread_getspecific",
        real: libc::pthread_getspecific as *const () as usize,
        wrapper: wait_and_look_up as *const () as usize,
    }];
    redirect_imports("libcupti", &lookup, true);
    INHERITED.holder.store(tid(), SeqCst);
    INHERITED.held_until.store(clock::boottime() + LONGEST_HOLD.as_nanos() as u64, SeqCst);
    thread::sleep(GRACE);
    let result = body();
    INHERITED.held_until.store(0, SeqCst);
    redirect_imports("libcupti", &lookup, false);
    result
}

unsafe extern "C" fn wait_and_look_up(key: libc::pthread_key_t) -> *mut c_void {
    while clock::boottime() < INHERITED.held_until.load(SeqCst)
        && INHERITED.holder.load(SeqCst) != tid()
    {
        thread::yield_now();
    }
    // SAFETY: CUPTI's own call, to the function that it meant.
    unsafe { libc::pthread_getspecific(key) }
}
