//! The types of version 1. A test holds them to the header. An address that is only handed back to
//! the client is a `usize`.

use std::ffi::c_char;
use std::sync::atomic::AtomicU64;

use crate::amd::hsa::{self, Agent, Packet, Signal, Status};

pub const METRIC: u32 = 0;
pub const METRIC_COUNT: u32 = 1;
pub const TRACE: u32 = 2;
pub const TRACE_COUNT: u32 = 3;

pub const WHOLE_NUMBER: u32 = 2;
pub const DOUBLE: u32 = 4;

pub const STANDALONE: u32 = 1;
pub const CREATE_QUEUE: u32 = 2;
pub const SINGLE_GROUP: u32 = 4;

/// A counter that a client asks for, with room for its value.
#[repr(C)]
pub struct Feature {
    pub kind: u32,
    pub name: *const c_char,
    event_and_parameters: [u64; 3],
    pub data_kind: u32,
    pub value: u64,
    rest_of_data: [u64; 2],
}

/// The features of a context that are counted in one pass.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Group {
    pub index: u32,
    pub features: usize,
    pub feature_count: u32,
    pub context: u64,
}

/// The queue and the handler with which a context is opened.
#[repr(C)]
pub struct Properties {
    pub queue: hsa::Queue,
    pub queue_depth: u32,
    pub handler: Option<extern "C" fn(Group, usize) -> bool>,
    pub handler_arg: usize,
}

/// One counter, as it is listed.
#[repr(C)]
pub struct Info {
    pub agent_index: u32,
    pub kind: u32,
    pub name: *const c_char,
    pub instances: u32,
    pub expr: *const c_char,
    pub description: *const c_char,
    pub block_name: *const c_char,
    pub block_counters: u32,
}

/// When a kernel was dispatched, began, ended, and was seen to have ended.
pub type Record = [AtomicU64; 4];

/// What the dispatch callback is told of a kernel.
#[repr(C)]
pub struct CallbackData<'a> {
    pub agent: Agent,
    pub agent_index: u32,
    pub queue: hsa::Queue,
    pub queue_index: u64,
    pub queue_id: u32,
    pub completion_signal: Signal,
    pub packet: &'a Packet,
    pub kernel_name: *const c_char,
    pub kernel_object: u64,
    pub kernel_code: usize,
    pub thread_id: u32,
    pub record: &'a Record,
}

/// Is told of a queue that has been made, or is to be destroyed.
pub type QueueCallback = extern "C" fn(hsa::Queue, usize) -> Status;

/// The callbacks that a client sets for all queues.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct QueueCallbacks {
    pub dispatch: Option<extern "C" fn(&CallbackData<'_>, usize, &mut Group) -> Status>,
    pub create: Option<QueueCallback>,
    pub destroy: Option<QueueCallback>,
}

/// A context from a pool, with its payload.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PoolEntry {
    pub context: u64,
    pub payload: usize,
}

/// The size of a pool's payloads, and its handler.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PoolProperties {
    pub num_entries: u32,
    pub payload_bytes: u32,
    pub handler: Option<extern "C" fn(&PoolEntry, usize) -> bool>,
    pub handler_arg: usize,
}

/// What `OnLoadToolProp` is given.
#[repr(C)]
#[derive(Default)]
pub struct Settings {
    pub intercept_mode: u32,
    pub code_obj_tracking: u32,
    pub memcopy_and_trace: [u32; 3],
    pub timeout: u64,
    pub timestamp_on: u32,
    pub others: [u32; 4],
}
