//! The classes into which statistics sort events.

use enumset::{EnumSet, EnumSetType};
use wavetap_model::{Api, Direction, MemoryAction};

/// Events whose times are worth comparing, and so share a table.
#[derive(EnumSetType, Debug, Hash, PartialOrd, Ord)]
pub enum Domain {
    /// Calls into the layer below the runtime: HSA, or the CUDA driver.
    Driver,
    /// Calls into HIP or the CUDA runtime.
    Runtime,
    /// Marks, ranges, and the calls that pause and resume a recording.
    Marker,
    Kernel,
    Transfer,
    Allocation,
}

pub type Domains = EnumSet<Domain>;

/// What an event did, short of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Activity {
    Marker,
    Call(Api),
    Kernel,
    Transfer(Direction),
    Allocation(MemoryAction),
}

impl Activity {
    pub fn domain(self) -> Domain {
        match self {
            Activity::Call(Api::CudaDriver) => Domain::Driver,
            Activity::Call(Api::HipRuntime | Api::CudaRuntime) => Domain::Runtime,
            Activity::Marker | Activity::Call(Api::MarkerControl) => Domain::Marker,
            Activity::Kernel => Domain::Kernel,
            Activity::Transfer(_) => Domain::Transfer,
            Activity::Allocation(_) => Domain::Allocation,
        }
    }

    /// The activity in plain words.
    pub fn label(self) -> &'static str {
        match self {
            Activity::Marker => "marker",
            Activity::Call(_) => "call",
            Activity::Kernel => "kernel",
            Activity::Transfer(Direction::HostToHost) => "host to host",
            Activity::Transfer(Direction::HostToDevice) => "host to device",
            Activity::Transfer(Direction::DeviceToHost) => "device to host",
            Activity::Transfer(Direction::DeviceToDevice) => "device to device",
            Activity::Transfer(Direction::Fill) => "memset",
            Activity::Allocation(MemoryAction::Allocate) => "allocate",
            Activity::Allocation(MemoryAction::Free) => "free",
            Activity::Allocation(MemoryAction::VirtualAllocate) => "allocate virtual",
            Activity::Allocation(MemoryAction::VirtualFree) => "free virtual",
        }
    }
}
