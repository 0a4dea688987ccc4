//! All that the AMD back end keeps, by [how long it lives](crate::state). What lasts for one life
//! of HSA, from `hsa_init` to `hsa_shut_down`, is in its [`Runtime`].

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use wavetap_wire::TraceDomains;

use super::hip::activity::Activity;
use super::hip::handles::Handles;
use super::hip::pinning::Registered;
use super::hip::tracer::Followed;
use super::register::Offer;
use super::route::ActiveRoute;
use super::{Runtime, sdk};
use crate::state::fork::{ForkSafe, inherited};
use crate::state::process::Process;
use crate::state::session::{Session, WarnOnce};
use crate::sys::sync::{AtomicRef, Sequence};

inherited! {
    /// The latest, whose hooks are in HSA's table. A forked child's calls still come to those.
    runtime: AtomicRef<Runtime> = AtomicRef::none(),
    /// The address of HIP's dispatch table, once our wrappers are in it.
    hip_table: AtomicUsize = AtomicUsize::new(0),
    /// How many of that table's functions are newer than our list, until the user has been told.
    newer_hip_functions: AtomicUsize = AtomicUsize::new(0),
    has_hip_compiler_table: AtomicBool = AtomicBool::new(false),
    /// The calls that our callback in HIP's tracer follows.
    followed_calls: AtomicRef<Followed> = AtomicRef::none(),
    /// The other client of HIP's tracer.
    other_profiler: OnceLock<String> = OnceLock::new(),
    /// The tables that the SDK has yet to get.
    held_offers: ForkSafe<Vec<Offer>> = ForkSafe::new(Vec::new()),
    /// How many of HSA's tables the SDK has had that came through `OnLoad`.
    hsa_instances: AtomicU64 = AtomicU64::new(0),
}

/// The numbers that are unique in a process, and our client of the SDK.
#[derive(Default)]
pub struct ProcessState {
    pub(super) handles: Handles,
    pub(super) registered: Registered,
    pub(super) dispatch_numbers: Sequence,
    pub(super) queue_numbers: Sequence,
    pub(super) code_object_numbers: Sequence,
    /// The ids of the GPUs, in HIP's order.
    pub(super) visible_gpus: OnceLock<Vec<u32>>,
    /// The tracer's tables, for each choice of trace domains that has been recorded. A call that is
    /// under way may refer to any of them, so none is freed.
    pub(super) call_tables: Mutex<Vec<(TraceDomains, &'static Followed)>>,
    /// Whether aqlprofile's destructors may have run.
    pub(super) is_aqlprofile_gone: AtomicBool,
    /// The SDK route has been chosen, and the SDK is about to ask for its clients.
    pub(super) is_sdk_chosen: AtomicBool,
    pub(super) sdk_client: OnceLock<Result<sdk::Client, String>>,
}

/// The route that the GPU's work comes by, and what has been seen on it.
#[derive(Default)]
pub struct SessionState {
    pub(super) route: Mutex<Option<ActiveRoute>>,
    pub(super) activity: Activity,
    /// Whether the route has finished, since the process is exiting.
    pub(super) is_exiting: AtomicBool,
    /// Whether the program has asked HIP to launch any kernel, and whether a route has seen one.
    pub(super) has_launched: AtomicBool,
    pub(super) has_dispatched: AtomicBool,
    /// How much work was written without times since the recorder was last told.
    pub(super) untimed: AtomicU64,
    /// The numbers of the streams that are being captured into graphs.
    pub(super) captured_streams: Mutex<BTreeSet<u32>>,
    pub(super) follows_paging: AtomicBool,
    pub(super) tracer_taken: WarnOnce,
    pub(super) unreadable_hip: WarnOnce,
    pub(super) missing_sdk: WarnOnce,
}

impl ProcessState {
    #[inline]
    pub fn get() -> &'static ProcessState {
        &Process::current().backends.amd
    }
}

impl SessionState {
    #[inline(always)]
    pub fn get() -> &'static SessionState {
        &Session::current().backends.amd
    }
}
