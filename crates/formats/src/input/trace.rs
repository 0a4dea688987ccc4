//! Any number of sources, as one.

use std::path::{Path, PathBuf};

use wavetap_model::{Catalog, Error, Kinds, Process, ProcessId, Result, Sink, Source};
use wavetap_wire::environment::masked;

use super::content::Opened;
use super::find::find;
use super::repeats::{Entry, repeats};

/// Opens traces of any kind that there is a reader for, and the traces in folders.
///
/// Files are recognised by their content, through gzip too. A process that is in several inputs, as
/// after a merge or a conversion, is read from the one whose format holds most.
pub fn open(paths: &[impl AsRef<Path>]) -> Result<Trace> {
    let (mut trace, mut databases, mut passed_over) = (Trace::default(), Vec::new(), None);
    for input in find(paths)? {
        let path = &input.paths[0];
        let (source, database) = match input.open()? {
            Opened::Rocpd(source) => (source, Some(path.clone())),
            Opened::Other(source) => (source, None),
            Opened::Foreign(cause) if input.is_needed => return Err(Error::new(path, cause)),
            Opened::Foreign(cause) => {
                passed_over.get_or_insert(Error::new(path, cause));
                continue;
            }
        };
        trace.sources.push(source);
        databases.push(database);
        trace.runs.push(input.run());
    }
    trace.runs.dedup();
    match passed_over {
        Some(error) if trace.sources.is_empty() => Err(error),
        _ => trace.take_processes(databases).map(|()| trace),
    }
}

/// What [`open`] gives: the processes of all its inputs. Those of one format keep their order.
#[derive(Default)]
pub struct Trace {
    catalog: Catalog,
    sources: Vec<Box<dyn Source>>,
    /// For each process, its source and its id there.
    places: Vec<(usize, ProcessId)>,
    databases: Vec<PathBuf>,
    runs: Vec<PathBuf>,
}

impl Trace {
    /// The inputs that are rocpd databases.
    pub fn databases(&self) -> &[PathBuf] {
        &self.databases
    }

    /// Each input's path, less all that tells its format: `out/run` for `out/run_results.db`.
    pub fn runs(&self) -> &[PathBuf] {
        &self.runs
    }

    /// `databases` has the path of each source that is one.
    fn take_processes(&mut self, mut databases: Vec<Option<PathBuf>>) -> Result<()> {
        let mut entries = Vec::new();
        for (input, source) in self.sources.iter().map(Box::as_ref).enumerate() {
            let Catalog { processes, warnings } = source.catalog();
            entries.extend(processes.iter().map(|process| Entry { input, source, process }));
            for warning in warnings {
                if !self.catalog.warnings.contains(warning) {
                    self.catalog.warnings.push(warning.clone());
                }
            }
        }
        for (entry, is_repeat) in entries.iter().zip(repeats(&entries)?) {
            if !is_repeat {
                let id = ProcessId(self.places.len() as u32);
                let command = masked(entry.process.command.iter().cloned());
                self.catalog.processes.push(Process { id, command, ..entry.process.clone() });
                self.places.push((entry.input, entry.process.id));
                self.databases.extend(databases[entry.input].take());
            }
        }
        Ok(())
    }
}

impl Source for Trace {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        let (source, process) = self.places[process.0 as usize];
        self.sources[source].read(process, kinds, sink)
    }
}
