//! The CSV files that rocprofv3 writes directly, in the layouts of ROCm 7.0.

mod agents;
mod stats;
mod table;
mod trace;

use std::path::PathBuf;

use wavetap_analysis::Statistics;
use wavetap_model::{Kind, Process, Result, Source};

use self::table::Tables;
use self::trace::Traces;
use crate::Options;
use crate::output::{Prefix, remove_stale, write_text};

/// Writes one process's files. None appears until all of its events have been read.
pub(crate) fn write(
    source: &dyn Source,
    process: &Process,
    prefix: &Prefix,
    options: &Options,
) -> Result<Vec<PathBuf>> {
    let tables = Tables { prefix, guard: options.spreadsheet_guard };
    let mut traces = Traces::new(tables, process, options.naming);
    let mut statistics = Statistics::new(options.naming);
    source.read(process.id, !Kind::Graph, &mut |events| {
        if options.stats {
            statistics.add(events);
        }
        events.iter().try_for_each(|event| traces.write(event))
    })?;

    let mut files = Vec::from_iter(agents::write(tables, &process.devices)?);
    files.extend(traces.finish()?);
    files.extend(stats::write(tables, &statistics)?);
    let note = note_missing(prefix, &source.catalog().missing_of(process))?;
    files.into_iter().map(|file| file.publish()).chain(note.map(Ok)).collect()
}

/// CSV has no place for remarks, so they go in a file of their own, which exists only if needed.
fn note_missing(prefix: &Prefix, sentences: &[String]) -> Result<Option<PathBuf>> {
    let path = prefix.file("missing.txt");
    if sentences.is_empty() {
        return remove_stale(&path).map(|()| None);
    }
    write_text(path, sentences.join("\n") + "\n").map(Some)
}
