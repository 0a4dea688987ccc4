//! Work that is reported whole, after it has finished.

use serde::{Deserialize, Serialize};

use crate::{Api, Class};

/// One piece of finished work, with its times and the call that caused it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    /// Nanoseconds of `CLOCK_BOOTTIME`, in a ring too.
    pub start: u64,
    /// Before `start` if the work is [untimed](Activity::untimed).
    pub end: u64,
    /// That of the call that made this, or 0.
    pub correlation: u64,
    /// The thread that made that call. CUPTI leaves it to be found by correlation.
    pub thread: Option<u32>,
    pub work: Work,
}

impl Activity {
    /// The same work with no times of its own. Its `start` only says when it was submitted.
    pub fn untimed(self) -> Activity {
        Activity { end: self.start.saturating_sub(1), ..self }
    }
}

/// What an [`Activity`] was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Work {
    Kernel(Kernel),
    Transfer(Transfer),
    Allocation(Allocation),
    Graph(Graph),
    /// A call that was timed elsewhere, as CUPTI's are.
    Call {
        api: Api,
        name: u32,
    },
    /// A call that was not asked for, kept only to give the work that it made a thread.
    Launch,
    GraphLaunch(GraphLaunch),
    Scratch(Scratch),
    Paging(Paging),
    Barrier(Barrier),
}

impl Work {
    /// The name that this refers to, as [`Step::name`](crate::Step::name) does.
    pub fn name_mut(&mut self) -> Option<&mut u32> {
        match self {
            Work::Kernel(Kernel { name, .. }) | Work::Call { name, .. } => Some(name),
            Work::Paging(paging) => paging.cause.as_mut(),
            _ => None,
        }
    }

    pub fn class(&self) -> Option<Class> {
        match self {
            Work::Kernel(_) => Some(Class::Kernel),
            Work::Transfer(_) => Some(Class::Transfer),
            Work::Allocation(_) | Work::Scratch(_) => Some(Class::Allocation),
            Work::GraphLaunch(_) => Some(Class::GraphLaunch),
            Work::Paging(_) => Some(Class::Paging),
            Work::Graph(_) => Some(Class::Graph),
            Work::Barrier(_) => Some(Class::Other),
            Work::Call { .. } => Some(Class::Call),
            Work::Launch => None,
        }
    }
}

/// One run of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// Mangled.
    pub name: u32,
    pub code: Code,
    pub dispatch: u64,
    pub device: u32,
    pub queue: u32,
    pub stream: Option<u32>,
    /// In work-items.
    pub grid: [u64; 3],
    pub workgroup: [u32; 3],
    pub lds: u32,
    pub scratch: u32,
    pub node: Option<Node>,
}

/// Stands for a size or a count that was not recorded, where zero would be a true one.
pub const UNKNOWN: u32 = u32::MAX;

impl Kernel {
    /// A kernel of which nothing is known. No queue is numbered 0, and no grid is empty.
    pub const UNKNOWN: Kernel = Kernel {
        name: 0,
        code: Code {
            static_lds: UNKNOWN,
            static_scratch: UNKNOWN,
            vector_registers: UNKNOWN,
            amd: None,
        },
        dispatch: 0,
        device: 0,
        queue: 0,
        stream: None,
        grid: [0; 3],
        workgroup: [0; 3],
        lds: UNKNOWN,
        scratch: UNKNOWN,
        node: None,
    };
}

/// What is fixed when a kernel is compiled and loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    pub static_lds: u32,
    pub static_scratch: u32,
    pub vector_registers: u32,
    pub amd: Option<AmdCode>,
}

/// What only AMD's code objects say of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AmdCode {
    pub code_object: u32,
    pub descriptor: u64,
    pub entry_offset: i64,
    pub argument_bytes: u32,
    pub argument_alignment: u32,
    pub accumulator_registers: u32,
    pub scalar_registers: u32,
}

/// The node of an executable graph that some work ran as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub executable: u64,
    pub node: u64,
}

/// A copy, or a fill if it has no source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    /// `None` for a memset.
    pub from: Option<Endpoint>,
    pub to: Endpoint,
    pub bytes: u64,
    pub stream: Option<u32>,
    pub node: Option<Node>,
}

/// One end of a [`Transfer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub device: u32,
    pub memory: Memory,
    pub address: Option<u64>,
}

/// The kind of memory at one end of a [`Transfer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Memory {
    Device,
    /// Host memory, where the runtime does not say whether the program pinned it.
    Host,
    Pinned,
    Pageable,
}

/// Memory that was taken or given back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub action: Action,
    pub device: Option<u32>,
    pub address: u64,
    pub bytes: Option<u64>,
    pub stream: Option<u32>,
}

/// What an [`Allocation`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    Allocate,
    Free,
    VirtualAllocate,
    VirtualFree,
}

/// One step in the making of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Graph {
    Captured { graph: u64, stream: u32 },
    Instantiated { graph: u64, executable: u64 },
    NodeAdded { node: u64 },
    NodeCloned { node: u64, original: u64 },
}

/// One launch of an executable graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GraphLaunch {
    pub executable: u64,
    pub device: Option<u32>,
    pub queue: Option<u32>,
    pub kernels: Option<u64>,
}

/// The GPU's side of recording an event on a stream, or of waiting for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Barrier {
    pub action: BarrierAction,
    /// The runtime's handle of the event.
    pub event: u64,
    pub device: u32,
    pub queue: u32,
    pub stream: Option<u32>,
    /// The queue on which the event was recorded.
    pub source_queue: Option<u32>,
}

/// Whether a [`Barrier`] signals an event or waits for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BarrierAction {
    Record,
    Wait,
}

/// AMD's runtime changed a queue's scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scratch {
    pub action: ScratchAction,
    pub device: Option<u32>,
    pub queue: Option<u32>,
    pub bytes: Option<u64>,
    pub flags: u32,
}

/// What was done with a queue's scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ScratchAction {
    Allocate,
    Free,
    Reclaim,
}

/// Something that the kernel driver did, mostly to move managed memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Paging {
    pub action: PagingAction,
    /// A name, which the writer fills in.
    pub cause: Option<u32>,
    /// Where it happened, or where pages went.
    pub device: Option<u32>,
    pub from: Option<u32>,
    pub address: Option<u64>,
    pub bytes: Option<u64>,
}

impl Paging {
    /// One of which nothing more is known.
    pub fn new(action: PagingAction) -> Paging {
        Paging { action, cause: None, device: None, from: None, address: None, bytes: None }
    }
}

/// What the driver did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PagingAction {
    Migration,
    Fault,
    QueueEviction,
    Unmap,
}
