//! The answers for a whole trace.

use serde::{Deserialize, Serialize};
use wavetap_model::Diagnostic;

use super::operators::OperatorTime;
use super::process::{KernelTime, ProcessTime, RangeTime};
use super::stacks::Stacks;
use super::times::Times;

/// Where the time of all processes went, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub findings: Vec<Finding>,
    /// In order of rank.
    pub processes: Vec<ProcessTime>,
    /// The sum over all kernels, so those that overlap count twice. `None` if there are none.
    pub kernel_time: Option<Times>,
    /// The part of that which was launched in no known range.
    pub unattributed_ns: Option<u64>,
    /// Each is followed by those below it.
    pub ranges: Vec<RangeTime>,
    pub kernels: Vec<KernelTime>,
    /// By operator and shapes. Empty if the trace has no operators.
    pub operators: Vec<OperatorTime>,
    pub ranks: Vec<RankTime>,
    /// Whether some of the processes took turns on a GPU, which lengthens each other's kernels.
    pub is_gpu_shared: bool,
    pub hangs: Vec<Hang>,
    /// What can't be answered from this trace, and why.
    pub notes: Vec<String>,
    /// Why the trace may be incomplete, as sentences.
    pub missing: Vec<String>,
    /// The same and more, for programs.
    pub diagnostics: Vec<Diagnostic>,
    /// The GPUs' idle time, by what the host's threads were doing. It is empty unless stacks were
    /// asked for, and `wavetap flame --idle` gives it.
    #[serde(skip)]
    pub idle_stacks: Stacks,
}

/// A fault that costs enough to be worth mending, with its evidence and advice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub fault: Fault,
    /// The most that mending it could save, on the GPU where it is worst.
    pub at_stake_ns: u64,
    /// As a fraction of the time that was examined. A crash, a hang or a leak has none, and nor has
    /// a clock that is held down only by the GPU's limit of power.
    pub share: Option<f64>,
    /// Whether that time is the steady loop, rather than all of the GPU's.
    pub in_steady_loop: bool,
    pub title: String,
    pub evidence: String,
    pub next_step: String,
    /// Positions in [`Analysis::processes`](crate::Analysis::processes). The evidence is from the
    /// first.
    pub processes: Vec<usize>,
    /// Where to look at it in a timeline of the first of those.
    pub worst: Option<Instance>,
}

/// One occurrence of a fault: a gap, a piece of work or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    pub start_ns: u64,
    pub duration_ns: u64,
    /// The [id](wavetap_model::DeviceId) of the GPU that idled, or that ran the work.
    pub device: Option<u32>,
    /// The thread that was late, or that launched the work.
    pub thread: Option<u32>,
}

impl Instance {
    pub(crate) fn at(start_ns: u64) -> Instance {
        Instance { start_ns, duration_ns: 0, device: None, thread: None }
    }
}

/// The kinds of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Crash,
    Hang,
    MemoryGrowth,
    Straggler,
    ExposedCommunication,
    HostStall,
    QueueStall,
    LaunchBound,
    BlockingSync,
    PageableCopies,
    AllocationInLoop,
    SmallGrids,
    Fp32Products,
    MisalignedProducts,
    UnfusedElementwise,
    UnfusedAttention,
    UnfusedOptimizer,
    CastsAndLayouts,
    GarbageCollection,
    GilContention,
    CpuStarved,
    DataLoader,
    Compilation,
    FileIo,
    Throttling,
}

/// One rank's computing, and its waiting for the others in collectives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankTime {
    /// Its position in [`Analysis::processes`](crate::Analysis::processes).
    pub process: usize,
    pub compute_ns: u64,
    /// How many of its collectives were matched with other ranks'. The rest are of those alone,
    /// and `None` if there are none.
    pub collective_count: u64,
    pub transfer_ns: Option<u64>,
    pub wait_ns: Option<u64>,
    /// In how many it came last, and the sum of the others' mean waits in those. A
    /// communicator's first is left out if its wait is far the longest, since ranks start at different times.
    pub last_count: Option<u64>,
    pub delay_ns: Option<u64>,
    /// How long its GPU idled in the steady loop while it was in MPI. `None` if it never called MPI.
    pub mpi_idle_ns: Option<u64>,
}

/// A collective that some ranks were still waiting in when the trace ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hang {
    /// In hexadecimal, since many readers of JSON would round the number.
    pub communicator: String,
    pub operation: String,
    /// From 0. `None` for a send or a receive.
    pub sequence: Option<u64>,
    /// The longest that a rank had waited when its trace ended.
    pub wait_ns: u64,
    /// The processes that began it.
    pub arrived: Vec<usize>,
    pub absent: Vec<AbsentRank>,
}

/// A rank that never reached the collective of a [`Hang`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AbsentRank {
    pub communicator_rank: Option<u32>,
    /// `None` if the trace does not show which process that is.
    pub process: Option<usize>,
    /// The latest call or range that it began and never ended.
    pub last_in: Option<String>,
}
