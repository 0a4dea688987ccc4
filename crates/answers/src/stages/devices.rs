//! What is added up for each device, as the walk tells what the host did in its gaps.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;

use foldhash::HashSet;
use wavetap_analysis::attribution::{HostActivity, Label, Labels, Observer, Role};

use super::gaps::{GapTotals, NamedCause, OpenGap, Part, Scope};
use super::host::{HostThreads, Lateness, cause_of_name};
use super::overhead::Overhead;
use super::records::{CollectiveCall, Work};
use super::sites::Modules;
use super::steps::FoundSteps;
use super::sweep::BusyTime;
use super::symptoms::{NamedCauses, Symptoms};
use crate::results::{Cause, Instance, Sensors, Utilisation};

/// All that is added up for one device.
pub struct Device {
    pub busy: BusyTime,
    pub gaps: GapTotals,
    /// Of the gaps that the symptoms are of.
    pub steady_gaps: GapTotals,
    pub symptoms: Symptoms,
    /// For each kind of step, if there are several.
    pub kinds: Vec<Symptoms>,
    pub sensors: Option<Sensors>,
    pub longest_throttling: Option<Instance>,
    pub utilisation: Option<Utilisation>,
    /// The steady steps in order, each with its kind.
    turns: Vec<(Range<u64>, usize)>,
}

impl Device {
    pub fn new(busy: BusyTime, compute_units: Option<u64>, steps: &FoundSteps) -> Device {
        let span = busy.breakdown();
        let within = |time: u64| time.clamp(span.start_ns, span.end_ns);
        let steady = steps.steady.as_ref().map(|it| within(it.start)..within(it.end));
        let window = steady.clone().unwrap_or(span.start_ns..span.end_ns);
        let watched = |time: &Range<u64>| {
            let part = time.start.max(window.start)..time.end.min(window.end);
            part.end.saturating_sub(part.start) - busy.paused_in(&part)
        };
        let symptoms = |watched_ns, steps| Symptoms {
            window: window.clone(),
            watched_ns,
            steps: steady.is_some().then_some(steps),
            compute_units,
            ..Symptoms::default()
        };
        let has_kinds = steady.is_some() && steps.kinds.len() > 1;
        let turns = if has_kinds { steps.turns.clone() } else { Vec::new() };
        let of_kind = |kind| {
            let own = || turns.iter().filter(move |turn| turn.1 == kind);
            symptoms(own().map(|turn| watched(&turn.0)).sum(), own().count() as u64)
        };
        Device {
            gaps: GapTotals::default(),
            steady_gaps: GapTotals::default(),
            symptoms: symptoms(watched(&window), steps.turns.len() as u64),
            kinds: (0..steps.kinds.len()).filter(|_| has_kinds).map(of_kind).collect(),
            sensors: None,
            longest_throttling: None,
            utilisation: None,
            turns,
            busy,
        }
    }

    /// Of the stretch that the symptoms are of.
    pub fn busy_share(&self) -> f64 {
        let idle_ns = self.steady_gaps.total_ns() - self.steady_gaps.recording_ns;
        1.0 - idle_ns as f64 / self.symptoms.watched_ns.max(1) as f64
    }

    /// The device's own, and those of the kind of step that work which starts at `time` is in.
    pub fn symptoms_at(&mut self, time: u64) -> impl Iterator<Item = &mut Symptoms> {
        let turn = self.turns.get(self.turns.partition_point(|turn| turn.0.end <= time));
        let kind = turn.filter(|turn| turn.0.start <= time).map(|turn| &mut self.kinds[turn.1]);
        iter::once(&mut self.symptoms).chain(kind)
    }

    pub fn gap_totals(&mut self, gap: &OpenGap) -> impl Iterator<Item = &mut GapTotals> + use<'_> {
        let steady = (gap.scope != Scope::Run).then_some(&mut self.steady_gaps);
        steady.into_iter().chain((gap.scope != Scope::Loop).then_some(&mut self.gaps))
    }

    fn charge(&mut self, gap: &mut OpenGap, part: Part, nanos: u64) {
        if nanos > 0 {
            self.gap_totals(gap).for_each(|totals| totals.charge(part.named_cause, nanos));
            if gap.scope != Scope::Run && Symptoms::may_name(gap, part.named_cause.0) {
                gap.keep_part(part, nanos);
            }
        }
    }

    fn close(&mut self, gap: &mut OpenGap, overhead: &Overhead, named: &NamedCauses) {
        let (named_cause, nanos) = gap.charge_rest();
        self.charge(gap, Part { named_cause, innermost: None, late: Lateness::default() }, nanos);
        if gap.scope != Scope::Loop {
            self.gaps.close(gap, overhead);
        }
        // What the gaps of warming up have taken of the recording's cost is not the loop's.
        if gap.next.start <= self.symptoms.window.start {
            self.steady_gaps.settled_ns = self.gaps.settled_ns;
        }
        if gap.scope != Scope::Run {
            let distortion = self.steady_gaps.close(gap, overhead);
            self.symptoms_at(gap.next.start).for_each(|it| it.gap(gap, distortion, named));
        }
    }
}

/// The devices that the sweep gave.
pub struct Devices {
    pub all: BTreeMap<u32, Device>,
    pub overhead: Overhead,
    pub host: HostThreads,
    named: NamedCauses,
    /// The labels of the ranges around steps, which say less than a sampled line does.
    steps: HashSet<Label>,
}

impl Devices {
    pub fn new(
        all: BTreeMap<u32, Device>,
        overhead: Overhead,
        host: HostThreads,
        labels: &Labels,
    ) -> Devices {
        let may_tell = |&label: &Label| {
            matches!(labels.role(label), Role::Range | Role::HostCode | Role::OwnLine)
        };
        let named = |label| Some((label, cause_of_name(labels.text(label))?));
        let named = labels.all().filter(may_tell).filter_map(named).collect();
        let steps = labels.all().filter(|&label| labels.role(label) == Role::Step).collect();
        Devices { all, overhead, host, named, steps }
    }

    /// What the samples say comes before the call or the code that the thread was in, but for MPI,
    /// which spins as it waits.
    fn refine(&self, (cause, name): NamedCause, late: Lateness) -> NamedCause {
        match (cause, late.cause) {
            (Cause::Communication, _) => (cause, name),
            (_, Some(specific)) => (specific, late.line.or(name)),
            (Cause::HostCode, None) if name.is_some_and(|it| self.is_loading(it)) => {
                (Cause::DataLoader, late.line.or(name))
            }
            (Cause::HostCode, None) if name.is_none_or(|it| self.steps.contains(&it)) => {
                (cause, late.line.or(name))
            }
            (_, None) => (cause, name),
        }
    }

    /// A loader's range has exact edges, which its samples lack.
    fn is_loading(&self, place: Label) -> bool {
        !self.host.is_empty() && self.named.get(&place) == Some(&Cause::DataLoader)
    }

    pub fn of(&mut self, work: &Work) -> &mut Device {
        self.all.get_mut(&work.device).expect("the sweep saw this work")
    }

    pub fn close(&mut self, gap: &mut OpenGap) {
        let device = self.all.get_mut(&gap.next.device).expect("the sweep saw this work");
        device.close(gap, &self.overhead, &self.named);
    }
}

/// What the walk keeps with each thread.
#[derive(Default)]
pub struct ThreadState {
    /// The gaps that work from this thread will end.
    pub gaps: Vec<OpenGap>,
    pub last_collective: Option<CollectiveCall>,
    /// Until that time it is in a node of the backward pass, which these modules made.
    pub node: (u64, Modules),
}

impl Observer for Devices {
    type State = ThreadState;

    fn is_watching(state: &ThreadState) -> bool {
        !state.gaps.is_empty()
    }

    fn observe(&mut self, state: &mut ThreadState, activity: HostActivity, until: u64) {
        let (named_cause, innermost) = match activity {
            HostActivity::Call(role, label) => ((Cause::of(role), Some(label)), Some(label)),
            HostActivity::Code { place, innermost } => ((Cause::HostCode, place), innermost),
        };
        state.gaps.retain_mut(|gap| {
            gap.loads_code |= matches!(activity, HostActivity::Call(Role::LoadCode, _));
            let launcher = gap.next.launch.filter(|_| !self.host.is_empty());
            let seen = launcher.map(|call| self.host.explain(call.thread, gap.next.is_upload()));
            let late = seen.map(|it| it.1).unwrap_or_default();
            let named_cause = self.refine(named_cause, late);
            let nanos = gap.charge(named_cause, until);
            if let Some(seen) = seen {
                let counted = |except| if gap.scope == except { 0 } else { nanos };
                self.host.charge(seen, [Scope::Loop, Scope::Run].map(counted));
            }
            self.of(&gap.next).charge(gap, Part { named_cause, innermost, late }, nanos);
            if !gap.needs_thread() {
                self.close(gap);
            }
            gap.needs_thread()
        });
    }
}
