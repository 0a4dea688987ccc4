//! Which counters a pass asks for, and of which kernels.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;
use serde_json::{Value as Json, json};

use super::intervals::Intervals;
use super::settings::{Origin, Settings};
use super::{jobs, log, value};

pub struct Counters {
    origin: Origin,
    /// If there are several, they take turns of `interval` dispatches.
    groups: Vec<Vec<Counter>>,
    interval: u64,
    include: Option<Regex>,
    exclude: Option<Regex>,
    /// Which launches of each kernel, from 1.
    iterations: Option<Intervals>,
    /// The user's own definitions, by name.
    definitions: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Counter {
    /// With the index of an instance, if it has one: `TCC_HIT[0]`.
    name: String,
    device: Option<u32>,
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
        Ok(Some(Counters {
            origin: origin.clone(),
            groups: one.or(several).unwrap_or_default(),
            interval: settings.number("pmc-group-interval").unwrap_or(1),
            include: settings.parse("kernel-include-regex", |words| regex(&words[0]))?,
            exclude: settings.parse("kernel-exclude-regex", |words| regex(&words[0]))?,
            iterations: settings.parse("kernel-iteration-range", Intervals::parse)?,
            definitions: settings
                .parse("extra-counters", |words| match is_text {
                    true => defined("its text", &words[0]),
                    false => defined(&words[0], &jobs::read_text(Path::new(&words[0]))?),
                })?
                .unwrap_or_default(),
        }))
    }

    pub fn to_json(&self) -> Json {
        let names = |group: &Vec<Counter>| Vec::from_iter(group.iter().map(Counter::to_string));
        json!({
            "groups": Vec::from_iter(self.groups.iter().map(names)),
            "interval": self.interval,
            "include": self.include.as_ref().map(Regex::as_str),
            "exclude": self.exclude.as_ref().map(Regex::as_str),
            "iterations": self.iterations.as_ref().map(Intervals::to_string),
            "definitions": self.definitions,
        })
    }

    pub fn refuse(&self) -> Result<()> {
        bail!("{} asks for counters, which wavetap can't collect. Use AMD's rocprofv3", self.origin)
    }
}

fn group(list: &str) -> Result<Vec<Counter>> {
    let mut counters = value::counters(list).map(Counter::parse).collect::<Result<Vec<_>>>()?;
    ensure!(!counters.is_empty(), "a group has no counter");
    let mut seen = HashSet::new();
    counters.retain(|counter| seen.insert(counter.clone()));
    Ok(counters)
}

impl Counter {
    fn parse(word: &str) -> Result<Counter> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)^([A-Za-z_]\w*(?:\[[\w=:]+\])?)(?::device=(\d+))?$").expect("a regex")
        });
        let parts = FORM.captures(word).with_context(|| {
            format!("{word:?} is not a counter. Write NAME, NAME[0] or NAME:device=0")
        })?;
        let device = parts.get(2).map(|digits| digits.as_str().parse()).transpose();
        Ok(Counter { name: parts[1].into(), device: device.context(word.to_owned())? })
    }
}

impl Display for Counter {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.device.map_or(Ok(()), |device| write!(f, ":device={device}"))
    }
}

/// With an error of one line.
pub fn regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        let error = error.to_string();
        let cause = error.rsplit("error: ").next().unwrap_or_default();
        anyhow!("{pattern:?} is not a regular expression: {cause}")
    })
}

/// Newer files list their counters under `rocprofiler-sdk`. Older ones have a key for each.
fn defined(file: &str, text: &str) -> Result<Vec<String>> {
    let document: Json = jobs::parse_yaml(file, text)?;
    let name = |counter: &Json| counter["name"].as_str().map(String::from);
    let names = match (&document, document["rocprofiler-sdk"]["counters"].as_array()) {
        (_, Some(counters)) => counters.iter().map(name).collect(),
        (Json::Object(counters), _) => (counters.iter())
            .map(|(name, counter)| counter.get("architectures").map(|_| name.clone()))
            .collect(),
        (Json::Null, _) => {
            log::warn(format_args!("{file} is empty."));
            Some(Vec::new())
        }
        _ => None,
    };
    names.with_context(|| {
        format!("{file} does not define counters. Check that it is the right file")
    })
}
