//! The tracks of a process, and what they are called.

use wavetap_model::{DeviceId, DeviceKind, Process, QueueId, StreamId, Tid};

use crate::names::clipped;

/// In the order of the page: the GPUs, and then the threads.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Device(DeviceId, Channel),
    Paging,
    Thread(Tid, Layer),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Channel {
    Stream(StreamId),
    Queue(QueueId),
    Unknown,
}

/// A thread has a track for each, so that calls keep to one row however deep they were made.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Layer {
    Calls,
    Ranges,
    Operators,
    Python,
}

impl Place {
    pub fn of_work(device: DeviceId, stream: Option<StreamId>, queue: Option<QueueId>) -> Place {
        let channel = stream.map(Channel::Stream).or(queue.map(Channel::Queue));
        Place::Device(device, channel.unwrap_or(Channel::Unknown))
    }

    pub fn is_thread(self) -> bool {
        matches!(self, Place::Thread(..))
    }

    /// The device or the thread.
    pub fn owner(self, process: &Process) -> String {
        match self {
            Place::Device(id, _) => match process.device(id) {
                Some(cpu) if cpu.kind == DeviceKind::Cpu => format!("CPU {}", cpu.kind_index),
                gpu => format!("GPU {}", gpu.map_or(id.0, |gpu| gpu.kind_index)),
            },
            Place::Paging => "Driver".into(),
            Place::Thread(id, _) => named(format!("Thread {id}"), process.thread_names.get(&id)),
        }
    }

    /// Which of its owner's tracks it is.
    pub fn name(self, process: &Process) -> String {
        match self {
            Place::Device(_, Channel::Stream(id)) => {
                named(format!("Stream {id}"), process.stream_names.get(&id))
            }
            Place::Device(_, Channel::Queue(id)) => format!("Queue {id}"),
            Place::Device(_, Channel::Unknown) => "No stream".into(),
            Place::Paging => "Paging".into(),
            Place::Thread(_, Layer::Calls) => "Calls".into(),
            Place::Thread(_, Layer::Ranges) => "Ranges".into(),
            Place::Thread(_, Layer::Operators) => "Operators".into(),
            Place::Thread(_, Layer::Python) => "Python".into(),
        }
    }
}

fn named(base: String, given: Option<&String>) -> String {
    given.map(|given| format!("{base}: {}", clipped(given))).unwrap_or(base)
}
