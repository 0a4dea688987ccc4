//! The texts that records refer to by number.

use std::hash::Hash;
use std::iter::once;

use serde_json::{Value, json};
use wavetap_model::Name;

use crate::json::operations::{ALLOCATIONS, BARRIERS, COPIES, MARKERS, SCRATCH};
use crate::rocm::names;

/// The kinds of ROCm 7.0, each at its number. Others get the numbers after these.
#[rustfmt::skip]
const BUFFER_KINDS: [&str; 33] = [
    "NONE", "HSA_CORE_API", "HSA_AMD_EXT_API", "HSA_IMAGE_EXT_API", "HSA_FINALIZE_EXT_API",
    "HIP_RUNTIME_API", "HIP_COMPILER_API", "MARKER_CORE_API", "MARKER_CONTROL_API",
    "MARKER_NAME_API", "MEMORY_COPY", "KERNEL_DISPATCH", "SCRATCH_MEMORY",
    "CORRELATION_ID_RETIREMENT", "RCCL_API", "OMPT", "MEMORY_ALLOCATION", "RUNTIME_INITIALIZATION",
    "ROCDECODE_API", "ROCJPEG_API", "HIP_STREAM", "HIP_RUNTIME_API_EXT", "HIP_COMPILER_API_EXT",
    "ROCDECODE_API_EXT", "KFD_EVENT_PAGE_MIGRATE", "KFD_EVENT_PAGE_FAULT", "KFD_EVENT_QUEUE",
    "KFD_EVENT_UNMAP_FROM_GPU", "KFD_EVENT_DROPPED_EVENTS", "KFD_PAGE_MIGRATE", "KFD_PAGE_FAULT",
    "KFD_QUEUE", "MARKER_CORE_RANGE_API",
];

/// The kinds of callbacks, after the ten that they share with buffers.
#[rustfmt::skip]
const CALLBACK_KINDS: [&str; 12] = [
    "CODE_OBJECT", "SCRATCH_MEMORY", "KERNEL_DISPATCH", "MEMORY_COPY", "RCCL_API", "OMPT",
    "MEMORY_ALLOCATION", "RUNTIME_INITIALIZATION", "ROCDECODE_API", "ROCJPEG_API", "HIP_STREAM",
    "MARKER_CORE_RANGE_API",
];

pub const KERNEL_COMPLETE: &str = "KERNEL_DISPATCH_COMPLETE";
pub const GRAPH_LAUNCH: &str = "HIP_GRAPH_LAUNCH";

/// Gives each distinct item the next number.
pub struct Numbered<T>(foldhash::HashMap<T, usize>);

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Numbered(Default::default())
    }
}

impl<T: Eq + Hash> Numbered<T> {
    pub fn number(&mut self, item: T) -> usize {
        let next = self.0.len();
        *self.0.entry(item).or_insert(next)
    }

    pub fn in_order(&self) -> Vec<&T> {
        let mut all = Vec::from_iter(self.0.keys());
        all.sort_by_key(|item| self.0[item]);
        all
    }
}

/// The names of kinds and of their operations. Functions are numbered as they come.
pub struct Kinds(Vec<(&'static str, Numbered<Box<str>>)>);

impl Kinds {
    pub fn new() -> Kinds {
        let mut kinds = Kinds(BUFFER_KINDS.map(|kind| (kind, Numbered::default())).into());
        kinds.fix("KERNEL_DISPATCH", ["KERNEL_DISPATCH_ENQUEUE", KERNEL_COMPLETE]);
        kinds.fix("MEMORY_COPY", COPIES.map(names::direction));
        kinds.fix("MEMORY_ALLOCATION", ALLOCATIONS.map(names::memory_operation));
        kinds.fix("SCRATCH_MEMORY", SCRATCH.map(names::memory_operation));
        kinds.fix("HIP_GRAPH", [GRAPH_LAUNCH]);
        kinds.fix("HIP_EVENT", BARRIERS.map(names::barrier));
        for (_, name, _) in MARKERS {
            kinds.number("MARKER_CORE_RANGE_API", name);
        }
        for name in ["roctxProfilerPause", "roctxProfilerResume"] {
            kinds.number("MARKER_CONTROL_API", name);
        }
        kinds
    }

    /// Numbers operations from 1.
    fn fix<const N: usize>(&mut self, kind: &'static str, operations: [&str; N]) {
        for name in once(&*format!("{kind}_NONE")).chain(operations) {
            self.number(kind, name);
        }
    }

    /// The numbers of a kind and of its operation.
    pub fn number(&mut self, kind: &'static str, operation: &str) -> (usize, usize) {
        let index = self.0.iter().position(|(name, _)| *name == kind).unwrap_or_else(|| {
            self.0.push((kind, Numbered::default()));
            self.0.len() - 1
        });
        let operations = &mut self.0[index].1;
        let known = operations.0.get(operation).copied();
        (index, known.unwrap_or_else(|| operations.number(operation.into())))
    }

    pub fn of_buffers(&self) -> Value {
        self.0.iter().map(|(kind, _)| self.names(kind)).collect()
    }

    pub fn of_callbacks(&self) -> Value {
        BUFFER_KINDS[..10].iter().chain(&CALLBACK_KINDS).map(|kind| self.names(kind)).collect()
    }

    /// A kind has the operations of its `_EXT`, if there is one.
    fn names(&self, kind: &str) -> Value {
        let named = |wanted: &str| self.0.iter().find(|(name, _)| *name == wanted);
        let own = named(kind).filter(|(_, operations)| !operations.0.is_empty());
        let found = own.or(named(&format!("{kind}_EXT")));
        let operations = found.map(|(_, operations)| operations.in_order()).unwrap_or_default();
        json!({ "kind": kind, "operations": operations })
    }
}

/// An instruction and its place in the source.
pub type Instruction = [Option<Name>; 2];
