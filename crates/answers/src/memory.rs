//! The most memory that was allocated at once.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_model::{Allocation, MemoryAction, Result};

use crate::records::Spool;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeakMemory {
    pub bytes: u64,
    /// When it was first reached.
    pub at_ns: u64,
}

#[derive(Serialize, Deserialize)]
struct Change {
    /// Whether it is a handle of physical memory, and the handle or the address.
    block: (bool, u64),
    /// The device and the bytes. A free often has neither, so they are found from its block.
    taken: Option<(u32, u64)>,
}

#[derive(Default)]
pub struct Allocations(Spool<1, Change>);

impl Allocations {
    pub fn add(&mut self, allocation: &Allocation) -> Result<()> {
        let Allocation { span, action, device, address, bytes, .. } = *allocation;
        let Some(address) = address.filter(|_| !action.is_scratch()) else { return Ok(()) };
        let is_handle = matches!(action, MemoryAction::VirtualAllocate | MemoryAction::VirtualFree);
        let taken = device.map(|device| device.0).zip(bytes).filter(|_| action.takes());
        // Another thread may be given an address before the call that frees it has returned.
        let time = if action.takes() { span.end } else { span.start };
        self.0.push([time.0], &Change { block: (is_handle, address), taken })
    }

    /// By device.
    pub fn peaks(self) -> Result<HashMap<u32, PeakMemory>> {
        let (mut changes, mut blocks) = (self.0.sorted()?, HashMap::default());
        let mut devices = HashMap::<u32, (u64, PeakMemory)>::default();
        while let Some(([at_ns], Change { block, taken })) = changes.pop()? {
            if let Some((device, bytes)) = blocks.remove(&block) {
                let (held, _) = devices.entry(device).or_default();
                *held = held.saturating_sub(bytes);
            }
            if let Some((device, bytes)) = taken {
                blocks.insert(block, (device, bytes));
                let (held, peak) = devices.entry(device).or_default();
                *held = held.saturating_add(bytes);
                if *held > peak.bytes {
                    *peak = PeakMemory { bytes: *held, at_ns };
                }
            }
        }
        Ok(devices.into_iter().map(|(device, (_, peak))| (device, peak)).collect())
    }
}
