//! Whether processes took turns on a GPU. If so, one's turn counts in the kernels of the others.

use serde::{Deserialize, Serialize};

use crate::results::Breakdown;

/// The turns of a process that computes this many times less than the busiest change nothing.
const NEGLIGIBLE: u64 = 100;

/// One process's work on one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuUse {
    pub unique_id: u64,
    pub time: Breakdown,
}

pub fn is_any_gpu_shared(mut uses: Vec<GpuUse>) -> bool {
    uses.sort_by_key(|it| (it.unique_id, it.time.start_ns));
    uses.chunk_by(|a, b| a.unique_id == b.unique_id).any(|of_gpu| {
        let times = || of_gpu.iter().map(|it| it.time);
        let most = times().map(|it| it.compute_ns).max().unwrap_or(0);
        let large = Vec::from_iter(times().filter(|it| it.compute_ns > most / NEGLIGIBLE));
        large.windows(2).any(|pair| pair[1].start_ns < pair[0].end_ns)
    })
}
