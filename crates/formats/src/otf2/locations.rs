//! Which location an event belongs to, and what that is called.

use std::collections::BTreeSet;

use wavetap_model::{DeviceId, Event, MarkerShape, Origin, Process, QueueId, StreamId, Tid};

use crate::timeline::{device_type, with_given_name};
use crate::{Layout, Options};

/// A location takes two files, and a chunk of each reader's memory, so a place has only so many
/// lanes. What finds no room in them shares the next, as instants.
pub const OVERFLOW_LANE: u32 = 32;

/// A location of one process, short of its lane. Thread 0 stands for one that is not known.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LocationKey {
    Thread(Tid),
    /// Start and stop ranges. Among their thread's regions they would push aside the calls that
    /// straddle their ends.
    Ranges(Tid),
    Queue(Tid, DeviceId, Option<QueueId>),
    /// For kernels whose stream is known, and not their queue.
    Stream(Tid, DeviceId, StreamId),
    Copies(Tid, DeviceId),
    Allocations(Tid, Option<DeviceId>),
    Frees(Tid),
    /// What rocprofv3 has no location for, under a word of ours.
    Other(Tid, &'static str, Option<DeviceId>),
}

impl LocationKey {
    pub fn of(event: &Event) -> Option<LocationKey> {
        let by = |origin: Origin| origin.thread.unwrap_or_default();
        Some(match event {
            Event::Marker(marker) if marker.shape == MarkerShape::ProcessRange => {
                LocationKey::Ranges(marker.thread)
            }
            Event::Marker(marker) => LocationKey::Thread(marker.thread),
            Event::Call(call) => LocationKey::Thread(call.thread),
            Event::Kernel(kernel) => match (kernel.queue, kernel.stream) {
                (None, Some(stream)) => {
                    LocationKey::Stream(by(kernel.origin), kernel.device, stream)
                }
                (queue, _) => LocationKey::Queue(by(kernel.origin), kernel.device, queue),
            },
            Event::Transfer(copy) => LocationKey::Copies(by(copy.origin), copy.to.device),
            Event::Allocation(memory) => match memory.action {
                action if action.is_scratch() => {
                    LocationKey::Other(by(memory.origin), "Scratch Memory", memory.device)
                }
                action if action.takes() => {
                    LocationKey::Allocations(by(memory.origin), memory.device)
                }
                _ => LocationKey::Frees(by(memory.origin)),
            },
            Event::GraphLaunch(launch) => {
                LocationKey::Other(by(launch.origin), "Graph Launch", launch.device)
            }
            Event::Barrier(barrier) => {
                LocationKey::Other(by(barrier.origin), "HIP Event", barrier.device)
            }
            Event::Paging(paging) => {
                LocationKey::Other(paging.thread.unwrap_or_default(), "KFD Event", paging.device)
            }
            Event::Graph(_) | Event::Reading(_) | Event::Sample(_) | Event::Slice(_) => {
                return None;
            }
        })
    }

    pub fn is_thread(self) -> bool {
        matches!(self, LocationKey::Thread(_) | LocationKey::Ranges(_))
    }

    pub fn device(self) -> Option<DeviceId> {
        match self {
            LocationKey::Thread(_) | LocationKey::Ranges(_) | LocationKey::Frees(_) => None,
            LocationKey::Queue(_, id, _)
            | LocationKey::Stream(_, id, _)
            | LocationKey::Copies(_, id) => Some(id),
            LocationKey::Allocations(_, device) | LocationKey::Other(_, _, device) => device,
        }
    }
}

/// Names the places of one process, once all are known.
pub struct Namer<'a> {
    process: &'a Process,
    options: &'a Options,
    queues: BTreeSet<Option<QueueId>>,
}

impl<'a> Namer<'a> {
    pub fn new(process: &'a Process, options: &'a Options, locations: &[LocationKey]) -> Namer<'a> {
        let queue = |place: &LocationKey| match *place {
            LocationKey::Queue(_, _, queue) => Some(queue),
            _ => None,
        };
        Namer { process, options, queues: locations.iter().filter_map(queue).collect() }
    }

    pub fn name(&self, place: LocationKey, lane: u32) -> String {
        match lane {
            0 => self.first_lane(place),
            OVERFLOW_LANE => format!("{}, Overflow", self.first_lane(place)),
            _ => format!("{}, Lane {}", self.first_lane(place), lane + 1),
        }
    }

    fn first_lane(&self, place: LocationKey) -> String {
        let agent = self.agent(place.device());
        let direct = self.options.layout == Layout::Rocprofv3;
        match place {
            LocationKey::Thread(id) => {
                with_given_name(format!("Thread {id}"), self.process.thread_names.get(&id))
            }
            LocationKey::Ranges(id) => format!("Thread {id}, Ranges"),
            LocationKey::Queue(id, _, queue) => {
                let number = self.queues.range(..queue).count();
                format!("Thread {id}, Compute on {agent}, Queue {number}")
            }
            LocationKey::Stream(id, _, stream) => {
                format!("Thread {id}, Compute on {agent}, Stream {stream}")
            }
            LocationKey::Copies(id, _) => format!("Thread {id}, Copy to {agent}"),
            LocationKey::Allocations(id, _) | LocationKey::Frees(id) if direct => {
                format!("Thread {id}, Memory Operation at {agent}")
            }
            LocationKey::Allocations(id, _) => format!("Thread {id}, Memory Allocate at {agent}"),
            LocationKey::Frees(id) => format!("Thread {id}, Memory Deallocate (Free)"),
            LocationKey::Other(id, what, _) => format!("Thread {id}, {what} on {agent}"),
        }
    }

    fn agent(&self, device: Option<DeviceId>) -> String {
        let Some(device) = device else { return "UNK 0".into() };
        let (label, index) = self.options.agent_index.of(self.process, device);
        format!("{} {label}-{index}", device_type(self.process, device))
    }
}
