//! Some of a trace's events.

use std::collections::BTreeMap;

use wavetap_model::{Catalog, Event, Kind, Kinds, Process, ProcessId, Result, Sink, Source, Span};

use crate::{Edges, Window};

/// The events that a test or a time window keeps. Until it is [counted](Filtered::counted), its
/// catalog has the counts of the source.
pub struct Filtered<'a> {
    source: &'a dyn Source,
    keep: Box<dyn Fn(&Event) -> bool + Send + Sync + 'a>,
    /// Nothing outside this is kept.
    span: Span,
    clips: bool,
    catalog: Catalog,
}

impl<'a> Filtered<'a> {
    pub fn new(source: &'a dyn Source, keep: impl Fn(&Event) -> bool + Send + Sync + 'a) -> Self {
        let catalog = source.catalog().clone();
        Filtered { source, keep: Box::new(keep), span: Span::ALL, clips: false, catalog }
    }

    pub fn window(source: &'a dyn Source, window: Window) -> Self {
        let kept = Filtered::new(source, move |event| window.keeps(event));
        Filtered { span: window.span, clips: window.edges == Edges::Clip, ..kept }
    }

    /// Reads what is kept once, to count it.
    pub fn counted(self) -> Result<Self> {
        let mut catalog = self.catalog.clone();
        catalog.processes.iter_mut().try_for_each(|process| self.recount(process))?;
        Ok(Filtered { catalog, ..self })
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

    fn events(
        &self,
        process: ProcessId,
        kinds: Kinds,
        span: Span,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let span = if span.contains(self.span) { self.span } else { span };
        self.source.read_during(process, kinds, span, &mut |events| {
            let runs = events.split(|event| !(self.keep)(event));
            runs.filter(|run| !run.is_empty()).try_for_each(|run| self.send(run, sink))
        })
    }

    fn send(&self, events: &[Event], sink: &mut Sink<'_>) -> Result<()> {
        if !self.clips || events.iter().all(|event| self.span.contains(event.span())) {
            return sink(events);
        }
        let mut events = events.to_vec();
        for span in events.iter_mut().filter_map(Event::span_mut) {
            *span = self.span.clip(*span).unwrap_or(*span);
        }
        sink(&events)
    }
}

view!(Filtered, it => &it.catalog);
