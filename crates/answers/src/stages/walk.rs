//! Goes once through the host's ranges and calls in order of time, and answers probes on the way.

use std::ops::Range;

use foldhash::HashMap;
use wavetap_analysis::attribution::{
    Class, Frame, Graphs, Label, Labels, OpenFrame, Role, Thread, Threads,
};
use wavetap_model::{Process, Result, Span};
use wavetap_spill::RecordSorter;

use super::collectives::Collectives;
use super::devices::Devices;
use super::gaps::{LAUNCH_LATENCY, OpenGap, Scope};
use super::gather::Frames;
use super::holders::LiveBlocks;
use super::launchers::Launchers;
use super::launches::LaunchLog;
use super::operators::Operators;
use super::pauses::Pauses;
use super::ranges::RangeTree;
use super::records::{Occasion, Probe, Work};
use super::sites::{Modules, Site, Sites};
use super::stalls::Stalls;
use super::utilisation::WorkUtilisation;
use crate::results::{Phase, StackTree};

/// The modules of this many of the latest nodes of the backward pass are kept.
const NODES: u64 = 1 << 16;

/// The walk's state, and what it has added up.
pub struct Walk<'a, 'sink> {
    labels: &'a Labels,
    pauses: Pauses<'a>,
    window: Span,
    threads: Threads<Devices>,
    /// Those that may have open gaps.
    late_threads: Vec<u32>,
    graphs: Graphs,
    pub sites: Sites<'a>,
    /// By the number of a node, modulo [`NODES`].
    makers: HashMap<u64, (u64, Modules)>,
    /// Only if they are wanted.
    pub operators: Option<Operators>,
    pub blocks: LiveBlocks,
    pub devices: Devices,
    /// Only for a process that has no GPU work.
    pub stalls: Option<Stalls>,
    pub tree: RangeTree,
    /// Only if they are wanted.
    pub stacks: Option<StackTree<(Label, bool)>>,
    pub collectives: Collectives,
    pub launchers: Launchers,
    /// How many kernels have no known launch.
    pub unlaunched: u64,
    /// Only if it is wanted.
    pub last_launch: Option<LaunchSite>,
    /// Only if it is wanted.
    pub log: Option<LaunchLog<'sink>>,
}

/// Where a process last launched work.
#[derive(Clone, Copy, Default)]
pub struct LaunchSite {
    pub start: u64,
    pub call: Option<Label>,
    pub range: Option<Label>,
    /// The user's own line, or else the operator or function.
    pub code: Option<Label>,
    /// The last kernel that has a record, and when that was launched.
    pub kernel: Option<(u64, Label)>,
}

impl<'a> Walk<'a, '_> {
    pub fn new(
        process: &'a Process,
        window: Span,
        labels: &'a Labels,
        devices: Devices,
        graphs: Graphs,
    ) -> Self {
        Walk {
            labels,
            pauses: Pauses(&process.pauses),
            window,
            threads: Threads::of(process),
            late_threads: Vec::new(),
            graphs,
            sites: Sites::new(process, labels),
            makers: HashMap::default(),
            operators: None,
            blocks: LiveBlocks::default(),
            devices,
            stalls: None,
            tree: RangeTree::default(),
            stacks: None,
            collectives: Collectives::default(),
            launchers: Launchers::default(),
            unlaunched: 0,
            last_launch: None,
            log: None,
        }
    }

    pub fn run(&mut self, frames: Frames, probes: RecordSorter<1, Probe>) -> Result<()> {
        let mut frames = frames.finish()?;
        let mut probes = probes.finish()?;
        let mut probe = probes.pop()?;
        while let Some(([start, from_last], (thread, label, is_started, inputs))) = frames.pop()? {
            while let Some(([time], earlier)) = probe.take_if(|([time], _)| *time < start) {
                self.probe(time, earlier);
                probe = probes.pop()?;
            }
            self.frame(Frame { start, end: !from_last, thread, label, is_started, inputs });
        }
        while let Some(([time], later)) = probe {
            self.probe(time, later);
            probe = probes.pop()?;
        }
        self.threads.finish(&mut self.devices);
        Ok(())
    }

    fn frame(&mut self, frame: Frame) {
        let role = self.labels.role(frame.label);
        let thread = self.threads.before(frame, role, &mut self.devices);
        if let Some(last) = self.last_launch.as_mut().filter(|_| role == Role::Launch) {
            *last = LaunchSite {
                start: frame.start,
                call: Some(frame.label),
                range: thread.ranges().next_back().map(|it| it.label),
                code: thread.innermost_code().map(|it| it.label),
                ..*last
            };
        }
        thread.open(frame, role);
        self.collectives.has_mpi |= role == Role::Message;
        self.devices.overhead.add(&frame);
    }

    fn probe(&mut self, time: u64, probe: Probe) {
        match probe {
            Probe::Work(work) => self.work(&work, None),
            Probe::MeasuredWork(work, utilisation) => self.work(&work, Some(utilisation)),
            Probe::Host(thread, change) => {
                self.catch_up(time);
                self.devices.host.change(time, thread, change);
            }
            Probe::Gap(next) => self.gap(time, next),
            Probe::Collective { thread, call } => {
                let call = self.collectives.begin(time, call, self.labels);
                if call.host_ns == 0 {
                    self.threads.at(thread, time, &mut self.devices).state.last_collective =
                        Some(call);
                }
            }
            Probe::Graph { thread: Some(thread), step } => {
                let thread = self.threads.at(thread, time, &mut self.devices);
                let open = thread.ranges().chain(thread.code()).collect();
                self.graphs.step(step, open, &mut thread.captured);
            }
            Probe::Graph { thread: None, step } => self.graphs.step(step, [].into(), &mut None),
            Probe::Node { thread, number, end } => self.node(time, thread, number, end),
            Probe::Block(change) => {
                let site = self.site(change.thread.filter(|_| change.taken.is_some()), time);
                self.blocks.change(time, change, site);
            }
            Probe::Holders(device, occasion) => {
                let thread = if let Occasion::Failure(thread) = occasion { thread } else { None };
                let line = self.site(thread, time).line;
                self.blocks.note(device, occasion, line, self.labels);
            }
        }
    }

    /// Charges the open gaps up to `time`, as the host's threads have been until then.
    fn catch_up(&mut self, time: u64) {
        self.stalls.iter_mut().for_each(|stalls| stalls.catch_up(time, &mut self.devices.host));
        self.late_threads.retain(|&thread| {
            !self.threads.at(thread, time, &mut self.devices).state.gaps.is_empty()
        });
    }

    fn site(&mut self, thread: Option<u32>, time: u64) -> Site {
        let Some(thread) = thread else { return Site::default() };
        let thread = self.threads.at(thread, time, &mut self.devices);
        with_maker(self.sites.read(thread.ranges().chain(thread.code())), thread.state.node, time)
    }

    /// In PyTorch's traces, the stack of a node does not have the modules that made it.
    fn node(&mut self, time: u64, thread: u32, number: u64, end: u64) {
        let site = self.site(Some(thread), time);
        if site.phase != Some(Phase::Backward) {
            self.makers.insert(number % NODES, (number, site.modules));
        } else if let Some(&(_, modules)) =
            self.makers.get(&(number % NODES)).filter(|it| it.0 == number)
        {
            let node = &mut self.threads.at(thread, time, &mut self.devices).state.node;
            *node = (end.max(node.0), modules);
        }
    }

    fn work(&mut self, whole: &Work, utilisation: Option<WorkUtilisation>) {
        let mut nobody = None;
        let thread = match whole.launch {
            Some(call) => {
                let work = (whole.device, whole.is_kernel());
                self.threads.launching(call.thread, call.start, work, &mut self.devices)
            }
            None => nobody.insert(Thread::default()),
        };
        thread.last_wait = whole.blocking_call().or(thread.last_wait);
        let time = whole.launch.map_or(whole.start, |call| call.start);
        let part = whole.clipped(self.window);
        if let Some(last) = self.last_launch.as_mut().filter(|_| whole.is_kernel()) {
            last.kernel = Some((time, whole.label));
        }
        if whole.class == Class::Communication {
            // The kernels of a group are launched by the call that ends it.
            let call = thread.state.last_collective;
            let call = call.filter(|it| time <= it.end || thread.is_in_collective());
            let names = thread.ranges().chain(thread.code()).map(|it| self.labels.text(it.label));
            let is_all_to_all =
                { names }.any(|it| it.contains("all_to_all") || it.contains("alltoall"));
            let kernel = part.unwrap_or(Work { nanos: 0, ..*whole });
            self.collectives.add(&kernel, call, is_all_to_all, self.labels);
            self.log.iter_mut().for_each(|log| log.collective(whole, call, self.labels));
            if let Some((call, part)) = call.zip(part) {
                let symptoms = self.devices.of(&part).symptoms_at(whole.start);
                symptoms.for_each(|it| it.collective(whole, &call, self.labels));
            }
        } else if whole.class == Class::Compute && whole.node.is_none() && whole.launch.is_some() {
            let code = thread.code().next_back().map(|it| it.label);
            self.launchers.add(whole.label, code, self.labels);
        }
        let Some(work) = &part else { return };
        if !self.pauses.hide(whole) {
            self.devices.of(work).symptoms_at(work.start).for_each(|it| it.work(work));
        }
        let utilisation = utilisation.map(|it| it.over(work.nanos));
        utilisation.inspect(|it| it.add_to(&mut self.devices.of(work).utilisation));
        self.unlaunched += u64::from(work.is_kernel() && work.launch.is_none());

        // Ranges from a capture go below those of the launch, less those that the two have in
        // common. They count as opened anew by each launch.
        let captured = work.node.map_or(&[][..], |node| self.graphs.path(node));
        let is_range =
            |it: &OpenFrame| matches!(self.labels.role(it.label), Role::Range | Role::Step);
        let (captured, captured_code) = captured.split_at(captured.partition_point(is_range));
        let common = thread.ranges().zip(captured).take_while(|(a, b)| a.label == b.label).count();
        let replayed =
            |it: &OpenFrame| OpenFrame { serial: it.serial ^ time.rotate_left(32), ..*it };
        let stored = work.stored_range.filter(|_| captured.is_empty());
        let stored = stored.filter(|_| thread.ranges().next().is_none());
        let below = captured[common..].iter().map(replayed);
        let below = below.chain(stored.map(|label| OpenFrame {
            label,
            thread: 0,
            serial: !time,
            inputs: 0,
        }));
        self.tree.add(work, utilisation, thread.ranges().chain(below.clone()));
        if self.stacks.is_none() && self.operators.is_none() && self.log.is_none() {
            return;
        }
        let common =
            thread.code().zip(captured_code).take_while(|(a, b)| a.label == b.label).count();
        let code = || thread.code().chain(captured_code[common..].iter().copied());
        let frames = || thread.ranges().chain(below.clone()).chain(code());
        if let Some(stacks) = &mut self.stacks {
            stacks.add_work(work, frames().map(|it| self.labels.class_of(it.label)));
        }
        if let Some(log) = &mut self.log {
            let makers = with_maker(Site::default(), thread.state.node, time).modules;
            log.add(work, frames, makers, &self.sites);
        }
        if let Some(operators) = &mut self.operators {
            let site = with_maker(self.sites.read(frames()), thread.state.node, time);
            let is_hidden = self.pauses.hide(whole);
            let steady = if is_hidden { &(0..0) } else { &self.devices.of(work).symptoms.window };
            operators.add([whole, work], time, site, steady, &self.sites);
        }
    }

    fn gap(&mut self, start: u64, next: Work) {
        let Some(device) = self.devices.all.get(&next.device) else { return };
        let whole = start.max(self.window.start.0)..next.start.min(self.window.end.0);
        let examined = &device.symptoms.window;
        let inside = whole.start.max(examined.start)..whole.end.min(examined.end);
        let is_cut = inside != whole;
        self.open_gap(start, whole, if is_cut { Scope::Run } else { Scope::Both }, next);
        if is_cut && !inside.is_empty() {
            self.open_gap(start, inside, Scope::Loop, next);
        }
    }

    /// The GPU ran dry `now`, which is no later than `time` starts.
    fn open_gap(&mut self, now: u64, time: Range<u64>, scope: Scope, next: Work) {
        let device = self.devices.of(&next);
        let mut gap = OpenGap::new(time, scope, next, self.labels);
        if device.gap_totals(&gap).any(|totals| totals.would_list(&gap)) {
            gap.keep_details();
        }
        let Some(call) = next.launch else { return self.devices.close(&mut gap) };
        let thread = self.threads.at(call.thread, now, &mut self.devices);
        gap.range = thread.ranges().next_back().map(|open| open.label);
        gap.wait = thread.last_wait.filter(|wait| {
            now.saturating_sub(wait.end) <= LAUNCH_LATENCY && wait.start <= call.start
        });
        // Some calls wait for the GPU without saying so in their names, as `cudaFree` does.
        if thread.in_call_since().is_some_and(|since| now.saturating_sub(since) > LAUNCH_LATENCY) {
            self.devices.overhead.forgive();
        }
        if !gap.needs_thread() {
            return self.devices.close(&mut gap);
        }
        thread.state.gaps.push(gap);
        if !self.late_threads.contains(&call.thread) {
            self.late_threads.push(call.thread);
        }
    }
}

fn with_maker(site: Site, (until, makers): (u64, Modules), time: u64) -> Site {
    Site { modules: site.modules.or(makers.filter(|_| time < until)), ..site }
}
