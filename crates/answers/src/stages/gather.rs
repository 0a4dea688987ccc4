//! Reads a process's events, and hands each to the later stage that needs it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use wavetap_analysis::attribution::{Class, Frame, Graphs, Label, Labels, Role};
use wavetap_analysis::{Activity, Durations};
use wavetap_model::observed::Series;
use wavetap_model::{
    Api, Call, Collective, Direction, Event, Graph, GraphNode, Kernel, Kind, Kinds, Marker,
    MarkerShape, Naming, Process, Reading, Result, Slice, Source, Span, Time, Transfer,
};
use wavetap_spill::RecordSorter;

use super::context;
use super::host::HostSlices;
use super::join::LaunchJoin;
use super::memory::MemoryChanges;
use super::operators::InputTable;
use super::overhead::LaunchTimes;
use super::records::{CollectiveCall, Launch, Probe, Shape, Work};
use super::sensors::SensorReadings;
use super::steps::StepRanges;
use super::unfinished::Unfinished;
use super::utilisation::MetricReadings;

/// Past this many pairs of a kernel and a grid, new grids are not told apart.
const MOST_GRIDS: usize = 100_000;
/// Ranges and calls by their start and from the longest, each with its thread, whether it was started,
/// and its inputs.
pub type Frames = RecordSorter<2, (u32, Label, bool, u32)>;

/// The inputs of the later stages.
#[derive(Default)]
pub struct Gathered {
    window: Span,
    naming: Naming,
    links_nodes: bool,
    /// The time of the last step in making a graph, and whether any work is of a graph.
    last_graph_step: Option<Time>,
    has_graph_work: bool,
    /// Whether the process has any GPU work, in the window or not.
    pub has_work: bool,
    pub labels: Labels,
    pub frames: Frames,
    pub probes: RecordSorter<1, Probe>,
    pub launches: LaunchJoin,
    pub memory: MemoryChanges,
    pub host: HostSlices,
    /// The threads that launch or copy.
    pub launchers: BTreeSet<u32>,
    last_launcher: Option<u32>,
    pub sensors: SensorReadings,
    pub metrics: MetricReadings,
    /// When each GPU's sensor said that it fell idle, with true, or had work, in no order.
    pub idle_turns: BTreeMap<u32, Vec<(u64, bool)>>,
    /// For how many seconds a cgroup had held the process back, before the window and by its end.
    pub cpu_throttled: [f64; 2],
    pub inputs: InputTable,
    pub launch_times: LaunchTimes,
    pub step_ranges: StepRanges,
    pub unfinished: Unfinished,
    pub kernels: HashMap<(Label, Option<[u64; 3]>), Durations>,
    pub graphs: Graphs,
    pub untimed_kernels: u64,
    pub has_ranges: bool,
    /// Whether any event is in the window.
    pub has_events: bool,
}

impl Gathered {
    pub fn read(
        source: &dyn Source,
        process: &Process,
        naming: Naming,
        window: Span,
        labels: Labels,
        links_nodes: bool,
    ) -> Result<Gathered> {
        let mut all = Gathered { window, naming, links_nodes, labels, ..Gathered::default() };
        all.has_work = process.kept(Kind::Kernel) + process.kept(Kind::Transfer) > 0;
        let around = context::around(source, process, window)?;
        let read = |all: &mut Gathered, kinds: Kinds, span: Span, except: Option<Span>| {
            let is_wanted = |event: &&Event| {
                span.touches(event.span()) && except.is_none_or(|it| !it.touches(event.span()))
            };
            source.read_during(process.id, kinds, span, &mut |events| {
                events.iter().filter(is_wanted).try_for_each(|event| all.add(event))
            })
        };
        let work = Kind::Kernel | Kind::Transfer;
        let general = (Kind::Reading | Kind::Slice).iter().filter(|&kind| process.kept(kind) > 0);
        let lasting = Kind::Allocation | Kind::Graph | Kinds::from_iter(general);
        let host = Kind::Marker | Kind::Call | Kind::Detail;
        // Work comes first, so that the calls that launched none can be left out of the join.
        if around == Span::ALL {
            read(&mut all, work | lasting, around, None)?;
        } else {
            read(&mut all, work, around, None)?;
            read(&mut all, lasting, Span::new(0, window.end.0), None)?;
            if let Some(last) = all.last_graph_step.filter(|_| all.has_graph_work) {
                read(&mut all, host, Span::new(0, last.0), Some(around))?;
            }
        }
        read(&mut all, host, around, None)?;
        Ok(all)
    }

    #[inline]
    fn add(&mut self, event: &Event) -> Result<()> {
        self.has_events = self.has_events || self.window.clip(event.span()).is_some();
        match event {
            Event::Marker(marker) => self.marker(marker),
            Event::Call(call) => self.call(call),
            Event::Kernel(kernel) => self.kernel(kernel),
            Event::Transfer(transfer) => self.transfer(transfer),
            Event::Allocation(allocation) => self.memory.allocation(allocation),
            Event::Reading(reading) => self.reading(reading),
            Event::Slice(slice) => self.slice(slice),
            Event::Graph(graph) => self.graph(graph),
            _ => Ok(()),
        }
    }

    fn reading(&mut self, reading: &Reading) -> Result<()> {
        let time = reading.time.0;
        match (Series::of(&reading.value.counter), reading.owner.device(), reading.value.value) {
            (None, ..) => return self.memory.reading(reading),
            (Some(Series::CpuThrottled), _, Some(seconds)) if time <= self.window.end.0 => {
                let most = &mut self.cpu_throttled[usize::from(time >= self.window.start.0)];
                *most = seconds.max(*most);
            }
            (Some(series), Some(device), value) if value.is_none_or(f64::is_finite) => {
                if !self.metrics.add(device.0, time, series, value)?
                    && let Some(value) = value
                {
                    if series == Series::Busy && !self.has_work {
                        self.idle_turns.entry(device.0).or_default().push((time, value == 0.0));
                    }
                    self.sensors.reading(device.0, time, series, value)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn slice(&mut self, slice: &Slice) -> Result<()> {
        if self.window.touches(slice.span) {
            self.host.add(slice, &mut self.labels, &mut self.probes)?;
            self.sensors.slice(slice, &mut self.labels)?;
        }
        self.memory.slice(slice)
    }

    fn frame(&mut self, frame: Frame, is_finished: bool) -> Result<()> {
        if !is_finished && let Some(part) = self.window.clip(Span::new(frame.start, frame.end)) {
            self.unfinished.add(Frame { end: part.end.0, ..frame }, self.labels.role(frame.label));
        }
        self.frames.push(
            [frame.start, !frame.end],
            (frame.thread, frame.label, frame.is_started, frame.inputs),
        )
    }

    fn marker(&mut self, marker: &Marker) -> Result<()> {
        if marker.shape == MarkerShape::Mark {
            return Ok(());
        }
        self.has_ranges |= self.window.touches(marker.span);
        let mut frame = Frame::new(marker.span, marker.thread.0, self.labels.range(&marker.name));
        frame.is_started = marker.shape == MarkerShape::ProcessRange;
        if marker.finished && self.labels.role(frame.label) == Role::Step {
            self.step_ranges.add_step(frame);
        } else if marker.finished && marker.name.starts_with("Optimizer.step#") {
            self.step_ranges.add_update(frame);
        }
        self.frame(frame, marker.finished)
    }

    fn call(&mut self, call: &Call) -> Result<()> {
        let mut frame = Frame::new(call.span, call.thread.0, self.labels.call(call));
        let Frame { start, end, thread, label, .. } = frame;
        let role = self.labels.role(label);
        if matches!(role, Role::Launch | Role::Copy)
            && self.last_launcher.replace(thread) != Some(thread)
        {
            self.launchers.insert(thread);
        }
        if role == Role::Launch && !call.name.contains("Graph") {
            self.launch_times.add(end - start);
        } else if call.api == Api::Operator {
            frame.inputs = self.inputs.number(call);
            if let Some(number) = self.links_nodes.then(|| sequence_number(call)).flatten() {
                self.probes.push([start], Probe::Node { thread, number, end })?;
            }
        }
        let collective = call.detail.as_ref().and_then(|detail| detail.collective.as_ref());
        if let Some(part) = collective.filter(|_| start <= self.window.end.0) {
            let Collective { communicator, sequence, rank, ranks, bytes, .. } = *part;
            let operation = self.labels.get(part.operation.clone(), Role::Collective);
            let finished = call.finished;
            let on_host = self.window.clip(call.span).filter(|_| role == Role::Message && finished);
            let end = if finished { end } else { end.min(self.window.end.0) };
            let call = CollectiveCall {
                communicator,
                sequence,
                rank,
                ranks,
                operation,
                bytes,
                end,
                finished,
                host_ns: on_host.map_or(0, Span::nanos),
            };
            self.probes.push([start], Probe::Collective { thread, call })?;
        }
        let launch = Launch { thread, start, nanos: end - start, label };
        self.launches.call(call.correlation.0, launch)?;
        self.frame(frame, call.finished)
    }

    fn kernel(&mut self, kernel: &Kernel) -> Result<()> {
        let part = self.window.clip(kernel.span);
        if !kernel.timed {
            self.untimed_kernels += u64::from(part.is_some());
            return Ok(());
        }
        let label = self.labels.kernel(kernel, self.naming);
        if let Some(part) = part {
            let mut key = (label, kernel.grid);
            if self.kernels.len() >= MOST_GRIDS && !self.kernels.contains_key(&key) {
                key.1 = None;
            }
            self.kernels.entry(key).or_default().add(part.nanos());
        }
        let shape = Shape::Kernel { workgroups: workgroups(kernel) };
        let mut work = self.work(kernel.span, kernel.device.0, label, shape, kernel.node);
        work.stored_range = kernel.range.as_ref().map(|name| self.labels.range(name));
        self.has_ranges |= work.stored_range.is_some();
        self.launches.work(kernel.origin, work)
    }

    fn transfer(&mut self, transfer: &Transfer) -> Result<()> {
        let Transfer { span, from, to, direction, bytes, node, origin, .. } = *transfer;
        let Some(device) = transfer.device() else { return Ok(()) };
        let name = Activity::Transfer(direction).label().into();
        let label = self.labels.get(name, Role::Work(Class::Copy));
        let is_pageable = from.pageable == Some(true) || to.pageable == Some(true);
        let is_upload = direction == Direction::HostToDevice;
        let shape = Shape::Transfer { bytes, is_pageable, is_upload };
        let work = self.work(span, device.0, label, shape, node);
        self.launches.work(origin, work)
    }

    fn work(
        &mut self,
        span: Span,
        device: u32,
        label: Label,
        shape: Shape,
        node: Option<GraphNode>,
    ) -> Work {
        let node = node.map(|node| (node.executable.0, node.node.0));
        self.has_graph_work |= node.is_some();
        node.into_iter().for_each(|node| self.graphs.count(node));
        let Role::Work(class) = self.labels.role(label) else { unreachable!("it labels work") };
        Work {
            start: span.start.0,
            nanos: span.nanos(),
            device,
            label,
            class,
            shape,
            launch: None,
            node,
            stored_range: None,
            is_alone: true,
        }
    }

    fn graph(&mut self, graph: &Graph) -> Result<()> {
        self.last_graph_step = self.last_graph_step.max(Some(graph.span.start));
        let thread = graph.origin.thread.map(|thread| thread.0);
        self.probes.push([graph.span.start.0], Probe::Graph { thread, step: graph.step })
    }
}

fn sequence_number(operator: &Call) -> Option<u64> {
    let mut arguments = operator.detail.as_ref()?.arguments.iter();
    arguments.find(|it| &*it.name == "Sequence number")?.value.parse().ok()
}

fn workgroups(kernel: &Kernel) -> Option<u64> {
    let mut sides = kernel.grid?.into_iter().zip(kernel.workgroup?);
    sides.try_fold(1u64, |all, (grid, group)| {
        (grid > 0 && group > 0).then(|| all.saturating_mul(grid.div_ceil(group.into())))
    })
}
