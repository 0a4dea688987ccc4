//! Goes once through the host's ranges and calls in order of time, and answers probes on the way.

use std::collections::BTreeMap;
use std::ops::Range;

use wavetap_model::{Process, Result};

use crate::collectives::Collectives;
use crate::graphs::Graphs;
use crate::idle::{Doing, LAUNCH_LATENCY, Ledger, OpenGap, Scope};
use crate::labels::{Class, Label, Labels, Role};
use crate::pauses::Pauses;
use crate::ranges::{Opening, Tree};
use crate::records::{Frame, Frames, Probe, Spool, Work};
use crate::stacks::StackTree;
use crate::sweep::Swept;
use crate::symptoms::Symptoms;
use crate::thread::{Accounts, Thread};
use crate::threads::Threads;

pub struct Device {
    pub swept: Swept,
    pub ledger: Ledger,
    /// Of the gaps that the symptoms are of.
    pub steady_ledger: Ledger,
    pub symptoms: Symptoms,
}

impl Device {
    fn ledgers(&mut self, gap: &OpenGap) -> impl Iterator<Item = &mut Ledger> + use<'_> {
        let steady = (gap.scope != Scope::Run).then_some(&mut self.steady_ledger);
        steady.into_iter().chain((gap.scope != Scope::Loop).then_some(&mut self.ledger))
    }

    fn charge(&mut self, gap: &OpenGap, doing: Doing, nanos: u64) {
        if nanos > 0 {
            self.ledgers(gap).for_each(|ledger| ledger.charge(doing, nanos));
            if gap.scope != Scope::Run {
                self.symptoms.idle(gap, doing, nanos);
            }
        }
    }

    fn close(&mut self, gap: &mut OpenGap) {
        let (doing, nanos) = gap.charge_rest();
        self.charge(gap, doing, nanos);
        self.ledgers(gap).for_each(|ledger| ledger.close(gap));
        if gap.scope != Scope::Run {
            self.symptoms.gap(gap);
        }
    }
}

/// Has every device that a probe names.
pub struct Devices(pub BTreeMap<u32, Device>);

impl Devices {
    fn of(&mut self, work: &Work) -> &mut Device {
        self.0.get_mut(&work.device).expect("the sweep saw this work")
    }
}

impl Accounts for Devices {
    fn charge(&mut self, gap: &mut OpenGap, doing: Doing, until: u64) -> bool {
        let device = self.of(&gap.next);
        let nanos = gap.charge(doing, until);
        device.charge(gap, doing, nanos);
        if !gap.needs_thread() {
            device.close(gap);
        }
        gap.needs_thread()
    }
}

pub struct Walk<'a> {
    labels: &'a Labels,
    pauses: Pauses<'a>,
    threads: Threads,
    graphs: Graphs,
    pub devices: Devices,
    pub tree: Tree,
    /// Only if they are wanted.
    pub stacks: Option<StackTree<(Label, bool)>>,
    pub collectives: Collectives,
    /// How many kernels have no known launch.
    pub unlaunched: u64,
}

impl<'a> Walk<'a> {
    pub fn new(process: &'a Process, labels: &'a Labels, devices: Devices, graphs: Graphs) -> Self {
        let (pauses, threads, stacks) = (Pauses(&process.pauses), Threads::of(process), None);
        let (tree, collectives, unlaunched) = Default::default();
        Walk { labels, pauses, threads, graphs, devices, tree, stacks, collectives, unlaunched }
    }

    pub fn run(&mut self, frames: Frames, probes: Spool<1, Probe>) -> Result<()> {
        let (mut next_frame, mut probes) = (frames.sorted()?, probes.sorted()?);
        let mut frame = next_frame()?;
        while let Some(([time], probe)) = probes.pop()? {
            while let Some(earlier) = frame.filter(|frame| frame.start <= time) {
                self.frame(earlier);
                frame = next_frame()?;
            }
            self.probe(time, probe);
        }
        while let Some(later) = frame {
            self.frame(later);
            frame = next_frame()?;
        }
        self.threads.finish(&mut self.devices);
        Ok(())
    }

    fn frame(&mut self, frame: Frame) {
        let role = self.labels.role(frame.label);
        self.threads.before(frame, role, &mut self.devices).open(frame, role);
    }

    fn probe(&mut self, time: u64, probe: Probe) {
        match probe {
            Probe::Work(work) => self.work(&work),
            Probe::Gap(next) => self.gap(time, next),
            Probe::Collective { thread, call } => {
                let call = self.collectives.begin(time, call, self.labels);
                self.threads.at(thread, time, &mut self.devices).last_collective = Some(call);
            }
            Probe::Graph { thread: Some(thread), step } => {
                let thread = self.threads.at(thread, time, &mut self.devices);
                let open = thread.ranges().chain(thread.code()).collect();
                self.graphs.step(step, open, &mut thread.captured);
            }
            Probe::Graph { thread: None, step } => self.graphs.step(step, [].into(), &mut None),
        }
    }

    fn work(&mut self, work: &Work) {
        if !self.pauses.hide(work) {
            self.devices.of(work).symptoms.work(work);
        }
        let mut nobody = None;
        let thread = match work.launch {
            Some(call) => self.threads.at(call.thread, call.start, &mut self.devices),
            None => nobody.insert(Thread::default()),
        };
        self.unlaunched += u64::from(work.is_kernel() && work.launch.is_none());
        thread.last_wait = work.blocking_call().or(thread.last_wait);

        // Ranges from a capture go below those of the launch, less those that the two have in
        // common. They count as opened anew by each launch.
        let time = work.launch.map_or(work.start, |call| call.start);
        let captured = work.node.map_or(&[][..], |node| self.graphs.path(node));
        let is_range =
            |it: &Opening| matches!(self.labels.role(it.label), Role::Range | Role::Step);
        let (captured, captured_code) = captured.split_at(captured.partition_point(is_range));
        let common = thread.ranges().zip(captured).take_while(|(a, b)| a.label == b.label).count();
        let replayed = |it: &Opening| Opening { serial: it.serial ^ time.rotate_left(32), ..*it };
        let stored = work.stored_range.filter(|_| captured.is_empty());
        let stored = stored.filter(|_| thread.ranges().next().is_none());
        let below = captured[common..].iter().map(replayed);
        let below = below.chain(stored.map(|label| Opening { label, thread: 0, serial: !time }));
        self.tree.add(work, thread.ranges().chain(below.clone()));
        if let Some(stacks) = &mut self.stacks {
            let common = thread.code().zip(captured_code).take_while(|(a, b)| a.label == b.label);
            let code = thread.code().chain(captured_code[common.count()..].iter().copied());
            stacks.add_work(work, thread.ranges().chain(below).chain(code).map(|it| it.label));
        }

        if work.class == Class::Communication {
            // The kernels of a group are launched by the call that ends it.
            let call =
                thread.last_collective.filter(|it| time <= it.end || thread.is_in_collective());
            self.collectives.add(work, call, self.labels);
        }
    }

    fn gap(&mut self, start: u64, next: Work) {
        let (whole, window) = (start..next.start, &self.devices.of(&next).symptoms.window);
        let inside = start.max(window.start)..next.start.min(window.end);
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
        if device.ledgers(&gap).any(|ledger| ledger.would_list(&gap)) {
            gap.keep_details();
        }
        let Some(call) = next.launch else { return device.close(&mut gap) };
        let thread = self.threads.at(call.thread, now, &mut self.devices);
        gap.range = thread.ranges().next_back().map(|open| open.label);
        gap.wait = thread.last_wait.filter(|wait| {
            now.saturating_sub(wait.end) <= LAUNCH_LATENCY && wait.start <= call.start
        });
        if gap.needs_thread() {
            thread.gaps.push(gap)
        } else {
            self.devices.of(&next).close(&mut gap)
        }
    }
}
