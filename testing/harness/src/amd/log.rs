//! What the simulated GPUs did. Times are nanoseconds of `CLOCK_BOOTTIME`.

use std::fs;
use std::path::Path;

use serde::Deserialize;

/// A kernel that ran to its end.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Dispatch {
    #[serde(skip)]
    pub pid: u32,
    /// The GPU's KFD node: one more than its HIP device number.
    pub node: u32,
    /// The hardware queue, numbered in its process in order of creation.
    pub queue: u32,
    pub start: u64,
    pub end: u64,
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub private_segment: u32,
    pub group_segment: u32,
    pub kernel_object: u64,
    /// The value of its completion signal, if it has one, before it takes one from that.
    pub signal: Option<i64>,
    internal: bool,
}

/// A copy by the copy engine. HIP makes some copies with a kernel or the CPU instead.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Transfer {
    #[serde(skip)]
    pub pid: u32,
    /// The KFD node of the GPU whose engine made the copy.
    pub node: u32,
    pub queue: u32,
    pub start: u64,
    pub end: u64,
    pub bytes: u64,
    /// As the GPU sees it. For pageable memory, that is not the program's address.
    pub source: u64,
    pub destination: u64,
}

/// A queue's request for scratch memory, until the GPU saw the runtime's answer.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Scratch {
    pub node: u32,
    pub start: u64,
    pub end: u64,
    pub is_given_back: bool,
}

/// An event that the driver raised.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Paging {
    pub node: u32,
    pub start: u64,
    pub end: u64,
    /// `Migration`, `Fault`, `QueueEviction` or `Unmap`.
    pub action: String,
    /// Of the pages that it was all about.
    pub address: u64,
    pub bytes: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Entry {
    Dispatch(Dispatch),
    Transfer(Transfer),
    Scratch(Scratch),
    Paging(Paging),
}

/// The work of every process that ran on a [`Sim`](super::Sim), each list in order of start.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Kernels that a profiler can see: the program's, and those with which HIP fills and copies.
    pub dispatches: Vec<Dispatch>,
    /// Kernels on queues that the HSA runtime keeps to itself.
    pub internal_dispatches: Vec<Dispatch>,
    pub transfers: Vec<Transfer>,
    pub scratch: Vec<Scratch>,
    pub paging: Vec<Paging>,
}

impl Log {
    pub(super) fn read(folder: &Path) -> Self {
        let mut log = Self::default();
        for file in fs::read_dir(folder).expect("the log folder exists") {
            let path = file.expect("the log folder is readable").path();
            let pid = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            let text = fs::read_to_string(&path).expect("a log is text");
            // A process that is still running may be in the middle of a line.
            for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
                log.add(pid.expect("a log is named by its pid"), line);
            }
        }
        log.dispatches.sort_by_key(|dispatch| dispatch.start);
        log.internal_dispatches.sort_by_key(|dispatch| dispatch.start);
        log.transfers.sort_by_key(|transfer| transfer.start);
        log.scratch.sort_by_key(|scratch| scratch.start);
        log.paging.sort_by_key(|paging| paging.start);
        log
    }

    fn add(&mut self, pid: u32, line: &str) {
        match serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line}")) {
            Entry::Dispatch(entry) if entry.internal => {
                self.internal_dispatches.push(Dispatch { pid, ..entry });
            }
            Entry::Dispatch(entry) => self.dispatches.push(Dispatch { pid, ..entry }),
            Entry::Transfer(entry) => self.transfers.push(Transfer { pid, ..entry }),
            Entry::Scratch(entry) => self.scratch.push(entry),
            Entry::Paging(entry) => self.paging.push(entry),
        }
    }
}
