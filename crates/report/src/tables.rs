//! The tables of kernels and of ranges.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde_json::{Value, json};
use wavetap_analysis::NestedTime;
use wavetap_answers::Analysis;
use wavetap_model::{Marker, MarkerShape, Result};

use crate::histogram::Histogram;
use crate::names::{Names, OTHERS};
use crate::page::listed;
use crate::plots;

const MOST_ROWS: usize = 1000;

/// All are by the number of the name.
#[derive(Default)]
pub struct Tables {
    kernels: HashMap<u32, Histogram>,
    ranges: HashMap<u32, Histogram>,
    /// The time of the ranges that lie inside another of their name, which counts once.
    nested_ns: HashMap<u32, u64>,
    nesting: NestedTime,
}

impl Tables {
    pub fn add_kernel(&mut self, name: u32, nanos: u64) {
        self.kernels.entry(name).or_default().add(nanos);
    }

    pub fn add_range(&mut self, name: u32, range: &Marker) -> Result<()> {
        self.ranges.entry(name).or_default().add(range.span.nanos());
        match range.shape {
            MarkerShape::ThreadRange => self.nesting.add(name, range.thread, range.span),
            _ => Ok(()),
        }
    }

    pub fn end_process(&mut self) -> Result<()> {
        for (name, nanos) in std::mem::take(&mut self.nesting).finish()? {
            let sum = self.nested_ns.entry(name).or_default();
            *sum = sum.saturating_add(nanos);
        }
        Ok(())
    }

    pub fn kernels(&self, names: &Names) -> Value {
        table(&self.kernels, &HashMap::default(), names, |_| None)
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
        // Different names that share this row are no recursion.
        let mut nested_ns = self.nested_ns.clone();
        nested_ns.retain(|&name, _| names.text(name) != OTHERS);
        table(&self.ranges, &nested_ns, names, |name| on_gpu.get(names.text(name)).copied())
    }
}

/// The rows with most time, and that of the other names. `on_gpu` gives a range's inclusive and
/// exclusive kernel time.
fn table(
    all: &HashMap<u32, Histogram>,
    nested_ns: &HashMap<u32, u64>,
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
            "nested": nested_ns.get(&name).unwrap_or(&0),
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

#[test]
fn a_range_inside_one_of_its_name_counts_once() {
    use wavetap_model::{Correlation, Span, Tid};
    let mut tables = Tables::default();
    for (thread, start, end) in [(1, 20, 50), (1, 10, 90), (2, 30, 40), (1, 100, 110)] {
        let range = Marker {
            span: Span::new(start, end),
            name: "solve".into(),
            shape: MarkerShape::ThreadRange,
            domain: None,
            thread: Tid(thread),
            correlation: Correlation(start),
            parent: None,
            finished: true,
            arguments: Vec::new(),
        };
        tables.add_range(7, &range).unwrap();
    }
    tables.end_process().unwrap();
    assert_eq!((tables.ranges[&7].durations.total(), tables.nested_ns[&7]), (130, 30));
}
