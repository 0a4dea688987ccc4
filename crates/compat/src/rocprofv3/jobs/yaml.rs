//! The shape of YAML job files, with the line of each key. JSON is read as the YAML that it is,
//! which also allows it trailing commas.

use std::fmt::{self, Formatter};

use anyhow::{Result, anyhow};
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use serde_saphyr::{Spanned, UserMessageFormatter};

use super::super::flags::{self, Flag};
use super::super::value::ValueKind;

/// The most values that a file's aliases may stand for, all together.
const MOST_ALIASED: usize = 100_000;

/// `name` is the file's, for errors.
pub fn parse<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    let with_tabs_of = |width| {
        let mut options = serde_saphyr::options! { with_snippet: false, emit_comments: false };
        options.alias_limits.max_total_replayed_events = MOST_ALIASED;
        serde_saphyr::from_str_with_options(&without_tabs(text, width), options)
    };
    // YAML forbids tabs because their width is unknown. Ours is the one at which the keys line up.
    let parsed = with_tabs_of(2).or_else(|error| {
        let mut widths = [4, 8].into_iter().filter(|_| text.contains('\t'));
        widths.find_map(|width| with_tabs_of(width).ok()).ok_or(error)
    });
    parsed.map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        let cause = error.render_with_formatter(&UserMessageFormatter);
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        // Quoted, so that what can't be seen shows, as a no-break space does.
        let written = text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
        let written = String::from_iter(written.trim_ascii().chars().take(80));
        // Output keys start with characters that mean something to YAML.
        let has_key = [": %", ": {"].iter().any(|start| written.contains(start));
        let advice = if has_key { ", and quote any output key" } else { " and its indentation" };
        anyhow!("{name}:{line}: {cause}. Check {written:?}{advice}")
    })
}

/// Only in indentation, which the dash of a list is part of.
fn without_tabs(text: &str, width: usize) -> String {
    let line = |line: &str| {
        let rest = line.trim_start_matches([' ', '\t', '-']);
        let mut spaced = String::new();
        for letter in line[..line.len() - rest.len()].chars() {
            match letter {
                '\t' => spaced += &" ".repeat(width - spaced.len() % width),
                _ => spaced.push(letter),
            }
        }
        spaced + rest
    };
    text.split_inclusive('\n').map(line).collect()
}

pub fn flag_name(key: &str) -> String {
    key.trim().trim_start_matches('-').to_ascii_lowercase().replace(['_', ' '], "-")
}

/// A whole job file.
#[derive(Default)]
pub struct File {
    pub jobs: Vec<Job>,
    pub other_keys: Vec<Spanned<String>>,
}

/// The keys of one job, in the order of the file.
#[derive(Default)]
pub struct Job(pub Vec<JobKey>);

/// One key of a job, with the flag that it stands for and its value.
pub struct JobKey {
    pub key: Spanned<String>,
    pub flag: Option<&'static Flag>,
    pub value: Json,
}

impl<'de> Deserialize<'de> for File {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<File, D::Error> {
        deserializer.deserialize_map(File::default())
    }
}

impl<'de> Visitor<'de> for File {
    type Value = File;

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("the key `jobs`")
    }

    fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<File, Map::Error> {
        while let Some(key) = map.next_key::<Spanned<String>>()? {
            if flag_name(&key.value) == "jobs" {
                let jobs = map.next_value::<Option<Vec<Option<Job>>>>()?;
                self.jobs.extend(jobs.into_iter().flatten().flatten());
            } else {
                map.next_value::<IgnoredAny>()?;
                self.other_keys.push(key);
            }
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Job {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Job, D::Error> {
        deserializer.deserialize_map(Job::default())
    }
}

impl<'de> Visitor<'de> for Job {
    type Value = Job;

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("a job's keys")
    }

    fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<Job, Map::Error> {
        while let Some(key) = map.next_key::<Spanned<String>>()? {
            let flag = flags::find(&flag_name(&key.value));
            let flag =
                flag.filter(|flag| flag.takes != ValueKind::Nothing && flag.name() != "input");
            let value = match flag {
                Some(flag) if flag.takes.is_list() => map.next_value()?,
                // As text, so that a name such as `007` or `no` stays what it is.
                Some(_) => map.next_value::<Option<String>>()?.into(),
                None => map.next_value::<IgnoredAny>().map(|_| Json::Null)?,
            };
            self.0.push(JobKey { key, flag, value });
        }
        Ok(self)
    }
}
