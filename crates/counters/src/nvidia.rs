//! NVIDIA's metrics, which go by NVIDIA's names. CUPTI replays a kernel as often as they need, so
//! any set of them takes one run of the program.
//!
//! Only CUPTI knows them. Where none is installed, any name that looks like one is let through,
//! and the program's own CUPTI judges it.

mod chip;
mod cupti;
mod pm_sampling;

use anyhow::{Result, anyhow};
use wavetap_model::Device;

use crate::{Definition, Group, Source, preset};
use chip::Chip;
pub use cupti::{OVERRIDE, TOO_OLD, WithRoom, remedy, status};
pub use pm_sampling::{PmSampler, TOO_FAST};

/// Each has the first of its metrics that the chip has. They are chosen to fit in two passes,
/// as they do from GA102 on.
const PRESET: [(&str, &[&str], &str); 15] = [
    (
        preset::OCCUPANCY,
        &["sm__warps_active.avg.pct_of_peak_sustained_active"],
        "Warps in flight, as a share of the most that an SM holds.",
    ),
    (
        preset::READ,
        &["dram__bytes_read.sum", "dram__bytes_op_read.sum"],
        "Bytes read from the GPU's memory.",
    ),
    (
        preset::WRITTEN,
        &["dram__bytes_write.sum", "dram__bytes_op_write.sum"],
        "Bytes written to the GPU's memory.",
    ),
    (preset::HITS, &["lts__t_request_hit_rate.pct"], "The share of requests to L2 that were hits."),
    (
        preset::MATRIX,
        &["sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"],
        "The share of cycles in which the tensor cores worked.",
    ),
    (
        preset::MEMORY,
        &["dram__throughput.avg.pct_of_peak_sustained_elapsed"],
        "Memory bandwidth, as a share of its peak.",
    ),
    (preset::NANOS, &["gpu__time_duration.sum"], "The kernel's time, as it was counted."),
    (
        UNITS[0],
        &["sm__issue_active.avg.pct_of_peak_sustained_elapsed"],
        "Instructions of any kind, as a share of their peak rate.",
    ),
    (
        UNITS[1],
        &["sm__inst_executed_pipe_fma.avg.pct_of_peak_sustained_elapsed"],
        "32-bit arithmetic, as a share of its peak rate.",
    ),
    (
        UNITS[2],
        &["sm__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_elapsed"],
        "64-bit arithmetic, as a share of its peak rate.",
    ),
    (
        preset::SPECIAL,
        &["sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_elapsed"],
        "Functions such as exp and sin, as a share of their peak rate.",
    ),
    (
        preset::L1,
        &["l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed"],
        "Accesses to L1 and to shared memory, as a share of their peak rate.",
    ),
    (
        L2_PARTS[0],
        &["lts__t_tag_requests.avg.pct_of_peak_sustained_elapsed"],
        "Lookups in L2, as a share of their peak rate.",
    ),
    (
        L2_PARTS[1],
        &["lts__lts2xbar_cycles_active.avg.pct_of_peak_sustained_elapsed"],
        "The share of cycles in which L2 sent data to the SMs.",
    ),
    (
        L2_PARTS[2],
        &["lts__xbar2lts_cycles_active.avg.pct_of_peak_sustained_elapsed"],
        "The share of cycles in which L2 took requests and data from the SMs.",
    ),
];

/// Any of these can be what limits arithmetic outside the tensor cores, and any of those L2.
const UNITS: [&str; 4] = [preset::ISSUE, preset::FP32, preset::FP64, preset::SPECIAL];
const L2_PARTS: [&str; 3] = ["l2_lookup_percent", "l2_output_percent", "l2_input_percent"];

pub fn is_architecture(name: &str) -> bool {
    name.starts_with("sm_")
}

/// What a listing shows: the preset, and each metric with its usual suffix.
pub(crate) fn definitions(gpu: &Device) -> Vec<Definition> {
    let chip = Chip::of(&gpu.name);
    let mut all = chip.as_ref().map_or(Vec::new(), Chip::metrics);
    for (name, metrics, description) in PRESET {
        let metric = match &chip {
            Some(chip) => metrics.iter().find_map(|metric| chip.describe(metric)),
            None => Some(Definition::new(metrics[0], description, Source::Metric)),
        };
        if let Some(metric) = metric {
            all.push(Definition::new(name, description, Source::Expression(metric.name.clone())));
            all.push(metric);
        }
    }
    // NVIDIA's own metrics for these two take up to eight passes.
    for (name, parts) in [(preset::VECTOR, &UNITS[..]), (preset::L2, &L2_PARTS)] {
        if parts.iter().all(|&part| all.iter().any(|known| known.name == part)) {
            let busiest = Source::Expression(format!("max({})", parts.join(", ")));
            all.push(Definition::new(
                name,
                "The rate of the busiest part, against its peak.",
                busiest,
            ));
        }
    }
    all
}

/// A metric that no listing has. `None` if the GPU has nothing of the kind.
pub(crate) fn metric(gpu: &Device, name: &str) -> Option<Result<Definition>> {
    if !is_architecture(&gpu.name) || !name.contains("__") {
        return None;
    }
    let Some(chip) = Chip::of(&gpu.name) else {
        return Some(Ok(Definition::new(name, "", Source::Metric)));
    };
    if chip.passes(&[name]).is_some() {
        return chip.describe(name).map(Ok);
    }
    let base = name.split('.').next()?;
    let suffixes = chip.suffixes(base)?;
    let (plain, rates): (Vec<_>, Vec<_>) =
        suffixes.into_iter().partition(|suffix| suffix.matches('.').count() == 1);
    let sums = rates.iter().filter(|suffix| suffix.starts_with(".sum"));
    let some: Vec<_> = plain.iter().chain(sums).map(String::as_str).collect();
    Some(Err(anyhow!(
        "{name:?} is no whole metric. Follow {base} with a suffix such as {}",
        some.join(", ")
    )))
}

/// How many times CUPTI runs a kernel to count a group, if there is a CUPTI to ask.
pub fn replays(gpu: &Device, group: &Group) -> Option<usize> {
    let names: Vec<&str> = group.inputs().map(|input| input.name.as_str()).collect();
    Chip::of(&gpu.name)?.passes(&names)
}
