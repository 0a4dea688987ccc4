//! Every flag. `docs/compatibility.md` has a row for each.

use super::value::ValueKind::{self, *};

/// One flag: its spellings, what it takes, and its help.
#[derive(Debug)]
pub struct Flag {
    /// Its long name, and then any others. One of a single letter is a short one.
    names: &'static str,
    pub takes: ValueKind,
    pub help: &'static str,
}

impl Flag {
    pub fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(' ')
    }
}

/// By a long name, with or without the flags that only job files have.
pub fn find(name: &str) -> Option<&'static Flag> {
    let mut all = GROUPS.iter().flat_map(|(_, flags)| *flags).chain(IN_JOBS_ONLY);
    all.find(|flag| name.len() > 1 && flag.names().any(|known| known == name))
}

/// For a name in our own code.
pub fn named(name: &str) -> &'static Flag {
    find(name).unwrap_or_else(|| panic!("{name} is not a flag"))
}

const fn flag(names: &'static str, takes: ValueKind, help: &'static str) -> Flag {
    Flag { names, takes, help }
}

const ANY: ValueKind = Number(0, u64::MAX);
const POSITIVE: ValueKind = Number(1, u64::MAX);

/// Each with its heading in help.
pub const GROUPS: &[(&str, &[Flag])] = &[
    ("General", GENERAL),
    ("Output", OUTPUT),
    ("Tracing", TRACING),
    ("Summaries", SUMMARIES),
    ("When and where to record", SELECTION),
    ("Counters", COUNTERS),
    ("Attaching", ATTACHING),
    ("Accepted, with no effect", ACCEPTED),
    ("Handed over to AMD's rocprofv3", HANDED_OVER),
    ("Checked, and refused", REFUSED),
];

#[rustfmt::skip]
const GENERAL: &[Flag] = &[
    flag("version v", Nothing, "Print the version"),
    flag("doctor", Nothing, "Check this machine. The other flags go to `wavetap doctor`"),
    flag("list-avail L list-metrics", Switch, "List devices and counters, then run any program"),
    flag("input i", Text("FILE"), "A job file: .txt, .yaml or .json"),
    flag("echo", Switch, "Print the command and its options, and run nothing"),
    flag("log-level", Choice(&["fatal", "error", "warning", "info", "trace", "env", "config"]), "What to say"),
    flag("preload", Libraries, "Libraries to load into the program before all others"),
    flag("rocm-root", Text("DIR"), "Where to look first for AMD's rocprofv3"),
];

#[rustfmt::skip]
const OUTPUT: &[Flag] = &[
    flag("output-file o", Text("NAME"), "What the files' names start with [default: %hostname%/%pid%]"),
    flag("output-directory d", Text("DIR"), "Where to write them; or stdout or stderr"),
    flag("output-format f", Formats, "What to write [default: rocpd]"),
    flag("output-config", Switch, "Also write the options, as JSON"),
    flag("minimum-output-data", ANY, "Write nothing for a process with fewer KiB of events"),
    flag("process-sync", Switch, "Before exiting, wait for the other ranks' files"),
    flag("agent-index A", Choice(&["absolute", "relative", "type-relative"]), "How to number devices"),
    flag("group-by-queue", Switch, "Give timelines a track for each queue, not for each stream"),
    flag("mangled-kernels M", Switch, "Show kernels' symbols as they are"),
    flag("truncate-kernels T", Switch, "Show kernels' bare function names"),
    flag("kernel-rename", Switch, "Name kernels after the ranges that they were launched in"),
];

#[rustfmt::skip]
const TRACING: &[Flag] = &[
    flag("runtime-trace r", Switch, "All of these but HSA's calls and the compiler's, and Kokkos"),
    flag("sys-trace s", Switch, "All of these but Kokkos"),
    flag("hip-trace", Switch, "The next two"),
    flag("hip-runtime-trace", Switch, "HIP's or the CUDA runtime's calls, and graph launches"),
    flag("hip-compiler-trace", Switch, "The __hip* calls that the compiler generates"),
    flag("hip-graph-trace", Switch, "Graph launches"),
    flag("hip-event-trace", Switch, "The barriers of HIP's events"),
    flag("hsa-trace", Switch, "The next four"),
    flag("hsa-core-trace", Switch, "hsa_* calls, or the CUDA driver's"),
    flag("hsa-amd-trace", Switch, "hsa_amd_* calls"),
    flag("hsa-image-trace", Switch, "hsa_ext_image_* calls"),
    flag("hsa-finalizer-trace hsa-finalize-trace", Switch, "hsa_ext_program_* calls"),
    flag("marker-trace", Switch, "ROCTx and NVTX ranges and marks"),
    flag("kernel-trace", Switch, "Kernel dispatches"),
    flag("memory-copy-trace", Switch, "Copies"),
    flag("memory-allocation-trace", Switch, "Allocations and frees"),
    flag("scratch-memory-trace", Switch, "Grants and releases of scratch memory"),
    flag("kfd-trace", Switch, "The next four"),
    flag("kfd-page-migration-trace", Switch, "Pages that move between memories"),
    flag("kfd-page-mapping-trace", Switch, "Page faults and unmaps"),
    flag("kfd-queue-trace", Switch, "Evictions of queues"),
    flag("kfd-dropped-events-trace", Switch, "How many such events the driver lost"),
    flag("rccl-trace", Switch, "RCCL's or NCCL's calls"),
    flag("rocdecode-trace", Switch, "rocDecode's calls"),
    flag("rocjpeg-trace", Switch, "rocJPEG's calls"),
    flag("ompt-trace", OpenMp, "OpenMP's events, or only some groups of them"),
    flag("kokkos-trace", Switch, "Kokkos's kernels and regions; implies markers and --kernel-rename"),
];

#[rustfmt::skip]
const SUMMARIES: &[Flag] = &[
    flag("stats", Switch, "Write the statistics files"),
    flag("summary S", Switch, "One table over all domains"),
    flag("summary-per-domain D", Switch, "A table for each domain"),
    flag("summary-groups", Texts("REGEX"), "For each, a table of the domains whose names it matches"),
    flag("summary-output-file", Text("NAME"), "Where tables go: stdout, stderr [default], or PREFIX_NAME.txt"),
    flag("summary-units u", Choice(&["sec", "msec", "usec", "nsec"]), "Their unit [default: nsec]"),
];

#[rustfmt::skip]
const SELECTION: &[Flag] = &[
    flag("collection-period P", Texts("DELAY:DURATION:REPEAT"), "Record only in these. A repeat of 0 has no end"),
    flag("collection-period-unit", Choice(&["hour", "min", "sec", "msec", "usec", "nsec"]), "Their unit [default: sec]"),
    flag("selected-regions", Switch, "Record only from roctxProfilerResume to roctxProfilerPause"),
    flag("selected-regions-ref-count", Switch, "Let such regions nest"),
    flag("profile-mpi-ranks", Text("RANKS"), "Record only these ranks, such as 0-3,8"),
    flag("mpi-world-rank-variable", Text("NAME"), "The variable that holds the rank"),
    flag("mpi-world-size-variable", Text("NAME"), "The variable that holds the number of ranks"),
];

#[rustfmt::skip]
const COUNTERS: &[Flag] = &[
    flag("pmc", Counters, "Counters. Each time that it is given is a pass"),
    flag("extra-counters E", Text("FILE"), "Definitions of more counters, in YAML"),
    flag("kernel-include-regex", Text("REGEX"), "Count only the kernels that it finds"),
    flag("kernel-exclude-regex", Text("REGEX"), "Of those, not these"),
    flag("kernel-iteration-range", Texts("RANGE"), "Count only these launches of each, such as 1,5-8"),
];

#[rustfmt::skip]
const ATTACHING: &[Flag] = &[
    flag("pid p attach", Number(1, i32::MAX as u64), "Attach to a running process"),
    flag("attach-duration-msec", ANY, "For how long [default: until Enter or Ctrl-C]"),
    flag("attach-children", Switch, "To its descendants too [default: yes]"),
    flag("attach-sync-output", Switch, "Finish the files before returning, as is always done"),
];

#[rustfmt::skip]
const ACCEPTED: &[Flag] = &[
    flag("perfetto-backend", Choice(&["inprocess", "system"]), "A Perfetto trace is always a file"),
    flag("perfetto-buffer-size", Number(1, 4_194_303), "It goes through no buffer"),
    flag("perfetto-buffer-fill-policy", Choice(&["discard", "ring_buffer"]), "Nothing fills up"),
    flag("perfetto-shmem-size-hint", ANY, "It goes through no shared memory"),
    flag("disable-signal-handlers", Switch, "There are none"),
    flag("suppress-marker-preload", Switch, "There is no separate library for markers"),
    flag("sdk-soversion", ANY, "AMD's SDK is not loaded"),
    flag("sdk-version", Text("X.Y.Z"), "Likewise"),
    flag("readlink", Switch, "Likewise"),
    flag("realpath", Switch, "Likewise"),
    flag("benchmark-mode", Choice(&[
        "disabled-sdk-contexts", "sdk-buffer-overhead", "sdk-callback-overhead", "tool-runtime-overhead", "execution-profile",
    ]), "Likewise"),
];

#[rustfmt::skip]
const HANDED_OVER: &[Flag] = &[
    flag("replay-mode", Choice(&["kernel", "application"]), "`kernel` replays each kernel for each group of counters"),
    flag("kernel-replay-beta-enabled", Switch, "Allow that"),
    flag("spm", Counters, "Streaming counters"),
    flag("spm-beta-enabled", Switch, "Allow those"),
    flag("spm-sample-interval", POSITIVE, "How often to read them"),
    flag("spm-sample-interval-unit", Choice(&["sclk_cycles", "refclk_cycles"]), "Its unit"),
    flag("pc-sampling-method", Choice(&["stochastic", "host_trap"]), "Sample program counters"),
    flag("pc-sampling-beta-enabled", Switch, "Allow that"),
    flag("pc-sampling-interval", POSITIVE, "How often"),
    flag("pc-sampling-unit", Choice(&["instructions", "cycles", "time"]), "Its unit"),
    flag("advanced-thread-trace att", Switch, "Thread trace, which the flags below are for"),
    flag("att-no-intercept", Switch, "Thread trace that intercepts no dispatch"),
    flag("att-library-path", Texts("DIR"), "Where its decoder is"),
    flag("att-target-cu", ANY, "The compute unit"),
    flag("att-simd-select", ANY, "The SIMDs"),
    flag("att-shader-engine-mask", ANY, "The shader engines"),
    flag("att-gpu-index", Text("LIST"), "The GPUs"),
    flag("att-consecutive-kernels", ANY, "How many kernels go into one trace"),
    flag("att-buffer-size", Text("BYTES"), "The size of its buffer"),
    flag("att-resource-mode", Choice(&["default", "hsa", "code-object"]), "When that is allocated"),
    flag("att-perfcounters", Text("LIST"), "Counters to stream with it"),
    flag("att-perfcounter-ctrl", Number(0, 32), "Their period"),
    flag("att-perfcounter-target-only", Switch, "Only of the chosen compute unit"),
    flag("att-activity", Number(1, 16), "A set of such counters, with this period"),
    flag("att-serialize-all", Switch, "Run all kernels one at a time"),
    flag("att-no-detail", Switch, "Only occupancy"),
];

#[rustfmt::skip]
const REFUSED: &[Flag] = &[
    flag("hipfile-trace", Switch, "hipFile's calls"),
    flag("rocshmem-trace", Switch, "rocSHMEM's calls"),
];

const IN_JOBS_ONLY: &[Flag] = &[
    flag("pmc-groups", Texts("GROUP"), "Groups of counters that take turns in one run"),
    flag("pmc-group-interval", POSITIVE, "Dispatches in each turn"),
];
