//! Kernels, with the ranges that they were launched in.

use foldhash::{HashMap, HashSet};
use wavetap_model::{
    Catalog, Correlation, Event, Kind, Kinds, MarkerShape, Name, ProcessId, Result, Sink, Source,
    Span, Tid,
};
use wavetap_spill::Sorter;

use crate::widen;

/// Gives each kernel that has no stored [range](wavetap_model::Kernel::range) the innermost pushed
/// range that was open on its thread when its call began. That needs the calls to be in the trace.
pub struct Renamed<'a> {
    source: &'a dyn Source,
    /// Whether started ranges count too, and a mark outside the pushed ones names its thread's later
    /// kernels. Scripts for rocprofv3 rely on that.
    pub takes_any_marker: bool,
}

type Ranges = HashMap<Correlation, Option<Name>>;

impl<'a> Renamed<'a> {
    pub fn new(source: &'a dyn Source) -> Renamed<'a> {
        Renamed { source, takes_any_marker: false }
    }

    /// An entry for each call that launched a kernel of `span`.
    fn ranges(&self, process: ProcessId, span: Span) -> Result<Ranges> {
        let mut ranges = Ranges::default();
        self.source.read_during(process, Kind::Kernel.into(), span, &mut |events| {
            let launches = events.iter().filter_map(|event| match event {
                Event::Kernel(kernel) if kernel.range.is_none() && span.touches(kernel.span) => {
                    kernel.origin.correlation
                }
                _ => None,
            });
            ranges.extend(launches.map(|launch| (launch, None)));
            Ok(())
        })?;
        if !ranges.is_empty() {
            let has_launches = |span| Ok([self.has_calls(process, span, &ranges)?, true]);
            let span = widen(self.source, process, span, has_launches)?;
            walk(self.threads(process, span, &ranges)?, &mut ranges)?;
        }
        Ok(ranges)
    }

    /// Whether all of `launches` began in `span`.
    fn has_calls(&self, process: ProcessId, span: Span, launches: &Ranges) -> Result<bool> {
        let mut missing = HashSet::from_iter(launches.keys().copied());
        self.source.read_during(process, Kind::Call.into(), span, &mut |events| {
            for event in events {
                if let Event::Call(call) = event
                    && call.span.start >= span.start
                {
                    missing.remove(&call.correlation);
                }
            }
            Ok(())
        })?;
        Ok(missing.is_empty())
    }

    /// Each thread's ranges, with their names, and its launches, with their correlations.
    fn threads(&self, process: ProcessId, span: Span, launches: &Ranges) -> Result<Sorter<3>> {
        let mut sorter = Sorter::new();
        self.source.read_during(process, Kind::Marker | Kind::Call, span, &mut |events| {
            events.iter().try_for_each(|event| match event {
                Event::Marker(range)
                    if range.shape == MarkerShape::ThreadRange || self.takes_any_marker =>
                {
                    let record = [&[range.shape as u8], range.name.as_bytes()].concat();
                    sorter.push(key(range.thread, range.span, RANGE), &record)
                }
                Event::Call(call) if launches.contains_key(&call.correlation) => {
                    let correlation = call.correlation.0.to_ne_bytes();
                    sorter.push(key(call.thread, call.span, LAUNCH), &correlation)
                }
                _ => Ok(()),
            })
        })?;
        Ok(sorter)
    }
}

const RANGE: u64 = 0;
const LAUNCH: u64 = 1;

/// By thread and start. Of those that start together, ranges come first, and the longest of them.
fn key(thread: Tid, span: Span, what: u64) -> [u64; 3] {
    let from_longest = (u64::MAX >> 1).saturating_sub(span.nanos());
    [thread.0.into(), span.start.0, what << 63 | from_longest]
}

fn walk(threads: Sorter<3>, ranges: &mut Ranges) -> Result<()> {
    let mut sorted = threads.finish()?;
    let mut names = HashSet::<Name>::default();
    let mut open = Vec::<OpenRange>::new();
    while let Some(([thread, start, rest], record)) = sorted.pop()? {
        while open.pop_if(|it| it.thread != thread || it.end <= start).is_some() {}
        if rest >> 63 == RANGE {
            let [is_mark, is_pushed] =
                [MarkerShape::Mark, MarkerShape::ThreadRange].map(|it| record[0] == it as u8);
            let end = if is_mark { u64::MAX } else { start.saturating_add((u64::MAX >> 1) - rest) };
            if is_mark {
                if open.iter().any(|it| it.is_pushed && it.end > start) {
                    continue;
                }
                // Nothing before it can name a kernel again.
                open.clear();
            }
            let name = String::from_utf8_lossy(&record[1..]).into();
            open.push(OpenRange { thread, end, name, is_pushed });
        } else if let (Some(OpenRange { name, .. }), Ok(launch)) = (open.last(), record.try_into())
        {
            names.insert(name.clone());
            ranges.insert(Correlation(u64::from_ne_bytes(launch)), names.get(name).cloned());
        }
    }
    Ok(())
}

struct OpenRange {
    thread: u64,
    end: u64,
    name: Name,
    is_pushed: bool,
}

impl Renamed<'_> {
    fn events(
        &self,
        process: ProcessId,
        kinds: Kinds,
        span: Span,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let has_markers = self.catalog().processes[process.0 as usize].kept(Kind::Marker) > 0;
        if !has_markers || !kinds.contains(Kind::Kernel) {
            return self.source.read_during(process, kinds, span, sink);
        }
        let ranges = self.ranges(process, span)?;
        self.source.read_during(process, kinds, span, &mut |events| {
            let mut events = events.to_vec();
            for event in &mut events {
                if let Event::Kernel(kernel) = event
                    && kernel.range.is_none()
                {
                    let launch = kernel.origin.correlation;
                    kernel.range = launch.and_then(|launch| ranges.get(&launch)?.clone());
                }
            }
            sink(&events)
        })
    }
}

view!(Renamed, it => it.source.catalog());
