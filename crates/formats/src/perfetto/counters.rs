//! The values of counter tracks, as changes to them come in order of time.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_model::{Allocation, ProcessId};

/// Perfetto's counters can't lack a value, so a [`Change::Gap`] is a zero with this name.
pub const GAP: &str = "not sampled";

/// Something that changes the value of a counter track.
#[derive(Serialize, Deserialize)]
pub enum Change {
    Set {
        track: u32,
        value: f64,
    },
    Rise {
        track: u32,
        value: f64,
    },
    /// Undoes a rise.
    Fall {
        track: u32,
        value: f64,
    },
    Take {
        track: u32,
        holding: AllocationKey,
        bytes: u64,
    },
    /// A free knows neither its size nor its device.
    Give(AllocationKey),
    /// The track's means were not sampled since its last value. It has no effect on later ones.
    Gap {
        track: u32,
    },
}

/// What pairs the taking of memory with its giving back.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AllocationKey {
    Memory { process: u32, address: u64 },
    Scratch { process: u32, device: Option<u32>, queue: Option<u32> },
}

impl AllocationKey {
    pub fn of(ProcessId(process): ProcessId, allocation: &Allocation) -> Option<AllocationKey> {
        Some(if allocation.action.is_scratch() {
            let (device, queue) = (allocation.device, allocation.queue);
            AllocationKey::Scratch {
                process,
                device: device.map(|id| id.0),
                queue: queue.map(|id| id.0),
            }
        } else {
            AllocationKey::Memory { process, address: allocation.address? }
        })
    }
}

/// The present value of each counter track.
#[derive(Default)]
pub struct Counters {
    levels: BTreeMap<u32, Level>,
    /// The track and size of each live allocation.
    held: HashMap<AllocationKey, (u32, f64)>,
}

#[derive(Default)]
struct Level {
    value: f64,
    /// How many rises have not been undone.
    rises: u64,
}

impl Counters {
    /// Tells `show` the new value of each track that changes.
    pub fn apply(&mut self, change: Change, mut show: impl FnMut(u32, f64)) {
        match change {
            Change::Set { track, value } => {
                self.levels.entry(track).or_default().value = value;
                show(track, value);
            }
            Change::Gap { .. } => {}
            Change::Rise { track, value } => show(track, self.rise(track, value)),
            Change::Fall { track, value } => show(track, self.fall(track, value)),
            Change::Take { track, holding, bytes } => {
                // Scratch grows without being freed, and a free may have been lost.
                if let Some((old, bytes)) = self.held.insert(holding, (track, bytes as f64)) {
                    let value = self.fall(old, bytes);
                    if old != track {
                        show(old, value);
                    }
                }
                show(track, self.rise(track, bytes as f64));
            }
            Change::Give(holding) => {
                if let Some((track, bytes)) = self.held.remove(&holding) {
                    show(track, self.fall(track, bytes));
                }
            }
        }
    }

    /// Every track that has had a value, and its latest.
    pub fn values(&self) -> impl Iterator<Item = (u32, f64)> {
        self.levels.iter().map(|(&track, level)| (track, level.value))
    }

    fn rise(&mut self, track: u32, by: f64) -> f64 {
        let level = self.levels.entry(track).or_default();
        level.rises += 1;
        level.value += by;
        level.value
    }

    fn fall(&mut self, track: u32, by: f64) -> f64 {
        let level = self.levels.entry(track).or_default();
        level.rises -= 1;
        // Rounding must leave nothing behind.
        level.value = if level.rises == 0 { 0.0 } else { level.value - by };
        level.value
    }
}
