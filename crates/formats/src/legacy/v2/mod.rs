//! What rocprofv2's plugins write. Each process has its own files.

mod ctf;
mod tables;
mod timeline;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use wavetap_analysis::view::Filtered;
use wavetap_model::{At, Process, Result, Source};

use super::records::Records;
use super::{Parts, Selection};
use crate::output::{Prefix, Stamp, check_ours};
use crate::{Options, missing, perfetto};

/// The output plugins of rocprofv2 that wavetap stands in for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plugin {
    /// A line of text for each record.
    Cli,
    /// CSV. The first layout has rocprof's columns for kernels.
    File {
        is_first_layout: bool,
    },
    Perfetto,
    /// Chrome's trace events.
    Json {
        has_flows: bool,
    },
    /// A folder in the Common Trace Format.
    Ctf,
}

/// Writes the files of `processes`, and returns their paths. Only [`Plugin::Cli`] uses `console`.
pub fn write(
    source: &dyn Source,
    processes: &[(&Process, Prefix)],
    selection: &Selection,
    plugin: Plugin,
    console: &mut dyn Write,
) -> Result<Vec<PathBuf>> {
    let is_filtered = plugin == Plugin::Perfetto && !selection.kernels.is_empty();
    let filtered =
        is_filtered.then(|| Filtered::new(source, |event| selection.keeps(event)).counted());
    let filtered = filtered.transpose()?;
    let source = filtered.as_ref().map_or(source, |filtered| filtered);
    let mut files = Vec::new();
    for (process, prefix) in processes {
        let records = || Records::read(source, &[process], selection);
        let parts = selection.parts;
        let missing = source.catalog().missing_of(process);
        match plugin {
            Plugin::Cli => tables::print(records()?, parts, console)?,
            Plugin::File { is_first_layout } => {
                files.extend(tables::write(records()?, parts, is_first_layout, prefix)?);
                files.extend(missing::write(named(prefix, "results_", "_missing.txt"), &missing)?);
            }
            Plugin::Perfetto => files.push(write_perfetto(source, process, selection, prefix)?),
            Plugin::Json { has_flows } => {
                files.push(timeline::write(records()?, has_flows, &missing, prefix)?);
            }
            Plugin::Ctf => {
                let folder = named(prefix, "trace-", "");
                files.push(ctf::write(records()?, parts, process, &missing, folder)?);
            }
        }
    }
    Ok(files)
}

/// Refuses a prefix under which a plugin would replace a file that is someone else's.
pub fn check_names(prefix: &Prefix) -> Result<()> {
    let tables = Parts::all().iter().map(|part| named(prefix, tables::table(part).0, ".csv"));
    let timelines = ["output.json", "output.pftrace"].map(|suffix| prefix.file(suffix));
    tables.chain(timelines).try_for_each(|file| check_ours(&file))
}

/// A path with the last part of `prefix` in the middle of its name.
fn named(prefix: &Prefix, before: &str, after: &str) -> PathBuf {
    let parts = [before.as_ref(), prefix.0.file_name().unwrap_or_default(), after.as_ref()];
    prefix.0.with_file_name(parts.join("".as_ref()))
}

/// rocprofv3's timeline, under another name.
fn write_perfetto(
    source: &dyn Source,
    process: &Process,
    selection: &Selection,
    prefix: &Prefix,
) -> Result<PathBuf> {
    let path = prefix.file("output.pftrace");
    let folder = Path::new(".").join(prefix.0.with_file_name(""));
    let staging = fs::create_dir_all(&folder)
        .and_then(|()| tempfile::Builder::new().prefix(".wavetap-").tempdir_in(&folder))
        .at(&path)?;
    let options = Options { naming: selection.naming, ..Options::default() };
    for file in perfetto::write(source, &[process], &Prefix(staging.path().join("")), &options)? {
        Stamp::put(&file, &path, None);
        fs::rename(file, &path).at(&path)?;
    }
    Ok(path)
}
