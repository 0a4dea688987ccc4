//! Keeps the program's own timing true.
//!
//! A kernel or copy is timed through its completion signal, so it is given one of ours, and the
//! program's is signalled afterwards. A program that then asked its signal for the times, as
//! `hipExtLaunchKernel`'s events do, would get those of something else. It gets ours instead.

use std::sync::Mutex;

use foldhash::HashMap;
use wavetap_wire::Class;

use super::hsa::{Agent, Functions, SUCCESS, Signal, Status, Times};
use super::runtime;
use crate::lock;

/// The signals of ours that stand in for the program's. They are by the program's signal, for the
/// latest work that it was given to. Work of a class that is not traced goes unseen, so an entry
/// answers only for its own class.
#[derive(Default)]
pub struct Substitutes(Mutex<HashMap<Signal, (Class, Substitute)>>);

#[derive(Clone, Copy)]
enum Substitute {
    Running(Signal),
    Finished(Times),
}

impl Substitutes {
    pub fn begin(&self, class: Class, theirs: Signal, ours: Signal) {
        lock(&self.0).insert(theirs, (class, Substitute::Running(ours)));
    }

    /// To be called before `ours` is used again.
    pub fn finish(&self, theirs: Signal, ours: Signal, times: Times) {
        if let Some((_, entry)) = lock(&self.0).get_mut(&theirs)
            && matches!(*entry, Substitute::Running(signal) if signal == ours)
        {
            *entry = Substitute::Finished(times);
        }
    }

    /// The signal has been given to work that keeps it.
    pub fn forget(&self, theirs: Signal) {
        lock(&self.0).remove(&theirs);
    }

    /// # Safety
    /// `times` is writable, and `ask` is safe for any live signal.
    unsafe fn answer(
        &self,
        class: Class,
        theirs: Signal,
        times: *mut Times,
        ask: impl Fn(Signal) -> Status,
    ) -> Status {
        if !runtime().is_traced() || times.is_null() {
            return ask(theirs);
        }
        match lock(&self.0).get(&theirs).filter(|(of, _)| *of == class).map(|(_, entry)| entry) {
            None => ask(theirs),
            Some(&Substitute::Running(ours)) => ask(ours),
            Some(&Substitute::Finished(known)) => {
                // SAFETY: the caller's promise.
                unsafe { times.write(known) };
                SUCCESS
            }
        }
    }
}

pub fn hook(hooks: &mut Functions) {
    hooks.profiling_get_dispatch_time = dispatch_time;
    hooks.profiling_get_async_copy_time = copy_time;
}

unsafe extern "C" fn dispatch_time(agent: Agent, signal: Signal, times: *mut Times) -> Status {
    let runtime = runtime();
    let real = runtime.real.profiling_get_dispatch_time;
    // SAFETY: the program's own call, or the same for the signal that stood in for its.
    unsafe {
        runtime
            .substitutes
            .answer(Class::Kernel, signal, times, |signal| real(agent, signal, times))
    }
}

unsafe extern "C" fn copy_time(signal: Signal, times: *mut Times) -> Status {
    let runtime = runtime();
    let real = runtime.real.profiling_get_async_copy_time;
    // SAFETY: as in `dispatch_time`.
    unsafe {
        runtime.substitutes.answer(Class::Transfer, signal, times, |signal| real(signal, times))
    }
}
