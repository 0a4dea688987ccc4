//! Goes once through the host's ranges and calls in order of time, and answers probes on the way.

use std::collections::BTreeMap;
use std::ops::Range;

use wavetap_analysis::attribution::{
    Class, Frame, Graphs, HostActivity, Label, Labels, Observer, OpenFrame, Role, Thread, Threads,
};
use wavetap_model::{Process, Result, Span};
use wavetap_spill::RecordSorter;

use super::collectives::Collectives;
use super::gaps::{GapTotals, LAUNCH_LATENCY, NamedCause, OpenGap, Scope};
use super::gather::Frames;
use super::pauses::Pauses;
use super::ranges::RangeTree;
use super::records::{CollectiveCall, Probe, Work};
use super::sweep::BusyTime;
use super::symptoms::Symptoms;
use crate::results::{Cause, StackTree};

/// All that is added up for one device.
pub struct Device {
    pub busy: BusyTime,
    pub gaps: GapTotals,
    /// Of the gaps that the symptoms are of.
    pub steady_gaps: GapTotals,
    pub symptoms: Symptoms,
}

impl Device {
    fn gap_totals(&mut self, gap: &OpenGap) -> impl Iterator<Item = &mut GapTotals> + use<'_> {
        let steady = (gap.scope != Scope::Run).then_some(&mut self.steady_gaps);
        steady.into_iter().chain((gap.scope != Scope::Loop).then_some(&mut self.gaps))
    }

    fn charge(&mut self, gap: &OpenGap, named_cause: NamedCause, nanos: u64) {
        if nanos > 0 {
            self.gap_totals(gap).for_each(|totals| totals.charge(named_cause, nanos));
            if gap.scope != Scope::Run {
                self.symptoms.idle(gap, named_cause, nanos);
            }
        }
    }

    fn close(&mut self, gap: &mut OpenGap) {
        let (named_cause, nanos) = gap.charge_rest();
        self.charge(gap, named_cause, nanos);
        self.gap_totals(gap).for_each(|totals| totals.close(gap));
        if gap.scope != Scope::Run {
            self.symptoms.gap(gap);
        }
    }
}

/// The devices that the sweep gave.
pub struct Devices(pub BTreeMap<u32, Device>);

impl Devices {
    fn of(&mut self, work: &Work) -> &mut Device {
        self.0.get_mut(&work.device).expect("the sweep saw this work")
    }
}

/// What the walk keeps with each thread.
#[derive(Default)]
pub struct ThreadState {
    /// The gaps that work from this thread will end.
    gaps: Vec<OpenGap>,
    last_collective: Option<CollectiveCall>,
}

impl Observer for Devices {
    type State = ThreadState;

    fn is_watching(state: &ThreadState) -> bool {
        !state.gaps.is_empty()
    }

    fn observe(&mut self, state: &mut ThreadState, activity: HostActivity, until: u64) {
        let named_cause = match activity {
            HostActivity::Call(role, label) => (Cause::of(role), Some(label)),
            HostActivity::Code(label) => (Cause::HostCode, label),
        };
        state.gaps.retain_mut(|gap| {
            let device = self.of(&gap.next);
            let nanos = gap.charge(named_cause, until);
            device.charge(gap, named_cause, nanos);
            if !gap.needs_thread() {
                device.close(gap);
            }
            gap.needs_thread()
        });
    }
}

/// The walk's state, and what it has added up.
pub struct Walk<'a> {
    labels: &'a Labels,
    pauses: Pauses<'a>,
    window: Span,
    threads: Threads<Devices>,
    graphs: Graphs,
    pub devices: Devices,
    pub tree: RangeTree,
    /// Only if they are wanted.
    pub stacks: Option<StackTree<(Label, bool)>>,
    pub collectives: Collectives,
    /// How many kernels have no known launch.
    pub unlaunched: u64,
}

impl<'a> Walk<'a> {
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
            graphs,
            devices,
            tree: RangeTree::default(),
            stacks: None,
            collectives: Collectives::default(),
            unlaunched: 0,
        }
    }

    pub fn run(&mut self, frames: Frames, probes: RecordSorter<1, Probe>) -> Result<()> {
        let mut frames = frames.finish()?;
        let mut probes = probes.finish()?;
        let mut probe = probes.pop()?;
        while let Some(([start, from_last], (thread, label))) = frames.pop()? {
            while let Some(([time], earlier)) = probe.take_if(|([time], _)| *time < start) {
                self.probe(time, earlier);
                probe = probes.pop()?;
            }
            self.frame(Frame { start, end: !from_last, thread, label });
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
        self.threads.before(frame, role, &mut self.devices).open(frame, role);
    }

    fn probe(&mut self, time: u64, probe: Probe) {
        match probe {
            Probe::Work(work) => self.work(&work),
            Probe::Gap(next) => self.gap(time, next),
            Probe::Collective { thread, call } => {
                let call = self.collectives.begin(time, call, self.labels);
                self.threads.at(thread, time, &mut self.devices).state.last_collective = Some(call);
            }
            Probe::Graph { thread: Some(thread), step } => {
                let thread = self.threads.at(thread, time, &mut self.devices);
                let open = thread.ranges().chain(thread.code()).collect();
                self.graphs.step(step, open, &mut thread.captured);
            }
            Probe::Graph { thread: None, step } => self.graphs.step(step, [].into(), &mut None),
        }
    }

    fn work(&mut self, whole: &Work) {
        let mut nobody = None;
        let thread = match whole.launch {
            Some(call) => self.threads.at(call.thread, call.start, &mut self.devices),
            None => nobody.insert(Thread::default()),
        };
        thread.last_wait = whole.blocking_call().or(thread.last_wait);
        let time = whole.launch.map_or(whole.start, |call| call.start);
        let part = whole.clipped(self.window);
        if whole.class == Class::Communication {
            // The kernels of a group are launched by the call that ends it.
            let call = thread.state.last_collective;
            let call = call.filter(|it| time <= it.end || thread.is_in_collective());
            self.collectives.add(&part.unwrap_or(Work { nanos: 0, ..*whole }), call, self.labels);
        }
        let Some(work) = &part else { return };
        if !self.pauses.hide(whole) {
            self.devices.of(work).symptoms.work(work);
        }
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
        let below = below.chain(stored.map(|label| OpenFrame { label, thread: 0, serial: !time }));
        self.tree.add(work, thread.ranges().chain(below.clone()));
        if let Some(stacks) = &mut self.stacks {
            let common = thread.code().zip(captured_code).take_while(|(a, b)| a.label == b.label);
            let code = thread.code().chain(captured_code[common.count()..].iter().copied());
            stacks.add_work(work, thread.ranges().chain(below).chain(code).map(|it| it.label));
        }
    }

    fn gap(&mut self, start: u64, next: Work) {
        let Some(device) = self.devices.0.get(&next.device) else { return };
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
        let Some(call) = next.launch else { return device.close(&mut gap) };
        let thread = self.threads.at(call.thread, now, &mut self.devices);
        gap.range = thread.ranges().next_back().map(|open| open.label);
        gap.wait = thread.last_wait.filter(|wait| {
            now.saturating_sub(wait.end) <= LAUNCH_LATENCY && wait.start <= call.start
        });
        if gap.needs_thread() {
            thread.state.gaps.push(gap)
        } else {
            self.devices.of(&next).close(&mut gap)
        }
    }
}
