//! NVIDIA's metrics, which go by NVIDIA's names. CUPTI replays a kernel as often as they need, so
//! any set of them is one pass.

use anyhow::Result;
use wavetap_model::Device;

use crate::{Definition, Source, preset};

const PRESET: [(&str, &str, &str); 8] = [
    (
        preset::OCCUPANCY,
        "sm__warps_active.avg.pct_of_peak_sustained_active",
        "Warps in flight, as a share of the most that an SM holds.",
    ),
    (preset::READ, "dram__bytes_read.sum", "Bytes read from the GPU's memory."),
    (preset::WRITTEN, "dram__bytes_write.sum", "Bytes written to the GPU's memory."),
    (preset::HITS, "lts__t_sector_hit_rate.pct", "The share of sectors that were in the L2 cache."),
    (
        preset::VECTOR,
        "sm__inst_issued.avg.pct_of_peak_sustained_elapsed",
        "Instructions issued, as a share of the peak rate.",
    ),
    (
        preset::MATRIX,
        "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
        "The share of cycles in which the tensor cores worked.",
    ),
    (
        preset::MEMORY,
        "dram__throughput.avg.pct_of_peak_sustained_elapsed",
        "Memory bandwidth, as a share of its peak.",
    ),
    (preset::NANOS, "gpu__time_duration.sum", "The kernel's time, as it was counted."),
];

pub fn is_architecture(name: &str) -> bool {
    name.starts_with("sm_")
}

/// What a listing shows.
pub(crate) fn definitions(_gpu: &Device) -> Vec<Definition> {
    let pair = |(name, metric, description): (&str, &str, &str)| {
        let derived = Definition::new(name, description, Source::Expression(metric.into()));
        [derived, Definition::new(metric, description, Source::Metric)]
    };
    PRESET.into_iter().flat_map(pair).collect()
}

/// A metric that no listing has. `None` if the name is not like `unit__counter.rollup`.
pub(crate) fn metric(gpu: &Device, name: &str) -> Option<Result<Definition>> {
    let is_metric = is_architecture(&gpu.name) && name.contains("__");
    is_metric.then(|| Ok(Definition::new(name, "", Source::Metric)))
}
