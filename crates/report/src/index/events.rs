//! Turns events into slices: which track each goes on, and what the page says of it.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use wavetap_analysis::{Activity, Domain};
use wavetap_answers::words;
use wavetap_model::observed::{
    COLLECTION_TRACK, STACK_TRACK, STATE_TRACK, Series, THROTTLING_TRACK,
};
use wavetap_model::{
    self as model, Argument, AttributeValue, Call, Collective, Correlation, Direction, Event,
    Kernel, Marker, MarkerShape, Name, Naming, Reading, Transfer, tensors,
};

use super::slices::{MEAN, Slice};
use super::tracks::{Layer, TrackKey};
use crate::dictionary::{Dictionary, Facts, MOST_NAMES, SharedDictionary, Sort, clipped};

/// The [numbers](Slice::number) of the markers that do not nest on their thread.
pub const MARK: u32 = 1;
pub const STARTED_RANGE: u32 = 2;
const MOST_FACTS: usize = 12;

/// It remembers the numbers that it has been given, so as to seldom take the dictionary's lock.
pub struct Converter<'a> {
    dictionary: &'a SharedDictionary,
    naming: Naming,
    /// By a digest of what each was made from.
    numbers: HashMap<u64, u32>,
}

impl<'a> Converter<'a> {
    pub fn new(dictionary: &'a SharedDictionary, naming: Naming) -> Converter<'a> {
        Converter { dictionary, naming, numbers: HashMap::default() }
    }

    pub fn slice(&mut self, event: &Event) -> Option<(TrackKey, Slice)> {
        match event {
            Event::Kernel(kernel) => kernel.timed.then(|| self.kernel(kernel)),
            Event::Call(call) => Some(self.call(call)),
            Event::Marker(marker) => Some(self.marker(marker)),
            Event::Transfer(transfer) => Some(self.transfer(transfer)),
            Event::Slice(slice) => self.general(slice),
            Event::Reading(reading) => self.reading(reading),
            Event::Paging(paging) => {
                let name = self.label(Activity::Paging(paging.action));
                Some((TrackKey::Paging, Slice::new(paging.span, name)))
            }
            _ => None,
        }
    }

    /// `key` has to start with a word that no other caller's does.
    #[inline]
    fn number(&mut self, key: impl Hash, find: impl FnOnce(&mut Dictionary) -> u32) -> u32 {
        if self.numbers.len() > 4 * MOST_NAMES {
            self.numbers.clear();
        }
        let digest = FixedState::default().hash_one(key);
        *self.numbers.entry(digest).or_insert_with(|| find(&mut self.dictionary.lock()))
    }

    fn name(&mut self, name: &Name, sort: Sort) -> u32 {
        self.number(("name", name, sort), |all| all.name(name, sort))
    }

    fn label(&mut self, activity: Activity) -> u32 {
        self.number(("label", activity), |all| all.name(&activity.label().into(), Sort::Transfer))
    }

    fn kernel(&mut self, kernel: &Kernel) -> (TrackKey, Slice) {
        let name = kernel.name(self.naming);
        let symbol = &kernel.symbol.demangled;
        let name =
            self.number(("kernel", name, symbol), |all| all.name(name, Sort::of_kernel(symbol)));
        let detail = kernel.grid.zip(kernel.workgroup).map_or(0, |(grid, group)| {
            self.number(("grid", grid, group), |all| {
                let groups = [0, 1, 2].map(|side| grid[side].div_ceil(group[side].max(1).into()));
                let sides = |[x, y, z]: [u64; 3]| format!("{x} × {y} × {z}");
                let threads = sides(group.map(u64::from));
                all.detail(vec![
                    fact("Workgroups", sides(groups)),
                    fact("Threads in each", threads),
                ])
            })
        });
        let link = link(kernel.origin.correlation);
        let track = TrackKey::of_work(kernel.device, kernel.stream, kernel.queue);
        (track, Slice { detail, link, ..Slice::new(kernel.span, name) })
    }

    fn transfer(&mut self, transfer: &Transfer) -> (TrackKey, Slice) {
        let name = self.label(Activity::Transfer(transfer.direction));
        let is_upload = transfer.direction == Direction::HostToDevice;
        let end = if is_upload { transfer.to } else { transfer.from };
        let is_pageable = [transfer.from, transfer.to].iter().any(|it| it.pageable == Some(true));
        let detail = self.number(("copy", transfer.bytes, is_pageable), |all| {
            let size = transfer.bytes.map(|bytes| fact("Size", words::bytes(bytes)));
            let memory = is_pageable.then(|| fact("Host memory", "Pageable"));
            all.detail(size.into_iter().chain(memory).collect())
        });
        let link = link(transfer.origin.correlation);
        let track = TrackKey::of_work(end.device, transfer.stream, None);
        (track, Slice { detail, link, ..Slice::new(transfer.span, name) })
    }

    fn marker(&mut self, marker: &Marker) -> (TrackKey, Slice) {
        let name = self.number(("range", &marker.name), |all| all.range(&marker.name));
        let number = match marker.shape {
            MarkerShape::ThreadRange => 0,
            MarkerShape::Mark => MARK,
            MarkerShape::ProcessRange => STARTED_RANGE,
        };
        let detail = self.arguments(marker.arguments.iter(), marker.finished);
        let slice = Slice { detail, number, ..Slice::new(marker.span, name) };
        (TrackKey::Thread(marker.thread, Layer::Ranges), slice)
    }

    fn call(&mut self, call: &Call) -> (TrackKey, Slice) {
        let (layer, sort) = match Activity::Call(call.api).domain() {
            Domain::Operator => (Layer::Operators, Sort::Operator),
            Domain::Python => (Layer::Python, Sort::Python),
            _ => (Layer::Calls, Sort::Call),
        };
        let mut slice = Slice::new(call.span, self.name(&call.name, sort));
        slice.link = link(Some(call.correlation));
        if let Some(collective) = call.detail.as_ref().and_then(|it| it.collective.as_ref()) {
            slice.detail = self.collective(collective, call.finished);
            slice.number = collective.sequence.map_or(0, |it| (it as u32).wrapping_add(1));
        } else {
            // Other arguments are mostly addresses, which would soon fill the dictionary.
            let arguments = call.detail.iter().flat_map(|it| &it.arguments);
            let shapes = arguments.filter(|it| matches!(&*it.name, "Input Dims" | "Input type"));
            slice.detail = self.arguments(shapes, call.finished);
        }
        (TrackKey::Thread(call.thread, layer), slice)
    }

    fn collective(&mut self, collective: &Collective, is_finished: bool) -> u32 {
        let Collective { communicator, ref operation, bytes, ranks, .. } = *collective;
        self.number(("collective", communicator, operation, bytes, ranks, is_finished), |all| {
            let facts = [
                Some(fact("Operation", operation.as_str())),
                bytes.map(|bytes| fact("Size", words::bytes(bytes))),
                ranks.map(|ranks| fact("Ranks", ranks.to_string())),
                Some(fact("Communicator", format!("{communicator:x}"))),
                unfinished(is_finished),
            ];
            all.detail(facts.into_iter().flatten().collect())
        })
    }

    #[inline]
    fn arguments<'b>(&mut self, all: impl Iterator<Item = &'b Argument>, is_finished: bool) -> u32 {
        let pairs = Vec::from_iter(all.take(MOST_FACTS).map(|it| (&it.name, &it.value)));
        if pairs.is_empty() && is_finished {
            return 0;
        }
        self.number(("arguments", &pairs, is_finished), |all| {
            let facts = pairs.iter().map(|(name, value)| fact(name, value));
            all.detail(facts.chain(unfinished(is_finished)).collect())
        })
    }

    fn general(&mut self, slice: &model::Slice) -> Option<(TrackKey, Slice)> {
        let sort = match &*slice.track {
            // The series show what the requests that succeeded add up to.
            tensors::TRACK if *slice.name != *tensors::OUT_OF_MEMORY => return None,
            tensors::TRACK | COLLECTION_TRACK | THROTTLING_TRACK => Sort::Stall,
            STATE_TRACK => Sort::State,
            STACK_TRACK => Sort::Call,
            _ => Sort::Other,
        };
        let track =
            self.number(("title", &slice.track), |all| all.text_number(&title(&slice.track)));
        // A sample's innermost function is most often the C library's, which says little.
        let frames = slice.stack.iter().filter(|_| sort == Sort::Call).flat_map(|it| it.iter());
        let name = match frames.rev().find(|it| sort_of(it) == Sort::Python) {
            Some(frame) => self.name(&frame.function, Sort::Python),
            None => self.name(&slice.name, sort),
        };
        let mut made = Slice::new(slice.span, name);
        let text = |it: &model::Attribute| match &it.value {
            AttributeValue::Integer(bytes) if it.name.ends_with("bytes") => {
                words::bytes(bytes.unsigned_abs())
            }
            AttributeValue::Integer(number) => number.to_string(),
            AttributeValue::Flag(flag) => if *flag { "Yes" } else { "No" }.into(),
            AttributeValue::Real(number) => number.to_string(),
            AttributeValue::Text(text) => text.to_string(),
        };
        let attributes = slice.attributes.iter().take(MOST_FACTS);
        let facts = Facts::from_iter(attributes.map(|it| fact(&title(&it.name), text(it))));
        made.detail = self.number(("facts", &facts), |all| all.detail(facts.clone()));
        made.number = slice.stack.as_ref().map_or(0, |stack| {
            self.number(("stack", stack), |all| {
                let names = stack.iter().map(|it| all.name(&it.to_string().into(), sort_of(it)));
                let names = Vec::from_iter(names);
                all.stack(names)
            })
        });
        Some((TrackKey::of_owner(slice.owner, Layer::Slices(track)), made))
    }

    fn reading(&mut self, reading: &Reading) -> Option<(TrackKey, Slice)> {
        let model::CounterValue { counter, instance, value } = &reading.value;
        let is_mean = Series::is_mean(counter);
        let value = value.map(|it| it as f32).filter(|it| it.is_finite());
        let value = value.or(is_mean.then_some(f32::NAN))?;
        let name = self.number(("series", &counter.name, instance), |all| {
            let places = [instance.xcc, instance.shader_engine, instance.index];
            let places = String::from_iter(places.iter().flatten().map(|it| format!("[{it}]")));
            let is_ours = counter.reporter().is_some_and(|it| it != model::Counter::NVTX);
            let name = if is_ours { title(&counter.name) } else { counter.name.to_string() };
            all.text_number(&(name + &places))
        });
        let unit = if counter.block == tensors::REPORTER { "bytes" } else { &counter.unit };
        let unit = self.number(("unit", unit), |all| all.text_number(unit));
        let span = model::Span { start: reading.time, end: reading.time };
        let number = if is_mean { MEAN } else { 0 };
        let slice = Slice { number, values: [value; 2], ..Slice::new(span, name) };
        Some((TrackKey::of_owner(reading.owner, Layer::Series(name, unit)), slice))
    }
}

/// Only Python's frames have lines.
fn sort_of(frame: &model::StackFrame) -> Sort {
    if frame.line.is_some() { Sort::Python } else { Sort::Call }
}

fn link(correlation: Option<Correlation>) -> u64 {
    correlation.map_or(0, |it| it.0.wrapping_add(1))
}

fn fact(title: &str, text: impl AsRef<str>) -> (String, String) {
    (clipped(title), clipped(text.as_ref()))
}

fn unfinished(is_finished: bool) -> Option<(String, String)> {
    (!is_finished).then(|| fact("End", "Not recorded"))
}

/// `GPU clock` for `gpu_clock`.
fn title(name: &str) -> String {
    let is_initials = |word: &str| ["gpu", "cpu", "sm", "gil", "io", "pid"].contains(&word);
    let spelt = |word: &str| if is_initials(word) { word.to_uppercase() } else { word.into() };
    let text = Vec::from_iter(name.split('_').map(spelt)).join(" ");
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
