//! Numbers that change over time.
//!
//! A series is all the readings of one [`Counter`](crate::Counter) that have the same owner and
//! instance. Every writer stores any series, so a new one needs only a producer and a consumer.

use serde::{Deserialize, Serialize};

use crate::{CounterValue, DeviceId, Tid, Time};

/// What a series, or a track of [slices](crate::Slice), describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Process,
    Thread(Tid),
    Device(DeviceId),
    /// The machine that the process ran on.
    Host,
}

impl Owner {
    pub fn thread(self) -> Option<Tid> {
        if let Owner::Thread(thread) = self { Some(thread) } else { None }
    }

    pub fn device(self) -> Option<DeviceId> {
        if let Owner::Device(device) = self { Some(device) } else { None }
    }

    /// For a source that has only these two columns.
    pub fn of(device: Option<DeviceId>, thread: Option<Tid>) -> Owner {
        device.map(Owner::Device).or(thread.map(Owner::Thread)).unwrap_or(Owner::Process)
    }

    /// `name`, with the thread or the host after it. This is for lists that show only devices.
    pub fn qualify(self, name: &str) -> String {
        match self {
            Owner::Thread(thread) => format!("{name} [thread {thread}]"),
            Owner::Host => format!("{name} [host]"),
            Owner::Process | Owner::Device(_) => name.into(),
        }
    }
}

/// The value of a series at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub time: Time,
    pub owner: Owner,
    /// The [kernel](crate::Kernel::dispatch) that was running.
    pub dispatch: Option<u64>,
    pub value: CounterValue,
}
