//! A copy completes a signal of ours. A thread here then records it, and completes the program's
//! signal in turn, so a copy that the program has waited for is always in the trace.
//!
//! HSA's own event thread can't do this: it also runs the program's stream callbacks, and one of
//! those may be waiting for the copy.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst, fence};
use std::sync::{Mutex, OnceLock};
use std::thread::{self as os_thread, Thread};

use wavetap_wire::{Activity, Class};

use crate::amd::Runtime;
use crate::amd::hsa::{SUCCESS, Signal, Times};
use crate::amd::rocprofiler::Watcher;
use crate::{collector, lock, thread};

pub struct Copy {
    pub ours: Signal,
    pub theirs: Signal,
    /// If it is recorded. Its times are filled in at the end.
    pub activity: Option<Activity>,
    pub watcher: Option<Watcher>,
}

#[derive(Default)]
pub struct Relay {
    /// With the signal that ends its wait, for when there is one more copy to wait for.
    thread: OnceLock<Option<(Thread, Signal)>>,
    submitted: Mutex<Vec<Copy>>,
    signals: Mutex<Vec<Signal>>,
    /// How many have been submitted, and neither written nor counted as lost.
    unwritten: AtomicU64,
    is_standing_aside: AtomicBool,
}

impl Relay {
    /// A signal for a copy that is then to be watched, or given back.
    pub fn take_signal(&self, runtime: &'static Runtime) -> Option<Signal> {
        let start = || {
            let news = runtime.real.new_signal(true)?;
            Some((
                collector::spawn_without_signals(move || runtime.copies.run(runtime, news)).ok()?,
                news,
            ))
        };
        self.thread.get_or_init(start).as_ref()?;
        let spare = lock(&self.signals).pop();
        spare.or_else(|| runtime.real.new_signal(true))
    }

    pub fn give_back(&self, signal: Signal) {
        lock(&self.signals).push(signal);
    }

    pub fn watch(&self, runtime: &Runtime, copy: Copy) {
        runtime.substitutes.begin(Class::Transfer, copy.theirs, copy.ours);
        self.unwritten.fetch_add(copy.activity.is_some().into(), Relaxed);
        lock(&self.submitted).push(copy);
        self.wake(runtime);
    }

    /// Keeps the thread from waiting inside the runtime until `take` has got its lock on that.
    pub fn stand_aside<T>(&self, runtime: &Runtime, take: impl FnOnce() -> T) -> T {
        self.is_standing_aside.store(true, SeqCst);
        self.wake(runtime);
        let taken = take();
        self.is_standing_aside.store(false, SeqCst);
        taken
    }

    fn wake(&self, runtime: &Runtime) {
        if let Some(Some((thread, news))) = self.thread.get() {
            // SAFETY: the signal is ours and live.
            unsafe { (runtime.real.signal_subtract_screlease)(*news, 1) };
            thread.unpark();
        }
    }

    pub fn is_busy(&self) -> bool {
        self.unwritten.load(Relaxed) > 0
    }

    /// Counts what has not finished as lost. If it does finish, the program is still told.
    pub fn give_up(&self) {
        thread::write(|writer| writer.count_lost(Class::Transfer, self.unwritten.swap(0, Relaxed)));
    }

    /// With nothing to wait for it stays out of the runtime, which may be being torn down.
    fn run(&self, runtime: &Runtime, news: Signal) {
        let mut running = Vec::new();
        loop {
            while running.is_empty() && lock(&self.submitted).is_empty() {
                os_thread::park();
            }
            if runtime.while_open(|| self.turn(runtime, news, &mut running)).is_none() {
                return;
            }
        }
    }

    fn turn(&self, runtime: &Runtime, news: Signal, running: &mut Vec<Copy>) {
        const LESS_THAN: u32 = 2;
        const BLOCKED: u32 = 0;
        // ROCm 7.2 crashes if this wait times out.
        const FOR_EVER: u64 = u64::MAX;
        let hsa = &runtime.real;
        // SAFETY: the signal is ours. A copy that is submitted after this lowers it again.
        unsafe { (hsa.signal_silent_store_relaxed)(news, 1) };
        fence(SeqCst);
        if self.is_standing_aside.load(SeqCst) {
            return;
        }
        running.append(&mut lock(&self.submitted));

        let signals: Vec<Signal> = running.iter().map(|copy| copy.ours).chain([news]).collect();
        let (conditions, ones) = (vec![LESS_THAN; signals.len()], vec![1; signals.len()]);
        // SAFETY: the three arrays have this many items, and the signals are ours and live.
        unsafe {
            let count = signals.len() as u32;
            (hsa.signal_wait_any)(
                count,
                signals.as_ptr(),
                conditions.as_ptr(),
                ones.as_ptr(),
                FOR_EVER,
                BLOCKED,
                &mut 0,
            );
        }
        // SAFETY: as above.
        let is_done = |copy: &mut Copy| unsafe { (hsa.signal_load_scacquire)(copy.ours) } < 1;
        for copy in running.extract_if(.., is_done) {
            self.finish(runtime, copy);
        }
    }

    fn finish(&self, runtime: &Runtime, Copy { ours, theirs, activity, watcher }: Copy) {
        let mut times = Times::default();
        // SAFETY: the signal is ours, and has been completed by a copy.
        let status = unsafe { (runtime.real.profiling_get_async_copy_time)(ours, &mut times) };
        // Otherwise it has been given up on, and counted.
        if let Some(activity) = activity.filter(|_| self.is_busy()) {
            thread::write(|writer| match status {
                SUCCESS => writer
                    .activity(Activity { start: times.start, end: times.end, ..activity }, &[]),
                _ => writer.count_lost(Class::Transfer, 1),
            });
            let _ = self.unwritten.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        }
        if let Some(watcher) = watcher.filter(|_| status == SUCCESS) {
            watcher(times);
        }
        runtime.substitutes.finish(theirs, ours, times);
        // SAFETY: the program keeps its signal live until it is completed, and ours is ours.
        unsafe {
            (runtime.real.signal_subtract_screlease)(theirs, 1);
            (runtime.real.signal_silent_store_relaxed)(ours, 1);
        }
        self.give_back(ours);
    }
}
