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
pub enum Place {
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

impl Place {
    pub fn of(event: &Event) -> Option<Place> {
        let by = |origin: Origin| origin.thread.unwrap_or_default();
        Some(match event {
            Event::Marker(marker) if marker.shape == MarkerShape::ProcessRange => {
                Place::Ranges(marker.thread)
            }
            Event::Marker(marker) => Place::Thread(marker.thread),
            Event::Call(call) => Place::Thread(call.thread),
            Event::Kernel(kernel) => match (kernel.queue, kernel.stream) {
                (None, Some(stream)) => Place::Stream(by(kernel.origin), kernel.device, stream),
                (queue, _) => Place::Queue(by(kernel.origin), kernel.device, queue),
            },
            Event::Transfer(copy) => Place::Copies(by(copy.origin), copy.to.device),
            Event::Allocation(memory) => match memory.action {
                action if action.is_scratch() => {
                    Place::Other(by(memory.origin), "Scratch Memory", memory.device)
                }
                action if action.takes() => Place::Allocations(by(memory.origin), memory.device),
                _ => Place::Frees(by(memory.origin)),
            },
            Event::GraphLaunch(launch) => {
                Place::Other(by(launch.origin), "Graph Launch", launch.device)
            }
            Event::Barrier(barrier) => {
                Place::Other(by(barrier.origin), "HIP Event", barrier.device)
            }
            Event::Paging(paging) => {
                Place::Other(paging.thread.unwrap_or_default(), "KFD Event", paging.device)
            }
            Event::Graph(_) | Event::Reading(_) | Event::Sample(_) | Event::Slice(_) => {
                return None;
            }
        })
    }

    pub fn is_thread(self) -> bool {
        matches!(self, Place::Thread(_) | Place::Ranges(_))
    }

    pub fn device(self) -> Option<DeviceId> {
        match self {
            Place::Thread(_) | Place::Ranges(_) | Place::Frees(_) => None,
            Place::Queue(_, id, _) | Place::Stream(_, id, _) | Place::Copies(_, id) => Some(id),
            Place::Allocations(_, device) | Place::Other(_, _, device) => device,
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
    pub fn new(process: &'a Process, options: &'a Options, places: &[Place]) -> Namer<'a> {
        let queue = |place: &Place| match *place {
            Place::Queue(_, _, queue) => Some(queue),
            _ => None,
        };
        Namer { process, options, queues: places.iter().filter_map(queue).collect() }
    }

    pub fn name(&self, place: Place, lane: u32) -> String {
        match lane {
            0 => self.first_lane(place),
            OVERFLOW_LANE => format!("{}, Overflow", self.first_lane(place)),
            _ => format!("{}, Lane {}", self.first_lane(place), lane + 1),
        }
    }

    fn first_lane(&self, place: Place) -> String {
        let agent = self.agent(place.device());
        let direct = self.options.layout == Layout::Rocprofv3;
        match place {
            Place::Thread(id) => {
                with_given_name(format!("Thread {id}"), self.process.thread_names.get(&id))
            }
            Place::Ranges(id) => format!("Thread {id}, Ranges"),
            Place::Queue(id, _, queue) => {
                let number = self.queues.range(..queue).count();
                format!("Thread {id}, Compute on {agent}, Queue {number}")
            }
            Place::Stream(id, _, stream) => {
                format!("Thread {id}, Compute on {agent}, Stream {stream}")
            }
            Place::Copies(id, _) => format!("Thread {id}, Copy to {agent}"),
            Place::Allocations(id, _) | Place::Frees(id) if direct => {
                format!("Thread {id}, Memory Operation at {agent}")
            }
            Place::Allocations(id, _) => format!("Thread {id}, Memory Allocate at {agent}"),
            Place::Frees(id) => format!("Thread {id}, Memory Deallocate (Free)"),
            Place::Other(id, what, _) => format!("Thread {id}, {what} on {agent}"),
        }
    }

    fn agent(&self, device: Option<DeviceId>) -> String {
        let Some(device) = device else { return "UNK 0".into() };
        let (label, index) = self.options.agent_index.of(self.process, device);
        format!("{} {label}-{index}", device_type(self.process, device))
    }
}
