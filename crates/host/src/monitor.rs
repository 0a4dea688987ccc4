//! Runs the pollers, each on its own thread, and tells them which processes to look at.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use wavetap_devices::sensors::GpuAddress;
use wavetap_wire::control::Control;
use wavetap_wire::{TraceDomain, TraceDomains};

use crate::gpus::{MetricsPoller, SensorPoller};
use crate::outbox::{Observation, Outbox};
use crate::threads::ThreadPoller;

/// Observations are handed over this often. A chunk stores each of its stacks once, so small chunks
/// would repeat them.
const BATCH_PERIOD: Duration = Duration::from_millis(500);
/// The longest that the recorder waits for a poller, which may be stuck in a driver or a file system.
const PATIENCE: Duration = Duration::from_millis(500);
const FAILED: &str =
    "Sampling from outside failed, and is missing from then on. Please report that as a bug.";

/// A process that is being recorded.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    /// What the recorder calls it.
    pub number: u32,
    /// In the recorder's namespace.
    pub pid: u32,
    pub is_paused: bool,
    /// Those that it has used, each with its id in that process.
    pub gpus: Vec<(u32, GpuAddress)>,
}

/// Something that is read again and again.
pub trait Poller {
    /// Gives how long to wait before the next time.
    fn poll(&mut self, subjects: &[Subject], out: &mut Outbox) -> Duration;

    /// Writes what it has been holding back.
    fn flush(&mut self, out: &mut Outbox);
}

enum Order {
    Follow(Vec<Subject>),
    /// The sender is dropped when that is done.
    Flush(Sender<()>),
}

struct Worker {
    orders: Sender<Order>,
    thread: JoinHandle<()>,
}

/// The pollers of one recorder. None starts until it has something to look at.
pub struct Monitor {
    /// What the recorders of one job have in common.
    job: String,
    trace_domains: TraceDomains,
    metrics_hertz: Option<u64>,
    sampling_period: Option<Duration>,
    /// The process that the recorder started.
    program: Option<u32>,
    subjects: Vec<Subject>,
    /// For threads, sensors and metrics.
    workers: [Option<Worker>; 3],
    batches: (Sender<Vec<Observation>>, Receiver<Vec<Observation>>),
}

impl Monitor {
    pub fn new(job: String, trace_domains: TraceDomains, control: &Control) -> Monitor {
        Monitor {
            job,
            trace_domains,
            metrics_hertz: control.metrics_hertz,
            sampling_period: control.sampling_period,
            program: None,
            subjects: Vec::new(),
            workers: Default::default(),
            batches: mpsc::channel(),
        }
    }

    /// Its descendants are looked at too, and not only those of the subjects.
    pub fn set_program(&mut self, pid: u32) {
        self.program = Some(pid);
    }

    pub fn follow(&mut self, subjects: Vec<Subject>) {
        if subjects == self.subjects {
            return;
        }
        self.subjects = subjects;
        let has_gpus = self.subjects.iter().any(|it| !it.gpus.is_empty());
        let (program, period) = (self.program, self.sampling_period);
        if self.trace_domains.contains(TraceDomain::Host) {
            self.start(0, move || ThreadPoller::new(program, period));
        }
        let is_work_recorded = self.trace_domains.contains(TraceDomain::Kernels);
        if (has_gpus || !is_work_recorded) && self.trace_domains.contains(TraceDomain::Sensors) {
            let job = self.job.clone();
            self.start(1, move || SensorPoller::new(job, is_work_recorded));
        }
        if let Some(hertz) = self.metrics_hertz.filter(|_| has_gpus) {
            let job = self.job.clone();
            self.start(2, move || MetricsPoller::new(job, hertz));
        }
        for worker in self.workers.iter().flatten() {
            let _ = worker.orders.send(Order::Follow(self.subjects.clone()));
        }
    }

    fn start<P: Poller>(&mut self, at: usize, new: impl FnOnce() -> P + Send + 'static) {
        if self.workers[at].is_none() {
            let (orders, received) = mpsc::channel();
            let batches = self.batches.0.clone();
            let thread = thread::Builder::new().name("monitor".into());
            let thread = thread.spawn(move || {
                if catch_unwind(AssertUnwindSafe(|| run(new(), &received, &batches))).is_err() {
                    let _ = batches.send(vec![Observation::Lack(FAILED.into())]);
                }
            });
            self.workers[at] = thread.ok().map(|thread| Worker { orders, thread });
        }
    }

    /// What has been handed over so far.
    pub fn take(&mut self) -> impl Iterator<Item = Observation> + '_ {
        self.batches.1.try_iter().flatten()
    }

    /// Has all that was seen up to now handed over.
    pub fn flush(&mut self) {
        let (done, all_done) = mpsc::channel();
        for worker in self.workers.iter().flatten() {
            let _ = worker.orders.send(Order::Flush(done.clone()));
        }
        drop(done);
        let _ = all_done.recv_timeout(PATIENCE);
    }

    /// Flushes, and has the threads end. They start again with the next [`Monitor::follow`].
    pub fn stop(&mut self) -> Vec<JoinHandle<()>> {
        self.flush();
        self.subjects.clear();
        mem::take(&mut self.workers).into_iter().flatten().map(|worker| worker.thread).collect()
    }
}

fn run(mut poller: impl Poller, orders: &Receiver<Order>, batches: &Sender<Vec<Observation>>) {
    let mut subjects = Vec::new();
    let mut out = Outbox::default();
    let mut due = Instant::now();
    let mut handed_over = due;
    loop {
        let waiter = match orders.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Ok(Order::Follow(new)) => {
                subjects = new;
                due = Instant::now();
                continue;
            }
            Ok(Order::Flush(waiter)) => Some(waiter),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let rest = poller.poll(&subjects, &mut out);
        due = Instant::now() + rest;
        if waiter.is_some() {
            poller.flush(&mut out);
        }
        if waiter.is_some() || handed_over.elapsed() >= BATCH_PERIOD {
            handed_over = Instant::now();
            let _ = batches.send(mem::take(&mut out.observations));
        }
    }
}
