//! Opens a few processes of a trace, perhaps on another machine than the one that listed them.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use wavetap_model::{Diagnostic, Error, Process, ProcessId, Result, Source, Time};

use super::part::{InputPart, PartListing};
use super::trace::Trace;

/// Where one process is.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProcessLocation {
    pub part: InputPart,
    /// Within the part. It can change as a capture grows, which `identity` shows.
    pub(super) id: ProcessId,
    pub(super) identity: (u32, u32, Time),
}

pub(super) fn identity(process: &Process) -> (u32, u32, Time) {
    (process.pid, process.exec_count, process.span.start)
}

/// Keeps parts open, since to open a text file is to parse all of it.
pub struct SourceCache {
    capacity: usize,
    open: Mutex<OpenParts>,
}

/// Each goes by its first path.
#[derive(Default)]
struct OpenParts {
    sources: HashMap<PathBuf, Arc<dyn Source>>,
    /// From the oldest.
    order: VecDeque<PathBuf>,
}

impl SourceCache {
    /// One that keeps the last `capacity` parts.
    pub fn new(capacity: usize) -> SourceCache {
        SourceCache { capacity, open: Mutex::default() }
    }

    /// Its processes lack their devices, code objects, and names of threads and streams.
    pub fn list(&self, part: &InputPart) -> PartListing {
        let (listing, source) = part.list();
        source.into_iter().for_each(|source| self.keep(part, source));
        listing.abridged()
    }

    /// A trace of these processes, in this order.
    pub fn open(
        &self,
        locations: &[ProcessLocation],
        diagnostics: Vec<Diagnostic>,
    ) -> Result<Trace> {
        let mut trace = Trace::of_diagnostics(diagnostics);
        for ProcessLocation { part, id, identity: wanted } in locations {
            let source = self.source(part)?;
            let all = &source.catalog().processes;
            let mut candidates = all.get(id.0 as usize).into_iter().chain(all);
            let Some(process) = candidates.find(|process| identity(process) == *wanted) else {
                let cause = "this file changed while it was being read. Try again";
                return Err(Error::new(&part.paths()[0], cause));
            };
            let part = trace.add_part(part.clone(), Some(source.clone()));
            trace.add_process(part, process.clone());
        }
        Ok(trace)
    }

    /// If it is open.
    pub(super) fn get(&self, part: &InputPart) -> Option<Arc<dyn Source>> {
        let open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.sources.get(&part.paths()[0]).cloned()
    }

    fn source(&self, part: &InputPart) -> Result<Arc<dyn Source>> {
        let open = || part.source().inspect(|source| self.keep(part, source.clone()));
        self.get(part).map_or_else(open, Ok)
    }

    fn keep(&self, part: &InputPart, source: Arc<dyn Source>) {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let path = &part.paths()[0];
        if open.sources.insert(path.clone(), source).is_none() {
            open.order.push_back(path.clone());
        }
        if open.order.len() > self.capacity
            && let Some(oldest) = open.order.pop_front()
        {
            open.sources.remove(&oldest);
        }
    }
}
