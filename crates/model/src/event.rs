//! The things that happen in a process and on its GPUs.

use std::sync::Arc;

use enumset::{EnumSet, EnumSetType};

use crate::{Correlation, DeviceId, GraphId, Name, NodeId, QueueId, Span, StreamId, Symbol, Tid};

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Marker(Marker),
    Call(Call),
    Kernel(Kernel),
    Transfer(Transfer),
    Allocation(Allocation),
    Graph(Graph),
}

/// The variants of [`Event`], for choosing and counting.
#[derive(EnumSetType, Debug, Hash, PartialOrd, Ord)]
pub enum Kind {
    Marker,
    Call,
    Kernel,
    Transfer,
    Allocation,
    Graph,
}

pub type Kinds = EnumSet<Kind>;

impl Kind {
    /// What users call events of this kind.
    pub fn plural(self) -> &'static str {
        match self {
            Kind::Marker => "markers",
            Kind::Call => "calls",
            Kind::Kernel => "kernels",
            Kind::Transfer => "copies",
            Kind::Allocation => "allocations",
            Kind::Graph => "graph_steps",
        }
    }
}

impl Event {
    pub fn kind(&self) -> Kind {
        match self {
            Event::Marker(_) => Kind::Marker,
            Event::Call(_) => Kind::Call,
            Event::Kernel(_) => Kind::Kernel,
            Event::Transfer(_) => Kind::Transfer,
            Event::Allocation(_) => Kind::Allocation,
            Event::Graph(_) => Kind::Graph,
        }
    }

    pub fn span(&self) -> Span {
        match self {
            Event::Marker(marker) => marker.span,
            Event::Call(call) => call.span,
            Event::Kernel(kernel) => kernel.span,
            Event::Transfer(transfer) => transfer.span,
            Event::Allocation(allocation) => allocation.span,
            Event::Graph(graph) => graph.span,
        }
    }
}

/// A ROCTx or NVTX annotation.
#[derive(Clone, Debug, PartialEq)]
pub struct Marker {
    pub span: Span,
    pub name: Name,
    pub shape: MarkerShape,
    /// The NVTX domain, unless it is the default one.
    pub domain: Option<Name>,
    /// The thread that began it.
    pub thread: Tid,
    pub correlation: Correlation,
    /// The call or pushed range that was innermost on the thread when this began.
    pub parent: Option<Correlation>,
    /// False if no end was recorded. The span then runs to the end of its thread or process.
    pub finished: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkerShape {
    /// An instant.
    Mark,
    /// Push and pop: nests on one thread.
    ThreadRange,
    /// Start and stop: may overlap others, and end on another thread.
    ProcessRange,
}

/// A call into a GPU library.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub span: Span,
    pub api: Api,
    pub name: Name,
    pub thread: Tid,
    pub correlation: Correlation,
    /// As [`Marker::parent`], where the source knows it.
    pub parent: Option<Correlation>,
    /// As [`Marker::finished`].
    pub finished: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Api {
    HipRuntime,
    CudaRuntime,
    CudaDriver,
    /// `roctxProfilerPause` and `roctxProfilerResume`.
    MarkerControl,
}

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
    pub origin: Origin,
    pub symbol: Arc<Symbol>,
    /// Numbers the process's kernels, from 1.
    pub dispatch: u64,
    pub device: DeviceId,
    pub queue: Option<QueueId>,
    pub stream: Option<StreamId>,
    /// In work-items (threads), not workgroups (blocks).
    pub grid: [u64; 3],
    pub workgroup: [u32; 3],
    /// Static and dynamic LDS (shared memory) of one workgroup, in bytes.
    pub lds: Option<u32>,
    /// Scratch (local memory) of one work-item, in bytes.
    pub scratch: Option<u32>,
    pub node: Option<GraphNode>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Direction {
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    /// A memset that the vendor reports as such. AMD's run as kernels.
    Fill,
}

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
    pub address: u64,
    pub bytes: Option<u64>,
    pub stream: Option<StreamId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum MemoryAction {
    Allocate,
    Free,
    VirtualAllocate,
    VirtualFree,
}

/// A step in the making of a graph, which leads from launched work back to where it was captured.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    /// An instant.
    pub span: Span,
    pub origin: Origin,
    pub step: GraphStep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphStep {
    /// The capture of a stream ended with this graph.
    Captured {
        graph: GraphId,
        stream: StreamId,
    },
    Instantiated {
        graph: GraphId,
        executable: GraphId,
    },
    /// A node was added, by hand or by capture.
    NodeAdded {
        node: NodeId,
    },
    /// A node was copied into another graph or an executable.
    NodeCloned {
        node: NodeId,
        original: NodeId,
    },
}
