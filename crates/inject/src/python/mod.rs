//! The Python frames and PyTorch operators behind each call of a GPU library.
//!
//! A thread reads its own [`frames`] at each such call and at each operator ([`torch`]), and writes
//! what has changed ([`stack`]). The [`sampler`] fills in the long stretches between. Nothing here
//! takes the GIL or waits for a thread that may, and the interpreter runs as fast as ever.

mod frames;
mod interpreter;
mod layout;
mod lines;
mod memory;
mod sampler;
mod stack;
mod torch;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_wire::{Metadata, TraceDomain};

use crate::state::process::Process;
use crate::state::thread::{self, Thread};
use crate::sys::slow_path::SlowPathGuard;
use crate::tracing::stacks::StackRecorder;
use interpreter::Interpreter;
pub use stack::Stack;

/// What all the threads that record Python's stacks share.
#[derive(Default)]
pub struct ProcessState {
    shared: Mutex<Shared>,
    sampler: sampler::Sampler,
    /// Counted only until the interpreter is found.
    calls: AtomicU64,
}

#[derive(Default)]
struct Shared {
    reader: frames::Reader,
    forward_stacks: torch::ForwardStacks,
    is_finalising: bool,
}

/// A child that is forked to load data inherits PyTorch's callbacks, and is best left out.
#[inline]
fn uses_gpu() -> bool {
    Process::current().backends.python.calls.load(Relaxed) != 0
}

/// The back end for CPython's stacks.
pub struct Python;

impl StackRecorder for Python {
    /// This is before the first operator that uses the GPU.
    fn prepare(&self) {
        thread::with(|thread| thread.with_stack(|_, thread| count_call(thread)));
    }

    #[inline(never)]
    fn write(&self, thread: &mut Thread) {
        thread.with_stack(|stack, thread| {
            count_call(thread);
            stack.update(thread, None);
        });
    }

    fn end(&self, thread: &mut Thread) {
        if thread.backends.python.is_some() {
            thread.with_stack(Stack::end);
        }
    }
}

#[cold]
fn look(thread: &mut Thread) {
    let _slow_path = SlowPathGuard::new();
    for warning in [Interpreter::look(), torch::look()].into_iter().flatten() {
        if let Some(writer) = thread.writer() {
            writer.metadata(&Metadata::Warning(warning));
        }
    }
}

/// A program may load Python late or never, so this looks for it ever more seldom.
fn count_call(thread: &mut Thread) {
    extern "C" fn at_exit() {
        thread::with(|thread| Python.end(thread));
    }
    if uses_gpu() && Interpreter::get().is_some() {
        return;
    }
    let calls = Process::current().backends.python.calls.fetch_add(1, Relaxed) + 1;
    if calls == 1 {
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        unsafe { libc::atexit(at_exit) };
    }
    if calls.is_power_of_two() {
        look(thread);
    }
}

impl Thread {
    #[inline(always)]
    fn with_stack(&mut self, body: impl FnOnce(&mut Stack, &mut Thread)) {
        if self.trace_domains.contains(TraceDomain::Python) {
            let new = || Box::new(Stack::new(&Process::current().backends.python, self.tid));
            let mut stack = self.backends.python.take().unwrap_or_else(new);
            body(&mut stack, self);
            self.backends.python = Some(stack);
        }
    }
}
