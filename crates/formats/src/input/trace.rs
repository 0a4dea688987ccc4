//! Any number of sources, as one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wavetap_model::{Catalog, Error, Kind, Kinds, Process, ProcessId, Result, Sink, Source};

use super::content::Opened;
use super::find::Found;
use crate::rocpd;

/// Opens traces of any kind that there is a reader for, and the traces in folders.
///
/// Files are recognised by their content, through gzip too. A process that is in several inputs, as
/// after a merge, is read from the first.
pub fn open(paths: &[impl AsRef<Path>]) -> Result<Trace> {
    let (mut found, mut trace) = (Found::default(), Trace::default());
    paths.iter().try_for_each(|path| found.add_path(path.as_ref()))?;
    for (input, is_named) in &found.inputs {
        let path = &input.paths[0];
        match input.open()? {
            Opened::Rocpd(source) => trace.add(source, Some(path))?,
            Opened::Other(source) => trace.add(source, None)?,
            Opened::Foreign(cause) if *is_named || found.inputs.len() == 1 => {
                return Err(Error::new(path, cause));
            }
            Opened::Foreign(_) => continue,
        }
        trace.runs.push(input.run());
    }
    Ok(trace)
}

/// What [`open`] gives: the processes of all its inputs, in their order.
#[derive(Default)]
pub struct Trace {
    catalog: Catalog,
    sources: Vec<Box<dyn Source>>,
    /// For each process, its source and its id there.
    places: Vec<(usize, ProcessId)>,
    /// The processes of earlier sources, by guid and pid.
    known: HashMap<(String, u32), usize>,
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

    fn add(&mut self, source: Box<dyn Source>, database: Option<&PathBuf>) -> Result<()> {
        let first = self.places.len();
        let identity = |process: &Process| (rocpd::guid(process), process.pid);
        for process in &source.catalog().processes {
            match self.known.get(&identity(process)) {
                Some(&earlier) => check_same(&self.catalog.processes[earlier], process)?,
                None => {
                    let id = ProcessId(self.places.len() as u32);
                    self.catalog.processes.push(Process { id, ..process.clone() });
                    self.places.push((self.sources.len(), process.id));
                }
            }
        }
        let new = &self.catalog.processes[first..];
        self.known.extend(new.iter().map(identity).zip(first..));
        self.databases.extend(database.filter(|_| !new.is_empty()).cloned());
        for warning in &source.catalog().warnings {
            if !self.catalog.warnings.contains(warning) {
                self.catalog.warnings.push(warning.clone());
            }
        }
        self.sources.push(source);
        Ok(())
    }
}

/// To read either alone would lose events, and to read both would count others twice.
fn check_same(earlier: &Process, later: &Process) -> Result<()> {
    let common = [Kind::Call, Kind::Kernel, Kind::Transfer];
    if common.into_iter().all(|kind| earlier.kept(kind) == later.kept(kind)) {
        return Ok(());
    }
    let cause = format!(
        "process {} is also in {}, with other events. Give only one of the two",
        later.pid,
        earlier.file.display()
    );
    Err(Error::new(&later.file, cause))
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
