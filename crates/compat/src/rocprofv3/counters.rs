//! Which counters a pass asks for, and of which kernels.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Result, anyhow, ensure};
use regex_lite::Regex;
use serde_json::{Value as Json, json};
use wavetap_counters::{Fit, Library, RequestedCounter};
use wavetap_frontend::collect;
use wavetap_frontend::intervals::Intervals;
use wavetap_model::Naming;
use wavetap_wire::counters::{Filter, Request};
use wavetap_wire::spelling::Spelling;

use super::settings::{Origin, Settings};
use super::{log, value};

/// The counter flags of one pass.
pub struct Counters {
    origin: Origin,
    /// If there are several, they take turns of `interval` dispatches.
    groups: Vec<Vec<RequestedCounter>>,
    interval: u64,
    include: Option<String>,
    exclude: Option<String>,
    /// Which launches of each kernel, from 1.
    iterations: Option<Intervals>,
    /// The user's own definitions, by name.
    definitions: Vec<String>,
    library: Library,
    variable: OnceLock<(&'static str, OsString)>,
}

impl Counters {
    pub fn of(settings: &Settings) -> Result<Option<Counters>> {
        let Some(origin) = settings.asked("pmc").or(settings.asked("pmc-groups")) else {
            return Ok(None);
        };
        let one = settings.parse("pmc", |words| Ok(vec![group(&words.join(" "))?]))?;
        let several =
            settings.parse("pmc-groups", |lists| lists.iter().map(|list| group(list)).collect())?;
        let is_text = settings.is_from_variable("extra-counters");
        let mut library = Library::installed()?;
        let definitions = settings.parse("extra-counters", |words| match is_text {
            true => library.add(words[0].as_bytes()),
            false => library.add_file(Path::new(&words[0])),
        })?;
        if definitions.as_ref().is_some_and(Vec::is_empty) {
            log::warn("the file of extra counters is empty.");
        }
        Ok(Some(Counters {
            origin: origin.clone(),
            groups: one.or(several).unwrap_or_default(),
            interval: settings.number("pmc-group-interval").unwrap_or(1),
            include: settings.parse("kernel-include-regex", |words| collect::pattern(&words[0]))?,
            exclude: settings.parse("kernel-exclude-regex", |words| collect::pattern(&words[0]))?,
            iterations: settings.parse("kernel-iteration-range", Intervals::parse)?,
            definitions: definitions.unwrap_or_default(),
            library,
            variable: OnceLock::new(),
        }))
    }

    pub fn to_json(&self) -> Json {
        let names = |group: &Vec<RequestedCounter>| {
            Vec::from_iter(group.iter().map(RequestedCounter::to_string))
        };
        json!({
            "groups": Vec::from_iter(self.groups.iter().map(names)),
            "interval": self.interval,
            "include": self.include,
            "exclude": self.exclude,
            "iterations": self.iterations.as_ref().map(Intervals::to_string),
            "definitions": self.definitions,
        })
    }

    /// Holds the counters to this machine's GPUs.
    pub fn prepare(&self, naming: Naming) -> Result<()> {
        let machine = collect::machine()?;
        let count = machine.gpus().count();
        // One file of counters often serves machines with more GPUs and with fewer.
        let is_here = |counter: &RequestedCounter| {
            let is_here = count == 0 || counter.gpus.iter().all(|&gpu| (gpu as usize) < count);
            if !is_here {
                log::warn(format_args!("{counter} is left out, since there is no such GPU."));
            }
            is_here
        };
        let mut groups = self.groups.clone();
        groups.iter_mut().for_each(|group| group.retain(is_here));
        groups.retain(|group| !group.is_empty());
        let planned = collect::plan(&machine, &self.library, &groups, Fit::Whole);
        let planned = planned.map_err(|error| anyhow!("{}: {error:#}", self.origin))?;
        let filter = Filter {
            include: self.include.clone(),
            exclude: self.exclude.clone(),
            spelling: match naming.spelling {
                wavetap_model::Spelling::Demangled => Spelling::Demangled,
                wavetap_model::Spelling::Mangled => Spelling::Mangled,
                wavetap_model::Spelling::Truncated => Spelling::Truncated,
            },
            iterations: self.iterations.iter().flat_map(Intervals::ends).collect(),
        };
        let request = Request { filter, turn: self.interval, ..planned };
        let _ = self.variable.set(collect::variable(&request)?);
        Ok(())
    }

    /// What passes them on to the program, once they are prepared.
    pub fn variable(&self) -> Option<(&'static str, OsString)> {
        self.variable.get().cloned()
    }
}

fn group(list: &str) -> Result<Vec<RequestedCounter>> {
    let mut counters = value::counters(list).map(counter).collect::<Result<Vec<_>>>()?;
    ensure!(!counters.is_empty(), "a group has no counter");
    let mut seen = HashSet::new();
    counters.retain(|counter| seen.insert(counter.to_string()));
    Ok(counters)
}

fn counter(word: &str) -> Result<RequestedCounter> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[A-Za-z_][\w.]*(?:\[\d+\])?(?::device=\d+)?$").expect("a regex")
    });
    ensure!(FORM.is_match(word), "{word:?} is not a counter. Write NAME, NAME[0] or NAME:device=0");
    word.parse()
}
