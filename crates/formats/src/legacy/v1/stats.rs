//! rocprof's four files of statistics.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use wavetap_model::Result;

use super::Options;
use super::rows::Table;
use crate::legacy::sheet::{Cell, Dialect, Sheet};
use crate::output::Staged;

const TITLES: [&str; 5] = ["Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage"];

/// By a file's ending and a row's name: the calls, and their nanoseconds.
#[derive(Default)]
pub struct Stats(BTreeMap<&'static str, HashMap<String, (u64, u64)>>);

impl Stats {
    pub fn add(&mut self, table: Table, name: &str, nanos: u64) {
        let ending = match table {
            Table::Kern => "stats.csv",
            Table::Hip => "hip_stats.csv",
            Table::Hsa => "hsa_stats.csv",
            Table::Copy => "copy_stats.csv",
            Table::Ops | Table::Roctx => return,
        };
        let (calls, total) = self.0.entry(ending).or_default().entry(name.into()).or_default();
        (*calls, *total) = (*calls + 1, total.saturating_add(nanos));
    }

    pub fn write(mut self, options: &Options) -> Result<Vec<Staged>> {
        // Scripts open the kernels' file without looking.
        self.0.entry("stats.csv").or_default();
        let file = |(ending, rows): (_, HashMap<_, (u64, u64)>)| {
            let mut sheet = Sheet::create(options.file(ending), Dialect::Exported, &TITLES)?;
            let whole = rows.values().map(|&(_, total)| total as f64).sum::<f64>().max(1.0);
            let mut rows = Vec::from_iter(&rows);
            rows.sort_by_key(|&(name, &(_, total))| (Reverse(total), name));
            for (name, &(calls, total)) in rows {
                let share = as_in_python(total as f64 * 100.0 / whole);
                let [calls, total, mean] = [calls, total, total / calls].map(Cell::from);
                sheet.row(&[
                    Cell::Text(String::as_str(name)),
                    calls,
                    total,
                    mean,
                    Cell::Word(&share),
                ])?;
            }
            sheet.finish()
        };
        self.0.into_iter().map(file).collect()
    }
}

/// Python pads an exponent to two digits.
fn as_in_python(value: f64) -> String {
    let text = format!("{value:?}");
    text.split_once("e-").map_or(text.clone(), |(digits, power)| format!("{digits}e-{power:0>2}"))
}

#[test]
fn percentages_are_spelled_as_python_does() {
    let spelled = [100.0, 0.0001, 4.5e-5, 0.0].map(as_in_python);
    assert_eq!(spelled, ["100.0", "0.0001", "4.5e-05", "0.0"]);
}
