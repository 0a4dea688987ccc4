//! The names of the slices and series that say what the host's threads and the GPUs themselves were
//! doing. A reader of another tool's files uses them too, so that the same answers can be given.

/// A thread's states follow one another on this track. Each slice has one of the three names below.
pub const STATE_TRACK: &str = "state";
pub const RUNNING: &str = "running";
pub const RUNNABLE: &str = "waiting for a processor";
pub const BLOCKED: &str = "blocked";

/// Samples of a thread's stack follow one another on this track. Each lasts for the time that it
/// stands for, and is named after its innermost function. Python's frames are those with lines.
pub const STACK_TRACK: &str = "stack";

/// The attributes that a sample may have.
pub mod attribute {
    /// Text: the system call that the thread was blocked in, [`GIL`](super::GIL) or
    /// [`PAGE_FAULT`](super::PAGE_FAULT). A thread that was not blocked has none.
    pub const BLOCKED_IN: &str = "blocked_in";
    /// Text: the path of the file that the system call was about.
    pub const FILE: &str = "file";
    /// An integer: the thread that held the GIL, if this one held it or waited for it.
    pub const GIL_HOLDER: &str = "gil_holder";
    /// An integer: how many bytes the thread read and wrote meanwhile.
    pub const IO_BYTES: &str = "io_bytes";
    /// An integer: the thread's pid, if it belongs to a process of the job that recorded nothing.
    pub const PID: &str = "pid";
    /// A flag: that process descends from the one that has the sample, as a loader's worker does.
    pub const IS_WORKER: &str = "is_worker";
}

pub const GIL: &str = "GIL";
pub const PAGE_FAULT: &str = "page fault";

/// The track of a thread's garbage collections, which are named `generation N`.
pub const COLLECTION_TRACK: &str = "garbage collection";

/// The track of the stretches in which a GPU's clock was held down. Each is named after its reasons.
pub const THROTTLING_TRACK: &str = "throttling";
pub const POWER_LIMIT: &str = "power limit";
pub const TEMPERATURE_LIMIT: &str = "temperature";
pub const HARDWARE_SLOWDOWN: &str = "hardware slowdown";

/// The [block](crate::Counter::block) of every [`Series`].
pub const REPORTER: &str = "Monitor";

/// The series that are read from outside the program. All but the last are a GPU's.
///
/// A sensor's value lasts until its next reading. The value of each of the [`Series::METRICS`] is the
/// mean since the reading before, and it has none if that time was not sampled.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum Series {
    Clock,
    MemoryClock,
    Power,
    Energy,
    Temperature,
    MemoryUsed,
    Busy,
    SmActive,
    TensorActive,
    MemoryRead,
    MemoryWrite,
    CpuThrottled,
}

const TEXTS: [(Series, [&str; 3]); 12] = [
    (Series::Clock, ["gpu_clock", "MHz", "The clock of the compute units."]),
    (Series::MemoryClock, ["memory_clock", "MHz", "The clock of the GPU's memory."]),
    (Series::Power, ["power", "W", "The power that the GPU draws."]),
    (Series::Energy, ["energy", "J", "The energy that the GPU has used since its first reading."]),
    (Series::Temperature, ["temperature", "°C", "The temperature of the chip."]),
    (Series::MemoryUsed, ["memory_used", "bytes", "The GPU's memory that all processes hold."]),
    (Series::Busy, ["gpu_busy", "%", "The part of the time in which the GPU had any work."]),
    (Series::SmActive, ["sm_active", "%", "The part of the SMs' cycles in which they had warps."]),
    (Series::TensorActive, ["tensor_active", "%", "The part of the tensor cores' cycles in use."]),
    (Series::MemoryRead, ["memory_read", "bytes/s", "The rate of reading the GPU's memory."]),
    (Series::MemoryWrite, ["memory_write", "bytes/s", "The rate of writing the GPU's memory."]),
    (
        Series::CpuThrottled,
        ["cpu_throttled", "s", "How long its cgroup's quota has held the process back so far."],
    ),
];

impl Series {
    /// Those that come from sampling the GPU's counters.
    pub const METRICS: [Series; 4] =
        [Series::SmActive, Series::TensorActive, Series::MemoryRead, Series::MemoryWrite];

    /// Its counter's name, unit and description.
    pub fn texts(self) -> [&'static str; 3] {
        TEXTS[self as usize].1
    }

    pub fn of(counter: &crate::Counter) -> Option<Series> {
        let is_it = |(_, [name, ..]): &&(Series, [&str; 3])| **name == *counter.name;
        TEXTS.iter().find(is_it).filter(|_| counter.block == REPORTER).map(|it| it.0)
    }

    /// Whether its readings are means since the one before.
    pub fn is_mean(counter: &crate::Counter) -> bool {
        Series::of(counter).is_some_and(|it| Series::METRICS.contains(&it))
    }

    /// For a reader that makes its own counters.
    pub fn counter(self, id: crate::CounterId) -> crate::Counter {
        let [name, unit, description] = self.texts();
        crate::Counter {
            unit: unit.into(),
            description: description.into(),
            block: REPORTER.into(),
            ..crate::Counter::named(id, name)
        }
    }
}
