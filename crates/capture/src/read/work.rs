//! Activities, as the model's events.

use std::sync::Arc;

use foldhash::HashMap;
use wavetap_model::{
    Allocation, Barrier, BarrierAction, Call, CodeObjectId, Correlation, DeviceId, Direction,
    Endpoint, Event, Graph, GraphId, GraphLaunch, GraphNode, GraphStep, Kernel, KernelCode, Kind,
    MemoryAction, Name, NodeId, Origin, Paging, PagingAction, QueueId, Result, Span, StreamId,
    Symbol, SymbolId, Tid, Transfer,
};
use wavetap_wire::Activity;
use wavetap_wire::activity::{self as wire, Action, Code, Memory, ScratchAction, Work};

use super::file::Reader;
use super::join::{Caller, Calls};
use super::measures::Measures;
use super::names::Names;
use super::{Batches, Part, steps};
use crate::chunk::Chunk;
use crate::columns::{Decoder, Shape, Timing};
use crate::counts::kind_of;
use crate::header::{Bounds, Header};

/// Kernels get their counters so many at a time, since one may have thousands of values.
const COUNTED_BATCH: usize = 128;

/// Turns one process's chunks of activities into events.
pub struct Translator<'a> {
    measures: Option<&'a Measures<'a>>,
    calls: Calls<'a>,
    symbols: HashMap<(Option<u32>, Name, Code), Arc<Symbol>>,
}

impl<'a> Translator<'a> {
    pub fn new(part: &'a Part, measures: Option<&'a Measures<'a>>) -> Translator<'a> {
        Translator { measures, calls: Calls::new(part), symbols: HashMap::default() }
    }

    /// Whether a chunk of activities has to be read.
    pub fn needs(&self, header: &Header, out: &Batches<'_, '_>) -> bool {
        let has_wanted = |kind| out.kinds.contains(kind) && header.counts[kind] > 0;
        // In version 1, a symbol's id depends on all the kernels before it.
        let numbers_symbols = header.version == 1 && has_wanted(Kind::Kernel);
        let mut times = header.times;
        if has_wanted(Kind::Allocation) {
            times = times.union(self.calls.times(header.correlations));
        }
        numbers_symbols || header.counts.has_any(out.kinds) && times.touches(out.span)
    }

    /// Whether an activity may be wanted. That is asked before its call is looked for.
    #[inline]
    fn may_want(&self, shape: &Shape, timing: Timing, out: &Batches<'_, '_>) -> bool {
        let Some(kind) = shape.work.class().map(kind_of) else { return false };
        let times_of_call = || {
            let correlation = Bounds { low: timing.correlation, high: timing.correlation };
            self.calls.times(correlation)
        };
        out.wants(kind, timing.span())
            || kind == Kind::Allocation
                && out.kinds.contains(kind)
                && times_of_call().touches(out.span)
    }

    pub fn chunk(
        &mut self,
        file: &Reader<'_>,
        chunk: &Chunk,
        out: &mut Batches<'_, '_>,
    ) -> Result<()> {
        let payload = file.payload(chunk)?;
        let names = file.names(chunk)?;
        let mut decoder = Decoder::new(&payload);
        let (shapes, mut uses) = decoder.activities();
        file.check_end(&decoder)?;
        uses.retain(|&(shape, timing)| self.may_want(&shapes[shape], timing, out));
        let orphans = uses.iter().filter(|&&(shape, _)| shapes[shape].thread.is_none());
        let callers = self.calls.find(file, orphans.map(|(_, it)| it.correlation).collect())?;
        let symbols = Vec::from_iter(shapes.iter().map(|shape| match shape.work {
            Work::Kernel(work) if out.kinds.contains(Kind::Kernel) => {
                Some(self.symbol(shape.symbol(), names.get(work.name), work.code))
            }
            _ => None,
        }));
        let whole = |&(shape, timing): &(usize, Timing)| timing.apply(&shapes[shape]);
        for some in uses.chunks(COUNTED_BATCH) {
            let find =
                |measures: &Measures| measures.find(file, &Vec::from_iter(some.iter().map(whole)));
            let found = self.measures.map(find).transpose()?;
            for used @ &(shape, timing) in some {
                let is_orphan = shapes[shape].thread.is_none();
                let caller = is_orphan.then(|| callers.get(&timing.correlation)).flatten();
                let origin = Origin {
                    correlation: (timing.correlation != 0)
                        .then_some(Correlation(timing.correlation)),
                    thread: shapes[shape]
                        .thread
                        .or(caller.and_then(|caller| caller.thread))
                        .map(Tid),
                };
                let (Work::Kernel(work), Some(symbol)) = (&shapes[shape].work, &symbols[shape])
                else {
                    event(&whole(used), origin, caller, &names)
                        .into_iter()
                        .for_each(|it| out.push(it));
                    continue;
                };
                let mut kernel = kernel(timing, origin, symbol.clone(), work);
                if let Some((measures, found)) = self.measures.zip(found.as_ref()) {
                    measures.attach(found, &whole(used), &mut kernel);
                }
                out.push(Event::Kernel(kernel));
            }
            if found.is_some() { out.send() } else { out.send_if_full() }?;
        }
        Ok(())
    }

    fn symbol(&mut self, number: Option<u32>, mangled: &Name, code: Code) -> Arc<Symbol> {
        let id = SymbolId(number.unwrap_or(self.symbols.len() as u32 + 1));
        let new = || Arc::new(crate::symbol(id, mangled, kernel_code(code)));
        self.symbols.entry((number, mangled.clone(), code)).or_insert_with(new).clone()
    }
}

/// Any but a kernel.
fn event(
    activity: &Activity,
    origin: Origin,
    caller: Option<&Caller>,
    names: &Names,
) -> Option<Event> {
    let span = Span::new(activity.start, activity.end.max(activity.start));
    Some(match activity.work {
        Work::Transfer(work) => Event::Transfer(transfer(span, origin, work)),
        // CUPTI gives an allocation one time. It took as long as its call did.
        Work::Allocation(work) => {
            Event::Allocation(allocation(caller.map_or(span, |call| call.span), origin, work))
        }
        Work::Graph(step) => Event::Graph(Graph { span, origin, step: graph_step(step) }),
        Work::Call { api, name } => Event::Call(Call {
            span,
            api: steps::api(api),
            name: names.get(name).clone(),
            thread: origin.thread?,
            correlation: Correlation(activity.correlation),
            parent: None,
            finished: true,
            detail: None,
        }),
        Work::Kernel(_) | Work::Launch => return None,
        Work::GraphLaunch(work) => Event::GraphLaunch(graph_launch(span, origin, work)),
        Work::Scratch(work) => Event::Allocation(scratch(span, origin, work)),
        Work::Paging(work) => Event::Paging(paging(span, origin.thread, work, names)),
        Work::Barrier(work) => Event::Barrier(barrier(span, origin, work)),
    })
}

fn known(number: u32) -> Option<u32> {
    (number != wire::UNKNOWN).then_some(number)
}

fn kernel_code(code: Code) -> KernelCode {
    KernelCode {
        static_lds: known(code.static_lds),
        static_scratch: known(code.static_scratch),
        vector_registers: known(code.vector_registers),
        ..code.amd.map_or_else(KernelCode::default, |amd| KernelCode {
            code_object: Some(CodeObjectId(amd.code_object)),
            descriptor: Some(amd.descriptor),
            entry_offset: Some(amd.entry_offset),
            argument_bytes: Some(amd.argument_bytes),
            argument_alignment: Some(amd.argument_alignment),
            accumulator_registers: Some(amd.accumulator_registers),
            scalar_registers: Some(amd.scalar_registers),
            ..KernelCode::default()
        })
    }
}

#[inline(always)]
fn kernel(timing: Timing, origin: Origin, symbol: Arc<Symbol>, work: &wire::Kernel) -> Kernel {
    Kernel {
        timed: timing.start <= timing.end,
        origin,
        queue: (work.queue != 0).then_some(QueueId(work.queue)),
        stream: work.stream.map(StreamId),
        grid: (work.grid != [0; 3]).then_some(work.grid),
        workgroup: (work.workgroup != [0; 3]).then_some(work.workgroup),
        lds: known(work.lds),
        scratch: known(work.scratch),
        node: work.node.map(node),
        ..Kernel::new(timing.span(), symbol, timing.dispatch, DeviceId(work.device))
    }
}

fn transfer(span: Span, origin: Origin, work: wire::Transfer) -> Transfer {
    let on_device = |place: wire::Endpoint| place.memory == Memory::Device;
    let direction = match (work.from.map(on_device), on_device(work.to)) {
        (None, _) => Direction::Fill,
        (Some(false), false) => Direction::HostToHost,
        (Some(false), true) => Direction::HostToDevice,
        (Some(true), false) => Direction::DeviceToHost,
        (Some(true), true) => Direction::DeviceToDevice,
    };
    let end = |place: wire::Endpoint| Endpoint {
        device: DeviceId(place.device),
        address: place.address,
        pageable: (place.memory != Memory::Host).then_some(place.memory == Memory::Pageable),
    };
    let (from, to) = (end(work.from.unwrap_or(work.to)), end(work.to));
    let stream = work.stream.map(StreamId);
    let node = work.node.map(node);
    // No runtime reports a copy of nothing.
    let bytes = (work.bytes != 0).then_some(work.bytes);
    Transfer { span, origin, direction, bytes, from, to, stream, node }
}

fn allocation(span: Span, origin: Origin, work: wire::Allocation) -> Allocation {
    let action = match work.action {
        Action::Allocate => MemoryAction::Allocate,
        Action::Free => MemoryAction::Free,
        Action::VirtualAllocate => MemoryAction::VirtualAllocate,
        Action::VirtualFree => MemoryAction::VirtualFree,
    };
    let device = work.device.map(DeviceId);
    let stream = work.stream.map(StreamId);
    Allocation {
        span,
        origin,
        action,
        device,
        address: Some(work.address),
        bytes: work.bytes,
        stream,
        queue: None,
        flags: None,
    }
}

fn scratch(span: Span, origin: Origin, work: wire::Scratch) -> Allocation {
    let action = match work.action {
        ScratchAction::Allocate => MemoryAction::ScratchAllocate,
        ScratchAction::Free => MemoryAction::ScratchFree,
        ScratchAction::Reclaim => MemoryAction::ScratchReclaim,
    };
    let device = work.device.map(DeviceId);
    let queue = work.queue.map(QueueId);
    let (bytes, flags) = (work.bytes, Some(work.flags));
    Allocation { span, origin, action, device, address: None, bytes, stream: None, queue, flags }
}

fn paging(span: Span, thread: Option<Tid>, work: wire::Paging, names: &Names) -> Paging {
    let action = match work.action {
        wire::PagingAction::Migration => PagingAction::Migration,
        wire::PagingAction::Fault => PagingAction::Fault,
        wire::PagingAction::QueueEviction => PagingAction::QueueEviction,
        wire::PagingAction::Unmap => PagingAction::Unmap,
    };
    let cause = work.cause.map(|cause| names.get(cause).clone());
    let device = work.device.map(DeviceId);
    let from = work.from.map(DeviceId);
    Paging { span, action, cause, thread, device, from, address: work.address, bytes: work.bytes }
}

fn barrier(span: Span, origin: Origin, work: wire::Barrier) -> Barrier {
    Barrier {
        span,
        origin,
        action: match work.action {
            wire::BarrierAction::Record => BarrierAction::Record,
            wire::BarrierAction::Wait => BarrierAction::Wait,
        },
        device: Some(DeviceId(work.device)),
        queue: Some(QueueId(work.queue)),
        stream: work.stream.map(StreamId),
        handle: Some(work.event),
        source_queue: work.source_queue.map(QueueId),
    }
}

fn graph_launch(span: Span, origin: Origin, work: wire::GraphLaunch) -> GraphLaunch {
    let executable = GraphId(work.executable);
    let kernels = work.kernels;
    let device = work.device.map(DeviceId);
    let queue = work.queue.map(QueueId);
    GraphLaunch { span, origin, executable, device, queue, kernels }
}

fn node(node: wire::Node) -> GraphNode {
    GraphNode { executable: GraphId(node.executable), node: NodeId(node.node) }
}

fn graph_step(step: wire::Graph) -> GraphStep {
    match step {
        wire::Graph::Captured { graph, stream } => {
            GraphStep::Captured { graph: GraphId(graph), stream: StreamId(stream) }
        }
        wire::Graph::Instantiated { graph, executable } => {
            GraphStep::Instantiated { graph: GraphId(graph), executable: GraphId(executable) }
        }
        wire::Graph::NodeAdded { node } => GraphStep::NodeAdded { node: NodeId(node) },
        wire::Graph::NodeCloned { node, original } => {
            GraphStep::NodeCloned { node: NodeId(node), original: NodeId(original) }
        }
    }
}
