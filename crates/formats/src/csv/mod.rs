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

pub(crate) fn write_converted(
    _: &dyn Source,
    _: &[&Process],
    prefix: &crate::output::Prefix,
    _: &crate::Options,
) -> Result<Vec<std::path::PathBuf>> {
    Err(wavetap_model::Error::new(&prefix.0, "this format is not written yet"))
}

/// Whether a file that starts with `head` holds events or agents.
pub(crate) fn is_trace(_head: &[u8]) -> bool {
    false
}

/// What the paths of all the files of one run start with.
pub(crate) fn run_of(path: &std::path::Path) -> PathBuf {
    path.into()
}

/// Opens the files of one run.
pub(crate) fn open(paths: &[PathBuf]) -> Result<Box<dyn Source>> {
    Err(wavetap_model::Error::new(&paths[0], "this format is not read yet"))
}
