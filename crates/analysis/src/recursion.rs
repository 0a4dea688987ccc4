//! The time that ranges and functions spend inside themselves, which a sum would count twice.

use foldhash::HashMap;
use wavetap_model::{Event, Kind, MarkerShape, Name, ProcessId, Result, Source, Span, Tid};
use wavetap_spill::RecordSorter;

use crate::Activity;

/// The thread and the name of an event that may hold others like it.
#[inline]
pub fn frame(event: &Event) -> Option<(Tid, &Name)> {
    match event {
        Event::Marker(it) if it.shape == MarkerShape::ThreadRange => Some((it.thread, &it.name)),
        Event::Call(it) => Some((it.thread, &it.name)),
        _ => None,
    }
}

/// Follows the events of one name. That measures their recursion if each thread's come by their
/// starts. If they come by their ends, some event still comes next to one that holds it.
#[derive(Clone, Debug, Default)]
pub struct Recursion {
    /// The outermost event so far, of the latest thread and of the others.
    latest: Option<(Tid, Span)>,
    others: HashMap<Tid, Span>,
    pub nested_ns: u64,
    has_overlap: bool,
    is_unordered: bool,
}

/// It is no part of a result.
impl PartialEq for Recursion {
    fn eq(&self, _: &Recursion) -> bool {
        true
    }
}

impl Recursion {
    #[inline]
    pub fn see(&mut self, thread: Tid, span: Span) {
        let outer = match self.latest {
            Some((last, outer)) if last == thread => Some(outer),
            latest => {
                self.others.extend(latest);
                self.others.get(&thread).copied()
            }
        };
        let Some(outer) = outer.filter(|outer| span.start < outer.end) else {
            self.latest = Some((thread, span));
            return;
        };
        let is_nested = outer.contains(span);
        self.has_overlap |= outer.start < span.end;
        self.is_unordered |= !is_nested;
        self.nested_ns = self.nested_ns.saturating_add(if is_nested { span.nanos() } else { 0 });
        self.latest = Some((thread, if is_nested { outer } else { span }));
    }

    /// Whether it takes [`measure`] to know the nested time.
    pub fn needs_sorting(&self) -> bool {
        self.has_overlap && self.is_unordered
    }
}

/// For each of `keys`, the time of the events that lie inside another of it on their thread.
pub fn measure(
    source: &dyn Source,
    process: ProcessId,
    keys: &[(Activity, Name)],
) -> Result<Vec<u64>> {
    let mut nested = vec![0u64; keys.len()];
    if keys.is_empty() {
        return Ok(nested);
    }
    let numbers =
        HashMap::from_iter(keys.iter().map(|(activity, name)| (*activity, name)).zip(0u64..));
    let mut spans = RecordSorter::<3, ()>::default();
    source.read(process, Kind::Marker | Kind::Call, &mut |events| {
        for event in events {
            if let Some((activity, (thread, name))) = Activity::of(event).zip(frame(event))
                && let Some(number) = numbers.get(&(activity, name))
            {
                let Span { start, end } = event.span();
                spans.push([number << 32 | u64::from(thread.0), start.0, !end.0], ())?;
            }
        }
        Ok(())
    })?;
    let mut spans = spans.finish()?;
    let mut outermost = None;
    while let Some(([lane, start, from_last], ())) = spans.pop()? {
        let end = !from_last;
        if outermost.is_some_and(|(of, outer_end)| of == lane && end <= outer_end) {
            let sum = &mut nested[(lane >> 32) as usize];
            *sum = sum.saturating_add(end.saturating_sub(start));
        } else {
            outermost = Some((lane, end));
        }
    }
    Ok(nested)
}
