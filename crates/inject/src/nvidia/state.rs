//! All that the NVIDIA back end keeps, by [how long it lives](crate::state).

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use wavetap_wire::TraceDomains;

use super::Tracer;
use super::calls::Calls;
use super::counters::{KernelTimes, LaunchMeasurer};
use super::sampling::Sampling;
use crate::state::fork::inherited;
use crate::state::process::Process;
use crate::state::session::{Session, WarnOnce};
use crate::sys::sync::{AtomicRef, Sequence};

inherited! {
    /// The latest, whose callbacks CUPTI has. It may call them after a detach and in a forked
    /// child, so no tracer is ever freed.
    tracer: AtomicRef<Tracer> = AtomicRef::none(),
    /// Whether the driver has called `InitializeInjection`.
    was_injected: AtomicBool = AtomicBool::new(false),
    /// The other client that has taken CUPTI's records, in a program that wavetap started.
    other_profiler: OnceLock<String> = OnceLock::new(),
    /// Set for good once graphs have been traced and CUPTI has stayed, since they then run
    /// disabled.
    cant_finalise: AtomicBool = AtomicBool::new(false),
    /// The thread that [holds](super::hold) the others out of CUPTI, and until when.
    holder: AtomicU32 = AtomicU32::new(0),
    held_until: AtomicU64 = AtomicU64::new(0),
    /// The highest of CUPTI's correlations so far, in 64 bits.
    highest_correlation: AtomicU64 = AtomicU64::new(0),
}

/// What attaches to one process share.
#[derive(Default)]
pub struct ProcessState {
    pub(super) dispatch_numbers: Sequence,
    /// The tables of CUDA's functions, for each choice of trace domains that has been recorded.
    pub(super) call_tables: Mutex<Vec<(TraceDomains, &'static [Calls; 2])>>,
    /// The result of `cuptiProfilerInitialize`.
    pub(super) profiler_initialised: OnceLock<Result<(), String>>,
}

/// Counters and samples. The rest of a session's state is in its [`Tracer`].
#[derive(Default)]
pub struct SessionState {
    pub(super) measurer: OnceLock<LaunchMeasurer>,
    pub(super) kernel_times: KernelTimes,
    pub(super) uncounted_graphs: WarnOnce,
    pub(super) sampling: OnceLock<Sampling>,
    /// Copies of the modules that have line tables, by checksum, since a module may be gone before
    /// its samples are written.
    pub(super) modules: Mutex<BTreeMap<u64, Arc<[u8]>>>,
}

impl ProcessState {
    #[inline]
    pub fn get() -> &'static ProcessState {
        &Process::current().backends.nvidia
    }
}

impl SessionState {
    #[inline]
    pub fn get() -> &'static SessionState {
        &Session::current().backends.nvidia
    }
}
