//! Which track an event belongs on, and what that is called.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wavetap_model::{
    Api, Counter, CounterId, DeviceId, Event, Instance, MarkerShape, Name, Owner, Process, QueueId,
    StreamId, Tid,
};

use crate::timeline::{device_type, program, with_given_name};
use crate::{AgentIndex, Layout, Options};

/// A track of one process. Thread 0 stands for one that is not known.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TrackKey {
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
    /// The number is the track's position among the process's names for slices' tracks.
    Slices(Owner, usize),
    /// This and the rest are counters.
    CopyBytes(DeviceId),
    Allocated(Option<DeviceId>),
    Scratch(Option<DeviceId>),
    KernelCounter(DeviceId, CounterId),
    Reading(Owner, CounterId, Instance),
}

impl TrackKey {
    /// Where the slice of an event that has an [`Activity`](wavetap_analysis::Activity) goes.
    #[inline]
    pub fn of(event: &Event, group_by_queue: bool) -> Option<TrackKey> {
        let stream = |id: Option<StreamId>| id.filter(|_| !group_by_queue).map(TrackKey::Stream);
        Some(match event {
            Event::Marker(marker) if marker.shape == MarkerShape::ProcessRange => {
                TrackKey::Ranges(marker.thread)
            }
            Event::Marker(marker) => TrackKey::Thread(marker.thread),
            Event::Call(call) if call.api == Api::Python => TrackKey::Python(call.thread),
            Event::Call(call) => TrackKey::Thread(call.thread),
            Event::Kernel(kernel) => {
                stream(kernel.stream).unwrap_or(TrackKey::Queue(kernel.device, kernel.queue))
            }
            Event::Transfer(copy) => stream(copy.stream).unwrap_or(TrackKey::Copies(
                copy.to.device,
                copy.origin.thread.unwrap_or_default(),
            )),
            Event::Allocation(memory) => {
                TrackKey::Allocations(memory.origin.thread.unwrap_or_default())
            }
            Event::GraphLaunch(launch) => TrackKey::GraphLaunches(launch.device),
            Event::Barrier(barrier) => TrackKey::Barriers(barrier.device),
            Event::Paging(paging) => TrackKey::Paging(paging.device),
            Event::Graph(_) | Event::Reading(_) | Event::Sample(_) | Event::Slice(_) => {
                return None;
            }
        })
    }

    /// The thread whose track this one is drawn under.
    pub fn parent_thread(self) -> Option<Tid> {
        match self {
            TrackKey::Ranges(thread)
            | TrackKey::Python(thread)
            | TrackKey::Slices(Owner::Thread(thread), _) => Some(thread),
            _ => None,
        }
    }

    fn thread(self) -> Option<Tid> {
        match self {
            TrackKey::Thread(thread)
            | TrackKey::Copies(_, thread)
            | TrackKey::Allocations(thread) => Some(thread),
            _ => self.parent_thread(),
        }
    }
}

/// Names the keys of one process, once all are known.
pub struct Namer<'a> {
    process: &'a Process,
    options: &'a Options,
    counters: &'a BTreeMap<CounterId, Arc<Counter>>,
    slice_tracks: &'a [Name],
    /// All but the main one, in order.
    threads: Vec<Tid>,
    queues: BTreeSet<(DeviceId, Option<QueueId>)>,
}

impl<'a> Namer<'a> {
    pub fn new(
        process: &'a Process,
        options: &'a Options,
        counters: &'a BTreeMap<CounterId, Arc<Counter>>,
        slice_tracks: &'a [Name],
        keys: impl Iterator<Item = TrackKey>,
    ) -> Namer<'a> {
        let mut threads = BTreeSet::new();
        let mut queues = BTreeSet::new();
        for key in keys {
            threads.extend(key.thread().filter(|thread| ![0, process.pid].contains(&thread.0)));
            if let TrackKey::Queue(device, queue) = key {
                queues.insert((device, queue));
            }
        }
        Namer { process, options, counters, slice_tracks, threads: Vec::from_iter(threads), queues }
    }

    pub fn name(&self, key: TrackKey) -> String {
        let process = self.process;
        match key {
            TrackKey::Thread(id) => with_given_name(self.thread(id), process.thread_names.get(&id)),
            TrackKey::Ranges(id) => self.of_thread("RANGES", id),
            TrackKey::Python(id) => self.of_thread("PYTHON", id),
            TrackKey::Stream(id) => {
                with_given_name(format!("STREAM [{id}]"), process.stream_names.get(&id))
            }
            TrackKey::Queue(device, queue) => {
                let number = self.queues.range((device, None)..(device, queue)).count();
                let kind = device_type(process, device);
                format!("COMPUTE {} QUEUE [{number}] {kind}", self.agent(device))
            }
            TrackKey::Copies(device, thread) => {
                let (_, index) = AgentIndex::Relative.of(process, device);
                let number = self.thread_number(thread);
                let kind = device_type(process, device);
                format!("COPY to AGENT [{index}] THREAD [{number}] ({kind})")
            }
            TrackKey::Allocations(thread) => {
                format!("MEMORY OPERATIONS THREAD [{}]", self.thread_number(thread))
            }
            TrackKey::GraphLaunches(device) => self.of_device("GRAPH LAUNCHES", "on", device),
            TrackKey::Barriers(device) => self.of_device("HIP EVENTS", "on", device),
            TrackKey::Paging(device) => self.of_device("KFD EVENTS", "on", device),
            TrackKey::CopyBytes(device) => self.of_device("COPY BYTES", "to", Some(device)),
            TrackKey::Allocated(device) => self.of_device("ALLOCATE BYTES", "on", device),
            TrackKey::Scratch(device) => self.of_device("SCRATCH MEMORY", "on", device),
            TrackKey::KernelCounter(device, counter) => {
                format!("{} PMC {}", self.agent(device), self.counters[&counter].name)
            }
            TrackKey::Reading(owner, counter, instance) => {
                let name = owner.qualify(&reading(&self.counters[&counter], instance));
                self.of_device(&name, "on", owner.device())
            }
            TrackKey::Slices(Owner::Thread(id), track) => {
                self.of_thread(&self.slice_tracks[track], id)
            }
            TrackKey::Slices(owner, track) => {
                self.of_device(&owner.qualify(&self.slice_tracks[track]), "on", owner.device())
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

    /// A track that is not drawn under its thread has to name it.
    fn of_thread(&self, what: &str, id: Tid) -> String {
        match self.options.layout {
            Layout::Native => what.into(),
            Layout::Rocprofv3 | Layout::Rocpd => {
                format!("{what} THREAD [{}]", self.thread_number(id))
            }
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
