//! Writes the layout of ROCm 7.0, with later versions' arrays where there is something for them.

mod arrays;
mod object;
mod records;
mod samples;
mod strings;
mod summary;
mod tables;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use wavetap_analysis::Statistics;
use wavetap_model::{At, Kind, Name, Process, Result, Source};

use self::arrays::Arrays;
use self::records::Records;
use self::tables::Tables;
use super::ROOT;
use crate::Options;
use crate::output::{Prefix, Staged};

/// The arrays that are there even when empty, in their order.
#[rustfmt::skip]
const BUFFERS: [&str; 12] = [
    "kernel_dispatch", "hip_api", "hsa_api", "marker_api", "rccl_api", "memory_copy",
    "memory_allocation", "scratch_memory", "rocdecode_api", "rocjpeg_api", "pc_sample_host_trap",
    "pc_sample_stochastic",
];
const COUNTERS: &str = "counter_collection";
/// The array that becomes `marker_api` among the strings.
const MESSAGES: &str = "messages";

pub(crate) fn write(
    source: &dyn Source,
    process: &Process,
    prefix: &Prefix,
    options: &Options,
) -> Result<PathBuf> {
    let path = prefix.file("results.json");
    let mut staged = Staged::create(path.clone())?;
    let folder = staged.path().parent().unwrap_or(Path::new(".")).to_owned();
    let arrays = Arrays::new(&folder);
    let tables = Tables::new(process);
    let mut records = Records { arrays, tables, pid: process.pid, naming: options.naming };
    let mut statistics = Statistics::new(options.naming);
    source.read(process.id, !Kind::Graph, &mut |events| {
        if options.stats || options.summaries.has_any() {
            statistics.add(events);
        }
        events.iter().try_for_each(|event| records.write(event)).at(&path)
    })?;
    let metadata = tables::metadata(source.catalog(), process, options);
    document(BufWriter::new(&mut staged), &metadata, process, &statistics, records).at(&path)?;
    staged.publish()
}

fn document(
    mut out: impl Write,
    metadata: &Value,
    process: &Process,
    statistics: &Statistics,
    Records { mut arrays, tables, naming, .. }: Records,
) -> io::Result<()> {
    let out = &mut out;
    write!(out, r#"{{"{ROOT}":[{{"metadata":{metadata}"#)?;
    list(out, "agents", tables.agents())?;
    list(out, "counters", tables.counters())?;
    strings(out, &tables, &mut arrays)?;
    list(out, "code_objects", tables::code_objects(process))?;
    list(out, "kernel_symbols", tables.symbols(naming))?;
    list(out, "host_functions", [tables::host_function()])?;
    out.write_all(br#","summary":["#)?;
    out.write_all(&summary::text(statistics))?;
    write!(out, r#"],"callback_records":{{"{COUNTERS}":"#)?;
    arrays.drain(COUNTERS, out)?;
    out.write_all(br#"},"buffer_records":{"#)?;
    let later = arrays.keys().into_iter().filter(|key| !BUFFERS.contains(key));
    for (index, key) in BUFFERS.into_iter().chain(later).enumerate() {
        write!(out, r#"{}"{key}":"#, if index > 0 { "," } else { "" })?;
        arrays.drain(key, out)?;
    }
    out.write_all(b"}}]}\n")?;
    out.flush()
}

fn strings(out: &mut impl Write, tables: &Tables, arrays: &mut Arrays) -> io::Result<()> {
    let callbacks = tables.kinds.of_callbacks();
    let buffers = tables.kinds.of_buffers();
    write!(out, r#","strings":{{"callback_records":{callbacks},"buffer_records":{buffers}"#)?;
    out.write_all(br#","marker_api":"#)?;
    arrays.drain(MESSAGES, out)?;
    let pair = |(key, name): (u64, &Name)| json!({ "key": key, "value": name.as_str() });
    let ranges = Value::from_iter((1..).zip(tables.ranges.in_order()).map(pair));
    write!(out, r#","correlation_id":{{"external":{ranges}}}"#)?;
    write!(out, r#","counters":{{"dimension_ids":{}}}"#, tables.dimensions())?;
    let instructions = tables.instructions.in_order();
    for (part, key) in ["pc_sample_instructions", "pc_sample_comments"].into_iter().enumerate() {
        list(out, key, instructions.iter().map(|one| json!(one[part].as_deref().unwrap_or(""))))?;
    }
    out.write_all(br#","att_filenames":[],"code_object_snapshot_filenames":[""]}"#)
}

/// A member that follows another, and is an array.
fn list(out: &mut impl Write, key: &str, items: impl IntoIterator<Item = Value>) -> io::Result<()> {
    write!(out, r#","{key}":["#)?;
    for (index, item) in items.into_iter().enumerate() {
        write!(out, "{}{item}", if index > 0 { "," } else { "" })?;
    }
    out.write_all(b"]")
}
