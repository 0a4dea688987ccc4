//! The `ROCPROF_` variables, which stand in for flags and are handed to the program.

use std::env;
use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result};

use self::Form::*;
use super::flags;
use super::settings::{Origin, Settings};
use super::value::Value;

/// How a variable's value differs from its flag's, and which of the two wins.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// The flag wins, unless it is noted otherwise.
    Plain,
    /// It adds to what is traced, and no flag takes that away.
    Tracing,
    Negated,
    /// Any value means yes.
    Present,
    /// With this between the items.
    List(&'static str),
    /// A list that is not handed on, having a unit or a prefix that its flag does not.
    ReadOnly(&'static str),
}

const NO_SEPARATOR: &str = "\0";

const VARIABLES: &[(&str, &str, Form)] = &[
    ("ROCPROF_OUTPUT_FILE_NAME", "output-file", Plain),
    ("ROCPROF_OUTPUT_PATH", "output-directory", Plain),
    ("ROCPROF_OUTPUT_FORMAT", "output-format", List(",")),
    ("ROCPROF_OUTPUT_CONFIG_FILE", "output-config", Plain),
    ("ROCPROF_LOG_LEVEL", "log-level", ReadOnly(NO_SEPARATOR)),
    ("ROCPROF_PRELOAD", "preload", ReadOnly(":")),
    ("ROCPROF_MINIMUM_OUTPUT_BYTES", "minimum-output-data", ReadOnly(NO_SEPARATOR)),
    ("ROCPROF_PROCESS_SYNC", "process-sync", Plain),
    ("ROCPROF_AGENT_INDEX", "agent-index", Plain),
    ("ROCPROF_GROUP_BY_QUEUE", "group-by-queue", Plain),
    ("ROCPROF_DEMANGLE_KERNELS", "mangled-kernels", Negated),
    ("ROCPROF_TRUNCATE_KERNELS", "truncate-kernels", Plain),
    ("ROCPROF_KERNEL_RENAME", "kernel-rename", Plain),
    ("ROCPROF_HIP_RUNTIME_API_TRACE", "hip-runtime-trace", Tracing),
    ("ROCPROF_HIP_COMPILER_API_TRACE", "hip-compiler-trace", Tracing),
    ("ROCPROF_HIP_GRAPH_TRACE", "hip-graph-trace", Tracing),
    ("ROCPROF_HIP_EVENT_TRACE", "hip-event-trace", Tracing),
    ("ROCPROF_HSA_CORE_API_TRACE", "hsa-core-trace", Tracing),
    ("ROCPROF_HSA_AMD_EXT_API_TRACE", "hsa-amd-trace", Tracing),
    ("ROCPROF_HSA_IMAGE_EXT_API_TRACE", "hsa-image-trace", Tracing),
    ("ROCPROF_HSA_FINALIZER_EXT_API_TRACE", "hsa-finalizer-trace", Tracing),
    ("ROCPROF_MARKER_API_TRACE", "marker-trace", Tracing),
    ("ROCPROF_KERNEL_TRACE", "kernel-trace", Tracing),
    ("ROCPROF_MEMORY_COPY_TRACE", "memory-copy-trace", Tracing),
    ("ROCPROF_MEMORY_ALLOCATION_TRACE", "memory-allocation-trace", Tracing),
    ("ROCPROF_SCRATCH_MEMORY_TRACE", "scratch-memory-trace", Tracing),
    ("ROCPROF_KFD_PAGE_MIGRATION_TRACE", "kfd-page-migration-trace", Tracing),
    ("ROCPROF_KFD_PAGE_MAPPING_TRACE", "kfd-page-mapping-trace", Tracing),
    ("ROCPROF_KFD_QUEUE_TRACE", "kfd-queue-trace", Tracing),
    ("ROCPROF_KFD_DROPPED_EVENTS_TRACE", "kfd-dropped-events-trace", Tracing),
    ("ROCPROF_RCCL_API_TRACE", "rccl-trace", Tracing),
    ("ROCPROF_ROCDECODE_API_TRACE", "rocdecode-trace", Tracing),
    ("ROCPROF_ROCJPEG_API_TRACE", "rocjpeg-trace", Tracing),
    ("ROCPROF_ROCSHMEM_API_TRACE", "rocshmem-trace", Tracing),
    ("ROCPROF_HIPFILE_API_TRACE", "hipfile-trace", Tracing),
    ("ROCPROF_OMPT_TRACE_OPERATIONS", "ompt-trace", ReadOnly(",")),
    ("ROCPROF_OMPT_TRACE", "ompt-trace", Tracing),
    ("ROCPROF_STATS", "stats", Plain),
    ("ROCPROF_STATS_SUMMARY", "summary", Plain),
    ("ROCPROF_STATS_SUMMARY_PER_DOMAIN", "summary-per-domain", Plain),
    ("ROCPROF_STATS_SUMMARY_GROUPS", "summary-groups", List("##@@##")),
    ("ROCPROF_STATS_SUMMARY_OUTPUT", "summary-output-file", Plain),
    ("ROCPROF_STATS_SUMMARY_UNITS", "summary-units", Plain),
    ("ROCPROF_COLLECTION_PERIOD", "collection-period", ReadOnly(";")),
    ("ROCPROF_SELECTED_REGIONS", "selected-regions", Plain),
    ("ROCPROF_SELECTED_REGIONS_REF_COUNT", "selected-regions-ref-count", Plain),
    ("ROCPROF_MPI_RANKS", "profile-mpi-ranks", Plain),
    ("ROCPROF_MPI_RANK_VAR", "mpi-world-rank-variable", Plain),
    ("ROCPROF_MPI_SIZE_VAR", "mpi-world-size-variable", Plain),
    ("ROCPROF_COUNTERS", "pmc", ReadOnly(NO_SEPARATOR)),
    ("ROCPROF_COUNTER_GROUPS", "pmc-groups", ReadOnly("\n")),
    ("ROCPROF_COUNTER_GROUPS_INTERVAL", "pmc-group-interval", Plain),
    ("ROCPROF_EXTRA_COUNTERS_CONTENTS", "extra-counters", ReadOnly(NO_SEPARATOR)),
    ("ROCPROF_KERNEL_FILTER_INCLUDE_REGEX", "kernel-include-regex", Plain),
    ("ROCPROF_KERNEL_FILTER_EXCLUDE_REGEX", "kernel-exclude-regex", Plain),
    ("ROCPROF_KERNEL_FILTER_RANGE", "kernel-iteration-range", List(",")),
    ("ROCPROF_ATTACH_PID", "pid", Plain),
    ("ROCPROF_ATTACH_DURATION", "attach-duration-msec", Plain),
    ("ROCPROF_ATTACH_CHILDREN", "attach-children", Plain),
    ("ROCPROF_ATTACH_OUTPUT_GENERATION_SYNC", "attach-sync-output", Plain),
    ("ROCPROF_ADVANCED_THREAD_TRACE", "advanced-thread-trace", Plain),
    ("ROCPROF_ATT_NO_INTERCEPT", "att-no-intercept", Plain),
    ("ROCPROF_SPM_COUNTERS", "spm", ReadOnly(NO_SEPARATOR)),
    ("ROCPROFILER_SPM_BETA_ENABLED", "spm-beta-enabled", Present),
    ("ROCPROF_PC_SAMPLING_METHOD", "pc-sampling-method", Plain),
    ("ROCPROF_PC_SAMPLING_UNIT", "pc-sampling-unit", Plain),
    ("ROCPROF_PC_SAMPLING_INTERVAL", "pc-sampling-interval", Plain),
    ("ROCPROFILER_PC_SAMPLING_BETA_ENABLED", "pc-sampling-beta-enabled", Present),
];

/// Adds what the environment says.
pub fn read_into(settings: &mut Settings) -> Result<()> {
    for &(variable, name, form) in VARIABLES {
        let Some(text) = env::var_os(variable) else { continue };
        let mut values = read(&text, name, form).context(variable)?;
        let origin = Origin::Variable(variable.into());
        if name == "output-format" {
            values.extend_from_slice(settings.values(name));
            settings.set(name, values, origin);
        } else if match form {
            Tracing => values == [Value::Switch(true)] && !settings.has(name),
            _ => settings.get(name).is_none(),
        } {
            settings.set(name, values, origin);
        }
    }
    Ok(())
}

fn read(text: &OsStr, name: &str, form: Form) -> Result<Vec<Value>> {
    let takes = flags::named(name).takes;
    match form {
        Present => Ok(vec![Value::Switch(true)]),
        _ if text.is_empty() => Ok(Vec::new()),
        Plain | Tracing => takes.read(text),
        Negated => Ok(vec![Value::Switch(takes.read(text)? == [Value::Switch(false)])]),
        List(separator) | ReadOnly(separator) => {
            let text = text.to_string_lossy();
            let words = text.split(separator).filter(|word| !word.is_empty());
            Ok(words.map(|word| takes.read(word.as_ref())).collect::<Result<Vec<_>>>()?.concat())
        }
    }
}

/// For programs that look at these to learn how they are being profiled.
pub fn for_program(settings: &Settings) -> Vec<(&'static str, OsString)> {
    let variable = |&(variable, name, form): &(&'static str, &str, Form)| {
        let words = settings.get(name)?.values.iter().map(Value::to_word);
        let text = match form {
            Plain => words.collect(),
            Tracing if settings.has(name) => "1".into(),
            Negated => Value::Switch(!settings.has(name)).to_word(),
            List(separator) => Vec::from_iter(words).join(OsStr::new(separator)),
            Tracing | Present | ReadOnly(_) => return None,
        };
        Some((variable, text))
    };
    VARIABLES.iter().filter_map(variable).collect()
}
