//! The tables of kernels and of ranges.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde_json::{Value, json};
use wavetap_answers::Analysis;

use crate::histogram::Histogram;
use crate::names::{Names, OTHERS};
use crate::page::listed;
use crate::plots;

const MOST_ROWS: usize = 1000;

/// Both are by the number of the name.
#[derive(Default)]
pub struct Tables {
    kernels: HashMap<u32, Histogram>,
    ranges: HashMap<u32, Histogram>,
}

impl Tables {
    pub fn add_kernel(&mut self, name: u32, nanos: u64) {
        self.kernels.entry(name).or_default().add(nanos);
    }

    pub fn add_range(&mut self, name: u32, nanos: u64) {
        self.ranges.entry(name).or_default().add(nanos);
    }

    pub fn kernels(&self, names: &Names) -> Value {
        table(&self.kernels, names, |_| None)
    }

    pub fn ranges(&self, analysis: &Analysis, names: &Names) -> Value {
        let mut on_gpu = HashMap::<&str, [u64; 2]>::default();
        for range in &analysis.ranges {
            let Some((name, above)) = range.path.split_last() else { continue };
            let [inclusive, exclusive] = on_gpu.entry(name).or_default();
            // A range inside one of the same name is already counted.
            if !above.contains(name) {
                *inclusive = inclusive.saturating_add(range.inclusive.total_ns);
            }
            *exclusive = exclusive.saturating_add(range.exclusive_ns);
        }
        // The analysis has room for more names, so its others are not these.
        on_gpu.remove(OTHERS);
        table(&self.ranges, names, |name| on_gpu.get(names.text(name)).copied())
    }
}

/// The rows with most time, and that of the other names. `on_gpu` gives a range's inclusive and
/// exclusive kernel time.
fn table(
    all: &HashMap<u32, Histogram>,
    names: &Names,
    on_gpu: impl Fn(u32) -> Option<[u64; 2]>,
) -> Value {
    let mut rows = Vec::from_iter(all.iter().map(|(&name, all)| (name, on_gpu(name), all)));
    rows.sort_by_key(|&(name, gpu, all)| {
        (names.text(name) != OTHERS, Reverse((gpu, all.durations.total())), name)
    });
    let row = |&(name, gpu, histogram): &(u32, Option<[u64; 2]>, &Histogram)| {
        let (durations, bars) = (histogram.durations, histogram.bars());
        let is_spread = durations.count() > 1;
        json!({
            "name": name,
            "count": durations.count(),
            "total": durations.total() as f64,
            "min": durations.min(),
            "max": durations.max(),
            "deviation": durations.deviation().round(),
            "inclusive": gpu.map(|gpu| gpu[0]),
            "exclusive": gpu.map(|gpu| gpu[1]),
            "sparkline": is_spread.then(|| plots::sparkline(&bars)),
            "histogram": is_spread.then(|| plots::histogram(&bars)),
        })
    };
    listed(rows.iter().take(MOST_ROWS).map(row), rows.len())
}
