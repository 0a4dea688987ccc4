//! Chooses launches by their kernel's name, and by how many of that kernel came before.

use std::sync::Mutex;

use foldhash::HashMap;
use regex_lite::Regex;
use wavetap_wire::counters;

use crate::{lock, lossy};

/// Which kernels are counted, with the number of launches of each so far.
pub struct Filter {
    asked: &'static counters::Filter,
    include: Option<Regex>,
    exclude: Option<Regex>,
    wants_collectives: bool,
    /// By symbol: the launches so far, or `None` if its name is not wanted.
    kernels: Mutex<HashMap<Box<[u8]>, Option<u64>>>,
}

impl Filter {
    /// The command has checked the patterns.
    pub fn new(asked: &'static counters::Filter) -> Filter {
        let compile = |pattern: &Option<String>| Regex::new(pattern.as_ref()?).ok();
        let include = compile(&asked.include);
        let exclude = compile(&asked.exclude);
        let wants_collectives =
            std::env::var_os(counters::COLLECTIVES_VARIABLE).is_some_and(|value| value == "1");
        Filter { asked, include, exclude, wants_collectives, kernels: Mutex::default() }
    }

    pub fn admits(&self, symbol: &[u8]) -> bool {
        let mut kernels = lock(&self.kernels);
        if !kernels.contains_key(symbol) {
            kernels.insert(symbol.into(), self.is_named(symbol).then_some(0));
        }
        let Some(Some(launches)) = kernels.get_mut(symbol) else { return false };
        *launches += 1;
        let runs = &self.asked.iterations;
        runs.is_empty() || runs.iter().any(|&(first, last)| (first..=last).contains(launches))
    }

    fn is_named(&self, symbol: &[u8]) -> bool {
        let symbol = lossy(symbol);
        let matches = |pattern: &Regex| pattern.is_match(&self.asked.spelling.of(&symbol));
        (self.wants_collectives || !wavetap_model::is_collective(&symbol))
            && self.include.as_ref().is_none_or(matches)
            && !self.exclude.as_ref().is_some_and(matches)
    }
}
