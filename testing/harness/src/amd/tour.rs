//! What the `tour` workload says that it did: a truth that owes nothing to a profiler.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Launch {
    /// As written in the source, without parameters: `plain`, `scale<float, 4>`.
    pub kernel: String,
    pub device: u32,
    /// `null`, or a label that no other stream has.
    pub stream: String,
    pub thread: u32,
    /// In blocks. No two launches have the same, but for those of one graph node.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_lds: u32,
    /// Whether `hipGraphLaunch` launched it.
    pub in_graph: bool,
}

impl Launch {
    /// The grid as the GPU gets it.
    pub fn work_items(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.grid[axis] * self.block[axis])
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Memcpy {
    /// No two copies have the same size.
    pub bytes: u64,
    pub direction: Direction,
    pub device: u32,
    pub stream: String,
    pub thread: u32,
    pub pinned: bool,
    /// Whether it was `hipMemcpyAsync` rather than `hipMemcpy`.
    pub asynchronous: bool,
}

/// What `hipEventElapsedTime` gave for two events about one launch.
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Timing {
    /// That launch's grid.
    pub grid: [u32; 3],
    pub milliseconds: f64,
    /// Whether the events were given to `hipExtLaunchKernel`, rather than recorded before and after
    /// the launch. ROCm 6.3.3 then times the kernel alone, and 7.2 a little more.
    pub attached: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Launch(Launch),
    Copy(Memcpy),
    Timing(Timing),
    Intact(bool),
}

/// Each list is in the order printed, which within a thread is the order of the calls.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub launches: Vec<Launch>,
    pub copies: Vec<Memcpy>,
    pub timings: Vec<Timing>,
    /// For each pair of copies, to the device and back, whether the data returned.
    pub intact: Vec<bool>,
}

impl Report {
    /// Reads the tour's standard output. Lines that are not JSON objects are someone else's.
    pub fn parse(stdout: &[u8]) -> Self {
        let mut report = Self::default();
        for line in String::from_utf8_lossy(stdout).lines().filter(|line| line.starts_with('{')) {
            match serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line}")) {
                Line::Launch(launch) => report.launches.push(launch),
                Line::Copy(copy) => report.copies.push(copy),
                Line::Timing(timing) => report.timings.push(timing),
                Line::Intact(intact) => report.intact.push(intact),
            }
        }
        report
    }
}
