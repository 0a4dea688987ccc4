//! Workers on this machine.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::Result;

use super::task::Watch;

/// Each may hold a hundred megabytes of what it sorts.
const MOST_THREADS: usize = 16;
/// How many tasks for each thread may be ahead of the one whose outcome is awaited.
const LEAD: usize = 8;
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Does the tasks on a thread for each core, and hands `take` their outcomes in the order of the
/// tasks. The threads end with it, and inherit the caller's signal mask.
pub fn in_order<T: Send, R: Send>(
    mut tasks: impl ExactSizeIterator<Item = T>,
    watch: Watch,
    perform: impl Fn(T, Watch) -> R + Sync,
    mut take: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let count = cores.min(MOST_THREADS).min(tasks.len());
    let (queue, queued) = mpsc::channel::<(T, mpsc::Sender<R>)>();
    let queued = Mutex::new(queued);
    let is_over = AtomicBool::new(false);
    let watch = |progress| !is_over.load(Relaxed) && watch(progress);
    let next = || queued.lock().ok()?.recv().ok().filter(|_| !is_over.load(Relaxed));
    let work = || {
        while let Some((task, reply)) = next() {
            let _ = reply.send(perform(task, &watch));
        }
    };
    let mut feed = |queue: mpsc::Sender<_>| {
        let mut awaited = VecDeque::new();
        loop {
            for task in tasks.by_ref().take(LEAD * count - awaited.len()) {
                let (reply, outcome) = mpsc::channel();
                awaited.push_back(outcome);
                let _ = queue.send((task, reply));
            }
            let Some(outcome) = awaited.pop_front() else { return Ok(()) };
            // Only a thread that panics sends nothing, and the panic is passed on below.
            take(outcome.recv()?)?;
        }
    };
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let threads: Vec<_> = (0..count).map(start).collect::<Result<_, _>>()?;
        let result = feed(queue);
        is_over.store(true, Relaxed);
        // A scope waits only for the work. Its threads could live on, and take a signal that the
        // caller has blocked since.
        for thread in threads {
            thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        }
        result
    })
}
