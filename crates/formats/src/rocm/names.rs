//! What rocprofv3 calls things.
//!
//! NVIDIA's runtime and driver take the names of the AMD layers that do the same jobs, so that
//! scripts and queries written for AMD traces find their rows.

use wavetap_analysis::{Activity, Domain, Row};
use wavetap_model::{Api, DeviceKind, Direction, MarkerShape, MemoryAction};

pub fn domain(domain: Domain) -> &'static str {
    match domain {
        Domain::Driver => "HSA_API",
        Domain::Runtime => "HIP_API",
        Domain::Marker => "MARKER_API",
        Domain::Kernel => "KERNEL_DISPATCH",
        Domain::Transfer => "MEMORY_COPY",
        Domain::Allocation => "MEMORY_ALLOCATION",
    }
}

/// What comes before `_trace.csv` and `_stats.csv`.
pub fn file_stem(domain: Domain) -> &'static str {
    match domain {
        Domain::Driver => "hsa_api",
        Domain::Runtime => "hip_api",
        Domain::Marker => "marker_api",
        Domain::Kernel => "kernel",
        Domain::Transfer => "memory_copy",
        Domain::Allocation => "memory_allocation",
    }
}

/// The `Domain` or `Kind` of a CSV row, and the category of a rocpd event.
pub fn category(activity: Activity) -> &'static str {
    match activity {
        Activity::Marker => "MARKER_CORE_RANGE_API",
        Activity::Call(Api::MarkerControl) => "MARKER_CONTROL_API",
        Activity::Call(Api::HipRuntime | Api::CudaRuntime) => "HIP_RUNTIME_API_EXT",
        Activity::Call(Api::CudaDriver) => "HSA_CORE_API",
        Activity::Kernel | Activity::Transfer(_) | Activity::Allocation(_) => {
            domain(activity.domain())
        }
    }
}

/// The name under which rocpd files a marker, whose own text goes into `extdata`.
pub fn marker_operation(shape: MarkerShape) -> &'static str {
    match shape {
        MarkerShape::Mark => category(Activity::Marker),
        MarkerShape::ThreadRange => "roctxThreadRangeA",
        MarkerShape::ProcessRange => "roctxProcessRangeA",
    }
}

pub fn direction(direction: Direction) -> &'static str {
    match direction {
        Direction::HostToHost => "MEMORY_COPY_HOST_TO_HOST",
        Direction::HostToDevice => "MEMORY_COPY_HOST_TO_DEVICE",
        Direction::DeviceToHost => "MEMORY_COPY_DEVICE_TO_HOST",
        Direction::DeviceToDevice => "MEMORY_COPY_DEVICE_TO_DEVICE",
        Direction::Fill => "MEMORY_SET",
    }
}

pub fn memory_operation(action: MemoryAction) -> &'static str {
    match action {
        MemoryAction::Allocate => "MEMORY_ALLOCATION_ALLOCATE",
        MemoryAction::Free => "MEMORY_ALLOCATION_FREE",
        MemoryAction::VirtualAllocate => "MEMORY_ALLOCATION_VMEM_ALLOCATE",
        MemoryAction::VirtualFree => "MEMORY_ALLOCATION_VMEM_FREE",
    }
}

/// rocpd's `type` and `level`.
pub fn memory_type_and_level(action: MemoryAction) -> (&'static str, &'static str) {
    match action {
        MemoryAction::Allocate => ("ALLOC", "REAL"),
        MemoryAction::Free => ("FREE", "REAL"),
        MemoryAction::VirtualAllocate => ("ALLOC", "VIRTUAL"),
        MemoryAction::VirtualFree => ("FREE", "VIRTUAL"),
    }
}

pub fn agent_type(kind: DeviceKind) -> &'static str {
    match kind {
        DeviceKind::Cpu => "CPU",
        DeviceKind::Gpu => "GPU",
    }
}

/// The name of a row in a table of statistics.
pub fn row(row: &Row) -> &str {
    match row.activity {
        Activity::Marker | Activity::Call(_) | Activity::Kernel => row.name(),
        Activity::Transfer(which) => direction(which),
        Activity::Allocation(action) => memory_operation(action),
    }
}
