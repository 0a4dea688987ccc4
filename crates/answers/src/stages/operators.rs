//! Adds up GPU time by the operator that launched it, with its shapes, its module and its phase.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use wavetap_analysis::Durations;
use wavetap_analysis::attribution::{Class, Label, Labels, module_of};
use wavetap_model::{Call, Peaks, Precision};

use super::chains::Chains;
use super::records::Work;
use super::sites::{Modules, Site, Sites};
use crate::costs::{self, ARGUMENTS, Cost, Inputs};
use crate::results::{Category, Instance, OperatorTime, Phase, Shapes, add};

/// Past this many, new inputs are unknown, and new rows lose their shapes and modules.
const MOST_INPUTS: usize = 100_000;
const MOST_ROWS: usize = 200_000;
/// The kernels of so many calls of one row may come in turns, from as many threads or streams.
const OPEN_CALLS: usize = 4;
/// What the names hold of kernels that multiply 32-bit numbers as TF32, and of those that only change
/// a convolution's layout.
const TF32_WORDS: [&str; 3] = ["tf32", "xf32", "tensorop_s1688"];
const LAYOUT_WORDS: [&str; 4] =
    ["nchwToNhwc", "nhwcToNchw", "batched_transpose", "tensorTransformGeneric"];

/// Numbers the sets of inputs that operators have, from 1.
#[derive(Default)]
pub struct InputTable {
    numbers: HashMap<u64, u32>,
    texts: Vec<[Box<str>; 3]>,
}

impl InputTable {
    pub fn number(&mut self, call: &Call) -> u32 {
        let Some(detail) = &call.detail else { return 0 };
        let value = |name: &str| {
            detail.arguments.iter().find(|it| *it.name == *name).map_or("", |it| &*it.value)
        };
        let texts: [&str; 3] = ARGUMENTS.map(value);
        let digest = FixedState::default().hash_one(texts);
        if texts[0].is_empty() || self.texts.len() >= MOST_INPUTS {
            return self.numbers.get(&digest).copied().unwrap_or(0);
        }
        *self.numbers.entry(digest).or_insert_with(|| {
            self.texts.push(texts.map(Box::from));
            self.texts.len() as u32
        })
    }

    pub fn has_any(&self) -> bool {
        !self.texts.is_empty()
    }

    pub fn get(&self, number: u32) -> Option<[&str; 3]> {
        Some(self.texts.get((number as usize).checked_sub(1)?)?.each_ref().map(|it| &**it))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    device: u32,
    name: Label,
    category: Category,
    inputs: u32,
    modules: Modules,
    phase: Option<Phase>,
    optimizer: Option<Label>,
}

/// A call whose kernels are being added up.
struct OpenCall {
    id: (u32, u64),
    nanos: u64,
    /// Its longest piece of work, and the share of that which is in the time window.
    longest: (u64, f64),
}

#[derive(Default)]
struct Sums {
    longest: Option<Instance>,
    open: Vec<OpenCall>,
    calls: Durations,
    /// The number of calls, less what the time window cuts off.
    weight: f64,
    /// The calls and the time in the stretch that findings are of.
    steady: (u64, u64),
    /// The part of that time in each kernel, or copy.
    work: HashMap<Label, u64>,
    /// Of the copies that the runtime made with no kernel.
    transferred_bytes: u64,
}

impl Sums {
    fn close(&mut self, call: OpenCall) {
        self.calls.add(call.nanos);
        self.weight += call.longest.1;
    }
}

/// The calls of one operator that are alike, in the stretch that findings are of.
pub struct OperatorCalls {
    pub device: u32,
    pub row: OperatorTime,
    pub inputs: Option<Inputs>,
    /// Of one call.
    pub cost: Option<Cost>,
    pub count: u64,
    pub nanos: u64,
    /// The part of that in kernels that only change a layout, and in those that are named as fused.
    pub layout_ns: u64,
    pub fused_ns: u64,
    pub optimizer: Option<Label>,
    /// The longest of their kernels.
    pub longest: Option<Instance>,
}

/// The sums so far.
#[derive(Default)]
pub struct Operators {
    rows: HashMap<Key, Sums>,
    /// By device.
    chains: HashMap<u32, Chains>,
}

impl Operators {
    /// `part` is the part of `whole` in the time window, which was launched at `time`.
    pub fn add(
        &mut self,
        [whole, part]: [&Work; 2],
        time: u64,
        site: Site,
        steady: &Range<u64>,
        sites: &Sites,
    ) {
        let own = sites.category(whole.label);
        let operator = sites.operator_of(whole.label, site);
        let category = match operator.map_or(own, |it| sites.category(it.label)) {
            _ if whole.class == Class::Communication => Category::Communication,
            Some(Category::Elementwise) if whole.transferred_bytes().is_some() => Category::Other,
            category => category.unwrap_or(Category::Other),
        };
        let (name, inputs) = operator.map_or((whole.label, 0), |it| (it.label, it.inputs));
        let Site { modules, phase, optimizer, .. } = site;
        let mut key =
            Key { device: whole.device, name, category, inputs, modules, phase, optimizer };
        if self.rows.len() >= MOST_ROWS && !self.rows.contains_key(&key) {
            key = Key { inputs: 0, modules: None, ..key };
        }
        // Each replay of a graph calls its operators anew.
        let replay = if whole.node.is_some() { time.rotate_left(32) } else { 0 };
        let id = operator.map_or((0, whole.start), |it| (it.thread, it.serial ^ replay));
        let sums = self.rows.entry(key).or_default();
        let known = sums.open.iter().position(|call| operator.is_some() && call.id == id);
        let at = known.unwrap_or_else(|| {
            if sums.open.len() == OPEN_CALLS {
                let oldest = sums.open.remove(0);
                sums.close(oldest);
            }
            sums.open.push(OpenCall { id, nanos: 0, longest: (0, 1.0) });
            sums.open.len() - 1
        });
        let call = &mut sums.open[at];
        add(&mut call.nanos, part.nanos);
        if whole.nanos > call.longest.0 {
            call.longest = (whole.nanos, part.nanos as f64 / whole.nanos as f64);
        }
        add(&mut sums.transferred_bytes, part.transferred_bytes().unwrap_or(0));
        if steady.contains(&part.start) {
            sums.steady.0 += u64::from(known.is_none());
            add(&mut sums.steady.1, part.nanos);
            if sums.longest.is_none_or(|it| it.duration_ns < part.nanos) {
                sums.longest = Some(part.instance());
            }
            add(sums.work.entry(whole.label).or_default(), part.nanos);
            let is_eager = operator.is_some() && own.is_none() && phase != Some(Phase::Optimizer);
            let is_link =
                is_eager && matches!(category, Category::Elementwise | Category::Reduction);
            let place = modules.map(|it| sites.labels.class_of(it.1)).or(site.line);
            self.chains
                .entry(whole.device)
                .or_default()
                .add(is_link.then_some((part.instance(), place)));
        }
    }

    pub fn take_chains(&mut self) -> HashMap<u32, Chains> {
        self.chains.values_mut().for_each(|chains| chains.add(None));
        std::mem::take(&mut self.chains)
    }

    pub fn finish(
        self,
        table: &InputTable,
        labels: &Labels,
        peaks: impl Fn(u32) -> Peaks,
    ) -> Vec<OperatorCalls> {
        let mut rows = Vec::from_iter(self.rows);
        rows.sort_by_key(|&(key, _)| key);
        let mut known = HashMap::default();
        let calls = |(key, sums): (Key, Sums)| {
            let peaks = *known.entry(key.device).or_insert_with(|| peaks(key.device));
            OperatorCalls::of(key, sums, table.get(key.inputs), labels, &peaks)
        };
        rows.into_iter().map(calls).collect()
    }
}

impl OperatorCalls {
    fn of(
        key: Key,
        mut sums: Sums,
        texts: Option<[&str; 3]>,
        labels: &Labels,
        peaks: &Peaks,
    ) -> OperatorCalls {
        std::mem::take(&mut sums.open).into_iter().for_each(|call| sums.close(call));
        let time = crate::results::Times::from(&sums.calls);
        let name = labels.text(key.name);
        let inputs = texts.and_then(Inputs::parse);
        let model = costs::look_up(name).filter(|it| it.0 == key.category);
        let mut cost = model.zip(inputs.as_ref()).and_then(|((_, model), inputs)| model(inputs));
        cost = cost.filter(|it| it.bytes.is_finite() && it.flops.is_none_or(f64::is_finite));
        let time_in = |words: &[&str]| {
            let is_so = |label| words.iter().any(|word| labels.text(label).contains(word));
            sums.work.iter().filter(|it| is_so(*it.0)).map(|it| it.1).sum::<u64>()
        };
        if let Some(cost) = cost.as_mut().filter(|it| it.precision == Some(Precision::Fp32)) {
            let too_fast =
                cost.floor_ns(peaks).is_some_and(|it| it * sums.weight > time.total_ns as f64);
            if too_fast || time_in(&TF32_WORDS) > 0 {
                cost.precision = Some(Precision::Tf32);
            }
        }
        let floor_ns = cost.and_then(|it| it.floor_ns(peaks)).filter(|_| time.total_ns > 0);
        let transferred = (key.category == Category::Other && sums.transferred_bytes > 0)
            .then_some(sums.transferred_bytes as f64);
        let module = |label| module_of(labels.text(label)).map(|it| it.1.to_owned());
        let row = OperatorTime {
            name: name.into(),
            shapes: texts.filter(|_| inputs.is_some()).map(|it| Shapes(it[0].into())),
            types: inputs.as_ref().map(|it| it.types.clone()),
            model: key.modules.and_then(|it| module(it.0)),
            module: key.modules.and_then(|it| module(it.1)),
            phase: key.phase,
            category: Some(key.category),
            count: time.count,
            gpu_ns: time.total_ns,
            jitter_ns: time.jitter_ns,
            quickest_total_ns: time.quickest_total_ns,
            flops: cost.and_then(|it| Some(it.flops? * sums.weight)),
            bytes: cost.map(|it| it.bytes * sums.weight).or(transferred),
            modelled_ns: floor_ns.map_or(0, |_| time.total_ns),
            roofline_share: floor_ns.map(|floor| floor * sums.weight / time.total_ns as f64),
            ..OperatorTime::default()
        };
        OperatorCalls {
            device: key.device,
            longest: sums.longest,
            row,
            inputs,
            cost,
            count: sums.steady.0,
            nanos: sums.steady.1,
            layout_ns: time_in(&LAYOUT_WORDS),
            fused_ns: time_in(&["Fused", "fused"]),
            optimizer: key.optimizer,
        }
    }
}
