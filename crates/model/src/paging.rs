//! What the kernel driver does on its own, mostly to move managed memory about.

use serde::{Deserialize, Serialize};

use crate::{DeviceId, Name, Span, Tid};

/// One of AMD's KFD events, or of NVIDIA's unified-memory records.
#[derive(Clone, Debug, PartialEq)]
pub struct Paging {
    pub span: Span,
    pub action: PagingAction,
    /// Why, in the vendor's words, such as `PAGEFAULT_GPU` or `PREFETCH`.
    pub cause: Option<Name>,
    pub thread: Option<Tid>,
    /// Where it happened, or where pages went.
    pub device: Option<DeviceId>,
    /// Where pages came from.
    pub from: Option<DeviceId>,
    pub address: Option<u64>,
    pub bytes: Option<u64>,
}

/// What the driver did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PagingAction {
    Migration,
    Fault,
    /// The process's queues were taken off a GPU, until the span's end.
    QueueEviction,
    Unmap,
}
