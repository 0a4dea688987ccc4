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
/// The same of the two caches, each by its busiest part.
pub const L1: &str = "l1_percent";
pub const L2: &str = "l2_percent";
/// The parts of [`VECTOR`], where the GPU tells them apart.
pub const ISSUE: &str = "issue_percent";
pub const FP32: &str = "fp32_percent";
pub const FP64: &str = "fp64_percent";
pub const SPECIAL: &str = "special_function_percent";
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
/// A cache feeds the arithmetic, so it is the limit only if it is busier by this many points.
const CACHE_MARGIN: f64 = 5.0;

/// Those that the GPU has. With none it is [`OCCUPANCY`], so that there is one to be refused.
pub(crate) fn counters(gpu_counters: &GpuCounters) -> Vec<&'static str> {
    let mut names = vec![OCCUPANCY, READ, WRITTEN, HITS, VECTOR, MATRIX, MEMORY, NANOS];
    names.extend([L1, L2, ISSUE, FP32, FP64, SPECIAL]);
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
    pub busiest: Option<Unit>,
}

/// A part of the GPU, and its rate against its peak.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub name: &'static str,
    pub percent: f64,
    /// What a kernel is bound by if this is its limit.
    pub bound: Bound,
}

/// What limits a kernel's speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Memory,
    Compute,
    /// No unit is near its peak, so the kernel waits, or is too small to fill the GPU.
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
        let limit = self.busiest.filter(|unit| unit.percent >= BUSY_PERCENT);
        limit.map(|unit| unit.bound).or(self.memory.and(self.compute).map(|_| Bound::Latency))
    }
}

/// Averages the preset's values over launches, by their time. Each launch may have only some of
/// them, as when groups rotate.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// For each of [`Tally::RATES`], the sum of its rate by time, and the sum of that time.
    sums: [(f64, f64); 13],
}

impl Tally {
    const RATES: [&str; 13] = [
        OCCUPANCY, READ, WRITTEN, HITS, VECTOR, MATRIX, MEMORY, L1, L2, ISSUE, FP32, FP64, SPECIAL,
    ];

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
        let [
            occupancy,
            read,
            written,
            cache_hits,
            vector,
            matrix,
            memory,
            l1,
            l2,
            issue,
            fp32,
            fp64,
            special,
        ] = self.sums.map(|(sum, time)| (time > 0.0).then(|| sum / time));
        let bytes_per_second = read.zip(written).map(|(read, written)| read + written);
        let memory = memory.or_else(|| Some(100.0 * bytes_per_second? / peak?));
        // Idle matrix units say nothing of the vector units.
        let compute = vector.map(|vector| vector.max(matrix.unwrap_or(0.0)));
        let compute = compute.or(matrix.filter(|&share| share >= BUSY_PERCENT));
        // Of equals the last counts, so that a part of the vector units is named before the whole.
        let units = [
            ("vector units", vector, Bound::Compute, 0.0),
            ("instruction issue", issue, Bound::Compute, 0.0),
            ("fp32 units", fp32, Bound::Compute, 0.0),
            ("fp64 units", fp64, Bound::Compute, 0.0),
            ("special function units", special, Bound::Compute, 0.0),
            ("matrix units", matrix, Bound::Compute, 0.0),
            ("L1 and shared memory", l1, Bound::Memory, CACHE_MARGIN),
            ("L2", l2, Bound::Memory, CACHE_MARGIN),
            ("memory", memory, Bound::Memory, 0.0),
        ];
        let ranked = |(name, percent, bound, margin): (_, Option<f64>, _, f64)| {
            let unit = Unit { name, percent: percent?, bound };
            Some(((unit.percent >= BUSY_PERCENT, unit.percent - margin), unit))
        };
        let busiest =
            units.into_iter().filter_map(ranked).reduce(|a, b| if a.0 > b.0 { a } else { b });
        Figures {
            occupancy,
            bytes_per_second,
            memory,
            compute,
            cache_hits,
            busiest: busiest.map(|it| it.1),
        }
    }
}
