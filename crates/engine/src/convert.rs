//! Conversions, with a task for each set of files.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use wavetap_analysis::view::Watched;
use wavetap_formats::output::{Prefix, remove_litter, settle};
use wavetap_formats::parquet::Draft;
use wavetap_formats::{Format, Formats, Options, Output};
use wavetap_model::{
    Catalog, Diagnostic, DiagnosticCode, Kind, Naming, Process, ProcessId, Source,
};

use crate::job::Job;
use crate::operator_table;
use crate::workers::task::{Action, Answer, WHOLE, Watch, counting_to};
use crate::workers::{Monitor, Stage, threads};

/// Converts a source that is open already, such as a recording that has just ended, on this
/// machine's cores. Gives the files.
pub fn convert(source: &dyn Source, options: &Options, monitor: &Monitor) -> Result<Vec<PathBuf>> {
    let catalog = source.catalog();
    let outputs = Output::all(catalog, options)?;
    let progress = monitor(Stage::Converting, outputs.len() as u64 * WHOLE)?;
    let write = |output: &Output, watch: Watch| {
        let is_read = |process: &&Process| output.process.is_none_or(|id| id == process.id);
        let events = catalog.processes.iter().filter(is_read).map(Process::events).sum();
        counting_to(events, watch, |watch| {
            output.write(&Watched { source, watch }, options, operator_table::rows)
        })
    };
    let mut written = Vec::new();
    threads::in_order(outputs.iter(), &*progress, write, |files| {
        written.extend(files?);
        Ok(())
    })?;
    settle(catalog, options, &written)?;
    Ok(written)
}

/// Says which of the trace's events none of the formats can hold. PC samples were asked for, so to
/// leave them out is a warning.
pub fn left_out_of(formats: Formats, catalog: &Catalog) -> Vec<Diagnostic> {
    let samples = "the PC samples were left out. Only csv, json and parquet can hold them.";
    let slices =
        "the slices of other tracks were left out. Only pftrace, rocpd and parquet can hold them.";
    let code = DiagnosticCode::EventsNotWritten;
    let cases = [
        (Kind::Sample, Format::Csv | Format::Json, Diagnostic::warning(code, samples)),
        (Kind::Slice, Format::Perfetto | Format::Rocpd, Diagnostic::note(code, slices)),
    ];
    let is_left_out =
        |kind, holders| catalog.has(kind) && formats.is_disjoint(holders | Format::Parquet);
    cases
        .into_iter()
        .filter(|&(kind, holders, _)| is_left_out(kind, holders))
        .map(|it| it.2)
        .collect()
}

impl Job {
    /// Writes what [`wavetap_formats::convert`] would, and gives the files.
    pub fn convert(&mut self, options: &Options) -> Result<Vec<PathBuf>> {
        self.check_has_events()?;
        self.keep_events_whole();
        let catalog = self.catalog_in_window(self.processes())?;
        self.warn_if_window_is_empty(catalog.has_events());
        self.warn(left_out_of(options.formats, &catalog));
        self.write_all(catalog, options)
    }

    /// A catalog that counts the events of `processes` in the window, and no others. Outputs' names
    /// depend on which processes have any.
    pub(crate) fn catalog_in_window(&mut self, processes: Vec<ProcessId>) -> Result<Catalog> {
        let mut catalog = self.catalog().clone();
        catalog.processes.iter_mut().for_each(|process| process.counts.clear());
        let mut count = |id: ProcessId, counts| catalog.processes[id.0 as usize].counts = counts;
        if self.window.is_none() {
            let all = &self.catalog().processes;
            processes.into_iter().for_each(|id| count(id, all[id.0 as usize].counts.clone()));
        } else {
            self.each(
                Stage::Counting,
                processes,
                Naming::default(),
                Action::Count,
                |id, answer| {
                    if let Answer::Counts(counts) = answer {
                        count(id, counts);
                    }
                },
            )?;
        }
        Ok(catalog)
    }

    /// Writes the files of the processes that have events in `catalog`.
    pub(crate) fn write_all(
        &mut self,
        mut catalog: Catalog,
        options: &Options,
    ) -> Result<Vec<PathBuf>> {
        // A damaged input may yet be mended, so it must not be written over either.
        let stand_in = |file: &PathBuf| Process { file: file.clone(), ..Process::default() };
        catalog.processes.extend(self.trace.listed.unread().iter().map(stand_in));
        let (data_sets, outputs): (Vec<_>, Vec<_>) = Output::all(&catalog, options)?
            .into_iter()
            .partition(|output| output.format == Format::Parquet);
        let mut written = self.write_files(&outputs, options)?;
        for output in data_sets {
            written.push(self.write_data_set(&output.prefix, options.naming)?);
        }
        settle(self.catalog(), options, &written)?;
        Ok(written)
    }

    fn write_data_set(&mut self, prefix: &Prefix, naming: Naming) -> Result<PathBuf> {
        let inputs = self.catalog().processes.iter().map(|process| &process.file);
        let _writing = (self.workers.monitor)(Stage::Writing, 0)?;
        let draft = Draft::begin(&prefix.file("results.parquet"), inputs)?;
        let task = |id: ProcessId| (vec![id], Action::WritePart(draft.path().into(), id.0));
        let tasks = self.processes().into_iter().map(task).collect();
        self.run(Stage::Converting, tasks, naming, |_, _| ())?;
        Ok(draft.finish(self.catalog())?)
    }

    fn write_files(&mut self, outputs: &[Output], options: &Options) -> Result<Vec<PathBuf>> {
        // A cluster's workers have other working folders, and may die in the middle of a task.
        let is_remote = self.workers.cluster.is_some();
        let here = if is_remote { path::absolute(".")? } else { PathBuf::new() };
        let task = |&Output { format, process, ref prefix }: &Output| {
            let members = process.map_or_else(|| self.processes(), |one| vec![one]);
            let prefix = Prefix(here.join(&prefix.0));
            let output = Output { format, process: process.and(Some(ProcessId(0))), prefix };
            (members, Action::Write(output, options.clone()))
        };
        let mut written = Vec::new();
        self.run(
            Stage::Converting,
            outputs.iter().map(task).collect(),
            options.naming,
            |at, answer| {
                if let Answer::Files(files) = answer {
                    let folder = outputs[at].prefix.file("").with_file_name("");
                    written.extend(files.iter().map(|file| as_given(file, &here, &folder)));
                }
            },
        )?;
        if is_remote {
            check_and_tidy(&written)?;
        }
        Ok(written)
    }
}

/// A file in `here/folder`, by the name that the user gave that folder.
fn as_given(file: &Path, here: &Path, folder: &Path) -> PathBuf {
    file.strip_prefix(here.join(folder)).map_or(file.into(), |name| folder.join(name))
}

/// A worker may have written to a disk of its own, and one that was killed left its staged files.
fn check_and_tidy(written: &[PathBuf]) -> Result<()> {
    remove_litter(written).context("can't remove what a stopped worker left")?;
    for file in written {
        ensure!(
            file.exists(),
            "{}: a worker wrote this where it can't be seen from here. Choose a folder that all share",
            file.display()
        );
    }
    Ok(())
}
