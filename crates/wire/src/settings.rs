//! What the recorder asks of the processes that it starts.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use enumset::{EnumSet, EnumSetType};

use crate::control::Control;
use crate::schedule::Schedule;
use crate::sidecar;

/// Something that can be recorded. The numbers are stored in captures.
#[derive(EnumSetType, Debug)]
#[enumset(repr = "u64")]
pub enum TraceDomain {
    Kernels = 0,
    Copies = 1,
    Allocations = 2,
    Markers = 3,
    /// HIP's and the CUDA runtime's calls that launch, copy, allocate or wait.
    RuntimeCalls = 4,
    /// The same of the CUDA driver.
    DriverCalls = 5,
    /// With either of those two, all its other calls as well.
    Queries = 6,
    /// HIP's `__hip*` calls.
    CompilerCalls = 7,
    /// HSA's four tables, whole.
    HsaCoreCalls = 8,
    HsaAmdCalls = 9,
    HsaImageCalls = 10,
    HsaFinalizerCalls = 11,
    /// With HIP's calls, their arguments and results.
    Arguments = 12,
    GraphLaunches = 13,
    Scratch = 14,
    /// This and the next three come from AMD's kernel driver, or from CUPTI's unified memory.
    PageMigrations = 15,
    /// Faults and unmaps.
    PageMappings = 16,
    QueueEvictions = 17,
    /// How many of those three the driver dropped.
    DroppedPaging = 18,
    /// RCCL's and NCCL's calls that communicate. With `Queries`, all their others as well.
    Collectives = 19,
    VideoDecodeCalls = 20,
    JpegDecodeCalls = 21,
    /// Kokkos's kernels and regions, as ranges.
    Kokkos = 22,
    /// This and the next seven are the groups of OMPT's events.
    OpenMpThreads = 23,
    OpenMpParallel = 24,
    OpenMpTasks = 25,
    OpenMpSync = 26,
    OpenMpMutexes = 27,
    OpenMpTargets = 28,
    OpenMpDevices = 29,
    OpenMpErrors = 30,
    /// The Python frames and PyTorch operators behind the calls that are recorded.
    Python = 31,
    /// On NVIDIA, each run of a graph as one kernel, in the place of its nodes, and in pauses too.
    WholeGraphs = 32,
    /// The GPU's side of recording HIP's events, and of waiting for them.
    EventBarriers = 33,
    /// With `Markers`, PyTorch's labels. With `Allocations`, the memory of its tensors.
    Torch = 34,
    /// The states and stacks of the host's threads, and Python's garbage collections.
    Host = 35,
    /// The clocks, power, temperature and memory of the GPUs that are used.
    Sensors = 36,
    /// MPI's calls that communicate or wait. With `Queries`, those that poll as well.
    Mpi = 37,
}

pub type TraceDomains = EnumSet<TraceDomain>;

impl TraceDomain {
    #[rustfmt::skip]
    pub const OPENMP: TraceDomains = enumset::enum_set!(
        TraceDomain::OpenMpThreads | TraceDomain::OpenMpParallel | TraceDomain::OpenMpTasks | TraceDomain::OpenMpSync
        | TraceDomain::OpenMpMutexes | TraceDomain::OpenMpTargets | TraceDomain::OpenMpDevices | TraceDomain::OpenMpErrors
    );

    /// Whether any of `trace_domains` can be recorded only from a GPU runtime.
    pub fn any_needs_gpu(trace_domains: TraceDomains) -> bool {
        !trace_domains.is_subset(
            TraceDomain::OPENMP
                | TraceDomain::Markers
                | TraceDomain::Queries
                | TraceDomain::Kokkos
                | TraceDomain::Torch
                | TraceDomain::Host
                | TraceDomain::Sensors
                | TraceDomain::Mpi,
        )
    }
}

/// Where the work of AMD's GPUs is taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AmdRoute {
    Queues,
    Sdk,
    Activity,
}

impl AmdRoute {
    pub const ALL: [AmdRoute; 3] = [AmdRoute::Queues, AmdRoute::Sdk, AmdRoute::Activity];
    /// Has a process take the route that it names, whatever its runtime.
    pub const VARIABLE: &str = "WAVETAP_AMD_ROUTE";

    pub fn name(self) -> &'static str {
        match self {
            AmdRoute::Queues => "queues",
            AmdRoute::Sdk => "sdk",
            AmdRoute::Activity => "activity",
        }
    }

    /// The route that [`AmdRoute::VARIABLE`] names, if it is set. An error is for the user.
    pub fn forced() -> Result<Option<AmdRoute>, String> {
        let Some(value) = env::var_os(AmdRoute::VARIABLE).filter(|value| !value.is_empty()) else {
            return Ok(None);
        };
        let route =
            AmdRoute::ALL.into_iter().find(|route| value.eq_ignore_ascii_case(route.name()));
        route.map(Some).ok_or_else(|| {
            let variable = AmdRoute::VARIABLE;
            format!("{variable} is {value:?}. Set it to queues, sdk or activity, or unset it")
        })
    }
}

/// All that the injected library is told through the environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The name that the recorder listens on. It is the same on every host of a run.
    pub recorder: String,
    pub trace_domains: TraceDomains,
    pub schedule: Schedule,
    pub control: Control,
    /// The capture's folder and the `wavetap` command, for starting a recorder where none is.
    pub capture: PathBuf,
    pub command: PathBuf,
}

/// A variable by which a process comes to load the injected library.
#[derive(Clone, Copy)]
pub struct Hook {
    pub name: &'static str,
    /// If it is a list. The user's items come first there, unless they [hide](Hook::is_hidden_by) ours.
    pub separator: Option<&'static str>,
    /// What it has to hold, if not the library's path.
    pub text: Option<&'static str>,
}

impl Hook {
    /// Whether these items would take the calls that the library is there to see.
    pub fn is_hidden_by(&self, items: &[u8]) -> bool {
        const REPLACED: [&str; 4] =
            ["libcupti.so", "libamdhip64.so", "libroctx64.so", "librocprofiler-sdk-roctx.so"];
        let is_replaced = |file: &[u8]| REPLACED.iter().any(|it| file.starts_with(it.as_bytes()));
        self.name == "LD_PRELOAD" && items.split(|byte| b"/: ".contains(byte)).any(is_replaced)
    }
}

const VARIABLES: [&str; 6] = [
    Settings::RECORDER_VARIABLE,
    "WAVETAP_SUBJECTS",
    "WAVETAP_SCHEDULE",
    "WAVETAP_CONTROL",
    "WAVETAP_CAPTURE",
    "WAVETAP_COMMAND",
];

impl Settings {
    /// A program that is started with this empty is not recorded.
    pub const RECORDER_VARIABLE: &str = "WAVETAP_RECORDER";

    /// Each runtime has its own way to load a tool.
    pub fn hooks(&self) -> impl Iterator<Item = Hook> + Clone + use<> {
        let hook = |name, separator| Hook { name, separator, text: None };
        let has_ranges =
            self.trace_domains.contains(TraceDomain::Markers) || self.control.ranges.is_some();
        let needs_gpu = TraceDomain::any_needs_gpu(self.trace_domains);
        // A sanitizer that the program is linked to can't come first now, and would end it for that.
        let text = Some("verify_asan_link_order=0");
        let all = [
            (true, hook("LD_PRELOAD", Some(":"))),
            (true, Hook { text, ..hook("ASAN_OPTIONS", Some(":")) }),
            (has_ranges, hook("NVTX_INJECTION64_PATH", None)),
            (
                self.trace_domains.contains(TraceDomain::Kokkos),
                hook("KOKKOS_TOOLS_LIBS", Some(";")),
            ),
            (needs_gpu, hook("CUDA_INJECTION64_PATH", None)),
            // Only an HSA that is too old to be read needs this, and so gets to be named.
            (needs_gpu, hook("HSA_TOOLS_LIB", Some(" "))),
        ];
        all.into_iter().filter_map(|(is_needed, hook)| is_needed.then_some(hook))
    }

    /// That of the recorder which started the program.
    pub fn sidecar(&self) -> PathBuf {
        self.capture.join([sidecar::PREFIX, &self.recorder].concat())
    }

    pub fn to_environment(&self) -> impl Iterator<Item = (&'static str, OsString)> + use<> {
        let Settings { recorder, trace_domains, schedule, control, capture, command } =
            self.clone();
        VARIABLES.into_iter().zip([
            recorder.into(),
            trace_domains.as_repr().to_string().into(),
            schedule.to_text().into(),
            control.to_text().into(),
            capture.into(),
            command.into(),
        ])
    }

    pub fn from_environment() -> Option<Settings> {
        let [recorder, trace_domains, schedule, control, capture, command] =
            VARIABLES.map(env::var_os);
        Some(Settings {
            recorder: recorder?.into_string().ok().filter(|name| !name.is_empty())?,
            trace_domains: TraceDomains::from_repr_truncated(
                trace_domains?.to_str()?.parse().ok()?,
            ),
            schedule: Schedule::from_text(schedule?.to_str()?)?,
            control: Control::from_text(control.unwrap_or_default().to_str()?),
            capture: capture?.into(),
            command: command?.into(),
        })
    }
}
