//! The dispatches of one queue, from their submission until their times are known.
//!
//! Each dispatch gets a completion signal from a pool, into which the hardware writes its times.
//! The signals raise no interrupt: the collector polls them, so a launch wakes no other thread.

use std::collections::VecDeque;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use wavetap_wire::activity::{Kernel, Work};
use wavetap_wire::{Activity, Class, TraceDomain, clock};

use crate::amd::code::UNKNOWN_NAME;
use crate::amd::counters::Gpu;
use crate::amd::hip::{self, EventUse, Origin};
use crate::amd::hsa::{self, Agent, Packet, SUCCESS, Signal, Times};
use crate::amd::observer::{ObservedDispatch, Observer, Submission};
use crate::amd::{Runtime, route, times};
use crate::{guard, lock};

/// Kernels finish nearly in order, so the collector looks no further past unfinished ones.
const LOOK_AHEAD: usize = 256;

/// One of the program's intercept queues, with its unfinished dispatches.
pub struct Queue {
    handle: hsa::Queue,
    number: u32,
    agent: Agent,
    device: u32,
    counted: Option<&'static Gpu>,
    /// Shared with launching threads, and never held for long.
    submissions: Mutex<Submissions>,
    /// The collector's: what it has taken from the front, and found unfinished.
    running: Mutex<VecDeque<Dispatch>>,
    /// No dispatch that is yet to be written can end before this.
    watermark: AtomicU64,
}

#[derive(Default)]
struct Submissions {
    /// Slots that have been reserved and not yet seen, in order.
    reserved: VecDeque<(Range<u64>, Option<Origin>)>,
    submitted: VecDeque<Dispatch>,
    signals: Vec<Signal>,
}

impl Submissions {
    /// Whose packet is in `slot`, if that was reserved. A reservation is let go with its last
    /// packet, since a graph's launch is written only when nothing holds it.
    fn take_origin(&mut self, slot: u64) -> Option<Option<Origin>> {
        while self.reserved.pop_front_if(|(slots, _)| slots.end <= slot).is_some() {}
        let (slots, origin) = self.reserved.front().filter(|(slots, _)| slots.contains(&slot))?;
        if slots.end - 1 > slot {
            return Some(origin.clone());
        }
        self.reserved.pop_front().map(|(_, origin)| origin)
    }
}

/// A kernel, or the barrier of an event.
struct Dispatch {
    /// With the program's own completion signal, if it had one.
    packet: Packet,
    signal: Signal,
    /// If it is recorded. Its times are filled in at the end.
    activity: Option<Activity>,
    observed: Option<Arc<dyn ObservedDispatch>>,
    /// For a barrier, the call that it is of and its number among that call's.
    event: Option<(Arc<EventUse>, u32)>,
}

/// What goes to the hardware in the place of one packet.
pub enum Rewritten {
    Few([Packet; 2], usize),
    Counted(Vec<Packet>),
}

impl Deref for Rewritten {
    type Target = [Packet];

    fn deref(&self) -> &[Packet] {
        match self {
            Rewritten::Few(packets, count) => &packets[..*count],
            Rewritten::Counted(packets) => packets,
        }
    }
}

impl Queue {
    pub fn new(
        handle: hsa::Queue,
        number: u32,
        agent: Agent,
        device: u32,
        counted: Option<&'static Gpu>,
    ) -> Queue {
        Queue {
            handle,
            number,
            agent,
            device,
            counted,
            submissions: Default::default(),
            running: Default::default(),
            watermark: clock::boottime().into(),
        }
    }

    pub fn device_and_queue(&self) -> (u32, u32) {
        (self.device, self.number)
    }

    /// An `origin` of `None` is a paused thread.
    pub fn reserve(&self, origin: Option<Origin>, packets: u64, add: impl FnOnce() -> u64) -> u64 {
        let mut submissions = lock(&self.submissions);
        let first = add();
        submissions.reserved.push_back((first..first.wrapping_add(packets), origin));
        first
    }

    pub fn rewrite(&self, runtime: &Runtime, packet: &Packet, slot: u64) -> Rewritten {
        let theirs = packet.completion;
        let is_offered = packet.is_dispatch() && runtime.observer.is_listening();
        let observed = is_offered.then(|| guard(|| self.offer(runtime, packet, slot))?).flatten();
        let submit = || self.submit(runtime, packet, slot, observed.clone());
        let Some((ours, dispatch)) = guard(submit).flatten() else {
            if theirs != 0 {
                runtime.substitutes.forget(theirs);
            }
            return Rewritten::Few([*packet; 2], 1);
        };
        let header = packet.header & !Packet::TYPE_MASK | Packet::BARRIER_AND;
        let barrier = Packet { header, completion: theirs, ..Packet::default() }.after_all();
        let timed = Packet { completion: ours, ..*packet };
        let surrounded = match self.counted.zip(dispatch) {
            Some((gpu, dispatch)) => guard(|| self.surround(runtime, gpu, dispatch, timed)),
            None => observed.and_then(|observed| guard(|| observed.surround(self.number, timed))),
        };
        match surrounded.flatten() {
            Some(mut packets) => {
                packets.extend((theirs != 0).then_some(barrier));
                Rewritten::Counted(packets)
            }
            None => Rewritten::Few([timed, barrier], if theirs == 0 { 1 } else { 2 }),
        }
    }

    /// The observer may call the program, so no lock is held.
    #[cold]
    fn offer(
        &self,
        runtime: &Runtime,
        packet: &Packet,
        slot: u64,
    ) -> Option<Arc<dyn ObservedDispatch>> {
        let Queue { handle, number: queue, agent, device, .. } = *self;
        let submissions = lock(&self.submissions);
        let reserved = submissions.reserved.iter().find(|(slots, _)| slots.contains(&slot));
        let origin = reserved.map_or_else(hip::kernel_origin, |(_, origin)| origin.clone());
        drop(submissions);
        let (thread, correlation) = hip::caller(origin.as_ref());
        let packet = *packet;
        runtime.observer.on_dispatch(Submission {
            handle,
            queue,
            agent,
            device,
            slot,
            packet,
            thread,
            correlation,
        })
    }

    #[cold]
    fn surround(
        &self,
        runtime: &Runtime,
        gpu: &Gpu,
        dispatch: u64,
        packet: Packet,
    ) -> Option<Vec<Packet>> {
        let symbols = lock(&runtime.symbols);
        let name = symbols.get(&packet.kernel_object).map_or(UNKNOWN_NAME, |symbol| &symbol.name);
        gpu.surround(&runtime.real, (self.number, dispatch), name, packet)
    }

    /// Gives the signal for a packet that is to be timed, and its number if it is recorded.
    fn submit(
        &self,
        runtime: &Runtime,
        packet: &Packet,
        slot: u64,
        observed: Option<Arc<dyn ObservedDispatch>>,
    ) -> Option<(Signal, Option<u64>)> {
        let mut submissions = lock(&self.submissions);
        let reserved = submissions.take_origin(slot);
        let mut event = None;
        let activity = if packet.is_dispatch() {
            self.kernel(runtime, packet, reserved.unwrap_or_else(hip::kernel_origin))
        } else {
            let origin = reserved?.filter(|_| packet.is_barrier())?;
            let used = origin.event.clone()?;
            let barrier = used.barrier(self.device, self.number, origin.stream);
            event = Some((used.clone(), used.count_barrier()));
            Some(origin.submit(Work::Barrier(barrier)))
        };
        if activity.is_none() && observed.is_none() {
            return None;
        }
        let Some(signal) = submissions.signals.pop().or_else(|| runtime.real.new_signal(false))
        else {
            times::count_lost(&activity);
            return None;
        };
        if packet.completion != 0 {
            runtime.substitutes.begin(Class::Kernel, packet.completion, signal);
        }
        submissions.submitted.push_back(Dispatch {
            packet: *packet,
            signal,
            activity,
            observed,
            event,
        });
        match activity.map(|activity| activity.work) {
            Some(Work::Kernel(kernel)) => Some((signal, Some(kernel.dispatch))),
            _ => Some((signal, None)),
        }
    }

    /// `None` if it is not recorded.
    fn kernel(
        &self,
        runtime: &Runtime,
        packet: &Packet,
        origin: Option<Origin>,
    ) -> Option<Activity> {
        route::note_dispatch();
        let origin = origin?;
        origin.launch.as_ref().inspect(|launch| launch.count_kernel(self.device, self.number));
        let kernel = Kernel {
            device: self.device,
            queue: self.number,
            grid: packet.grid.map(u64::from),
            workgroup: packet.workgroup.map(u32::from),
            lds: packet.lds,
            scratch: packet.scratch,
            ..Kernel::UNKNOWN
        };
        runtime.trace_domains.contains(TraceDomain::Kernels).then(|| origin.submit_kernel(kernel))
    }

    /// Writes the dispatches that have finished, and gives the queue's watermark. A signal is
    /// completed some time after its kernel ends, so on a busy queue that is not the present.
    pub fn collect(&self, runtime: &Runtime) -> u64 {
        let mut running = lock(&self.running);
        let began = clock::boottime();
        let mut submissions = lock(&self.submissions);
        if running.is_empty() {
            std::mem::swap(&mut *running, &mut submissions.submitted);
        } else {
            running.append(&mut submissions.submitted);
        }
        drop(submissions);

        let mut unfinished = Vec::new();
        let mut signals = Vec::new();
        while unfinished.len() < LOOK_AHEAD
            && let Some(dispatch) = running.pop_front()
        {
            // SAFETY: the signal is ours and live.
            if unsafe { (runtime.real.signal_load_scacquire)(dispatch.signal) } > 0 {
                unfinished.push(dispatch);
            } else {
                signals.push(self.finish(runtime, dispatch));
            }
        }
        unfinished.into_iter().rev().for_each(|dispatch| running.push_front(dispatch));
        lock(&self.submissions).signals.append(&mut signals);
        if running.is_empty() {
            self.watermark.fetch_max(began, Relaxed);
        }
        self.watermark.load(Relaxed)
    }

    /// Gives back the dispatch's signal, ready for another.
    fn finish(&self, runtime: &Runtime, dispatch: Dispatch) -> Signal {
        let Dispatch { packet, signal, activity, observed, event } = dispatch;
        let mut times = Times::default();
        // SAFETY: the signal is ours, and has been completed by a dispatch on this agent.
        let status =
            unsafe { (runtime.real.profiling_get_dispatch_time)(self.agent, signal, &mut times) };
        if packet.completion != 0 {
            runtime.substitutes.finish(packet.completion, signal, times);
        }
        // SAFETY: the signal is ours, and nothing waits on it.
        unsafe { (runtime.real.signal_silent_store_relaxed)(signal, 1) };
        let times = (status == SUCCESS).then_some(times);
        if let Some(times) = times {
            // Times that can't be true must not move it into the future.
            if times.end <= clock::boottime() {
                self.watermark.fetch_max(times.end, Relaxed);
            }
            observed.inspect(|observed| observed.set_times(times));
        }

        let is_superseded = event.is_some_and(|(used, number)| !used.is_last(number));
        let Some(mut activity) = activity.filter(|_| !is_superseded) else { return signal };
        let symbols = lock(&runtime.symbols);
        let symbol = symbols.get(&packet.kernel_object);
        if let (Work::Kernel(kernel), Some(symbol)) = (&mut activity.work, symbol) {
            kernel.code = symbol.code;
        }
        times::write(activity, times, symbol.map_or(UNKNOWN_NAME, |symbol| &symbol.name));
        signal
    }

    pub fn is_busy(&self) -> bool {
        !lock(&self.running).is_empty() || !lock(&self.submissions).submitted.is_empty()
    }

    /// Counts what has not finished as lost. Its signals are left to the hardware.
    pub fn give_up(&self) {
        let running = std::mem::take(&mut *lock(&self.running));
        let submitted = std::mem::take(&mut lock(&self.submissions).submitted);
        times::count_lost(running.iter().chain(&submitted).flat_map(|it| &it.activity));
        lock(&self.submissions)
            .reserved
            .iter_mut()
            .flat_map(|(_, origin)| origin)
            .for_each(|origin| origin.launch = None);
    }

    /// Frees all but the struct itself.
    pub fn close(&self, runtime: &Runtime) {
        runtime.observer.on_queue_destroyed(&runtime.real, self.handle, self.number);
        self.counted.inspect(|gpu| gpu.close(&runtime.real, self.number));
        self.give_up();
        for signal in std::mem::take(&mut *lock(&self.submissions)).signals {
            // SAFETY: the signal is ours, and in the pool, so no packet has it.
            unsafe { (runtime.real.signal_destroy)(signal) };
        }
    }
}
