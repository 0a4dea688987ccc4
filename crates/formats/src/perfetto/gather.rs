//! From events, in any order, to records in a sorter.

use wavetap_analysis::{Activity, Shift};
use wavetap_model::observed::Series;
use wavetap_model::{
    Allocation, Correlation, Event, Kernel, Kind, MarkerShape, Name, Process, Reading, Result,
    Slice, Source, Span, Time,
};
use wavetap_spill::Sorter;

use super::annotations::Annotator;
use super::counters::{AllocationKey, Change};
use super::dictionary::Dictionary;
use super::proto::{Message, event};
use super::record::SliceHead;
use super::track_keys::TrackKey;
use super::tracks::Tracks;
use super::vocabulary::Vocabulary;
use crate::timeline::{self, Titles};
use crate::{Annotation, Layout, Options};

/// The most that interned names take. Markers may fill only half of it: a program whose every
/// range is named anew must leave room for its kernels, whose names are long and recur.
const NAME_BYTES: usize = 48 << 20;

/// Encodes each event, and puts it into the sorter.
pub struct Gatherer<'a> {
    pub sorter: Sorter<2>,
    pub tracks: Tracks,
    pub names: Dictionary<Name>,
    pub vocabulary: Vocabulary,
    /// How many kernels were left out for want of times.
    pub untimed: u64,
    options: &'a Options,
    titles: Titles,
    record: Vec<u8>,
}

impl<'a> Gatherer<'a> {
    pub fn new(options: &'a Options) -> Gatherer<'a> {
        Gatherer {
            sorter: Sorter::new(),
            tracks: Tracks::default(),
            names: Dictionary::default(),
            vocabulary: Vocabulary::new(),
            untimed: 0,
            options,
            titles: Titles::new(options.naming),
            record: Vec::new(),
        }
    }

    pub fn read(&mut self, source: &dyn Source, process: &Process, shift: Shift) -> Result<()> {
        let Options { layout, annotations, .. } = *self.options;
        let mut kinds = !(Kind::Graph | Kind::Sample);
        if layout != Layout::Rocprofv3 && !annotations.contains(Annotation::Arguments) {
            kinds -= Kind::Detail;
        }
        self.tracks.begin_process();
        source.read(process.id, kinds, &mut |events| {
            events.iter().try_for_each(|event| self.add(process, event, shift.apply(event.span())))
        })
    }

    #[inline]
    fn add(&mut self, process: &Process, event: &Event, span: Span) -> Result<()> {
        match event {
            Event::Kernel(kernel) if !kernel.timed => {
                self.untimed += 1;
                return Ok(());
            }
            Event::Kernel(kernel) => self.counters(kernel, span)?,
            Event::Transfer(transfer) => {
                if let Some(bytes) = transfer.bytes {
                    self.during(span, TrackKey::CopyBytes(transfer.to.device), bytes as f64)?;
                }
            }
            Event::Allocation(allocation) => self.holding(process, allocation, span)?,
            Event::Reading(reading) => self.reading(reading, span.start)?,
            Event::Slice(slice) => return self.general_slice(process, slice, span),
            _ => {}
        }
        match Activity::of(event).zip(TrackKey::of(event, self.options.group_by_queue)) {
            Some((activity, track)) => self.slice(process, event, activity, track, span),
            None => Ok(()),
        }
    }

    #[inline]
    fn slice(
        &mut self,
        process: &Process,
        event: &Event,
        activity: Activity,
        track: TrackKey,
        span: Span,
    ) -> Result<()> {
        let name = self.titles.of(event, activity);
        let limit = if activity == Activity::Marker { NAME_BYTES / 2 } else { NAME_BYTES };
        let name = self.names.number(name, limit, || name.clone());
        let instant = matches!(event, Event::Marker(marker) if marker.shape == MarkerShape::Mark);
        let mut annotator = self.begin_slice(process, track, name, instant);
        if let Some(id) = flow(process, event) {
            annotator.out.fixed(event::FLOW_ID, id);
        }
        annotator.event(event, activity);
        self.sorter.push(timeline::key(span), &self.record)
    }

    fn general_slice(&mut self, process: &Process, slice: &Slice, span: Span) -> Result<()> {
        let track = TrackKey::Slices(slice.owner, self.tracks.slice_track(&slice.track));
        let name = self.names.number(&slice.name, NAME_BYTES / 2, || slice.name.clone());
        self.begin_slice(process, track, name, span.nanos() == 0).slice(slice);
        self.sorter.push(timeline::key(span), &self.record)
    }

    /// Starts the record of a slice. `name` is its interned number, or else its text.
    #[inline]
    fn begin_slice<'s>(
        &'s mut self,
        process: &'s Process,
        track: TrackKey,
        name: Result<u32, Name>,
        instant: bool,
    ) -> Annotator<'s> {
        let title = name.as_ref().ok().copied();
        let out = &mut self.record;
        out.clear();
        SliceHead { track: self.tracks.number(track), name: title, instant }.write(out);
        if let Err(name) = name {
            out.text(event::NAME, &name);
        }
        Annotator { options: self.options, process, title, vocabulary: &mut self.vocabulary, out }
    }

    fn counters(&mut self, kernel: &Kernel, span: Span) -> Result<()> {
        kernel.counter_totals().try_for_each(|(counter, total)| {
            let Some(total) = total else { return Ok(()) };
            let track = TrackKey::KernelCounter(kernel.device, self.tracks.counter(counter));
            self.during(span, track, total)
        })
    }

    fn reading(&mut self, reading: &Reading, time: Time) -> Result<()> {
        if reading.value.value.is_none() && !Series::is_mean(&reading.value.counter) {
            return Ok(());
        }
        let counter = self.tracks.counter(&reading.value.counter);
        let track =
            self.tracks.number(TrackKey::Reading(reading.owner, counter, reading.value.instance));
        let set = reading.value.value.map(|value| Change::Set { track, value });
        self.change([time.0, 0], set.unwrap_or(Change::Gap { track }))
    }

    /// Adds `value` to a counter for the length of `span`.
    fn during(&mut self, span: Span, track: TrackKey, value: f64) -> Result<()> {
        let track = self.tracks.number(track);
        self.change([span.start.0, 1], Change::Rise { track, value })?;
        // What ends at a moment goes before what begins at it, unless it also began then.
        let end = if span.nanos() == 0 { [span.start.0, 1] } else { [span.end.0, 0] };
        self.change(end, Change::Fall { track, value })
    }

    /// Memory counts from the end of the call that takes it to the start of the one that gives it
    /// back, so that an address which passes between threads is never held twice.
    fn holding(&mut self, process: &Process, allocation: &Allocation, span: Span) -> Result<()> {
        let Some(holding) = AllocationKey::of(process.id, allocation) else { return Ok(()) };
        if !allocation.action.takes() {
            return self.change([span.start.0, 0], Change::Give(holding));
        }
        let Some(bytes) = allocation.bytes else { return Ok(()) };
        let track =
            if allocation.action.is_scratch() { TrackKey::Scratch } else { TrackKey::Allocated };
        let track = self.tracks.number(track(allocation.device));
        self.change([span.end.0, 0], Change::Take { track, holding, bytes })
    }

    fn change(&mut self, key: [u64; 2], change: Change) -> Result<()> {
        self.record.clear();
        change.write(&mut self.record);
        self.sorter.push(key, &self.record)
    }
}

/// What links a call to its work: their correlation, scattered so that processes share none.
#[inline]
fn flow(process: &Process, event: &Event) -> Option<u64> {
    let Correlation(id) = match event {
        Event::Call(call) => call.correlation,
        Event::Kernel(kernel) => kernel.origin.correlation?,
        Event::Transfer(transfer) => transfer.origin.correlation?,
        Event::Barrier(barrier) => barrier.origin.correlation?,
        _ => return None,
    };
    // Some tools have 0 for every call.
    (id != 0).then_some(id ^ u64::from(process.id.0).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}
