//! Reads a process's events, and joins its GPU work to the calls that launched it.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_analysis::{Activity, Durations};
use wavetap_model::{
    self as model, Call, Event, Graph, GraphNode, Kernel, Kind, Marker, MarkerShape, Naming,
    Origin, ProcessId, Result, Source, Span, Transfer,
};

use crate::graphs::Graphs;
use crate::hangs::Unfinished;
use crate::labels::{Class, Label, Labels, Role};
use crate::memory::Allocations;
use crate::records::*;
use crate::steps::StepRanges;

/// Past this many pairs of a kernel and a grid, new grids are not told apart.
const MOST_GRIDS: usize = 100_000;
const FILTER_WORDS: u64 = 1 << 18;

#[derive(Default)]
pub struct Gathered {
    pub labels: Labels,
    pub frames: Frames,
    pub probes: Spool<1, Probe>,
    pub correlated: Correlated,
    pub allocations: Allocations,
    pub step_ranges: StepRanges,
    pub unfinished: Unfinished,
    pub kernels: HashMap<(Label, Option<[u64; 3]>), Durations>,
    pub graphs: Graphs,
    pub untimed_kernels: u64,
    pub has_ranges: bool,
}

impl Gathered {
    pub fn read(source: &dyn Source, process: ProcessId, naming: Naming) -> Result<Gathered> {
        let mut all = Gathered::default();
        // Work comes first, so that the calls that launched none can be left out of the join.
        let work = Kind::Kernel | Kind::Transfer | Kind::Allocation | Kind::Graph;
        for kinds in [work, Kind::Marker | Kind::Call | Kind::Detail] {
            source.read(process, kinds, &mut |events| {
                events.iter().try_for_each(|event| match event {
                    Event::Marker(marker) => all.marker(marker),
                    Event::Call(call) => all.call(call),
                    Event::Kernel(kernel) => all.kernel(kernel, naming),
                    Event::Transfer(transfer) => all.transfer(transfer),
                    Event::Allocation(allocation) => all.allocations.add(allocation),
                    Event::Graph(graph) => all.graph(graph),
                    _ => Ok(()),
                })
            })?;
        }
        Ok(all)
    }

    fn marker(&mut self, marker: &Marker) -> Result<()> {
        if marker.shape == MarkerShape::Mark {
            return Ok(());
        }
        self.has_ranges = true;
        let frame = Frame::new(marker.span, marker.thread.0, self.labels.range(&marker.name));
        let role = self.labels.role(frame.label);
        if !marker.finished {
            self.unfinished.add(frame, role);
        } else if role == Role::Step {
            self.step_ranges.add(frame);
        }
        self.frames.push(frame)
    }

    fn call(&mut self, call: &Call) -> Result<()> {
        let frame = Frame::new(call.span, call.thread.0, self.labels.call(call));
        let Frame { start, end, thread, label } = frame;
        if !call.finished {
            self.unfinished.add(frame, self.labels.role(label));
        }
        if let Some(part) = call.detail.as_ref().and_then(|detail| detail.collective.as_ref()) {
            let model::Collective { communicator, sequence, rank, ranks, .. } = *part;
            let operation = self.labels.get(part.operation.clone(), Role::Collective);
            let finished = call.finished;
            let call =
                CollectiveCall { communicator, sequence, rank, ranks, operation, end, finished };
            self.probes.push([start], &Probe::Collective { thread, call })?;
        }
        let launch = Launch { thread, start, nanos: end - start, label };
        self.correlated.call(call.correlation.0, launch)?;
        self.frames.push(frame)
    }

    fn kernel(&mut self, kernel: &Kernel, naming: Naming) -> Result<()> {
        if !kernel.timed {
            self.untimed_kernels += 1;
            return Ok(());
        }
        let label = self.labels.kernel(kernel, naming);
        let mut key = (label, kernel.grid);
        if self.kernels.len() >= MOST_GRIDS && !self.kernels.contains_key(&key) {
            key.1 = None;
        }
        self.kernels.entry(key).or_default().add(kernel.span.nanos());
        let shape = Shape::Kernel { workgroups: workgroups(kernel) };
        let mut work = self.work(kernel.span, kernel.device.0, label, shape, kernel.node);
        work.stored_range = kernel.range.as_ref().map(|name| self.labels.range(name));
        self.has_ranges |= work.stored_range.is_some();
        self.correlated.work(kernel.origin, work)
    }

    fn transfer(&mut self, transfer: &Transfer) -> Result<()> {
        let Transfer { span, from, to, direction, bytes, node, origin, .. } = *transfer;
        let device = match direction {
            model::Direction::HostToHost => return Ok(()),
            model::Direction::HostToDevice => to.device,
            _ => from.device,
        };
        let name = Activity::Transfer(direction).label().into();
        let label = self.labels.get(name, Role::Work(Class::Copy));
        let is_pageable = from.pageable == Some(true) || to.pageable == Some(true);
        let work = self.work(span, device.0, label, Shape::Transfer { bytes, is_pageable }, node);
        self.correlated.work(origin, work)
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
        node.into_iter().for_each(|node| self.graphs.count(node));
        let Role::Work(class) = self.labels.role(label) else { unreachable!("it labels work") };
        let (start, nanos) = (span.start.0, span.nanos());
        let (launch, stored_range) = (None, None);
        Work {
            start,
            nanos,
            device,
            label,
            class,
            shape,
            launch,
            node,
            stored_range,
            is_alone: true,
        }
    }

    fn graph(&mut self, graph: &Graph) -> Result<()> {
        let thread = graph.origin.thread.map(|thread| thread.0);
        self.probes.push([graph.span.start.0], &Probe::Graph { thread, step: graph.step })
    }
}

fn workgroups(kernel: &Kernel) -> Option<u64> {
    let mut sides = kernel.grid?.into_iter().zip(kernel.workgroup?);
    sides.try_fold(1u64, |all, (grid, group)| {
        (grid > 0 && group > 0).then(|| all.saturating_mul(grid.div_ceil(group.into())))
    })
}

#[derive(Serialize, Deserialize)]
enum Side {
    Call(Launch),
    Work(Work),
}

/// Work and calls, on their way to meeting by correlation.
pub struct Correlated {
    sides: Spool<2, Side>,
    /// A bit for each correlation that has work. Some share a bit, which costs only time.
    filter: Vec<u64>,
    /// By device and start.
    timeline: Spool<2, Work>,
}

impl Default for Correlated {
    fn default() -> Correlated {
        let filter = vec![0; FILTER_WORDS as usize];
        Correlated { sides: Spool::default(), filter, timeline: Spool::default() }
    }
}

impl Correlated {
    fn bit(&mut self, correlation: u64) -> (&mut u64, u64) {
        (&mut self.filter[(correlation / 64 % FILTER_WORDS) as usize], 1 << (correlation % 64))
    }

    fn work(&mut self, origin: Origin, work: Work) -> Result<()> {
        let Some(correlation) = origin.correlation else {
            return self.timeline.push([work.device.into(), work.start], &work);
        };
        let (word, bit) = self.bit(correlation.0);
        *word |= bit;
        self.sides.push([correlation.0, u64::MAX], &Side::Work(work))
    }

    fn call(&mut self, correlation: u64, launch: Launch) -> Result<()> {
        let (word, bit) = self.bit(correlation);
        if *word & bit == 0 {
            return Ok(());
        }
        self.sides.push([correlation, launch.start], &Side::Call(launch))
    }

    /// All the work, by device and start, with its launches.
    pub fn join(mut self) -> Result<Unspooled<2, Work>> {
        let (mut sides, mut call) = (self.sides.sorted()?, None);
        while let Some(([correlation, _], side)) = sides.pop()? {
            call = call.filter(|&(of, _)| of == correlation);
            match side {
                // A runtime's call and the driver's call inside it may share a correlation.
                Side::Call(launch) => call = call.or(Some((correlation, launch))),
                Side::Work(work) => {
                    let work = Work { launch: call.map(|(_, launch)| launch), ..work };
                    self.timeline.push([work.device.into(), work.start], &work)?;
                }
            }
        }
        self.timeline.sorted()
    }
}
