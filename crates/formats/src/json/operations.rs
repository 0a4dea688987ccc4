//! The operations that are the same numbers in every version, each at its number.

use wavetap_model::{BarrierAction, Direction, MarkerShape, MemoryAction};

/// The last is ours.
pub const COPIES: [Direction; 6] = {
    use Direction::*;
    [Unknown, HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Fill]
};

/// This and the next two count from 1.
pub const ALLOCATIONS: [MemoryAction; 4] = {
    use MemoryAction::*;
    [Allocate, VirtualAllocate, Free, VirtualFree]
};

pub const SCRATCH: [MemoryAction; 3] =
    [MemoryAction::ScratchAllocate, MemoryAction::ScratchFree, MemoryAction::ScratchReclaim];

pub const BARRIERS: [BarrierAction; 2] = [BarrierAction::Record, BarrierAction::Wait];

/// With their names since ROCm 7.0, and before.
pub const MARKERS: [(MarkerShape, &str, &str); 3] = [
    (MarkerShape::Mark, "roctxMarkA", "roctxMarkA"),
    (MarkerShape::ThreadRange, "roctxThreadRangeA", "roctxRangePushA"),
    (MarkerShape::ProcessRange, "roctxProcessRangeA", "roctxRangeStartA"),
];
