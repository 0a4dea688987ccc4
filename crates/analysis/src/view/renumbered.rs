//! A trace whose correlations count from 1 in the order of starting, as rocprofv3's do.
//!
//! A recording does not number them so, since its threads would have to share a counter.

use wavetap_model::{Catalog, Kind, Kinds, ProcessId, Result, Sink, Source, Span};
use wavetap_spill::RecordSorter;

/// The tables take four bytes for each number. A process that would take them past this keeps its own.
const HIGHEST: u64 = 1 << 24;

/// Events that share a correlation still do, and the earliest of them gives it its place.
pub struct Renumbered<'a> {
    source: &'a dyn Source,
    /// For each process, the new number by the old. It is empty where nothing changes.
    numbers: Vec<Vec<u32>>,
}

impl<'a> Renumbered<'a> {
    pub fn new(source: &'a dyn Source) -> Result<Renumbered<'a>> {
        let mut room = HIGHEST;
        let mut numbers = Vec::new();
        for process in &source.catalog().processes {
            let fits = process.events() <= room;
            let table = if fits { number(source, process.id, room)? } else { Vec::new() };
            room -= table.len() as u64;
            numbers.push(table);
        }
        Ok(Renumbered { source, numbers })
    }

    fn events(
        &self,
        process: ProcessId,
        kinds: Kinds,
        span: Span,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let numbers = &self.numbers[process.0 as usize];
        if numbers.is_empty() {
            return self.source.read_during(process, kinds, span, sink);
        }
        self.source.read_during(process, kinds, span, &mut |events| {
            let mut events = events.to_vec();
            for id in events.iter_mut().flat_map(|event| event.correlations_mut()).flatten() {
                id.0 = numbers.get(id.0 as usize).map_or(0, |&number| number.into());
            }
            sink(&events)
        })
    }
}

/// Empty if the numbers are right as they are, or if any is not below `limit`.
fn number(source: &dyn Source, process: ProcessId, limit: u64) -> Result<Vec<u32>> {
    let mut by_start = RecordSorter::<2, u64>::default();
    let mut highest = 0;
    source.read(process, !(Kind::Counter | Kind::Detail), &mut |events| {
        for event in events {
            if let Some(id) = event.correlation().filter(|id| id.0 != 0) {
                // Work with no times has a place only through its call.
                let start = if event.is_timed() { event.span().start.0 } else { u64::MAX };
                by_start.push([start, !event.span().end.0], id.0)?;
                highest = highest.max(id.0);
            }
        }
        Ok(())
    })?;
    if highest >= limit {
        return Ok(Vec::new());
    }
    let mut numbers = vec![0; highest as usize + 1];
    let mut by_start = by_start.finish()?;
    let mut count = 0;
    while let Some((_, old)) = by_start.pop()? {
        if numbers[old as usize] == 0 {
            count += 1;
            numbers[old as usize] = count;
        }
    }
    let is_unchanged = (0..).zip(&numbers).all(|(old, &new)| old == new);
    Ok(if is_unchanged { Vec::new() } else { numbers })
}

view!(Renumbered, it => it.source.catalog());
