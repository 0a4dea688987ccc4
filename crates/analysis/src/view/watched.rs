//! A trace whose reading can be followed, and ended.

use wavetap_model::{Catalog, Error, Interrupted, Kinds, ProcessId, Result, Sink, Source, Span};

const EVENTS_FOR_A_LOOK: u64 = 1000;

/// Tells `watch` how many more events have been read: 0 as a read begins, and then a thousand or so
/// at a time. The reading is [`Interrupted`] as soon as that gives false.
pub struct Watched<'a> {
    pub source: &'a dyn Source,
    pub watch: &'a (dyn Fn(u64) -> bool + Sync),
}

impl Watched<'_> {
    fn events(&self, id: ProcessId, kinds: Kinds, span: Span, sink: &mut Sink<'_>) -> Result<()> {
        let file = &self.catalog().processes[id.0 as usize].file;
        let tell = |events| match (self.watch)(events) {
            true => Ok(()),
            false => Err(Error::new(file, Interrupted)),
        };
        tell(0)?;
        let mut untold = 0;
        self.source.read_during(id, kinds, span, &mut |events| {
            untold += events.len() as u64;
            if untold >= EVENTS_FOR_A_LOOK {
                tell(std::mem::take(&mut untold))?;
            }
            sink(events)
        })
    }
}

view!(Watched, it => it.source.catalog());
