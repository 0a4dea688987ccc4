//! The language in which derived counters are written. `docs/counters.md` describes it.

mod parser;

use std::ops::RangeInclusive;
use std::str::FromStr;

use wavetap_wire::counters::Accumulation;

use crate::values::Reduction;
use crate::{Dimension, Values};

/// How deeply brackets may nest, and how long a chain of derived counters may be.
pub const MAX_DEPTH: usize = 64;

/// Its steps are in postfix order, so that no length of `a + b + ...` can exhaust the stack.
#[derive(Clone, Debug)]
pub struct Expression(Vec<Step>);

#[derive(Clone, Debug)]
enum Step {
    Number(f64),
    Counter(Reference),
    Operator(fn(f64, f64) -> f64),
    Reduce(Reduction, Vec<Dimension>),
    Select(Dimension, Vec<RangeInclusive<u16>>),
}

/// A counter that an expression names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// What its values go by: the counter's name, or all of `accumulate(NAME,HIGH_RES)`.
    pub name: String,
    /// The counter that is accumulated, and how.
    pub accumulated: Option<(String, Accumulation)>,
}

impl FromStr for Expression {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Expression> {
        parser::parse(text).map(Expression)
    }
}

impl Expression {
    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.0.iter().filter_map(|step| match step {
            Step::Counter(reference) => Some(reference),
            _ => None,
        })
    }

    pub fn evaluate(&self, counter: impl Fn(&str) -> Values) -> Values {
        let mut stack: Vec<Values> = Vec::new();
        for step in &self.0 {
            let mut pop = || stack.pop().expect("the parser puts operands first");
            let result = match step {
                Step::Number(number) => Some(*number).into(),
                Step::Counter(reference) => counter(&reference.name),
                Step::Operator(operate) => {
                    let right = pop();
                    pop().combine(&right, *operate)
                }
                Step::Reduce(how, dimensions) => pop().reduce(*how, dimensions),
                Step::Select(dimension, indices) => pop().select(*dimension, indices),
            };
            stack.push(result);
        }
        stack.pop().expect("the parser refuses an empty expression")
    }
}
