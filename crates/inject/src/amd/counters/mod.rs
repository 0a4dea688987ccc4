//! Hardware counters, through AMD's aqlprofile library.
//!
//! That [makes the packets](aqlprofile) that start, read and stop a GPU's counters. They go around
//! each counted kernel, which a [`gate`] lets run alone, or else on a queue of our own that counts
//! the [`whole`] GPU. One thread here moves both along.

mod aqlprofile;
mod gate;
#[cfg(test)]
mod header_tests;
mod memory;
mod permission;
mod program;
mod whole;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{Thread, park_timeout};
use std::time::{Duration, Instant};

use wavetap_wire::Class;
use wavetap_wire::counters::{Instances, Launch, Request};

use super::hsa::{Agent, Functions, Packet};
use super::{Runtime, agents};
use crate::counters::{self, Chooser, Chosen};
use crate::{collector, guard, lock, thread};
pub use aqlprofile::Maker;
pub use gate::{Count, Gate};
pub use permission::{count_all_processes, count_all_processes_on};
pub use program::Program;
use whole::Whole;
pub use whole::submit;

/// The signals raise no interrupt, so they are polled: more slowly as a wait goes on.
pub const SHORTEST_NAP: Duration = Duration::from_micros(10);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// The GPUs that are being counted, from when the program makes its first queue on each.
#[derive(Default)]
pub struct Counters {
    gpus: Mutex<BTreeMap<Agent, Option<&'static Gpu>>>,
    server: OnceLock<Option<Thread>>,
}

pub struct Gpu {
    chooser: Chooser,
    /// By the number of its group. One that aqlprofile refused is absent.
    programs: BTreeMap<u32, Arc<Program>>,
    mode: Mutex<Mode>,
    server: Thread,
}

enum Mode {
    Kernels(Gate<Counting>),
    Whole(Whole),
}

/// A group whose turn has come, and the packets that count it.
struct Counting {
    chosen: Chosen,
    program: Arc<Program>,
}

impl Count for Counting {
    fn program(&self) -> &Program {
        &self.program
    }

    fn finish(self, dispatch: u64, inputs: Vec<Instances>) {
        self.chosen.report_kernel(Launch::Dispatch(dispatch), inputs);
    }

    fn give_up(self) {
        thread::count_lost(Class::Counter, self.chosen.group.shown.len() as u64);
    }
}

/// `None` unless the recorder has asked for counters.
pub fn request() -> Option<&'static Request> {
    counters::request().filter(|request| !request.groups.is_empty())
}

/// `None` if nothing is to be counted on that GPU.
pub(super) fn chooser(request: &'static Request, gpu: &agents::Agent) -> Option<Chooser> {
    if request.plans.iter().all(|plan| plan.architecture != gpu.name) {
        thread::warn(format!(
            "Its {} GPU was not counted, since there is none like it where wavetap was started.",
            gpu.name
        ));
    }
    let chooser = Chooser::new(request, &gpu.name, gpu.device);
    let has_groups = chooser.groups().next().is_some();
    has_groups.then_some(chooser)
}

impl Counters {
    /// `None` unless the GPU is to be counted.
    pub(super) fn gpu(&self, runtime: &'static Runtime, agent: Agent) -> Option<&'static Gpu> {
        let request = request().filter(|_| !runtime.subjects.is_empty())?;
        let server = self.server.get_or_init(|| {
            let warn = |error: &_| {
                thread::warn(format!("Nothing was counted, for want of a thread: {error}."))
            };
            let run = || serve(runtime, || runtime.counters.advance(&runtime.real));
            collector::spawn_without_signals(run).inspect_err(warn).ok()
        });
        let new =
            || Some(&*Box::leak(Box::new(Gpu::new(runtime, agent, request, server.clone()?)?)));
        let gpu = *lock(&self.gpus).entry(agent).or_insert_with(new);
        gpu.inspect(|gpu| gpu.server.unpark())
    }

    fn all(&self) -> Vec<&'static Gpu> {
        lock(&self.gpus).values().flatten().copied().collect()
    }

    /// Writes what has been counted, and lets waiting kernels run.
    pub fn advance(&self, hsa: &Functions) -> Pace {
        let each = self.all().into_iter().map(|gpu| match &mut *lock(&gpu.mode) {
            Mode::Kernels(gate) => gate.advance(hsa),
            Mode::Whole(whole) => whole.advance(hsa, gpu),
        });
        each.min().unwrap_or(Pace::IDLE)
    }

    /// Reads whole GPUs now, since the process or its runtime may be about to end.
    pub fn read_early(&self, hsa: &Functions) {
        for gpu in self.all() {
            if let Mode::Whole(whole) = &mut *lock(&gpu.mode) {
                whole.read_now(hsa, gpu.next_counting());
            }
        }
    }

    /// Counts the values of unfinished kernels as lost, and lets them run as they will.
    pub fn give_up(&self, hsa: &Functions) {
        for gpu in self.all() {
            match &mut *lock(&gpu.mode) {
                Mode::Kernels(gate) => gate.give_up(hsa, None),
                Mode::Whole(whole) => whole.stop(hsa),
            }
        }
    }
}

/// How soon there may be more to do, with the soonest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    Moved,
    /// For the hardware.
    Waiting,
    Resting(Duration),
}

impl Pace {
    const IDLE: Pace = Pace::Resting(Duration::from_secs(1));
}

/// Calls `advance` at the pace that it asks for, until the runtime is shut down.
pub(super) fn serve(runtime: &Runtime, advance: impl Fn() -> Pace) {
    let mut since = Instant::now();
    let advance = || guard(&advance).unwrap_or(Pace::Waiting);
    while let Some(pace) = runtime.while_open(advance) {
        match pace {
            Pace::Moved => {}
            Pace::Waiting => park_timeout((since.elapsed() / 8).clamp(SHORTEST_NAP, LONGEST_NAP)),
            Pace::Resting(time) => park_timeout(time),
        }
        if pace != Pace::Waiting {
            since = Instant::now();
        }
    }
}

impl Gpu {
    fn new(
        runtime: &Runtime,
        agent: Agent,
        request: &'static Request,
        server: Thread,
    ) -> Option<Gpu> {
        let (hsa, known) = (&runtime.real, runtime.agents.get(agent)?);
        let chooser = chooser(request, known)?;
        let groups =
            BTreeMap::from_iter(chooser.groups().map(|chosen| (chosen.number, chosen.group)));
        let maker = Maker::new(hsa, agent, &known.name).map_err(thread::warn).ok();
        // aqlprofile refuses a group of only constants, which needs no program.
        let counted = groups.into_iter().filter(|(_, group)| group.inputs().next().is_some());
        let programs = counted.filter_map(|(number, group)| {
            Some((number, Arc::new(maker.as_ref()?.program(group).map_err(thread::warn).ok()?)))
        });
        let programs = programs.collect();
        let mode = match request.period {
            None => Mode::Kernels(Gate::default()),
            Some(period) => {
                count_all_processes(hsa, agent).unwrap_or_else(thread::warn);
                Mode::Whole(Whole::new(hsa, agent, known.device, Duration::from_nanos(period))?)
            }
        };
        let gpu = Gpu { chooser, programs, mode: Mutex::new(mode), server };
        if let Mode::Whole(whole) = &mut *lock(&gpu.mode) {
            whole.read_now(hsa, gpu.next_counting());
        }
        Some(gpu)
    }

    /// The packets that stand for a dispatch on the queue of that number, if it has to wait its turn.
    pub fn surround(
        &self,
        hsa: &Functions,
        (queue, dispatch): (u32, u64),
        symbol: &[u8],
        packet: Packet,
    ) -> Option<Vec<Packet>> {
        let Mode::Kernels(gate) = &mut *lock(&self.mode) else { return None };
        let chosen = self.chooser.admits(symbol).then(|| self.chooser.next_group()).flatten();
        let counting = chosen.and_then(|chosen| self.counting(chosen));
        let is_counted = counting.is_some();
        let packets = (!self.programs.is_empty())
            .then(|| gate.enter(hsa, queue, dispatch, counting, packet))
            .flatten();
        if let Some(chosen) = chosen.filter(|_| !is_counted || packets.is_none()) {
            chosen.report_kernel(Launch::Dispatch(dispatch), Vec::new());
        }
        self.server.unpark();
        packets
    }

    /// The queue of that number is about to be destroyed.
    pub fn close(&self, hsa: &Functions, queue: u32) {
        if let Mode::Kernels(gate) = &mut *lock(&self.mode) {
            gate.give_up(hsa, Some(queue));
        }
    }

    fn next_counting(&self) -> Option<Counting> {
        self.counting(self.chooser.next_group()?)
    }

    fn counting(&self, chosen: Chosen) -> Option<Counting> {
        Some(Counting { chosen, program: self.programs.get(&chosen.number)?.clone() })
    }
}
