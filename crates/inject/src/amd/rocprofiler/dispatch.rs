//! A dispatch that clients have asked about, from its submission until they are told.
//!
//! Its queue holds a reference until the kernel's times are known, and the serialiser holds one
//! until the counters are. When both have let go, the clients are told.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wavetap_counters::Instances;
use wavetap_wire::activity::Code;

use super::gpu::Gpu;
use super::{Clients, callback_thread, intern, print_warning, v1, v2};
use crate::amd::Runtime;
use crate::amd::code::UNKNOWN_NAME;
use crate::amd::counters::{self, CountedKernel, NextPoll, Program};
use crate::amd::hsa::{Functions, Packet, Signal, Times};
use crate::amd::observer::{ObservedDispatch, OnComplete, Submission};
use crate::lock;
use crate::sys::spawn_without_signals;

/// How long a queue waits for a handler, which may itself be waiting for that queue.
const LONGEST_HOLD: Duration = Duration::from_millis(200);
const PERIOD: Duration = Duration::from_millis(10);

/// A kernel's name and code, as clients are told of them.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub name: &'static CStr,
    pub code: Code,
    pub descriptor: usize,
    pub wave_size: u32,
}

/// What a client of version 1 wants of a kernel.
pub struct DispatchRequest {
    pub program: Option<Arc<Program>>,
    /// Runs as an [`OnComplete`] does. It gives the task for the callback thread.
    pub finish: Box<dyn FnOnce(Outcome) -> Option<callback_thread::Task> + Send + Sync>,
}

/// A finished kernel's times and counters, as far as they could be had.
#[derive(Default)]
pub struct Outcome {
    pub times: Option<Times>,
    pub inputs: Option<Vec<Instances>>,
}

/// A kernel that clients want. They are told of it as this is dropped.
pub struct ClientDispatch {
    gpu: &'static Gpu,
    request: Option<DispatchRequest>,
    on_complete: Option<OnComplete>,
    outcome: Mutex<Outcome>,
    release: Release,
}

/// When the [hold](QueueHolds) on a dispatch's queue is to end, once that is known.
type Release = Arc<Mutex<Option<Instant>>>;

impl ClientDispatch {
    pub fn offer(submission: Submission) -> Option<Arc<ClientDispatch>> {
        let gpu = Gpu::of(submission.agent).ok()?;
        let kernel = kernel(gpu.runtime, submission.packet.kernel_object);
        let request = v1::request(submission, kernel);
        let on_complete = v2::watch_kernel(submission, kernel);
        // A kernel that nobody wants must still keep out of the way of those that are counted.
        if request.is_none() && on_complete.is_none() && lock(&gpu.serialiser).is_empty() {
            return None;
        }
        poller(gpu.runtime)?;
        Some(Arc::new(ClientDispatch {
            gpu,
            request,
            on_complete,
            outcome: Default::default(),
            release: Default::default(),
        }))
    }
}

impl ObservedDispatch for ClientDispatch {
    fn surround(self: Arc<Self>, queue: u32, kernel: Packet) -> Option<Vec<Packet>> {
        let gpu = self.gpu;
        let runtime = self.gpu.runtime;
        let mut serialiser = lock(&gpu.serialiser);
        let program = self.request.as_ref().and_then(|request| request.program.clone());
        let program = program.filter(|_| !gpu.counts_device.load(Relaxed));
        let counted = program.map(|program| Counted { dispatch: self.clone(), program });
        let is_counted = counted.is_some();
        if !is_counted && serialiser.is_empty() {
            return None;
        }
        let turn = runtime.observer.turns.next();
        let mut packets = serialiser.enter(&runtime.real, queue, turn, counted, kernel)?;
        drop(serialiser);
        if is_counted {
            packets.extend(lock(&runtime.observer.holds).add(&runtime.real, queue, &self.release));
        }
        poller(runtime).inspect(|poller| poller.unpark());
        Some(packets)
    }

    fn set_times(&self, times: Times) {
        lock(&self.outcome).times = Some(times);
    }
}

impl Drop for ClientDispatch {
    fn drop(&mut self) {
        let outcome = std::mem::take(&mut *lock(&self.outcome));
        if let Some((on_complete, times)) = self.on_complete.take().zip(outcome.times) {
            on_complete(times);
        }
        let handler = self.request.take().and_then(|request| (request.finish)(outcome));
        let longest = if handler.is_some() { LONGEST_HOLD } else { Duration::ZERO };
        *lock(&self.release) = Some(Instant::now() + longest);
        let Some(handler) = handler else { return };
        let release = self.release.clone();
        let runtime = self.gpu.runtime;
        callback_thread::post(move || {
            handler();
            *lock(&release) = Some(Instant::now());
            poller(runtime).inspect(|poller| poller.unpark());
        });
    }
}

fn kernel(runtime: &Runtime, address: u64) -> Kernel {
    match lock(&runtime.symbols).get(&address) {
        Some(symbol) => {
            let code = symbol.code;
            let descriptor = symbol.descriptor;
            let wave_size = symbol.wave_size;
            Kernel { name: intern(&symbol.name), code, descriptor, wave_size }
        }
        None => Kernel {
            name: intern(UNKNOWN_NAME),
            code: Code::default(),
            descriptor: 0,
            wave_size: 0,
        },
    }
}

/// A client's kernel, with the program that counts it, as the serialiser holds it.
pub struct Counted {
    dispatch: Arc<ClientDispatch>,
    program: Arc<Program>,
}

impl CountedKernel for Counted {
    fn program(&self) -> &Program {
        &self.program
    }

    fn finish(self, _: u64, inputs: Vec<Instances>) {
        lock(&self.dispatch.outcome).inputs = Some(inputs);
    }

    fn give_up(self) {}
}

/// Keeps a queue at a counted kernel until its handler has returned. PAPI reads what its handler
/// has added up, and so would otherwise miss a kernel that the program had waited for.
#[derive(Default)]
pub struct QueueHolds {
    /// A signal is 1 while it holds, 0 when let go, and -1 once the hardware has passed it.
    held: Vec<(u32, Signal, Release)>,
    spare: Vec<Signal>,
}

impl QueueHolds {
    fn add(&mut self, hsa: &Functions, queue: u32, release: &Release) -> Option<Packet> {
        let signal = self.spare.pop().or_else(|| hsa.new_signal(false))?;
        // SAFETY: the signal is ours, and no packet has it.
        unsafe { (hsa.signal_silent_store_relaxed)(signal, 1) };
        self.held.push((queue, signal, release.clone()));
        Some(Packet::barrier(signal, signal))
    }

    fn advance(&mut self, hsa: &Functions) -> NextPoll {
        let now = Instant::now();
        // SAFETY: the signals are ours and live.
        let passed = self.held.extract_if(.., |(_, signal, release)| unsafe {
            let value = (hsa.signal_load_scacquire)(*signal);
            if value > 0 && lock(release).is_some_and(|time| time <= now) {
                (hsa.signal_store_screlease)(*signal, 0);
            }
            value < 0
        });
        self.spare.extend(passed.map(|(_, signal, _)| signal));
        if self.held.is_empty() { NextPoll::Resting(PERIOD) } else { NextPoll::Waiting }
    }
}

impl Clients {
    /// The queue of that number is about to be destroyed. Its signals are left to the hardware.
    pub(super) fn close(&self, hsa: &Functions, queue: u32) {
        self.gpus().into_iter().for_each(|gpu| lock(&gpu.serialiser).give_up(hsa, Some(queue)));
        for (_, signal, _) in lock(&self.holds).held.extract_if(.., |(own, ..)| *own == queue) {
            // SAFETY: the signal is ours and live.
            unsafe { (hsa.signal_store_screlease)(signal, 0) };
        }
    }
}

fn poller(runtime: &'static Runtime) -> Option<&'static std::thread::Thread> {
    let start = || {
        callback_thread::start();
        let run = || counters::poll(runtime, || advance(runtime));
        let warn = |error: &_| {
            print_warning(&format!("No kernel is seen, for want of a thread: {error}."))
        };
        spawn_without_signals(run).inspect_err(warn).ok()
    };
    runtime.observer.poller.get_or_init(start).as_ref()
}

/// The runtime is open.
pub(super) fn advance(runtime: &Runtime) -> NextPoll {
    let hsa = &runtime.real;
    let clients = &runtime.observer;
    let gates = clients.gpus().into_iter().map(|gpu| lock(&gpu.serialiser).advance(hsa)).min();
    runtime.queues.collect(runtime);
    let holds = lock(&clients.holds).advance(hsa);
    gates.map_or(holds, |gates| gates.min(holds))
}
