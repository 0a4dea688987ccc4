//! A trace, less the processes that turn out to be damaged as they are read.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use wavetap_model::{
    Catalog, Damage, Diagnostic, DiagnosticCode, Kinds, ProcessId, Result, Sink, Source,
};

pub struct Salvaged<'a> {
    source: &'a dyn Source,
    catalog: Catalog,
    casualties: Vec<Casualty>,
    /// The first since the work last began.
    newest: OnceLock<Casualty>,
}

/// A process that was left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Casualty {
    pub process: ProcessId,
    pub damage: Damage,
}

impl Casualty {
    /// Takes its events out of `catalog`, which then says so.
    pub fn apply(&self, catalog: &mut Catalog) {
        let process = &mut catalog.processes[self.process.0 as usize];
        process.counts.clear();
        let text = format!("{} was left out. {}.", process.label(), self.damage);
        catalog
            .diagnostics
            .push(Diagnostic::warning(DiagnosticCode::ProcessLeftOut, text).about(process));
    }
}

impl<'a> Salvaged<'a> {
    pub fn new(source: &'a dyn Source) -> Salvaged<'a> {
        let catalog = source.catalog().clone();
        Salvaged { source, catalog, casualties: Vec::new(), newest: OnceLock::new() }
    }

    /// Begins `work` again whenever a process can't be read, until it ends or none is left.
    pub fn run<T, E>(&mut self, mut work: impl FnMut(&Self) -> Result<T, E>) -> Result<T, E> {
        loop {
            let result = work(self);
            let Some(casualty) = self.newest.take() else { return result };
            casualty.apply(&mut self.catalog);
            self.casualties.push(casualty);
            if self.is_lost() {
                return result;
            }
        }
    }

    pub fn casualties(&self) -> &[Casualty] {
        &self.casualties
    }

    /// Whether damage has left nothing.
    pub fn is_lost(&self) -> bool {
        !self.casualties.is_empty() && !self.catalog.has_events()
    }
}

impl Source for Salvaged<'_> {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        if self.casualties.iter().any(|casualty| casualty.process == process) {
            return Ok(());
        }
        // A full disk or an interrupt is the sink's error, and no fault of the trace.
        let mut is_of_sink = false;
        let read = self
            .source
            .read(process, kinds, &mut |events| sink(events).inspect_err(|_| is_of_sink = true));
        read.inspect_err(|error| {
            if !is_of_sink {
                self.newest.get_or_init(|| Casualty { process, damage: error.into() });
            }
        })
    }
}
