//! Decides what has to be read to explain a time window.
//!
//! The work in a window was launched before it, perhaps long before. A gap that crosses one of its
//! edges is known only by the work on either side. Memory was allocated, and graphs were captured,
//! at any earlier time.

use foldhash::{HashMap, HashSet};
use wavetap_analysis::attribution::{Class, Labels, Role, class_of_kernel, is_autograd_worker};
use wavetap_analysis::widen;
use wavetap_model::{
    Correlation, DeviceId, Ending, Event, Kind, Process, Result, Source, Span, StreamId, Tid, Time,
};

use super::gaps::LAUNCH_LATENCY;

/// The span whose kernels, copies, calls and ranges explain `window`.
pub fn around(source: &dyn Source, process: &Process, window: Span) -> Result<Span> {
    // Ranks match collectives that have no numbers by counting them from the start.
    let mut has_communication = false;
    let mut are_numbered = None;
    let mut has_work_after = true;
    let span = widen(source, process.id, window, |span| {
        let work = NearbyWork::read(source, process, window, span)?;
        has_communication = work.has_communication;
        if has_communication && are_numbered.is_none() {
            are_numbered = have_numbers(source, process, span)?;
        }
        if are_numbered == Some(false) {
            return Ok([true; 2]);
        }
        has_work_after = work.has_neighbours(1);
        let reaches_back = work.has_neighbours(0) && has_launches(source, process, &work, span)?;
        Ok([reaches_back, has_work_after])
    })?;
    // Where a job hung, it is every rank's whole history that tells who never arrived.
    let may_have_hung = !has_work_after && !matches!(process.ending, Ending::Exited(_));
    let needs_all = may_have_hung || has_communication && are_numbered != Some(true);
    Ok(if needs_all { Span::ALL } else { span })
}

/// A stream, as one thread uses it.
type Lane = (DeviceId, Option<StreamId>, Option<Tid>);

/// The GPU work in a span around the window.
#[derive(Default)]
struct NearbyWork {
    devices: HashMap<DeviceId, Neighbours>,
    /// Of each stream, the first work that does not end before the window. A stream keeps its order,
    /// so the rest was launched later.
    first: HashMap<Lane, (Time, Option<Correlation>)>,
    has_communication: bool,
}

/// One GPU's work on either side of the window.
#[derive(Default)]
struct Neighbours {
    has_work_inside: bool,
    /// The end of the last that ends before it.
    before: Option<(Time, Option<Correlation>)>,
    /// The launch of a graph that runs after it, which may have begun inside.
    graph_after: Option<Option<Correlation>>,
    /// Whether there is work after it beyond that.
    has_work_after: bool,
}

impl NearbyWork {
    fn read(source: &dyn Source, process: &Process, window: Span, span: Span) -> Result<Self> {
        let mut work = NearbyWork::default();
        let mut symbols = HashSet::default();
        source.read_during(process.id, Kind::Kernel | Kind::Transfer, span, &mut |events| {
            // The call that drained the GPU, and so began a gap, ended a little before the work did.
            let is_near = |event: &&Event| {
                let Span { start, end } = event.span();
                event.is_timed() && start <= span.end && end.0 >= span.start.0 + LAUNCH_LATENCY
            };
            for event in events.iter().filter(is_near) {
                if let Event::Kernel(kernel) = event
                    && symbols.insert(kernel.symbol.id)
                {
                    work.has_communication |=
                        class_of_kernel(&kernel.symbol.demangled) == Class::Communication;
                }
                work.add(event, window);
            }
            Ok(())
        })?;
        if work.devices.values().any(|device| device.has_work_inside) {
            work.devices.retain(|_, device| device.has_work_inside);
            work.first.retain(|(device, ..), _| work.devices.contains_key(device));
        }
        Ok(work)
    }

    fn add(&mut self, event: &Event, window: Span) {
        let (id, stream, origin, node) = match event {
            Event::Kernel(it) => (Some(it.device), it.stream, it.origin, it.node),
            Event::Transfer(it) => (it.device(), it.stream, it.origin, it.node),
            _ => return,
        };
        let Some(id) = id else { return };
        let (span, launch) = (event.span(), origin.correlation);
        let device = self.devices.entry(id).or_default();
        if window.clip(span).is_some() {
            device.has_work_inside = true;
        } else if span.start < window.start {
            device.before = device.before.max(Some((span.end, launch)));
            return;
        } else if node.is_none() || *device.graph_after.get_or_insert(launch) != launch {
            device.has_work_after = true;
        }
        let first = self.first.entry((id, stream, origin.thread)).or_insert((span.start, launch));
        *first = (span.start, launch).min(*first);
    }

    /// Whether each GPU has work before the window, for side 0, or else after it.
    fn has_neighbours(&self, side: usize) -> bool {
        let has = |device: &Neighbours| [device.before.is_some(), device.has_work_after][side];
        !self.devices.is_empty() && self.devices.values().all(has)
    }

    fn earliest_launches(&self) -> HashSet<Correlation> {
        let before = self.devices.values().filter_map(|device| device.before);
        before.chain(self.first.values().copied()).filter_map(|(_, launch)| launch).collect()
    }
}

/// Whether the calls that begin in `span` have launched all of `work` that matters.
fn has_launches(
    source: &dyn Source,
    process: &Process,
    work: &NearbyWork,
    span: Span,
) -> Result<bool> {
    let mut missing = work.earliest_launches();
    let mut labels = Labels::default();
    let is_worker =
        |thread| process.thread_names.get(&thread).is_some_and(|name| is_autograd_worker(name));
    // A backward pass is in the ranges of the thread that launched work last before it.
    let mut first_launches = [None::<Time>; 2];
    source.read_during(process.id, Kind::Call.into(), span, &mut |events| {
        for event in events {
            let Event::Call(call) = event else { continue };
            if !span.contains(Span { end: call.span.start, ..call.span }) {
                continue;
            }
            let is_wanted = missing.remove(&call.correlation);
            let label = labels.call(call);
            let by_worker = is_worker(call.thread);
            let counts = if by_worker { is_wanted } else { labels.role(label) == Role::Launch };
            if counts {
                let first = &mut first_launches[usize::from(by_worker)];
                *first = first.iter().copied().chain([call.span.start]).min();
            }
        }
        Ok(())
    })?;
    let [of_others, of_workers] = first_launches;
    let has_caller = of_workers.is_none_or(|time| of_others.is_some_and(|first| first < time));
    Ok(process.kept(Kind::Call) == 0 || missing.is_empty() && has_caller)
}

/// Whether the collectives that are called in `span` have numbers, if there are any.
fn have_numbers(source: &dyn Source, process: &Process, span: Span) -> Result<Option<bool>> {
    let is_numbered = |event: &Event| {
        let Event::Call(call) = event else { return None };
        let collective = call.detail.as_ref()?.collective.as_ref()?;
        let is_collective = !matches!(&*collective.operation, "Send" | "Recv");
        (is_collective && call.span.touches(span)).then_some(collective.sequence.is_some())
    };
    let mut found = None;
    source.read_during(process.id, Kind::Call | Kind::Detail, span, &mut |events| {
        found = events.iter().filter_map(is_numbered).chain(found).max();
        Ok(())
    })?;
    Ok(found)
}
