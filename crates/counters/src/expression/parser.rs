//! Text to steps, by recursive descent.

use std::ops::{Add, Div, Mul, RangeInclusive, Sub};

use anyhow::{Error, Result, anyhow, ensure};
use wavetap_wire::counters::Accumulation;

use super::{MAX_DEPTH, Reference, Step};
use crate::values::{DIMENSIONS, Reduction};

const REDUCTIONS: [(Reduction, &str); 4] = [
    (Reduction::Sum, "sum"),
    (Reduction::Mean, "avr"),
    (Reduction::Min, "min"),
    (Reduction::Max, "max"),
];

const RESOLUTIONS: [(Accumulation, &str); 3] = [
    (Accumulation::EveryCycle, "HIGH_RES"),
    (Accumulation::EveryFourthCycle, "LOW_RES"),
    (Accumulation::None, "NONE"),
];

type Operator = (char, fn(f64, f64) -> f64);

pub fn parse(text: &str) -> Result<Vec<Step>> {
    let mut parser = Parser { text, rest: text, depth: 0, steps: Vec::new() };
    parser.advance(0);
    parser.sum()?;
    ensure!(parser.rest.is_empty(), parser.expected("an operator"));
    Ok(parser.steps)
}

struct Parser<'a> {
    text: &'a str,
    /// From the next token on.
    rest: &'a str,
    depth: usize,
    steps: Vec<Step>,
}

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Result<()> {
        ensure!(self.depth <= MAX_DEPTH, "brackets nest more than {MAX_DEPTH} deep");
        self.depth += 1;
        self.chain([('+', f64::add), ('-', f64::sub)], Parser::product)?;
        self.depth -= 1;
        Ok(())
    }

    fn product(&mut self) -> Result<()> {
        self.chain([('*', f64::mul), ('/', f64::div)], Parser::operand)
    }

    fn chain(&mut self, signs: [Operator; 2], part: fn(&mut Self) -> Result<()>) -> Result<()> {
        part(self)?;
        while let Some((_, operate)) = signs.into_iter().find(|&(sign, _)| self.take(sign)) {
            part(self)?;
            self.steps.push(Step::Operator(operate));
        }
        Ok(())
    }

    fn operand(&mut self) -> Result<()> {
        if self.rest.starts_with(|letter: char| letter.is_ascii_digit() || letter == '.') {
            return self.number();
        }
        if self.take('(') {
            self.sum()?;
            return self.need(')');
        }
        let name = self.name("a number, a counter or `(`")?;
        match name {
            "reduce" if self.take('(') => self.reduce()?,
            "max" if self.take('(') => self.extreme(name, f64::max)?,
            "min" if self.take('(') => self.extreme(name, f64::min)?,
            "select" if self.take('(') => self.select()?,
            "accumulate" if self.take('(') => self.accumulate()?,
            _ => {
                self.steps.push(Step::Counter(Reference { name: name.into(), accumulated: None }));
                return Ok(());
            }
        }
        self.need(')')
    }

    fn number(&mut self) -> Result<()> {
        let mut length = self.word().len();
        if self.word().ends_with(['e', 'E']) && self.rest[length..].starts_with(['+', '-']) {
            length += 1 + word(&self.rest[length + 1..]).len();
        }
        let number = self.rest[..length].parse().map_err(|_| self.expected("a number"))?;
        self.steps.push(Step::Number(number));
        self.advance(length);
        Ok(())
    }

    fn reduce(&mut self) -> Result<()> {
        self.sum()?;
        self.need(',')?;
        let (how, _) = self.one_of(&REDUCTIONS)?;
        let dimension = |parser: &mut Self| Ok(parser.one_of(&DIMENSIONS)?.0);
        let dimensions = if self.take(',') { self.list(dimension)? } else { Vec::new() };
        self.steps.push(Step::Reduce(how, dimensions));
        Ok(())
    }

    fn extreme(&mut self, name: &str, choose: fn(f64, f64) -> f64) -> Result<()> {
        self.sum()?;
        loop {
            self.need(',')?;
            self.sum()?;
            // In rocprof's XML, `max(X, 16)` is the highest of 16 instances.
            ensure!(
                !matches!(self.steps.last(), Some(Step::Number(_))),
                "{name}(X, NUMBER) is ambiguous. Write reduce(X, {name}) for the {name} of its \
                 instances, or put the number first"
            );
            self.steps.push(Step::Operator(choose));
            if !self.rest.starts_with(',') {
                return Ok(());
            }
        }
    }

    fn select(&mut self) -> Result<()> {
        self.sum()?;
        self.need(',')?;
        let choices = self.list(|parser| {
            let (dimension, _) = parser.one_of(&DIMENSIONS)?;
            parser.need('=')?;
            Ok(Step::Select(dimension, parser.list(Parser::indices)?))
        })?;
        self.steps.extend(choices);
        Ok(())
    }

    fn accumulate(&mut self) -> Result<()> {
        let counter = self.name("a hardware counter")?.to_owned();
        self.need(',')?;
        self.one_of(&RESOLUTIONS).map(|(how, resolution)| {
            let name = format!("accumulate({counter},{resolution})");
            self.steps.push(Step::Counter(Reference { name, accumulated: Some((counter, how)) }));
        })
    }

    fn indices(&mut self) -> Result<RangeInclusive<u16>> {
        let first = self.index()?;
        Ok(first..=if self.take(':') { self.index()? } else { first })
    }

    fn index(&mut self) -> Result<u16> {
        let index = self.word().parse().map_err(|_| self.expected("an index"))?;
        self.advance(self.word().len());
        Ok(index)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.need('[')?;
        let mut items = vec![item(self)?];
        while self.take(',') {
            items.push(item(self)?);
        }
        self.need(']').map(|()| items)
    }

    fn one_of<T: Copy>(&mut self, choices: &[(T, &'static str)]) -> Result<(T, &'static str)> {
        let found = choices.iter().find(|(_, name)| name.eq_ignore_ascii_case(self.word()));
        let names = || choices.iter().map(|&(_, name)| name).collect::<Vec<_>>().join(", ");
        let found = *found.ok_or_else(|| self.expected(&format!("one of {}", names())))?;
        self.advance(self.word().len());
        Ok(found)
    }

    fn name(&mut self, what: &str) -> Result<&'a str> {
        let name = self.word();
        ensure!(!name.is_empty(), self.expected(what));
        self.advance(name.len());
        Ok(name)
    }

    fn word(&self) -> &'a str {
        word(self.rest)
    }

    fn need(&mut self, sign: char) -> Result<()> {
        if self.take(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    fn take(&mut self, sign: char) -> bool {
        let is_next = self.rest.starts_with(sign);
        self.advance(usize::from(is_next));
        is_next
    }

    /// Passes over blanks and comments too.
    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
        while self.rest.starts_with("//") {
            self.rest = self.rest.split_once('\n').map_or("", |(_, after)| after).trim_start();
        }
    }

    fn expected(&self, what: &str) -> Error {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        match self.rest.chars().take(20).collect::<String>().as_str() {
            "" => anyhow!("expected {what} at the end"),
            found => anyhow!("expected {what} at character {position}, before {found:?}"),
        }
    }
}

/// NVIDIA's metrics have dots in their names.
fn word(text: &str) -> &str {
    let is_part = |letter: char| letter.is_ascii_alphanumeric() || "_.".contains(letter);
    &text[..text.find(|letter| !is_part(letter)).unwrap_or(text.len())]
}
