//! Some of a trace's events.

use std::collections::BTreeMap;

use wavetap_model::{Catalog, Event, Kind, Kinds, Process, ProcessId, Result, Sink, Source};

/// The events that a test keeps.
pub struct Filtered<'a> {
    source: &'a dyn Source,
    keep: Box<dyn Fn(&Event) -> bool + Send + Sync + 'a>,
    catalog: Catalog,
}

impl<'a> Filtered<'a> {
    /// Reads the source once, to count what is kept.
    pub fn new(
        source: &'a dyn Source,
        keep: impl Fn(&Event) -> bool + Send + Sync + 'a,
    ) -> Result<Filtered<'a>> {
        let mut filtered = Filtered { source, keep: Box::new(keep), catalog: Catalog::default() };
        let mut catalog = source.catalog().clone();
        catalog.processes.iter_mut().try_for_each(|process| filtered.recount(process))?;
        filtered.catalog = catalog;
        Ok(filtered)
    }

    fn recount(&self, process: &mut Process) -> Result<()> {
        let mut kept = BTreeMap::<Kind, u64>::new();
        self.read(process.id, !Kind::Detail, &mut |events| {
            for event in events {
                *kept.entry(event.kind()).or_default() += 1;
                if let Event::Kernel(kernel) = event {
                    let values = kernel.counter_totals().count() as u64;
                    *kept.entry(Kind::Counter).or_default() += values;
                }
            }
            Ok(())
        })?;
        process.counts.retain(|kind, count| {
            count.kept = kept.get(kind).copied().unwrap_or(0);
            count.kept > 0 || count.lost > 0
        });
        Ok(())
    }
}

impl Source for Filtered<'_> {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        self.source.read(process, kinds, &mut |events| {
            let runs = events.split(|event| !(self.keep)(event));
            runs.filter(|run| !run.is_empty()).try_for_each(&mut *sink)
        })
    }
}
