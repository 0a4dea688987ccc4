//! Kernels against the peaks of their GPU.
//!
//! The preset counts shares of peaks, rather than operations. So the roofline is drawn in those
//! shares: its ridge is at 1 for every GPU and every type of number.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde_json::{Value, json};
use wavetap_counters::preset::{self, Tally};
use wavetap_model::{Kernel, Peaks, Process};

use crate::plots::{self, Point};

const MOST_KERNELS: usize = 200;

/// The points of the roofline plot.
pub struct Roofline {
    /// The user's figure for the memory's bandwidth.
    peak: Option<f64>,
    /// Time and counters, by the number of the name and the bits of the peak.
    kernels: HashMap<(u32, Option<u64>), (u64, Tally)>,
}

impl Roofline {
    pub fn new(peak: Option<f64>) -> Roofline {
        Roofline { peak, kernels: HashMap::default() }
    }

    pub fn add(&mut self, name: u32, kernel: &Kernel, process: &Process) {
        if kernel.counters.is_empty() {
            return;
        }
        let peak = self.peak.or_else(|| Peaks::of(process.device(kernel.device)?).bytes_per_second);
        let (nanos, tally) = self.kernels.entry((name, peak.map(f64::to_bits))).or_default();
        let totals = Vec::from_iter(kernel.counter_totals());
        let value = |name: &str| totals.iter().find(|(of, _)| of.name.as_str() == name)?.1;
        *nanos = nanos.saturating_add(kernel.span.nanos());
        tally.add(kernel.timed.then(|| kernel.span.nanos()), value);
    }

    /// Null if no kernel has counters.
    pub fn finish(self) -> Value {
        let mut all = Vec::from_iter(self.kernels.iter().map(|(&(name, peak), (nanos, tally))| {
            (name, *nanos, tally.figures(peak.map(f64::from_bits)))
        }));
        all.retain(|(.., figures)| *figures != preset::Figures::default());
        all.sort_by_key(|&(name, nanos, _)| (Reverse(nanos), name));
        let count = all.len();
        let longest = all.first().map_or(1, |it| it.1.max(1));
        let (mut rows, mut points) = (Vec::new(), Vec::new());
        for (name, nanos, figures) in all.into_iter().take(MOST_KERNELS) {
            let weight = nanos as f64 / longest as f64;
            let bound = figures.bound();
            let shares = figures.compute.zip(figures.memory);
            let shares = shares.filter(|(compute, memory)| (compute + memory).is_finite());
            rows.push(json!({
                "name": name,
                "total": (nanos > 0).then_some(nanos),
                "bound": bound.map(preset::Bound::name),
                "unit": figures.busiest.map(|it| format!("{}, {:.0}%", it.name, it.percent)),
                "compute": figures.compute,
                "memory": figures.memory,
                "bandwidth": figures.bytes_per_second,
                "occupancy": figures.occupancy,
                "cache_hits": figures.cache_hits,
                "point": shares.map(|_| points.len()),
            }));
            points.extend(shares.map(|(compute, memory)| Point { compute, memory, weight, bound }));
        }
        let svg = (!points.is_empty()).then(|| plots::roofline(&points));
        json!(
            (!self.kernels.is_empty()).then(|| json!({ "rows": rows, "count": count, "svg": svg }))
        )
    }
}
