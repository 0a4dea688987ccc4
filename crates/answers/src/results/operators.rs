//! GPU time by operator, and how near that is to the GPU's limits.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::times::{Times, add};

/// What kind of work an operator does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    #[serde(rename = "products")]
    Product,
    Attention,
    Convolution,
    Normalisation,
    Elementwise,
    Reduction,
    Communication,
    Other,
}

/// A part of a training step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Forward,
    Backward,
    /// The forward pass that a checkpoint runs again.
    Recomputation,
    /// With the clipping and scaling of gradients.
    Optimizer,
}

impl Category {
    pub fn name(self) -> &'static str {
        let names = [
            "products",
            "attention",
            "convolution",
            "normalisation",
            "elementwise",
            "reduction",
            "communication",
            "other",
        ];
        names[self as usize]
    }
}

impl Phase {
    pub fn name(self) -> &'static str {
        ["forward", "backward", "recomputation", "optimizer"][self as usize]
    }
}

/// The dimensions of each input, as a list in JSON. An input that is no tensor has none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Shapes(pub String);

impl Shapes {
    /// Those of its tensors alone, as in `[8, 64] [64, 32]`.
    pub fn brief(&self) -> String {
        let all: Vec<Value> = serde_json::from_str(&self.0).unwrap_or_default();
        let text = |dims: &Value| match dims.as_array()? {
            list if list.first()?.is_array() => Some(format!("{} tensors", list.len())),
            _ => Some(dims.to_string().replace(',', ", ")),
        };
        Vec::from_iter(all.iter().filter_map(text)).join(" ")
    }
}

impl Serialize for Shapes {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match out.is_human_readable() {
            true => serde_json::from_str::<Value>(&self.0).ok().serialize(out),
            false => self.0.serialize(out),
        }
    }
}

impl<'de> Deserialize<'de> for Shapes {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Shapes, D::Error> {
        match input.is_human_readable() {
            true => Value::deserialize(input).map(|it| Shapes(it.to_string())),
            false => String::deserialize(input).map(Shapes),
        }
    }
}

/// Which of its keys tell the rows of a table of operators apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grouping {
    pub operator: bool,
    pub shapes: bool,
    pub module: bool,
    pub phase: bool,
    pub category: bool,
}

impl Grouping {
    pub const SHAPES: Grouping = Grouping { module: false, phase: false, ..Grouping::ALL };
    pub const ALL: Grouping =
        Grouping { operator: true, shapes: true, module: true, phase: true, category: true };
}

/// The calls that agree in the keys of a [`Grouping`]. The other keys are `None`, as are the unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OperatorTime {
    /// The operator, or the kernel where none launched it. In a table that is not by operator, the
    /// module, the phase or the category.
    pub name: String,
    pub shapes: Option<Shapes>,
    pub types: Option<Vec<String>>,
    /// The outermost module, and the innermost.
    pub model: Option<String>,
    pub module: Option<String>,
    pub phase: Option<Phase>,
    pub category: Option<Category>,
    /// Of the calls that gave the GPU work.
    pub count: u64,
    /// The sum over their kernels and copies, and the standard deviation of a call's part of that.
    pub gpu_ns: u64,
    pub jitter_ns: f64,
    pub quickest_total_ns: u64,
    /// These two are sums over the calls for which they are known.
    pub flops: Option<f64>,
    pub bytes: Option<f64>,
    /// The same, for each second of `gpu_ns`.
    pub flops_per_second: Option<f64>,
    pub bytes_per_second: Option<f64>,
    /// The part of `gpu_ns` whose roofline is known, and the share of that which the roofline needs.
    pub modelled_ns: u64,
    pub roofline_share: Option<f64>,
}

impl OperatorTime {
    pub fn time(&self) -> Times {
        let OperatorTime { count, gpu_ns, jitter_ns, quickest_total_ns, .. } = *self;
        Times { count, total_ns: gpu_ns, jitter_ns, quickest_total_ns }
    }

    /// Its name, with the shapes of its tensors.
    pub fn title(&self) -> String {
        let shapes = self.shapes.as_ref().map(Shapes::brief).unwrap_or_default();
        format!("{} {shapes}", self.name).trim_end().into()
    }

    /// Without the keys that are not wanted.
    pub(crate) fn grouped(self, by: Grouping) -> OperatorTime {
        let module = self.module.filter(|_| by.module);
        let phase = self.phase.filter(|_| by.phase);
        let category = self.category.filter(|_| by.category);
        let stand_in =
            module.as_deref().or(phase.map(Phase::name)).or(category.map(Category::name));
        OperatorTime {
            name: if by.operator { self.name } else { stand_in.unwrap_or("other").into() },
            shapes: self.shapes.filter(|_| by.shapes),
            types: self.types.filter(|_| by.shapes),
            model: self.model.filter(|_| by.module),
            module,
            phase,
            category,
            ..self
        }
    }

    /// Adds up the rows that have equal keys. The longest come first.
    pub(crate) fn merge(rows: impl IntoIterator<Item = OperatorTime>) -> Vec<OperatorTime> {
        let mut sums = BTreeMap::new();
        for row in rows {
            let OperatorTime { name, shapes, types, model, module, phase, category, .. } =
                row.clone();
            let key = (name, shapes, types, model, module, phase, category);
            sums.entry(key).and_modify(|sum: &mut OperatorTime| sum.add(&row)).or_insert(row);
        }
        let mut all = Vec::from_iter(sums.into_values());
        for row in &mut all {
            let rate =
                |all: Option<f64>| Some(all? * 1e9 / row.gpu_ns as f64).filter(|it| it.is_finite());
            (row.flops_per_second, row.bytes_per_second) = (rate(row.flops), rate(row.bytes));
        }
        all.sort_by_key(|row| Reverse(row.gpu_ns));
        all
    }

    fn add(&mut self, other: &OperatorTime) {
        let sum = |a: Option<f64>, b| a.into_iter().chain(b).reduce(|a, b| a + b);
        let floor = |row: &OperatorTime| Some(row.roofline_share? * row.modelled_ns as f64);
        let floor_ns = sum(floor(self), floor(other));
        let time = Times::from_iter(&[self.time(), other.time()]);
        (self.count, self.gpu_ns, self.jitter_ns) = (time.count, time.total_ns, time.jitter_ns);
        self.quickest_total_ns = time.quickest_total_ns;
        (self.flops, self.bytes) = (sum(self.flops, other.flops), sum(self.bytes, other.bytes));
        add(&mut self.modelled_ns, other.modelled_ns);
        self.roofline_share = floor_ns.map(|floor| floor / self.modelled_ns.max(1) as f64);
    }
}

/// The arithmetic that one GPU did: in its steady loop, or if it has none, in all its span.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Throughput {
    /// Of the operators that have a model.
    pub flops: f64,
    pub flops_per_second: f64,
    /// The share of the time that those would take at the peak rate for their types of number.
    pub peak_share: Option<f64>,
    /// The share of the kernels' time whose FLOPs are known.
    pub modelled_share: f64,
}
