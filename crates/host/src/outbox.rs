//! What the pollers have seen, until the recorder takes it.

use std::borrow::Cow;

use foldhash::HashSet;
use wavetap_model::observed::{REPORTER, Series};
use wavetap_wire::Metadata;
use wavetap_wire::counters::{Definition, FIRST_OWN_SERIES_GROUP, Group, Measure, Source};
use wavetap_wire::slice::{Owner, Slice};

/// Clear of the series that the injected library defines.
const FIRST_GROUP: u32 = FIRST_OWN_SERIES_GROUP + (1 << 16);

/// Each process is named by its [number](crate::Subject::number).
pub enum Observation {
    Measure(u32, Measure),
    Metadata(u32, Metadata),
    /// What can't be seen, and how to get it.
    Lack(String),
}

/// Where one poller leaves its observations.
#[derive(Default)]
pub struct Outbox {
    pub observations: Vec<Observation>,
    defined: HashSet<(u32, Series)>,
    lacks: HashSet<String>,
}

impl Outbox {
    pub fn slice(&mut self, process: u32, slice: Slice) {
        self.observations.push(Observation::Measure(process, Measure::Slice(slice)));
    }

    pub fn reading(
        &mut self,
        process: u32,
        owner: Owner,
        series: Series,
        time: u64,
        value: impl Into<Option<f64>>,
    ) {
        let group = FIRST_GROUP + series as u32;
        if self.defined.insert((process, series)) {
            let [name, unit, description] = series.texts();
            let source = Source::Reporter(REPORTER.into());
            let definition =
                Definition { unit: unit.into(), ..Definition::new(name, description, source) };
            let counters = Group { counters: vec![definition], shown: vec![0] };
            self.metadata(process, Metadata::Counters { number: group, group: counters });
        }
        let reading = Measure::Reading { time, group, owner, value: value.into() };
        self.observations.push(Observation::Measure(process, reading));
    }

    pub fn metadata(&mut self, process: u32, metadata: Metadata) {
        self.observations.push(Observation::Metadata(process, metadata));
    }

    /// Each is told once.
    pub fn lack(&mut self, sentences: impl Into<String>) {
        let sentences = sentences.into();
        if self.lacks.insert(sentences.clone()) {
            self.observations.push(Observation::Lack(sentences));
        }
    }
}

/// One with no attributes and no stack.
pub fn plain_slice(
    owner: Owner,
    track: &'static str,
    name: impl Into<Cow<'static, str>>,
    [start, end]: [u64; 2],
) -> Slice {
    let (attributes, stack) = Default::default();
    Slice { start, end, owner, track: track.into(), name: name.into(), attributes, stack }
}
