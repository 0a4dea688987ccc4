//! The most memory that was allocated at once.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_model::{Allocation, MemoryAction, Result, Span};
use wavetap_spill::RecordSorter;

use crate::results::PeakMemory;

#[derive(Serialize, Deserialize)]
struct Change {
    /// Whether it is a handle of physical memory, and the handle or the address.
    block: (bool, u64),
    /// The device and the bytes. A free often has neither, so they are found from its block.
    taken: Option<(u32, u64)>,
}

/// A process's allocations and frees, to be gone through in order of time.
#[derive(Default)]
pub struct Allocations(RecordSorter<1, Change>);

impl Allocations {
    pub fn add(&mut self, allocation: &Allocation) -> Result<()> {
        let Allocation { span, action, device, address, bytes, .. } = *allocation;
        let Some(address) = address.filter(|_| !action.is_scratch()) else { return Ok(()) };
        let is_handle = matches!(action, MemoryAction::VirtualAllocate | MemoryAction::VirtualFree);
        let taken = device.map(|device| device.0).zip(bytes).filter(|_| action.takes());
        // Another thread may be given an address before the call that frees it has returned.
        let time = if action.takes() { span.end } else { span.start };
        self.0.push([time.0], Change { block: (is_handle, address), taken })
    }

    /// The peaks in `window`, by device. They include what was allocated before it.
    pub fn peaks(self, window: Span) -> Result<HashMap<u32, PeakMemory>> {
        let mut changes = self.0.finish()?;
        let mut blocks = HashMap::default();
        let mut devices = HashMap::<u32, (u64, PeakMemory)>::default();
        while let Some(([at_ns], Change { block, taken })) = changes.pop()?
            && at_ns <= window.end.0
        {
            let hold = |(held, peak): &mut (u64, PeakMemory), bytes| {
                *held = bytes;
                if bytes > peak.bytes || at_ns < window.start.0 {
                    *peak = PeakMemory { bytes, at_ns: at_ns.max(window.start.0) };
                }
            };
            if let Some((device, bytes)) = blocks.remove(&block) {
                let state = devices.entry(device).or_default();
                hold(state, state.0.saturating_sub(bytes));
            }
            if let Some((device, bytes)) = taken {
                blocks.insert(block, (device, bytes));
                let state = devices.entry(device).or_default();
                hold(state, state.0.saturating_add(bytes));
            }
        }
        Ok(devices.into_iter().map(|(device, (_, peak))| (device, peak)).collect())
    }
}
