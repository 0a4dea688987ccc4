//! The types of version 2. A test holds them to the header. A struct of one number is that number,
//! and an address that is only handed to the client is a `usize`.

use std::ffi::c_char;

pub const PROFILER_RECORD: u32 = 0;
pub const TRACER_RECORD: u32 = 1;

pub const HSA_API: u32 = 0;
pub const HSA_OPS: u32 = 1;
pub const HIP_OPS: u32 = 2;
pub const HIP_API: u32 = 3;
pub const ROCTX: u32 = 6;

pub const NO_PHASE: u32 = 0;
pub const ENTER: u32 = 1;
pub const EXIT: u32 = 2;

pub const NO_REPLAY: i32 = -1;
pub const KERNEL_FILTER: u32 = 1;
pub const API_FILTER: u32 = 6;
pub const HSA_FUNCTIONS: u32 = 1;
pub const HIP_FUNCTIONS: u32 = 2;
pub const FLUSH_INTERVAL: u32 = 0;

/// The kind and the id with which every record starts.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Header {
    pub kind: u32,
    pub id: u64,
}

/// The size of a launch, and the resources of its kernel.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct KernelProperties {
    pub grid_size: u64,
    pub workgroup_size: u64,
    pub lds_size: u64,
    pub scratch_size: u64,
    pub arch_vgpr_count: u64,
    pub accum_vgpr_count: u64,
    pub sgpr_count: u64,
    pub wave_size: u64,
    pub signal_handle: u64,
}

/// The record of a kernel, for a filter of kernels.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct KernelRecord {
    pub header: Header,
    pub kernel_id: u64,
    pub gpu_id: u64,
    pub queue_id: u64,
    pub timestamps: [u64; 2],
    pub counters: usize,
    pub counters_count: u64,
    pub xcc_index: u32,
    pub kernel_properties: KernelProperties,
    pub thread_id: u32,
    pub queue_idx: u64,
    pub correlation_id: u64,
}

/// The record of a call, a marker or an operation of the GPU.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TracerRecord {
    pub header: Header,
    pub external_id: u64,
    pub domain: u32,
    pub operation_id: u32,
    pub api_data: usize,
    pub correlation_id: u64,
    pub timestamps: [u64; 2],
    pub agent_id: u64,
    pub queue_id: u64,
    pub thread_id: u32,
    pub phase: u32,
    pub name: usize,
}

/// A place in a buffer.
#[repr(C)]
#[derive(Clone, Copy)]
pub union Record {
    pub kernel: KernelRecord,
    pub tracer: TracerRecord,
}

/// Is given a run of records, with their session and buffer.
pub type BufferCallback = extern "C" fn(*const Record, *const Record, u64, u64);
/// Is told of a call on the thread that makes it.
pub type SyncCallback = extern "C" fn(TracerRecord, u64);

/// The domains that a filter traces.
#[repr(C)]
pub struct FilterData {
    pub trace_apis: *const u32,
    rest: [u64; 3],
}

/// The functions to which a filter is narrowed.
#[repr(C)]
pub struct FilterProperty {
    pub kind: u32,
    pub name_regex: *const *const c_char,
    pub data_count: u64,
}

/// One setting of a buffer.
#[repr(C)]
pub struct BufferProperty {
    pub kind: u32,
    pub value: u64,
}

/// One counter, as it is listed.
#[repr(C)]
pub struct CounterInfo {
    pub name: *const c_char,
    pub description: *const c_char,
    pub expression: *const c_char,
    pub instances_count: u32,
    pub block_name: *const c_char,
    pub block_counters: u32,
}

/// A counter's name and value, from a device session.
#[repr(C)]
pub struct Metric {
    pub metric_name: [u8; 64],
    pub value: f64,
}
