//! What calls cause: kernels, copies, allocations and barriers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Correlation, Counter, CounterValue, DeviceId, GraphId, Name, Naming, NodeId, QueueId, Span,
    StreamId, Symbol, Tid,
};

/// The call that caused a piece of work, as far as it is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub correlation: Option<Correlation>,
    pub thread: Option<Tid>,
}

/// One run of a kernel, timed by the device.
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    pub span: Span,
    /// False if the source has no times for it, as some files of counters do not. The span is
    /// then empty.
    pub timed: bool,
    pub origin: Origin,
    pub symbol: Arc<Symbol>,
    /// Numbers the process's kernels, from 1.
    pub dispatch: u64,
    pub device: DeviceId,
    pub queue: Option<QueueId>,
    pub stream: Option<StreamId>,
    /// In work-items (threads), not workgroups (blocks).
    pub grid: Option<[u64; 3]>,
    pub workgroup: Option<[u32; 3]>,
    /// Static and dynamic LDS (shared memory) of one workgroup, in bytes.
    pub lds: Option<u32>,
    /// Scratch (local memory) of one work-item, in bytes.
    pub scratch: Option<u32>,
    pub node: Option<GraphNode>,
    /// The range that it was launched in, where a source has stored that.
    pub range: Option<Name>,
    /// A value for each hardware instance of each counter, with a counter's values side by side.
    /// May be empty unless [`Kind::Counter`](crate::Kind::Counter) was asked for.
    pub counters: Vec<CounterValue>,
}

impl Kernel {
    /// A kernel of which nothing more is known.
    #[inline(always)]
    pub fn new(span: Span, symbol: Arc<Symbol>, dispatch: u64, device: DeviceId) -> Kernel {
        Kernel {
            span,
            timed: true,
            origin: Origin::default(),
            symbol,
            dispatch,
            device,
            queue: None,
            stream: None,
            grid: None,
            workgroup: None,
            lds: None,
            scratch: None,
            node: None,
            range: None,
            counters: Vec::new(),
        }
    }

    #[inline]
    pub fn name(&self, naming: Naming) -> &Name {
        self.range.as_ref().filter(|_| naming.by_range).unwrap_or(self.symbol.name(naming))
    }

    /// One value for each counter, over all its instances.
    pub fn counter_totals(&self) -> impl Iterator<Item = (&Arc<Counter>, Option<f64>)> {
        let counters = self.counters.chunk_by(|a, b| a.counter.id == b.counter.id);
        counters.map(|all| (&all[0].counter, all.iter().map(|instance| instance.value).sum()))
    }
}

/// Where in a launched graph a piece of work came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GraphNode {
    pub executable: GraphId,
    pub node: NodeId,
}

/// A copy or a memset, timed by the device.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub span: Span,
    pub origin: Origin,
    pub direction: Direction,
    pub bytes: Option<u64>,
    /// A memset has the same device at both ends.
    pub from: Endpoint,
    pub to: Endpoint,
    pub stream: Option<StreamId>,
    pub node: Option<GraphNode>,
}

impl Transfer {
    /// The device whose time it takes. `None` for a copy within the host.
    pub fn device(&self) -> Option<DeviceId> {
        match self.direction {
            Direction::HostToHost => None,
            Direction::HostToDevice => Some(self.to.device),
            _ => Some(self.from.device),
        }
    }
}

/// Where a [`Transfer`] read and wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Direction {
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    /// A memset that the vendor reports as such. AMD's run as kernels.
    Fill,
    /// A copy whose source does not say where it went.
    Unknown,
}

/// The source or the destination of a [`Transfer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub device: DeviceId,
    pub address: Option<u64>,
    /// Whether this is host memory that is not pinned.
    pub pageable: Option<bool>,
}

/// Memory taken or given back, timed on the host.
#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    pub span: Span,
    pub origin: Origin,
    pub action: MemoryAction,
    pub device: Option<DeviceId>,
    /// For the virtual-memory actions, the handle of the physical memory.
    pub address: Option<u64>,
    pub bytes: Option<u64>,
    pub stream: Option<StreamId>,
    /// For scratch, the queue that it belongs to and the runtime's flags.
    pub queue: Option<QueueId>,
    pub flags: Option<u32>,
}

/// What an [`Allocation`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MemoryAction {
    Allocate,
    Free,
    VirtualAllocate,
    VirtualFree,
    /// AMD's runtime gave a queue scratch memory.
    ScratchAllocate,
    ScratchFree,
    ScratchReclaim,
}

impl MemoryAction {
    pub fn is_scratch(self) -> bool {
        matches!(self, Self::ScratchAllocate | Self::ScratchFree | Self::ScratchReclaim)
    }

    /// Whether memory is taken, rather than given back.
    pub fn takes(self) -> bool {
        matches!(self, Self::Allocate | Self::VirtualAllocate | Self::ScratchAllocate)
    }
}

/// The device's side of recording an event on a stream, or of waiting for one.
#[derive(Clone, Debug, PartialEq)]
pub struct Barrier {
    pub span: Span,
    pub origin: Origin,
    pub action: BarrierAction,
    pub device: Option<DeviceId>,
    pub queue: Option<QueueId>,
    pub stream: Option<StreamId>,
    /// The runtime's handle of the event.
    pub handle: Option<u64>,
    /// For a wait, the queue on which the event was recorded.
    pub source_queue: Option<QueueId>,
}

/// Whether a [`Barrier`] signals an event or waits for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BarrierAction {
    Record,
    Wait,
}
