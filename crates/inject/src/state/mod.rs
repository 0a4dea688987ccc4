//! The homes of the library's state, by how long it lives.
//!
//! | Home | Lasts for | In a forked child |
//! |---|---|---|
//! | [`Session`](session::Session) | One recording, or one attach | Is abandoned |
//! | [`Process`](process::Process) | The process image | Is abandoned, but for the part that is [inherited](fork::inherited) |
//! | [`Thread`](thread::Thread) | A thread, and is brought up to date when either of those changes | Keeps its open ranges |
//!
//! Nothing is reset field by field: a fork, an attach or a detach changes which process or session
//! is current. The old one is never freed, since another thread may still be using it. Any other
//! static is a constant, such as the address of a vendor's function, or a table of wrappers.

pub mod fork;
pub mod process;
pub mod session;
pub mod thread;

use std::ptr;

use crate::sys::slow_path::SlowPathGuard;
use crate::sys::sync::AtomicRef;
use process::Process;
use session::Session;

static CURRENT: Current = Current { process: AtomicRef::none(), session: AtomicRef::none() };

/// A page that Linux zeroes in a child, since `_Fork` and `clone` run no hook that could. Both are
/// `None` until something first needs them.
#[repr(align(4096))]
struct Current {
    process: AtomicRef<Process>,
    session: AtomicRef<Session>,
}

/// Makes the process's state and its first session. Threads may race here, and all get the same.
#[cold]
#[inline(never)]
fn begin() -> &'static Process {
    let _slow_path = SlowPathGuard::new();
    let page = ptr::from_ref(&CURRENT).cast_mut().cast();
    // SAFETY: the static is all of its page, and all atomics, for which zeroes are valid.
    unsafe { libc::madvise(page, size_of::<Current>(), libc::MADV_WIPEONFORK) };
    let new = &*Box::leak(Box::default());
    CURRENT.process.set_if_none(new);
    let process = CURRENT.process.get().unwrap_or(new);
    CURRENT.session.set_if_none(&process.first_session);
    process
}
