//! Kernels, [copies], barriers, allocations and scratch, from the SDK's callbacks.
//!
//! The GPU's work has one callback as it is submitted, and another, on a thread of the SDK's, when
//! it has ended. In between it is kept here, so it is known what a kill or an exit leaves out.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use wavetap_wire::activity::{
    self as wire, Action, Allocation, Barrier, BarrierAction, Kernel, Scratch, ScratchAction,
};
use wavetap_wire::{Activity, TraceDomain, TraceDomains, clock};

use super::abi::{self, PHASE_ENTER, PHASE_EXIT, PHASE_NONE, Record, Timed, kind};
use super::code::Symbol;
use super::{Client, Services, copies};
use crate::amd::code::UNKNOWN_NAME;
use crate::amd::hip::{self, activity};
use crate::amd::hsa::Times;
use crate::amd::{route, scratch, times};
use crate::lock;
use crate::state::thread;
use crate::sys::sync::Sequence;

/// All the work that the SDK has announced, and has not said to have ended.
#[derive(Default)]
pub struct Work {
    /// By the SDK's number for the dispatch.
    kernels: Running,
    pub copies: Running,
    pub copy_keys: Sequence,
    /// By the SDK's correlation. It may announce one that turns out not to be needed, so these are
    /// not waited for.
    barriers: Running,
    /// Our numbers for the SDK's queues, from 1.
    queues: Mutex<HashMap<u64, u32>>,
}

/// Work that has been submitted, under keys that rise with time.
#[derive(Default)]
pub struct Running(Mutex<BTreeMap<u64, Submitted>>);

/// A kernel, copy or barrier that lacks only its times.
#[derive(Clone)]
pub struct Submitted {
    pub activity: Activity,
    symbol: Option<Arc<Symbol>>,
}

impl Submitted {
    pub fn name(&self) -> &[u8] {
        self.symbol.as_ref().map_or(UNKNOWN_NAME, |symbol| &symbol.name)
    }
}

impl Running {
    pub fn begin(&self, key: u64, activity: Activity, symbol: Option<Arc<Symbol>>) {
        lock(&self.0).insert(key, Submitted { activity, symbol });
    }

    /// It is taken out only once it is written, so that no watermark passes it before.
    pub fn end<T>(&self, key: u64, &Timed { start, end, .. }: &Timed<T>) {
        let Some(submitted) = self.get(key) else { return };
        times::write(submitted.activity, Some(Times { start, end }), submitted.name());
        self.forget(key);
    }

    pub fn forget(&self, key: u64) {
        lock(&self.0).remove(&key);
    }

    fn get(&self, key: u64) -> Option<Submitted> {
        lock(&self.0).get(&key).cloned()
    }

    fn oldest(&self) -> Option<u64> {
        lock(&self.0).values().next().map(|submitted| submitted.activity.start)
    }
}

impl Work {
    pub fn kernel(&self, dispatch: u64) -> Option<Submitted> {
        self.kernels.get(dispatch)
    }

    /// The oldest work that is running may have ended already, but not before it was submitted.
    pub fn watermark(&self) -> u64 {
        let now = clock::boottime();
        self.kernels.oldest().into_iter().chain(self.copies.oldest()).fold(now, u64::min)
    }

    pub fn is_busy(&self) -> bool {
        self.kernels.oldest().or_else(|| self.copies.oldest()).is_some()
    }

    pub fn give_up(&self) {
        for running in [&self.kernels, &self.copies] {
            let lost = mem::take(&mut *lock(&running.0));
            times::count_lost(lost.values().map(|submitted| &submitted.activity));
        }
    }

    fn queue(&self, id: u64) -> u32 {
        let mut queues = lock(&self.queues);
        let next = queues.len() as u32 + 1;
        *queues.entry(id).or_insert(next)
    }
}

pub fn subscribe(services: &Services<'_>, trace_domains: TraceDomains) -> Result<(), String> {
    let handlers: [(TraceDomains, u32, super::Handler); 4] = [
        (TraceDomain::Kernels | TraceDomain::GraphLaunches, kind::KERNEL_DISPATCH, on_kernel),
        (TraceDomain::Copies.into(), kind::MEMORY_COPY, copies::on_copy),
        (TraceDomain::Allocations.into(), kind::MEMORY_ALLOCATION, on_allocation),
        (TraceDomain::Scratch.into(), kind::SCRATCH_MEMORY, on_scratch),
    ];
    for (_, kind, handler) in
        handlers.into_iter().filter(|(of, ..)| !trace_domains.is_disjoint(*of))
    {
        services.trace(kind, &[], handler)?;
    }
    if trace_domains.contains(TraceDomain::EventBarriers) {
        match services.kind_named("HIP_EVENT") {
            Some(kind) => services.trace(kind, &[], on_barrier)?,
            None => thread::warn(
                "The barriers of HIP's events were not recorded, since this rocprofiler-sdk does \
                 not report them.",
            ),
        }
    }
    Ok(())
}

unsafe fn on_kernel(client: &Client, record: &Record, _: &mut u64) {
    // SAFETY: it is the payload of this kind.
    let timed: &Timed<abi::DispatchInfo> = unsafe { record.payload() };
    match record.phase {
        PHASE_ENTER => drop(submit_kernel(client, &timed.work)),
        PHASE_NONE => client.work.kernels.end(timed.work.dispatch, timed),
        _ => {}
    }
}

fn submit_kernel(client: &Client, info: &abi::DispatchInfo) -> Option<()> {
    route::note_dispatch();
    client.counters.as_ref().inspect(|counters| counters.note_kernel(client, info.agent));
    if activity::end_standby() {
        return None;
    }
    let origin = hip::kernel_origin()?;
    let device = client.device(info.agent)?;
    let queue = client.work.queue(info.queue);
    origin.launch.as_ref().inspect(|launch| launch.count_kernel(device, queue));
    if client.trace_domains.contains(TraceDomain::Kernels) {
        let symbol = lock(&client.symbols).get(&info.kernel).cloned();
        let kernel = Kernel {
            code: symbol.as_ref().map_or(Kernel::UNKNOWN.code, |symbol| symbol.code),
            device,
            queue,
            grid: info.grid.map(u64::from),
            workgroup: info.workgroup,
            lds: info.lds,
            scratch: info.scratch,
            ..Kernel::UNKNOWN
        };
        client.work.kernels.begin(info.dispatch, origin.submit_kernel(kernel), symbol);
    }
    Some(())
}

unsafe fn on_barrier(client: &Client, record: &Record, _: &mut u64) {
    // SAFETY: it is the payload of this kind.
    let timed: &Timed<abi::Barrier> = unsafe { record.payload() };
    match record.phase {
        PHASE_ENTER => drop(submit_barrier(client, record, &timed.work)),
        PHASE_NONE => client.work.barriers.end(record.correlation, timed),
        _ => {}
    }
}

fn submit_barrier(client: &Client, record: &Record, barrier: &abi::Barrier) -> Option<()> {
    let action = *by_operation(&[BarrierAction::Record, BarrierAction::Wait], record)?;
    let origin = hip::kernel_origin()?;
    // HIP may leave a wait for a later call to submit.
    let is_own_call = origin.event.as_ref().is_some_and(|used| used.handle == barrier.event);
    let work = wire::Work::Barrier(Barrier {
        action,
        event: barrier.event,
        device: client.device(barrier.agent)?,
        queue: client.work.queue(barrier.queue),
        stream: origin.stream,
        source_queue: lock(&client.work.queues).get(&barrier.source_queue).copied(),
    });
    let activity = origin.submit(work);
    let correlation = if is_own_call { activity.correlation } else { 0 };
    client.work.barriers.begin(record.correlation, Activity { correlation, ..activity }, None);
    Some(())
}

/// The SDK numbers a kind's operations from 1.
fn by_operation<'a, T>(all: &'a [T], record: &Record) -> Option<&'a T> {
    all.get(usize::try_from(record.operation).ok()?.checked_sub(1)?)
}

unsafe fn on_allocation(client: &Client, record: &Record, _: &mut u64) {
    const ACTIONS: [Action; 4] =
        [Action::Allocate, Action::VirtualAllocate, Action::Free, Action::VirtualFree];
    // SAFETY: it is the payload of this kind.
    let Timed { start, end, work, .. } = unsafe { record.payload::<Timed<abi::Allocation>>() };
    // One that failed has no address.
    if record.phase == PHASE_EXIT
        && work.address != 0
        && let Some(&action) = by_operation(&ACTIONS, record)
        && let Some(origin) = hip::origin()
    {
        let takes = matches!(action, Action::Allocate | Action::VirtualAllocate);
        let allocation = Allocation {
            action,
            device: client.device(work.agent).filter(|_| takes),
            address: work.address,
            bytes: takes.then_some(work.bytes),
            stream: origin.stream,
        };
        thread::report(origin.activity(*start..*end, wire::Work::Allocation(allocation)));
    }
}

unsafe fn on_scratch(client: &Client, record: &Record, start: &mut u64) {
    let now = clock::boottime();
    if record.phase == PHASE_ENTER {
        *start = now;
    } else if let Some(&action) = by_operation(&scratch::ACTIONS, record)
        && let Some(origin) = hip::origin()
    {
        // SAFETY: it is the payload of this kind.
        let event: &abi::Scratch = unsafe { record.payload() };
        let scratch = Scratch {
            action,
            device: client.device(event.agent),
            queue: Some(client.work.queue(event.queue)),
            bytes: (action == ScratchAction::Allocate).then_some(event.bytes),
            flags: event.flags,
        };
        thread::report(origin.activity(*start..now, wire::Work::Scratch(scratch)));
    }
}
