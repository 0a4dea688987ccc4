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
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let numbers =
        HashMap::from_iter(keys.iter().map(|(activity, name)| (*activity, name)).zip(0..));
    let mut spans = NestedTime::default();
    source.read(process, Kind::Marker | Kind::Call, &mut |events| {
        for event in events {
            if let Some((activity, (thread, name))) = Activity::of(event).zip(frame(event))
                && let Some(&number) = numbers.get(&(activity, name))
            {
                spans.add(number, thread, event.span())?;
            }
        }
        Ok(())
    })?;
    let nested = spans.finish()?;
    Ok((0..keys.len() as u32).map(|number| nested.get(&number).copied().unwrap_or(0)).collect())
}

/// Sorts one process's events, to find those that lie inside another of their name on their thread.
#[derive(Default)]
pub struct NestedTime(RecordSorter<3, ()>);

impl NestedTime {
    /// `name` is any number that stands for the event's.
    pub fn add(&mut self, name: u32, thread: Tid, Span { start, end }: Span) -> Result<()> {
        self.0.push([u64::from(name) << 32 | u64::from(thread.0), start.0, !end.0], ())
    }

    /// The time of those events, by name.
    pub fn finish(self) -> Result<HashMap<u32, u64>> {
        let mut spans = self.0.finish()?;
        let mut nested = HashMap::<u32, u64>::default();
        let mut outermost = None;
        while let Some(([lane, start, from_last], ())) = spans.pop()? {
            let end = !from_last;
            if outermost.is_some_and(|(of, outer_end)| of == lane && end <= outer_end) {
                let sum = nested.entry((lane >> 32) as u32).or_default();
                *sum = sum.saturating_add(end.saturating_sub(start));
            } else {
                outermost = Some((lane, end));
            }
        }
        Ok(nested)
    }
}
