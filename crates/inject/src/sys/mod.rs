//! The loader, the C library and the processor. Nothing here knows of recording.

pub mod arch;
pub mod elf;
pub mod interposed;
pub mod library;
pub mod redirect;
pub mod slow_path;
pub mod sync;

use std::mem::MaybeUninit;
use std::{ptr, thread};

/// Starts a thread that blocks all signals. The program's signals are for its own threads.
pub fn spawn_without_signals(
    body: impl FnOnce() + Send + 'static,
) -> std::io::Result<thread::Thread> {
    let mut all = MaybeUninit::uninit();
    let mut before = MaybeUninit::uninit();
    // SAFETY: `sigfillset` fills `all` before it is read, and the call fills `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let spawned = thread::Builder::new().name("wavetap".into()).spawn(body);
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    spawned.map(|handle| handle.thread().clone())
}
