//! The thread on which clients' handlers run, so that a slow one holds up no other work.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::Duration;

use super::ProcessState;
use crate::guard;
use crate::sys::spawn_without_signals;

/// Something for the callback thread to do.
pub type Task = Box<dyn FnOnce() + Send + Sync>;

thread_local! {
    static IS_CALLBACK_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Whether clients' destructors may have run, so that they can't be called unasked.
pub fn is_exiting() -> bool {
    ProcessState::get().is_exiting.load(Relaxed)
}

/// For when the program is exiting. No task begins after this.
pub fn stop() {
    ProcessState::get().is_exiting.store(true, Relaxed);
}

pub fn start() -> &'static mpsc::Sender<Task> {
    extern "C" fn at_exit() {
        guard(|| {
            super::collect();
            drain(Duration::from_secs(1));
        });
        stop();
    }
    let start = || {
        let (sender, tasks) = mpsc::channel::<Task>();
        let run = move || {
            IS_CALLBACK_THREAD.set(true);
            tasks.into_iter().take_while(|_| !is_exiting()).for_each(|task| _ = guard(task));
        };
        if let Err(error) = spawn_without_signals(run) {
            super::print_warning(&format!(
                "No handler will be called, for want of a thread: {error}."
            ));
        }
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        unsafe { libc::atexit(at_exit) };
        sender
    };
    ProcessState::get().tasks.get_or_init(start)
}

pub fn post(task: impl FnOnce() + Send + Sync + 'static) {
    let _ = start().send(Box::new(task));
}

/// Whether the calling thread can wait for it.
pub fn can_wait() -> bool {
    ProcessState::get().tasks.get().is_some() && !IS_CALLBACK_THREAD.get() && !is_exiting()
}

/// Waits for all that has been posted, unless it is one of those tasks that asks.
pub fn drain(timeout: Duration) {
    if can_wait() {
        let (done, waiting) = mpsc::channel::<()>();
        post(move || drop(done));
        let _ = waiting.recv_timeout(timeout);
    }
}
