//! Hardware counters and PC samples: collecting them, and `wavetap counters`.

mod amd;
mod corpus;
mod flags;

use serde_json::Value;

const REPORT: &str = "counters run.wavetap";

/// The rows of one table in what `wavetap counters --json` printed.
fn rows<'a>(report: &'a Value, table: &str) -> &'a [Value] {
    report[table].as_array().unwrap()
}
