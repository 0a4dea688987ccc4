//! A trace whose reading can be followed, and ended.

use wavetap_model::{Catalog, Kinds, Process, ProcessId, Result, Sink, Source};

const EVENTS_FOR_A_LOOK: u64 = 1000;

/// Tells `watch` how many more events have been read: 0 as a read begins, and then a thousand or so
/// at a time. Its error ends the reading.
pub struct Watched<'a, F> {
    pub source: &'a dyn Source,
    pub watch: F,
}

impl<F: Fn(&Process, u64) -> Result<()> + Send + Sync> Source for Watched<'_, F> {
    fn catalog(&self) -> &Catalog {
        self.source.catalog()
    }

    fn read(&self, id: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        let (process, mut untold) = (&self.catalog().processes[id.0 as usize], 0);
        (self.watch)(process, 0)?;
        self.source.read(id, kinds, &mut |events| {
            untold += events.len() as u64;
            if untold >= EVENTS_FOR_A_LOOK {
                (self.watch)(process, std::mem::take(&mut untold))?;
            }
            sink(events)
        })
    }
}
