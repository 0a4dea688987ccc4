//! Collects finished GPU work on a thread of its own, and the rest when the process ends.
//!
//! A thread that is ending the process may be in a signal handler, and hold any lock. So it does
//! not collect: it asks the collector to, and waits only so long.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread as os_thread;
use std::time::{Duration, Instant};

use rustix::thread::futex::{self, Flags};
use wavetap_wire::{Metadata, environment};

use crate::state::process::Process;
use crate::state::session::Session;
use crate::state::thread;
use crate::sys::slow_path::SlowPathGuard;
use crate::sys::spawn_without_signals;
use crate::tracing::pause;
use crate::{backends, guard, lock, settings};

/// The longest that the end of a process waits for the collector.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Where the collector gets finished GPU work from, such as CUPTI or HSA's queues.
pub trait ActivitySource: Sync {
    /// How often to collect.
    fn period(&self) -> Duration;

    /// Writes the work that has finished, and gives the time up to which none is left unwritten.
    fn collect(&self) -> Option<u64>;

    /// Writes all that can still be had, and counts the rest as lost. If there is work that can't
    /// even be counted, this gives the time up to which there is none.
    fn finish(&self) -> Option<u64>;
}

/// A session's thread that collects finished GPU work, and the requests that others make of it.
#[derive(Default)]
pub struct Collector {
    /// Emptied as the process ends, after which a runtime may be half torn down.
    sources: Mutex<Vec<&'static dyn ActivitySource>>,
    has_thread: AtomicBool,
    /// The greatest `Request` that the thread has yet to take up, or 0.
    request: AtomicU32,
    /// How many requests have been made, and how many met. The thread sleeps on the first.
    asked: AtomicU32,
    answered: AtomicU32,
    /// Someone has waited in vain, and it has not answered since.
    is_stuck: AtomicBool,
}

/// What another thread asks of the collector. A greater request includes the lesser ones.
#[derive(Clone, Copy)]
pub enum Request {
    Collect = 1,
    Finish = 2,
    /// Finish, and end the thread.
    Stop = 3,
}

/// Says that `runtime` is being traced, and collects from it until the process or the attach ends.
pub fn start(runtime: String, source: &'static dyn ActivitySource) {
    extern "C" fn at_exit() {
        if let Some(session) = Session::recorded() {
            session.collector.ask(Request::Finish);
        }
    }
    thread::write_metadata(Metadata::Runtime(runtime));
    // Launchers such as torch.multiprocessing set the rank after the process has started.
    thread::write_metadata(Metadata::Environment(environment::allowed_variables()));
    backends::STACKS.prepare();

    let collector = &Session::current().collector;
    lock(&collector.sources).push(source);
    if !Process::current().has_exit_handler.swap(true, Relaxed) || !settings::is_attach_mode() {
        // SAFETY: the handler is a plain function. Handlers run last in, first out, so this one
        // runs before the destructors of the runtime's library.
        unsafe { libc::atexit(at_exit) };
    }
    if !collector.has_thread.swap(true, AcqRel)
        && let Err(error) = spawn_without_signals(|| collector.run())
    {
        collector.has_thread.store(false, Release);
        thread::warn(format!("GPU work was not collected, for want of a thread: {error}."));
    }
}

impl Collector {
    pub fn is_running(&self) -> bool {
        self.has_thread.load(Acquire)
    }

    /// Waits for a round of the collector's that began after this did, however many threads ask.
    /// Safe in a signal handler.
    pub fn ask(&self, request: Request) {
        if !self.is_running() {
            return;
        }
        let _slow_path = SlowPathGuard::new();
        self.request.fetch_max(request as u32, Release);
        let own_request = self.asked.fetch_add(1, AcqRel);
        let _ = futex::wake(&self.asked, Flags::PRIVATE, 1);
        let is_answered = || self.answered.load(Acquire).wrapping_sub(own_request) as i32 > 0;
        let deadline = Instant::now() + TIMEOUT;
        while !is_answered() && self.is_running() && !self.is_stuck.load(Relaxed) {
            os_thread::sleep(Duration::from_micros(100));
            if Instant::now() >= deadline && !is_answered() {
                self.is_stuck.store(true, Relaxed);
            }
        }
    }

    /// For a source that has finished, and then had more work from an exit handler.
    pub fn finish_again(&self, source: &'static dyn ActivitySource) {
        lock(&self.sources).push(source);
        self.ask(Request::Finish);
    }

    /// Has the sources finish and the thread end, for a detach.
    pub fn stop(&self) {
        self.ask(Request::Stop);
        while self.is_running() {
            os_thread::sleep(Duration::from_millis(1));
        }
        // There are some left only if no thread could be started.
        guard(|| self.finish());
    }

    fn run(&self) {
        let mut request = 0;
        while request != Request::Stop as u32 {
            let period = lock(&self.sources).iter().map(|source| source.period()).min();
            let period = period.unwrap_or(Duration::from_millis(100));
            let period = period.min(pause::until_next_change()).try_into().ok();
            let answered = self.answered.load(Relaxed);
            let _ = futex::wait(&self.asked, Flags::PRIVATE, answered, period.as_ref());
            let asked = self.asked.load(Acquire);
            request = self.request.swap(0, Acquire);
            guard(
                || if request >= Request::Finish as u32 { self.finish() } else { self.collect() },
            );
            self.answered.store(asked, Release);
            self.is_stuck.store(false, Relaxed);
        }
        self.has_thread.store(false, Release);
    }

    fn collect(&self) {
        pause::follow_schedule();
        let sources = lock(&self.sources).clone();
        if let Some(time) = sources.into_iter().filter_map(ActivitySource::collect).min() {
            thread::write_metadata(Metadata::Watermark(time));
        }
    }

    fn finish(&self) {
        let sources = std::mem::take(&mut *lock(&self.sources));
        if !sources.is_empty() {
            let watermark = sources.into_iter().filter_map(ActivitySource::finish).min();
            thread::write_metadata(watermark.map_or(Metadata::Collected, Metadata::Watermark));
        }
    }
}
