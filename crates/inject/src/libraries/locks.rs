//! Holds the wrappers' locks across a `fork`, or a thread that the child lacks might have one.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::MutexGuard;

use super::communicators::{KNOWN, Known};
use super::hooks::{MADE, Made};
use crate::lock;

type Held = ManuallyDrop<(MutexGuard<'static, Made>, MutexGuard<'static, Known>)>;

thread_local! {
    /// With no destructor, it needs no allocation and lasts while the thread exits.
    static HELD: Cell<Option<Held>> = const { Cell::new(None) };
}

pub fn hold_across_forks() {
    extern "C" fn take() {
        HELD.set(Some(ManuallyDrop::new((lock(&MADE), lock(&KNOWN)))));
    }
    extern "C" fn release() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
    // SAFETY: the handlers are plain functions of a library that is never unloaded.
    unsafe { libc::pthread_atfork(Some(take), Some(release), Some(release)) };
}
