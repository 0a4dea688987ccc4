//! The preset's figures and verdict, for each kernel.

use std::collections::HashMap;

use serde_json::{Value, json};
use wavetap_counters::preset::{Figures, Tally};
use wavetap_model::{Device, Name, Peaks};

use super::sheet::{Sheet, SheetKind};

const COLUMNS: &str = "bound launches total_ns occupancy_percent bandwidth_bytes_per_second \
                       memory_percent compute_percent cache_hit_percent busiest_unit unit_percent kernel";

/// The totals of each kernel's counters.
pub struct Kernels {
    /// The user's figure for the memory's bandwidth.
    peak: Option<f64>,
    /// By name, and by the bits of the peak that they are held against.
    all: HashMap<(Name, Option<u64>), Launches>,
}

/// The totals over one kernel's launches.
#[derive(Default)]
pub struct Launches {
    pub count: u64,
    pub nanos: Option<u64>,
    pub tally: Tally,
}

impl Kernels {
    pub fn new(peak: Option<f64>) -> Kernels {
        Kernels { peak, all: HashMap::new() }
    }

    pub fn get(&mut self, name: &Name, gpu: Option<&Device>) -> &mut Launches {
        let peak = self.peak.or_else(|| Peaks::of(gpu?).bytes_per_second);
        self.all.entry((name.clone(), peak.map(f64::to_bits))).or_default()
    }

    /// The longest first. Those with none of the preset's counters are left out.
    pub fn into_sheet(self) -> Sheet {
        let mut all: Vec<_> = self.all.into_iter().collect();
        all.sort_by(|((a, _), x), ((b, _), y)| (y.nanos, a.as_str()).cmp(&(x.nanos, b.as_str())));
        let row = |((name, peak), launches): ((Name, Option<u64>), Launches)| {
            let figures = launches.tally.figures(peak.map(f64::from_bits));
            let Figures { occupancy, bytes_per_second, memory, compute, cache_hits, busiest } =
                figures;
            let front = [
                json!(figures.bound().map(|bound| bound.name())),
                json!(launches.count),
                json!(launches.nanos),
            ];
            let middle =
                [occupancy, bytes_per_second, memory, compute, cache_hits].map(Value::from);
            let back = [
                json!(busiest.map(|it| it.name)),
                json!(busiest.map(|it| it.percent)),
                name.as_str().into(),
            ];
            let cells = front.into_iter().chain(middle).chain(back);
            (figures != Figures::default()).then(|| cells.collect())
        };
        let rows = all.into_iter().filter_map(row).collect();
        Sheet::new(SheetKind::Kernels, "Kernels, against the GPU's peaks", COLUMNS, rows)
    }
}
