//! The values of flags, wherever they were given.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt::{self, Display, Formatter};

use anyhow::{Context, Result, ensure};
use serde_json::Map;

use super::flags;
use super::value::Value;

/// How the user wrote a setting, for messages.
#[derive(Clone, Debug)]
pub enum Origin {
    Flag(&'static str),
    /// A job file's key, and its `file:line`.
    Key(String, String),
    Variable(String),
}

impl Display for Origin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Origin::Flag(name) => write!(f, "--{name}"),
            Origin::Key(key, place) => write!(f, "{key} at {place}"),
            Origin::Variable(name) => f.write_str(name),
        }
    }
}

/// The values of one flag, and where they were given.
#[derive(Clone, Debug)]
pub struct Setting {
    pub values: Vec<Value>,
    pub origin: Origin,
}

/// By the flags' long names.
#[derive(Clone, Debug, Default)]
pub struct Settings(BTreeMap<&'static str, Setting>);

impl Settings {
    /// No values, and an empty text, are the same as no setting.
    pub fn set(&mut self, name: &str, mut values: Vec<Value>, origin: Origin) {
        values.retain(|value| *value != Value::Text("".into()));
        if !values.is_empty() {
            self.0.insert(flags::named(name).name(), Setting { values, origin });
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Setting> {
        self.0.remove(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Setting)> {
        self.0.iter().map(|(name, setting)| (*name, setting))
    }

    /// Both, which must agree on what they have in common.
    pub fn with(&self, other: &Settings) -> Result<Settings> {
        let mut both = self.clone();
        for (name, theirs) in other.iter() {
            let ours = both.0.entry(name).or_insert_with(|| theirs.clone());
            ensure!(
                ours.values == theirs.values,
                "{} and {} differ. Give it in one place",
                ours.origin,
                theirs.origin
            );
        }
        Ok(both)
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        debug_assert_eq!(flags::named(name).name(), name);
        self.0.get(name)
    }

    /// Where it was given, unless it was not or is a switch that is off.
    pub fn asked(&self, name: &str) -> Option<&Origin> {
        let setting = self.get(name).filter(|setting| setting.values != [Value::Switch(false)]);
        setting.map(|setting| &setting.origin)
    }

    pub fn has(&self, name: &str) -> bool {
        self.asked(name).is_some()
    }

    pub fn is_from_variable(&self, name: &str) -> bool {
        matches!(self.asked(name), Some(Origin::Variable(_)))
    }

    pub fn values(&self, name: &str) -> &[Value] {
        self.get(name).map_or(&[], |setting| &setting.values)
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        if let [Value::Number(number)] = self.values(name) { Some(*number) } else { None }
    }

    pub fn path(&self, name: &str) -> Option<&OsStr> {
        if let [Value::Text(text)] = self.values(name) { Some(text) } else { None }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.texts(name).pop()
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        self.values(name).iter().map(|value| value.to_word().to_string_lossy().into()).collect()
    }

    /// What `parse` makes of a flag's words, if it has any. An error says where they were given.
    pub fn parse<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&[String]) -> Result<T>,
    ) -> Result<Option<T>> {
        let parsed = |origin: &Origin| parse(&self.texts(name)).with_context(|| origin.to_string());
        self.asked(name).map(parsed).transpose()
    }

    /// Under the keys that job files use.
    pub fn to_json(&self) -> Map<String, serde_json::Value> {
        let entry = |(name, setting): (&str, &Setting)| {
            let value = match &setting.values[..] {
                [one @ Value::Switch(_)] => one.to_json(),
                [one] if !flags::named(name).takes.is_list() => one.to_json(),
                values => values.iter().map(Value::to_json).collect(),
            };
            (name.replace('-', "_"), value)
        };
        self.iter().map(entry).collect()
    }
}
