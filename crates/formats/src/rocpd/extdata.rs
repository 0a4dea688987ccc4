//! What rocpd has no column for, which goes into `extdata` as JSON.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wavetap_model::{Collective, Ending, Owner, Process, Rank};

/// An event's. `message` and `kfd` are rocprofv3's, and the rest are ours.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Extdata<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<Cow<'a, str>>,
    /// The ids of a marker's first and last row in `rocpd_arg`, which has no index by event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arg_ids: Option<[u64; 2]>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The call is into NVIDIA's library, though its name does not show that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nvidia: bool,
    /// The call was made by another that has the same `stack_id`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nested: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream_id: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collective: Option<Box<StoredCollective<'a>>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub untimed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub src_pageable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dst_pageable: Option<bool>,
    /// Of a free, or of a reading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freed_bytes: Option<u64>,
    /// Of a reading whose kernel has no row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatch_id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kfd: Option<Box<Value>>,
    /// Of a reading that is a thread's or the host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slice: Option<Box<StoredSlice<'a>>>,
}

/// The category of the regions that are slices.
pub const SLICE: &str = "WAVETAP_SLICE";

/// What a slice has besides its name and times.
#[derive(Serialize, Deserialize)]
pub struct StoredSlice<'a> {
    pub track: Cow<'a, str>,
    pub owner: Owner,
    pub attributes: Map<String, Value>,
    /// The id of the row of `rocpd_string` that has its stack, as a JSON list of frames.
    pub stack_id: Option<u64>,
}

impl Extdata<'_> {
    /// Other producers may store anything here, and what is not ours to read is ignored.
    #[inline]
    pub fn parse(text: &str) -> Extdata<'static> {
        match text {
            "" | "{}" => Extdata::default(),
            _ => serde_json::from_str(text).unwrap_or_default(),
        }
    }
}

/// A [`Collective`] as `extdata` has it.
#[derive(Serialize, Deserialize)]
pub struct StoredCollective<'a> {
    operation: Cow<'a, str>,
    communicator: u64,
    sequence: Option<u64>,
    bytes: Option<u64>,
    rank: Option<u32>,
    ranks: Option<u32>,
}

impl<'a> From<&'a Collective> for StoredCollective<'a> {
    fn from(collective: &'a Collective) -> Self {
        let Collective { ref operation, communicator, sequence, bytes, rank, ranks } = *collective;
        let operation = operation.as_str().into();
        StoredCollective { operation, communicator, sequence, bytes, rank, ranks }
    }
}

impl From<StoredCollective<'_>> for Collective {
    fn from(stored: StoredCollective) -> Self {
        let StoredCollective { operation, communicator, sequence, bytes, rank, ranks } = stored;
        Collective { operation: operation.into(), communicator, sequence, bytes, rank, ranks }
    }
}

/// A process's, under the key `wavetap`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessNotes {
    arguments: Vec<String>,
    boot_id: String,
    wall_offset: Option<i64>,
    wall_error: Option<u64>,
    exec_count: u32,
    rank: Option<u32>,
    ranks: Option<u32>,
    #[serde(with = "StoredEnding")]
    ending: Ending,
    runtimes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Ending", rename_all = "snake_case")]
enum StoredEnding {
    Unrecorded,
    NotSeen,
    Exited(i32),
    Signalled(i32),
    Exec,
    Gone,
}

impl ProcessNotes {
    pub fn of(process: &Process) -> ProcessNotes {
        ProcessNotes {
            arguments: process.command.clone(),
            boot_id: process.host.boot_id.clone(),
            wall_offset: process.host.wall_offset,
            wall_error: process.host.wall_error,
            exec_count: process.exec_count,
            rank: process.rank.map(|rank| rank.index),
            ranks: process.rank.and_then(|rank| rank.size),
            ending: process.ending,
            runtimes: process.runtimes.clone(),
        }
    }

    pub fn apply(self, process: &mut Process) {
        process.command = self.arguments;
        process.host.boot_id = self.boot_id;
        process.host.wall_offset = self.wall_offset;
        process.host.wall_error = self.wall_error;
        process.exec_count = self.exec_count;
        process.rank = self.rank.map(|index| Rank { index, size: self.ranks }).or(process.rank);
        process.ending = self.ending;
        process.runtimes = self.runtimes;
    }
}
