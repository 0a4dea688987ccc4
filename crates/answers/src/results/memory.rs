//! What a GPU's memory held.

use serde::{Deserialize, Serialize};

/// The most memory that was in use on a GPU at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeakMemory {
    pub bytes: u64,
    /// When it was first reached.
    pub at_ns: u64,
    pub kind: MemoryKind,
}

/// What is counted as in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryKind {
    /// All that was taken from the driver, and so any allocator's reserve too.
    #[default]
    Allocations,
    Tensors,
}

/// One GPU's memory, besides its peak.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub capacity_bytes: Option<u64>,
    /// The most that the tensors' allocator had taken from the driver.
    pub reserved_bytes: Option<u64>,
    /// The highest levels in each of up to 200 equal stretches of the run, if they changed in it.
    pub timeline: Vec<MemoryLevel>,
    /// `None` if the trace does not say who allocated what.
    pub at_peak: Option<Holders>,
    /// The last request that failed.
    pub failure: Option<FailedRequest>,
}

/// A point of [`Memory::timeline`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryLevel {
    pub time_ns: u64,
    pub used_bytes: u64,
    pub reserved_bytes: Option<u64>,
}

/// A request for memory that could not be met.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedRequest {
    pub at_ns: u64,
    pub bytes: u64,
    /// Where it was made.
    pub line: Option<String>,
    pub used_bytes: u64,
    pub reserved_bytes: Option<u64>,
    pub holders: Option<Holders>,
}

/// The memory that was in use at some moment, by where it was allocated. Each list has the largest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holders {
    /// The user's own line, or else the innermost Python frame, or else the range.
    pub by_line: Vec<Holder>,
    pub by_module: Vec<Holder>,
    pub by_phase: Vec<Holder>,
    /// What was allocated before the trace began, or in a pause.
    pub unrecorded_bytes: u64,
}

/// A line, a module or a phase, and what it held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    /// `None` for what was allocated outside any.
    pub name: Option<String>,
    pub bytes: u64,
    pub blocks: u64,
}
