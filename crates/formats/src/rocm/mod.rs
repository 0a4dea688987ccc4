//! rocprofv3's vocabulary, which its formats have in common.

pub mod agent;
pub mod code;
pub mod names;
pub mod number;

use wavetap_model::{Allocation, DeviceId, MemoryAction};

/// The agent and size of an allocation row. A free has neither, and scripts that add up sizes
/// count on that.
pub fn agent_and_size(allocation: &Allocation) -> (Option<DeviceId>, u64) {
    match allocation.action {
        MemoryAction::Allocate | MemoryAction::VirtualAllocate => {
            (allocation.device, allocation.bytes.unwrap_or(0))
        }
        MemoryAction::Free | MemoryAction::VirtualFree => (None, 0),
    }
}
