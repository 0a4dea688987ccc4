//! Any number of sources, as one.

use wavetap_model::{Catalog, Kinds, Process, ProcessId, Result, Sink, Source};

/// What [`open`](crate::open) gives: the processes of all its inputs, in their order.
#[derive(Default)]
pub struct Trace {
    catalog: Catalog,
    sources: Vec<Box<dyn Source>>,
    /// For each process, its source and its id there.
    places: Vec<(usize, ProcessId)>,
}

impl Trace {
    pub fn add(&mut self, source: Box<dyn Source>) {
        for process in &source.catalog().processes {
            let id = ProcessId(self.places.len() as u32);
            self.catalog.processes.push(Process { id, ..process.clone() });
            self.places.push((self.sources.len(), process.id));
        }
        self.catalog.warnings.extend_from_slice(&source.catalog().warnings);
        self.sources.push(source);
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
