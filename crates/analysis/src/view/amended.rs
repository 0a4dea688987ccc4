//! A trace's events, under another description.

use wavetap_model::{Catalog, Kind, Kinds, ProcessId, Result, Sink, Source, Span};

/// Starts as the source is. Its processes may be changed, but must keep their ids.
#[derive(Clone)]
pub struct Amended<'a> {
    source: &'a dyn Source,
    pub catalog: Catalog,
    /// Kinds that are never read.
    pub hidden: Kinds,
    /// Whether kernels come with their counters even if those are not asked for.
    pub always_counters: bool,
}

impl<'a> Amended<'a> {
    pub fn new(source: &'a dyn Source) -> Amended<'a> {
        let catalog = source.catalog().clone();
        Amended { source, catalog, hidden: Kinds::empty(), always_counters: false }
    }

    fn events(
        &self,
        process: ProcessId,
        mut kinds: Kinds,
        span: Span,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        if self.always_counters && kinds.contains(Kind::Kernel) {
            kinds |= Kind::Counter;
        }
        self.source.read_during(process, kinds - self.hidden, span, sink)
    }
}

view!(Amended, it => &it.catalog);
