//! A copy completes a signal of ours. It is then recorded, and the program's signal is completed in
//! turn, so a copy that the program has waited for is always in the trace.
//!
//! HSA's event thread does this as each copy ends. But that thread also runs the program's stream
//! callbacks, and one of those may be waiting for the copy. So a thread of ours looks too, now and
//! then. It can't wait for the signals instead: from ROCm 6.4 on, `hsa_amd_signal_wait_any` writes
//! past the end of a buffer unless it is the first signal that ends the wait.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::thread::{self as os_thread, Thread};
use std::time::Duration;

use wavetap_wire::{Activity, Class};

use crate::amd::hsa::{Data, SUCCESS, Signal, Times};
use crate::amd::observer::OnComplete;
use crate::amd::{Runtime, runtime, times};
use crate::state::thread;
use crate::sys::spawn_without_signals;
use crate::{guard, lock};

/// The longest that a copy is held up while HSA's event thread is busy.
const LONGEST_DELAY: Duration = Duration::from_millis(1);

/// A copy that is under way, with our completion signal and the program's.
pub struct Copy {
    pub ours: Signal,
    pub theirs: Signal,
    /// If it is recorded. Its times are filled in at the end.
    pub activity: Option<Activity>,
    pub on_complete: Option<OnComplete>,
}

/// Watches the copies that are under way, and completes the program's signal as each ends.
#[derive(Default)]
pub struct CopyTracker {
    thread: OnceLock<Option<Thread>>,
    is_thread_awake: AtomicBool,
    /// In order of submission.
    running: Mutex<Vec<Copy>>,
    /// Held while finished copies are passed on, so that they keep their order.
    passing: Mutex<()>,
    signals: Mutex<Vec<Signal>>,
}

impl CopyTracker {
    /// A signal for a copy that is then to be watched, or given back.
    pub fn take_signal(&self, runtime: &'static Runtime) -> Option<Signal> {
        let start = || spawn_without_signals(|| runtime.copies.run(runtime)).ok();
        self.thread.get_or_init(start).as_ref()?;
        let spare = lock(&self.signals).pop();
        spare.or_else(|| runtime.real.new_signal(true))
    }

    pub fn give_back(&self, signal: Signal) {
        lock(&self.signals).push(signal);
    }

    pub fn watch(&self, runtime: &Runtime, copy: Copy) {
        const LESS_THAN: u32 = 2;
        let ours = copy.ours;
        runtime.substitutes.begin(Class::Transfer, copy.theirs, ours);
        let mut running = lock(&self.running);
        running.push(copy);
        if !self.is_thread_awake.swap(true, Relaxed) {
            self.thread.get().into_iter().flatten().for_each(Thread::unpark);
        }
        drop(running);
        // SAFETY: the signal is ours and live, and the handler takes its data for that signal. If
        // this fails, our own thread still passes the copy on.
        unsafe { (runtime.real.signal_async_handler)(ours, LESS_THAN, 1, completed, ours as Data) };
    }

    pub fn is_busy(&self) -> bool {
        let _passing = lock(&self.passing);
        lock(&self.running).iter().any(|copy| copy.activity.is_some())
    }

    /// Counts what has not finished as lost. If it does finish, the program is still told.
    pub fn give_up(&self) {
        let lost = lock(&self.running).iter_mut().filter_map(|copy| copy.activity.take()).count();
        thread::count_lost(Class::Transfer, lost as u64);
    }

    /// With nothing to look for it stays out of the runtime, which may be being torn down.
    fn run(&self, runtime: &Runtime) {
        loop {
            os_thread::sleep(LONGEST_DELAY);
            let running = lock(&self.running);
            if running.is_empty() {
                self.is_thread_awake.store(false, Relaxed);
                drop(running);
                os_thread::park();
                continue;
            }
            drop(running);
            if runtime.while_open(|| self.pass_on_finished(runtime)).is_none() {
                return;
            }
        }
    }

    fn pass_on_finished(&self, runtime: &Runtime) {
        let _passing = lock(&self.passing);
        // SAFETY: the signal is ours and live.
        let is_done =
            |copy: &mut Copy| unsafe { (runtime.real.signal_load_scacquire)(copy.ours) } < 1;
        let finished = Vec::from_iter(lock(&self.running).extract_if(.., is_done));
        finished.into_iter().for_each(|copy| pass_on(runtime, copy));
    }
}

fn pass_on(runtime: &Runtime, Copy { ours, theirs, activity, on_complete }: Copy) {
    let mut times = Times::default();
    // SAFETY: the signal is ours, and has been completed by a copy.
    let status = unsafe { (runtime.real.profiling_get_async_copy_time)(ours, &mut times) };
    let known = (status == SUCCESS).then_some(times);
    activity.inspect(|&activity| times::write(activity, known, &[]));
    if let Some((on_complete, times)) = on_complete.zip(known) {
        on_complete(times);
    }
    runtime.substitutes.finish(theirs, ours, times);
    // SAFETY: the program keeps its signal live until it is completed.
    unsafe { (runtime.real.signal_subtract_screlease)(theirs, 1) };
}

/// Runs on HSA's event thread, which watches the signal until then. So only this may use it again.
unsafe extern "C" fn completed(_: i64, ours: Data) -> bool {
    let runtime = runtime();
    guard(|| {
        runtime.copies.pass_on_finished(runtime);
        // SAFETY: the signal is ours, and its copy has been passed on.
        unsafe { (runtime.real.signal_silent_store_relaxed)(ours as Signal, 1) };
        runtime.copies.give_back(ours as Signal);
    });
    false
}
