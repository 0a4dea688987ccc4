//! The counters that answer "why is this kernel slow?" on either vendor's GPUs.
//!
//! Each vendor defines the same few derived counters, so what follows knows no vendor.

use crate::GpuCounters;

/// What stands for them all in a list of counters.
pub const NAME: &str = "overview";

/// Waves in flight, of the most that the GPU can hold.
pub const OCCUPANCY: &str = "occupancy_percent";
/// This and the next are between the last cache and the GPU's memory.
pub const READ: &str = "memory_read_bytes";
pub const WRITTEN: &str = "memory_write_bytes";
/// Of the L2 cache.
pub const HITS: &str = "cache_hit_percent";
/// The rate of the vector units, against their peak.
pub const VECTOR: &str = "vector_percent";
/// The same of the matrix (tensor) units, where they can be counted.
pub const MATRIX: &str = "matrix_percent";
/// Bandwidth against its peak, where the GPU counts that itself.
pub const MEMORY: &str = "memory_percent";
/// The time that was counted, where that is not the kernel's own.
pub const NANOS: &str = "counted_ns";

/// AMD's names for the same, which other tools' files have, and what to multiply each by.
const SYNONYMS: [(&str, &str, f64); 8] = [
    (OCCUPANCY, "OccupancyPercent", 1.0),
    (READ, "FETCH_SIZE", 1024.0),
    (READ, "FetchSize", 1024.0),
    (WRITTEN, "WRITE_SIZE", 1024.0),
    (WRITTEN, "WriteSize", 1024.0),
    (HITS, "L2CacheHit", 1.0),
    (VECTOR, "VALUBusy", 1.0),
    (MATRIX, "MfmaUtil", 1.0),
];

/// A unit that runs at this share of its peak is what holds a kernel back.
const BUSY_PERCENT: f64 = 60.0;

/// Those that the GPU has. With none it is [`OCCUPANCY`], so that there is one to be refused.
pub(crate) fn counters(gpu_counters: &GpuCounters) -> Vec<&'static str> {
    let mut names = vec![OCCUPANCY, READ, WRITTEN, HITS, VECTOR, MATRIX, MEMORY, NANOS];
    names.retain(|&name| name == OCCUPANCY || gpu_counters.find(name).is_ok());
    names
}

/// What the preset says of one launch or many. Shares are percentages.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    pub occupancy: Option<f64>,
    pub bytes_per_second: Option<f64>,
    pub memory: Option<f64>,
    /// Of the busier kind of arithmetic unit.
    pub compute: Option<f64>,
    pub cache_hits: Option<f64>,
}

/// What limits a kernel's speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Memory,
    Compute,
    /// Neither is near its peak, so the kernel waits, or is too small to fill the GPU.
    Latency,
}

impl Bound {
    pub fn name(self) -> &'static str {
        match self {
            Bound::Memory => "memory",
            Bound::Compute => "compute",
            Bound::Latency => "latency",
        }
    }
}

impl Figures {
    /// `None` unless the figures that are known settle it.
    pub fn bound(&self) -> Option<Bound> {
        let is_busy = |share: Option<f64>| share >= Some(BUSY_PERCENT);
        match (self.memory, self.compute) {
            (memory, compute) if is_busy(memory) && memory >= compute => Some(Bound::Memory),
            (_, compute) if is_busy(compute) => Some(Bound::Compute),
            (Some(_), Some(_)) => Some(Bound::Latency),
            _ => None,
        }
    }
}

/// Averages the preset's values over launches, by their time. Each launch may have only some of
/// them, as when groups rotate.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// For each of [`Tally::RATES`], the sum of its rate by time, and the sum of that time.
    sums: [(f64, f64); 7],
}

impl Tally {
    const RATES: [&str; 7] = [OCCUPANCY, READ, WRITTEN, HITS, VECTOR, MATRIX, MEMORY];

    /// `value` gives a counter's value in one run of one launch, which took `nanos`.
    pub fn add(&mut self, nanos: Option<u64>, value: impl Fn(&str) -> Option<f64>) {
        let nanos = value(NANOS).or(nanos.map(|nanos| nanos as f64)).filter(|&nanos| nanos > 0.0);
        for (name, (sum, time)) in Tally::RATES.into_iter().zip(&mut self.sums) {
            let mut synonyms = SYNONYMS.iter().filter(|&&(ours, ..)| ours == name);
            let synonym = || synonyms.find_map(|&(_, theirs, scale)| Some(value(theirs)? * scale));
            let rate = value(name).or_else(synonym).and_then(|value| match name {
                READ | WRITTEN => Some(value * 1e9 / nanos?),
                _ => Some(value),
            });
            if let Some(rate) = rate {
                let weight = nanos.unwrap_or(1.0);
                (*sum, *time) = (*sum + rate * weight, *time + weight);
            }
        }
    }

    /// `peak` is the memory's, in bytes a second.
    pub fn figures(&self, peak: Option<f64>) -> Figures {
        let [occupancy, read, written, cache_hits, vector, matrix, memory] =
            self.sums.map(|(sum, time)| (time > 0.0).then(|| sum / time));
        let bytes_per_second = read.zip(written).map(|(read, written)| read + written);
        let memory = memory.or_else(|| Some(100.0 * bytes_per_second? / peak?));
        // Idle matrix units say nothing of the vector units.
        let compute = vector.map(|vector| vector.max(matrix.unwrap_or(0.0)));
        let compute = compute.or(matrix.filter(|&share| share >= BUSY_PERCENT));
        Figures { occupancy, bytes_per_second, memory, compute, cache_hits }
    }
}
