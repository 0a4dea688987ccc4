//! Hardware queues, and the one thread that serves them all.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::command_processor::CommandProcessor;
use crate::copy_engine::CopyEngine;
use crate::doorbell::{self, Doorbell};
use crate::driver::Driver;
use crate::ioctl::{Errno, Outcome};
use crate::memory::Address;

/// A store to a doorbell wakes nobody, so the thread polls: without pause for this long after any
/// progress, and then with naps that grow as the quiet lasts.
const EAGER: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(2);
/// How many steps a queue may take before the others get a turn.
const TURN: usize = 64;

#[repr(C)]
pub struct Create {
    ring: u64,
    write_index: u64,
    read_index: u64,
    doorbell_offset: u64,
    ring_bytes: u32,
    gpu_id: u32,
    kind: u32,
    percentage: u32,
    priority: u32,
    id: u32,
}

/// A queue's buffer and indices. The indices only grow: by packets for AQL, by bytes for SDMA.
pub struct Ring {
    pub id: u32,
    pub node: u32,
    pub bytes: u64,
    pub read_index: Address,
    base: Address,
    write_index: Address,
    doorbell: Doorbell,
    /// The write index when the doorbell was last rung.
    submitted: u64,
}

impl Ring {
    /// The index of the next work to do, if there is any.
    fn head(&mut self) -> Option<u64> {
        if self.doorbell.answer() {
            self.submitted = self.write_index.as_u64().load(Ordering::Acquire);
        }
        Some(self.read_index.as_u64().load(Ordering::Relaxed)).filter(|&i| i < self.submitted)
    }

    pub fn at(&self, byte: u64) -> Address {
        self.base.plus(byte % self.bytes)
    }

    pub fn advance(&self, by: u64) {
        self.read_index.as_u64().fetch_add(by, Ordering::Release);
    }
}

/// What consumes a ring.
pub trait Engine: Send {
    /// Works on what is at `head`, without blocking. Returns false if that has to wait.
    fn step(&mut self, driver: &Driver, ring: &Ring, head: u64) -> bool;
}

struct Queue {
    ring: Ring,
    engine: Box<dyn Engine>,
}

impl Queue {
    fn take_turn(&mut self, driver: &Driver) -> bool {
        let Self { ring, engine } = self;
        let mut step = || ring.head().is_some_and(|head| engine.step(driver, ring, head));
        (0..TURN).take_while(|_| step()).count() > 0
    }
}

#[derive(Default)]
pub struct Queues {
    live: Mutex<Vec<Queue>>,
    created: AtomicU32,
    server: OnceLock<Thread>,
}

impl Queues {
    /// # Safety
    /// The addresses in `args` must describe a queue that stays mapped until it is destroyed.
    pub unsafe fn create(&self, driver: &'static Driver, args: &mut Create) -> Outcome {
        let node = driver.node(args.gpu_id).ok_or(Errno(libc::EINVAL))?;
        let engine: Box<dyn Engine> = match args.kind {
            2 => Box::new(CommandProcessor::default()),
            1 | 3 | 4 => Box::new(CopyEngine::default()),
            _ => return Err(Errno(libc::EINVAL)),
        };
        let mut live = self.live.lock().unwrap();
        let taken =
            |slot| live.iter().any(|q| q.ring.doorbell.offset == doorbell::offset(node, slot));
        let slot = (0..doorbell::SLOTS).find(|&slot| !taken(slot)).ok_or(Errno(libc::ENOMEM))?;
        let doorbell = driver.doorbells.claim(node, slot);
        let id = self.created.fetch_add(1, Ordering::Relaxed);
        (args.id, args.doorbell_offset) = (id, doorbell.offset);

        let [base, write_index, read_index] = [args.ring, args.write_index, args.read_index]
            // SAFETY: the caller's promise.
            .map(|address| unsafe { Address::new(address) });
        let bytes = args.ring_bytes.into();
        let ring = Ring { id, node, bytes, read_index, base, write_index, doorbell, submitted: 0 };
        live.push(Queue { ring, engine });
        self.server.get_or_init(|| spawn_without_signals(|| driver.queues.serve(driver)));
        Ok(())
    }

    pub fn destroy(&self, id: u32) {
        self.live.lock().unwrap().retain(|queue| queue.ring.id != id);
    }

    /// Cuts a nap short, because a thread is about to wait for the GPU.
    pub fn wake(&self) {
        self.server.get().inspect(|thread| thread.unpark());
    }

    fn serve(&self, driver: &Driver) {
        let mut last_progress = Instant::now();
        loop {
            for queue in self.live.lock().unwrap().iter_mut() {
                if queue.take_turn(driver) {
                    last_progress = Instant::now();
                }
            }
            match last_progress.elapsed() {
                quiet if quiet < EAGER => thread::yield_now(),
                quiet => thread::park_timeout((quiet / 8).min(LONGEST_NAP)),
            }
        }
    }
}

/// Hardware handles none of the program's signals, and when it fails, the program does not go on.
fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> Thread {
    extern "C" fn abort_on_panic(work: impl FnOnce()) {
        work();
    }
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let spawned =
            thread::Builder::new().name("simulated-gpu".into()).spawn(|| abort_on_panic(work));
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        spawned.expect("the simulator can start a thread").thread().clone()
    }
}
