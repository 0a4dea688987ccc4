//! The CUDA or HIP error that ended a process.

use serde::{Deserialize, Serialize};

use crate::{Correlation, Tid, Time};

/// A sticky error, or another one right after which the process failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuError {
    /// Such as `cudaErrorIllegalAddress`.
    pub name: String,
    pub code: u32,
    /// Whether it left the GPU's context unusable, as a fault in a kernel does. The call is then
    /// only the first to learn of it, and not its cause.
    pub is_sticky: bool,
    /// When the call returned, or else when the error was found.
    pub time: Time,
    /// The function that returned it. `None` if no call that was watched did.
    pub call: Option<String>,
    pub thread: Option<Tid>,
    pub correlation: Option<Correlation>,
    /// The kernels whose times it destroyed, in order of launch.
    pub untimed_kernels: Vec<UntimedKernel>,
}

impl GpuError {
    /// The kernels that may have caused it, in order of launch.
    pub fn suspects(&self) -> impl Iterator<Item = &UntimedKernel> {
        self.untimed_kernels.iter().filter(|kernel| kernel.is_suspect)
    }
}

/// Launches of one kernel that have no times, and so are not among the events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UntimedKernel {
    /// Demangled.
    pub name: String,
    pub launches: u64,
    /// That of the first of them.
    pub correlation: u64,
    /// False if a wait for them succeeded, so that they can't have caused the error.
    pub is_suspect: bool,
}
