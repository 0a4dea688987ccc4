//! Which track an event belongs on, and what that is called.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wavetap_model::{
    Api, Counter, CounterId, DeviceId, Event, Instance, MarkerShape, Process, QueueId, StreamId,
    Tid,
};

use crate::timeline::{device_type, program, with_given_name};
use crate::{AgentIndex, Layout, Options};

/// A track of one process. Thread 0 stands for one that is not known.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Thread(Tid),
    /// Start and stop ranges. On their thread's track they would push aside the calls that
    /// straddle their ends.
    Ranges(Tid),
    /// Python's frames, which need not nest with ranges either.
    Python(Tid),
    Stream(StreamId),
    Queue(DeviceId, Option<QueueId>),
    Copies(DeviceId, Tid),
    Allocations(Tid),
    GraphLaunches(Option<DeviceId>),
    Barriers(Option<DeviceId>),
    Paging(Option<DeviceId>),
    /// This and the rest are counters.
    CopyBytes(DeviceId),
    Allocated(Option<DeviceId>),
    Scratch(Option<DeviceId>),
    KernelCounter(DeviceId, CounterId),
    Reading(Option<DeviceId>, CounterId, Instance),
}

impl Place {
    /// Where the event's slice goes, if it has one.
    #[inline]
    pub fn of(event: &Event, group_by_queue: bool) -> Option<Place> {
        let stream = |id: Option<StreamId>| id.filter(|_| !group_by_queue).map(Place::Stream);
        Some(match event {
            Event::Marker(marker) if marker.shape == MarkerShape::ProcessRange => {
                Place::Ranges(marker.thread)
            }
            Event::Marker(marker) => Place::Thread(marker.thread),
            Event::Call(call) if call.api == Api::Python => Place::Python(call.thread),
            Event::Call(call) => Place::Thread(call.thread),
            Event::Kernel(kernel) => {
                stream(kernel.stream).unwrap_or(Place::Queue(kernel.device, kernel.queue))
            }
            Event::Transfer(copy) => stream(copy.stream)
                .unwrap_or(Place::Copies(copy.to.device, copy.origin.thread.unwrap_or_default())),
            Event::Allocation(memory) => {
                Place::Allocations(memory.origin.thread.unwrap_or_default())
            }
            Event::GraphLaunch(launch) => Place::GraphLaunches(launch.device),
            Event::Barrier(barrier) => Place::Barriers(barrier.device),
            Event::Paging(paging) => Place::Paging(paging.device),
            Event::Graph(_) | Event::Reading(_) | Event::Sample(_) => return None,
        })
    }

    fn thread(self) -> Option<Tid> {
        match self {
            Place::Thread(thread)
            | Place::Ranges(thread)
            | Place::Python(thread)
            | Place::Copies(_, thread)
            | Place::Allocations(thread) => Some(thread),
            _ => None,
        }
    }
}

/// Names the places of one process, once all are known.
pub struct Namer<'a> {
    process: &'a Process,
    options: &'a Options,
    counters: &'a BTreeMap<CounterId, Arc<Counter>>,
    /// All but the main one, in order.
    threads: Vec<Tid>,
    queues: BTreeSet<(DeviceId, Option<QueueId>)>,
}

impl<'a> Namer<'a> {
    pub fn new(
        process: &'a Process,
        options: &'a Options,
        counters: &'a BTreeMap<CounterId, Arc<Counter>>,
        places: impl Iterator<Item = Place>,
    ) -> Namer<'a> {
        let (mut threads, mut queues) = (BTreeSet::new(), BTreeSet::new());
        for place in places {
            threads.extend(place.thread().filter(|thread| ![0, process.pid].contains(&thread.0)));
            if let Place::Queue(device, queue) = place {
                queues.insert((device, queue));
            }
        }
        Namer { process, options, counters, threads: Vec::from_iter(threads), queues }
    }

    pub fn name(&self, place: Place) -> String {
        let process = self.process;
        match place {
            Place::Thread(id) => with_given_name(self.thread(id), process.thread_names.get(&id)),
            Place::Ranges(_) => "RANGES".into(),
            Place::Python(_) => "PYTHON".into(),
            Place::Stream(id) => {
                with_given_name(format!("STREAM [{id}]"), process.stream_names.get(&id))
            }
            Place::Queue(device, queue) => {
                let number = self.queues.range((device, None)..(device, queue)).count();
                let kind = device_type(process, device);
                format!("COMPUTE {} QUEUE [{number}] {kind}", self.agent(device))
            }
            Place::Copies(device, thread) => {
                let (_, index) = AgentIndex::Relative.of(process, device);
                let (number, kind) = (self.thread_number(thread), device_type(process, device));
                format!("COPY to AGENT [{index}] THREAD [{number}] ({kind})")
            }
            Place::Allocations(thread) => {
                format!("MEMORY OPERATIONS THREAD [{}]", self.thread_number(thread))
            }
            Place::GraphLaunches(device) => self.of_device("GRAPH LAUNCHES", "on", device),
            Place::Barriers(device) => self.of_device("HIP EVENTS", "on", device),
            Place::Paging(device) => self.of_device("KFD EVENTS", "on", device),
            Place::CopyBytes(device) => self.of_device("COPY BYTES", "to", Some(device)),
            Place::Allocated(device) => self.of_device("ALLOCATE BYTES", "on", device),
            Place::Scratch(device) => self.of_device("SCRATCH MEMORY", "on", device),
            Place::KernelCounter(device, counter) => {
                format!("{} PMC {}", self.agent(device), self.counters[&counter].name)
            }
            Place::Reading(device, counter, instance) => {
                self.of_device(&reading(&self.counters[&counter], instance), "on", device)
            }
        }
    }

    fn thread(&self, id: Tid) -> String {
        if id.0 == self.process.pid {
            return program(self.process).rsplit('/').next().unwrap_or_default().into();
        }
        match self.options.layout {
            Layout::Rocprofv3 => format!("THREAD {} ({id})", self.thread_number(id)),
            Layout::Rocpd | Layout::Native => format!("THREAD {}", self.thread_number(id)),
        }
    }

    fn thread_number(&self, id: Tid) -> String {
        match self.threads.binary_search(&id) {
            Ok(position) => (position + 1).to_string(),
            Err(_) if id.0 == self.process.pid => "0".into(),
            Err(_) => "?".into(),
        }
    }

    fn agent(&self, device: DeviceId) -> String {
        let (label, index) = self.options.agent_index.of(self.process, device);
        format!("{label} [{index}]")
    }

    fn of_device(&self, what: &str, preposition: &str, device: Option<DeviceId>) -> String {
        let Some(id) = device else { return what.into() };
        format!("{what} {preposition} {} ({})", self.agent(id), device_type(self.process, id))
    }
}

fn reading(counter: &Counter, Instance { xcc, shader_engine, index }: Instance) -> String {
    let parts = [("XCC", xcc), ("SE", shader_engine), ("INSTANCE", index)];
    let known = parts.iter().filter_map(|&(part, number)| Some(format!(" {part} [{}]", number?)));
    known.fold(counter.name.to_string(), |name, part| name + &part)
}
