//! Workers on this machine.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::Result;
use wavetap_formats::input::Shelf;

use crate::{Outcome, Take, Task, Tasks, Watch, Workers};

/// Each may hold a hundred megabytes of what it sorts.
const MOST_THREADS: usize = 16;
/// How many tasks for each thread may be ahead of the one whose outcome is awaited.
const LEAD: usize = 8;
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// One for each core that this process may use.
#[derive(Default)]
pub struct Threads(Shelf);

impl Threads {
    /// As [`Workers::run`]. The threads end with it, and inherit the caller's signal mask.
    pub fn run_watched(&self, tasks: Tasks, watch: Watch, take: Take) -> Result<()> {
        let count = thread::available_parallelism().map_or(1, usize::from);
        let count = count.min(MOST_THREADS).min(tasks.len());
        let (queue, queued) = mpsc::channel::<(Task, mpsc::Sender<Outcome>)>();
        let (queued, is_over) = (Mutex::new(queued), AtomicBool::new(false));
        let watch = |progress| !is_over.load(Relaxed) && watch(progress);
        let next = || queued.lock().ok()?.recv().ok().filter(|_| !is_over.load(Relaxed));
        let work = || {
            while let Some((task, reply)) = next() {
                let _ = reply.send(task.perform(&self.0, &watch));
            }
        };
        thread::scope(|scope| {
            for _ in 0..count {
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
            }
            let result = feed(queue, tasks, LEAD * count, take);
            is_over.store(true, Relaxed);
            result
        })
    }
}

fn feed(
    queue: mpsc::Sender<(Task, mpsc::Sender<Outcome>)>,
    tasks: Tasks,
    most: usize,
    take: Take,
) -> Result<()> {
    let mut awaited = VecDeque::new();
    loop {
        for task in (&mut *tasks).take(most - awaited.len()) {
            let (reply, outcome) = mpsc::channel();
            awaited.push_back(outcome);
            let _ = queue.send((task, reply));
        }
        let Some(outcome) = awaited.pop_front() else { return Ok(()) };
        // Only a thread that panics sends nothing, and its scope passes the panic on.
        take(outcome.recv()?)?;
    }
}

impl Workers for Threads {
    fn run(&mut self, _: &'static str, tasks: Tasks, take: Take) -> Result<()> {
        self.run_watched(tasks, &|_| true, take)
    }
}
