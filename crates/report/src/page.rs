//! Puts the page together.

use std::io::{BufWriter, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::{Value, json};

/// They share one scope, in this order.
const SCRIPT: &str = concat!(
    include_str!("../page/data.js"),
    include_str!("../page/words.js"),
    include_str!("../page/dom.js"),
    include_str!("../page/table.js"),
    include_str!("../page/overview.js"),
    include_str!("../page/durations.js"),
    include_str!("../page/plots.js"),
    include_str!("../page/flame.js"),
    include_str!("../page/timeline/rows.js"),
    include_str!("../page/timeline/view.js"),
    include_str!("../page/timeline/paint.js"),
    include_str!("../page/timeline/describe.js"),
    include_str!("../page/timeline/control.js"),
    include_str!("../page/timeline/input.js"),
    include_str!("../page/main.js"),
);

/// JSON, gzip and then base64. So no text of the trace's is ever seen by the HTML parser.
pub fn pack(data: &impl Serialize) -> String {
    let mut packed = Vec::new();
    let mut json = BufWriter::new(GzEncoder::new(&mut packed, Compression::new(4)));
    serde_json::to_writer(&mut json, data).expect("it is plain data");
    json.flush().expect("a vector takes any bytes");
    drop(json);
    BASE64_STANDARD.encode(packed)
}

/// The first of `count` rows. The page says so if that is not all.
pub fn listed(rows: impl IntoIterator<Item = Value>, count: usize) -> Value {
    json!({ "rows": Value::from_iter(rows), "count": count })
}

pub fn assemble(sections: &str, timeline: &str) -> String {
    format!(
        include_str!("../page/page.html"),
        version = env!("CARGO_PKG_VERSION"),
        style = include_str!("../page/style.css"),
        script = SCRIPT,
        sections = sections,
        timeline = timeline,
    )
}
