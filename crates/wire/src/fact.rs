//! What a process says of itself, now and then.

use serde::{Deserialize, Serialize};

use crate::counters::Group;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fact {
    /// The arguments, with secrets masked.
    Command(Vec<String>),
    /// Allowed variables. A later list replaces an earlier one.
    Environment(Vec<(String, String)>),
    /// A GPU library is being traced.
    Runtime(String),
    /// Why the process records less than was asked for.
    Warning(String),
    Device(Device),
    CodeObject(CodeObject),
    Domain {
        scope: u16,
        name: String,
    },
    ThreadName {
        thread: u32,
        name: String,
    },
    DeviceName {
        device: u32,
        name: String,
    },
    /// A name for the GPU with this [`Device::ordinal`], which may not be known yet.
    OrdinalName {
        ordinal: u32,
        name: String,
    },
    StreamName {
        stream: u32,
        name: String,
    },
    /// All GPU work that was submitted and had finished by this time has been written.
    Watermark(u64),
    /// The process is exiting, and no GPU work is left to write.
    Collected,
    /// What the values with this [number](crate::counters::Counted::group) are.
    Counters {
        number: u32,
        group: Group,
    },
    /// From this time, or a little before, no thread's work is recorded.
    Paused(u64),
    Resumed(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub id: u32,
    pub is_gpu: bool,
    /// Its number in HIP or CUDA, if the program can see it.
    pub ordinal: Option<u32>,
    pub name: String,
    pub vendor: String,
    pub product: String,
    pub model: String,
    pub properties: Vec<(String, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeObject {
    pub id: u32,
    pub device: u32,
    pub uri: String,
    pub load_base: u64,
    pub load_size: u64,
    pub load_delta: i64,
    /// The address and size of the host memory that it came from.
    pub memory: Option<(u64, u64)>,
}
