//! The counters of one GPU.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use wavetap_model::Device;
use wavetap_wire::counters::Accumulation;

use crate::expression::{Expression, MAX_DEPTH, Reference};
use crate::{Definition, Evaluator, Event, Group, Instances, Source, Values, blocks, nvidia};

const NEAR_MATCHES: usize = 5;

/// The definitions of all the counters that one GPU has.
pub struct GpuCounters {
    gpu: Device,
    definitions: BTreeMap<String, Definition>,
}

impl Extend<Definition> for GpuCounters {
    fn extend<T: IntoIterator<Item = Definition>>(&mut self, definitions: T) {
        self.definitions.extend(definitions.into_iter().map(|each| (each.name.clone(), each)));
    }
}

impl GpuCounters {
    /// With only the GPU's properties, as constants.
    pub fn new(gpu: &Device) -> GpuCounters {
        let mut gpu_counters = GpuCounters { gpu: gpu.clone(), definitions: BTreeMap::new() };
        let constant =
            |name: &String| Definition::new(name, "A property of the GPU.", Source::Constant);
        gpu_counters.extend(gpu.properties.keys().map(constant));
        gpu_counters
    }

    pub fn gpu(&self) -> &Device {
        &self.gpu
    }

    /// In order of name.
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.values()
    }

    /// Also knows `NAME[3]`, which is one instance of a hardware counter.
    pub fn find(&self, name: &str) -> Result<Definition> {
        if let Some(definition) = self.definitions.get(name) {
            return Ok(definition.clone());
        }
        if let Some((whole, index)) = name.strip_suffix(']').and_then(|name| name.split_once('[')) {
            return self.instance(name, whole, index);
        }
        nvidia::metric(&self.gpu, name).unwrap_or_else(|| Err(self.unknown(name)))
    }

    /// These counters and all that they are derived from, whether or not they fit in one pass.
    pub fn group(&self, names: &[impl AsRef<str>]) -> Result<Group> {
        let mut builder = Builder::default();
        for name in names {
            let position = builder.add(self, self.find(name.as_ref())?)?;
            if !builder.group.shown.contains(&position) {
                builder.group.shown.push(position);
            }
        }
        Ok(builder.group)
    }

    /// Stand-in values, which have the dimensions that the counter's would have.
    pub fn layout(&self, name: &str) -> Result<Values> {
        let group = self.group(&[name])?;
        let ones = |counter: &Definition| {
            let Source::Event(event) = &counter.source else { return 1.0.into() };
            let shape = blocks::shape(&event.block, &self.gpu);
            let size = shape.iter().map(|&(_, size)| usize::from(size)).product();
            Instances { shape, values: vec![1.0; size] }
        };
        let inputs: Vec<_> = group.inputs().map(ones).collect();
        Ok(Evaluator::new(&group).evaluate(&inputs, &self.gpu.properties).remove(0))
    }

    fn instance(&self, name: &str, whole: &str, index: &str) -> Result<Definition> {
        let Source::Event(Event { block, .. }) = self.find(whole)?.source else {
            bail!("{name:?}: only a hardware counter takes an index");
        };
        let count = blocks::shape(&block, &self.gpu).last().map_or(1, |&(_, size)| size);
        let index = index.parse().ok().filter(|&index: &u16| index < count);
        let index = index.with_context(|| format!("{name:?}: give 0 to {}", count - 1))?;
        let expression = format!("select({whole},[DIMENSION_INSTANCE=[{index}]])");
        Ok(Definition::new(name, "", Source::Expression(expression)))
    }

    fn unknown(&self, name: &str) -> Error {
        let wanted: String = name.to_lowercase().chars().take(100).collect();
        let likeness = |known: &str| {
            let known = known.to_lowercase();
            let bonus = if known.contains(&wanted) { 0.5 } else { 0.0 };
            strsim::normalized_damerau_levenshtein(&wanted, &known) + bonus
        };
        let mut near: Vec<_> = self.definitions.keys().map(|k| (likeness(k), k.as_str())).collect();
        near.retain(|&(likeness, _)| likeness >= 0.6);
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        let near: Vec<_> = near.into_iter().take(NEAR_MATCHES).map(|(_, name)| name).collect();
        let hint = match near.is_empty() {
            true => String::new(),
            false => format!(" Near matches: {}.", near.join(", ")),
        };
        let Device { kind_index, name: architecture, .. } = &self.gpu;
        anyhow!(
            "GPU {kind_index} ({architecture}) has no counter {name:?}.{hint} \
             `wavetap avail --counters` lists them all"
        )
    }

    fn referent(&self, reference: &Reference) -> Result<Definition> {
        let Some((level, accumulation)) = &reference.accumulated else {
            return self.find(&reference.name);
        };
        match self.find(level)?.source {
            Source::Event(event) if event.block == "SQ" || *accumulation == Accumulation::None => {
                let event = Event { accumulation: *accumulation, ..event };
                Ok(Definition::new(&reference.name, "", Source::Event(event)))
            }
            _ => {
                bail!("{level} can't be accumulated: it is not a hardware counter of the SQ block")
            }
        }
    }
}

#[derive(Default)]
struct Builder {
    group: Group,
    positions: HashMap<String, u32>,
    /// The derived counters that are being added, outermost first.
    chain: Vec<String>,
}

impl Builder {
    fn add(&mut self, gpu_counters: &GpuCounters, counter: Definition) -> Result<u32> {
        let name = &counter.name;
        if let Some(&position) = self.positions.get(name) {
            return Ok(position);
        }
        if let Source::Expression(text) = &counter.source {
            self.enter(name)?;
            let whose = || format!("the expression of {name:?}");
            for reference in text.parse::<Expression>().with_context(whose)?.references() {
                self.add(gpu_counters, gpu_counters.referent(reference).with_context(whose)?)?;
            }
            self.chain.pop();
        }
        let position = self.group.counters.len() as u32;
        self.positions.insert(name.clone(), position);
        self.group.counters.push(counter);
        Ok(position)
    }

    fn enter(&mut self, name: &String) -> Result<()> {
        if let Some(at) = self.chain.iter().position(|earlier| earlier == name) {
            bail!("{name} is derived from itself: {} -> {name}", self.chain[at..].join(" -> "));
        }
        self.chain.push(name.clone());
        let outermost = &self.chain[0];
        ensure!(
            self.chain.len() <= MAX_DEPTH,
            "{outermost} is derived through more than {MAX_DEPTH} other counters"
        );
        Ok(())
    }
}
