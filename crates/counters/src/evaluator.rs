//! From what the hardware counted to what was asked for.

use std::collections::{BTreeMap, HashMap};

use crate::expression::Expression;
use crate::{Group, Instances, Source, Values};

/// A group, with its expressions parsed. One from a damaged file gives `None`s.
pub struct Evaluator {
    group: Group,
    expressions: Vec<Option<Expression>>,
    positions: HashMap<String, usize>,
}

impl Evaluator {
    pub fn new(group: &Group) -> Evaluator {
        let expressions = group.counters.iter().map(|counter| match &counter.source {
            Source::Expression(text) => text.parse().ok(),
            _ => None,
        });
        let positions =
            group.counters.iter().map(|counter| counter.name.clone()).zip(0..).collect();
        Evaluator { group: group.clone(), expressions: expressions.collect(), positions }
    }

    /// The values of the group's shown counters, from those of its inputs on a device.
    pub fn evaluate(&self, inputs: &[Instances], device: &BTreeMap<String, u64>) -> Vec<Values> {
        let mut inputs = inputs.iter();
        let mut all = Vec::<Values>::new();
        for (counter, expression) in self.group.counters.iter().zip(&self.expressions) {
            let earlier = |name: &str| {
                let values = self.positions.get(name).and_then(|&at| all.get(at));
                values.cloned().unwrap_or_else(|| None.into())
            };
            let values = match counter.source {
                Source::Event(_) | Source::Metric => inputs.next().map(Values::from),
                Source::Reporter(_) => None,
                Source::Constant => Some(device.get(&counter.name).map(|&n| n as f64).into()),
                Source::Expression(_) => expression.as_ref().map(|parsed| parsed.evaluate(earlier)),
            };
            all.push(values.unwrap_or_else(|| None.into()));
        }
        self.group.shown.iter().filter_map(|&at| all.get(at as usize).cloned()).collect()
    }
}
