//! Counters and samples, as the model's. Derived counters are worked out here.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use wavetap_counters::{Evaluator, Values};
use wavetap_model::{
    Correlation, Counter, CounterId, CounterValue, DeviceId, Event, Instance, Kernel, Kind, Name,
    Owner, Process, Reading, Result, Sample, SamplingMethod, Time,
};
use wavetap_wire::Activity;
use wavetap_wire::activity::Work;
use wavetap_wire::counters::{self as wire, Counted, Definition, Launch, Measure, Source};

use super::file::Reader;
use super::{Batches, Part, slices};
use crate::chunk::Chunk;
use crate::columns::Decoder;

/// Reads one process's counter values, readings and PC samples.
pub struct Measures<'a> {
    process: &'a Process,
    /// Those that have kernels' values.
    chunks: Vec<&'a Chunk>,
    /// By number, with the counters that each shows.
    groups: HashMap<u32, (Evaluator, Vec<Arc<Counter>>)>,
}

/// The values of some kernels, as the hardware gave them.
pub type Found = HashMap<Launch, Counted>;

impl<'a> Measures<'a> {
    pub fn new(part: &'a Part, process: &'a Process) -> Measures<'a> {
        let mut counters = HashMap::<&str, Arc<Counter>>::default();
        let groups = part.groups.iter().map(|(&number, group)| {
            let shown = group.shown.iter().filter_map(|&at| group.counters.get(at as usize));
            let shown = shown.map(|definition| {
                if number >= wire::FIRST_SERIES_GROUP {
                    return counter(CounterId(number.into()), definition);
                }
                let id = CounterId(counters.len() as u64 + 1);
                counters.entry(&definition.name).or_insert_with(|| counter(id, definition)).clone()
            });
            (number, (Evaluator::new(group), shown.collect()))
        });
        let chunks = part.chunks.iter().filter(|c| c.header.counts[Kind::Counter] > 0);
        Measures { process, chunks: chunks.collect(), groups: groups.collect() }
    }

    pub fn has_kernels(&self) -> bool {
        !self.chunks.is_empty()
    }

    /// Values are written at about the time that their kernel is, so a chunk or two can hold them.
    pub fn find(&self, file: &Reader<'_>, activities: &[Activity]) -> Result<Found> {
        let wanted: Vec<Launch> = activities.iter().flat_map(launches).flatten().collect();
        let mut found = Found::default();
        for chunk in &self.chunks {
            let bounds = chunk.header.correlations;
            if !wanted.iter().any(|launch| (bounds.low..=bounds.high).contains(&launch.number())) {
                continue;
            }
            let payload = file.payload(chunk)?;
            let mut decoder = Decoder::new(&payload);
            while let Some(measure) = decoder.record() {
                if let Measure::Kernel { launch, counted } = measure
                    && wanted.contains(&launch)
                {
                    found.insert(launch, counted);
                }
            }
            file.check_end(&decoder)?;
        }
        Ok(found)
    }

    pub fn attach(&self, found: &Found, activity: &Activity, kernel: &mut Kernel) {
        let counted = launches(activity).iter().flatten().find_map(|launch| found.get(launch));
        for (counter, values) in counted.iter().flat_map(|own| self.evaluate(own, kernel.device)) {
            let each =
                |(instance, value)| CounterValue { counter: counter.clone(), instance, value };
            kernel.counters.extend(values.instances().map(each));
        }
    }

    /// The readings and samples in a chunk.
    pub fn chunk(&self, file: &Reader<'_>, chunk: &Chunk, out: &mut Batches<'_, '_>) -> Result<()> {
        let payload = file.payload(chunk)?;
        let mut decoder = Decoder::new(&payload);
        let mut names = HashMap::default();
        while let Some(measure) = decoder.record() {
            match measure {
                Measure::Kernel { .. } | Measure::Slice(_) => {}
                Measure::Device { time, device, counted } => {
                    let (time, device) = (Time(time), DeviceId(device));
                    for (counter, values) in self.evaluate(&counted, device) {
                        let instance = Instance::default();
                        let value = CounterValue { counter, instance, value: values.total() };
                        let owner = Owner::Device(device);
                        out.push(Event::Reading(Reading { time, owner, dispatch: None, value }));
                    }
                }
                Measure::Sample(stored) => out.push(Event::Sample(sample(stored, &mut names))),
                Measure::Reading { time, group, owner, value } => {
                    let counter = self.counter_of_series(group);
                    out.push(Event::Reading(Reading {
                        time: Time(time),
                        owner: slices::owner(owner),
                        dispatch: None,
                        value: CounterValue { counter, instance: Instance::default(), value },
                    }));
                }
            }
            out.send_if_full()?;
        }
        file.check_end(&decoder)
    }

    fn counter_of_series(&self, group: u32) -> Arc<Counter> {
        let defined = self.groups.get(&group).and_then(|(_, shown)| shown.first()).cloned();
        defined.unwrap_or_else(|| Counter::named(CounterId(group.into()), "<name lost>").into())
    }

    fn evaluate(&self, counted: &Counted, device: DeviceId) -> Vec<(Arc<Counter>, Values)> {
        let Some((evaluator, shown)) = self.groups.get(&counted.group) else { return Vec::new() };
        let none = BTreeMap::new();
        let properties = self.process.device(device).map_or(&none, |device| &device.properties);
        shown.iter().cloned().zip(evaluator.evaluate(&counted.inputs, properties)).collect()
    }
}

/// What a kernel's values may be filed under.
fn launches(activity: &Activity) -> [Option<Launch>; 2] {
    let Work::Kernel(kernel) = activity.work else { return [None; 2] };
    let call = kernel.node.is_none().then_some(Launch::Call(activity.correlation));
    [Some(Launch::Dispatch(kernel.dispatch)), call]
}

fn counter(id: CounterId, definition: &Definition) -> Arc<Counter> {
    let Definition { name, description, unit, source } = definition.clone();
    let mut counter = Counter { description, unit, ..Counter::named(id, &name) };
    match source {
        Source::Event(event) => counter.block = event.block,
        Source::Expression(expression) => counter.expression = expression,
        Source::Reporter(reporter) => counter.block = reporter,
        Source::Metric | Source::Constant => {}
    }
    Arc::new(counter)
}

fn sample(stored: wire::Sample, names: &mut HashMap<String, Name>) -> Sample {
    let mut name = |text| names.entry(text).or_insert_with_key(|text| text.as_str().into()).clone();
    let (dispatch, correlation) = match stored.launch {
        Some(Launch::Dispatch(dispatch)) => (Some(dispatch), None),
        Some(Launch::Call(call)) => (None, Some(Correlation(call))),
        None => (None, None),
    };
    Sample {
        time: Time(stored.time),
        method: SamplingMethod::Stochastic,
        count: stored.count,
        dispatch,
        correlation,
        code_object: None,
        offset: stored.offset,
        instruction: stored.instruction.map(&mut name),
        source: stored.source.map(&mut name),
        exec_mask: None,
        issued: stored.issued,
        instruction_type: None,
        stall_reason: stored.stall_reason.map(&mut name),
        waves: None,
    }
}
