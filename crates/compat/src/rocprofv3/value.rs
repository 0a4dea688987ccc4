//! What flags take. A word means the same on the command line, in a job file and in a variable.

use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, bail, ensure};

const FORMATS: &[&str] = &["csv", "json", "pftrace", "otf2", "rocpd"];
const OPENMP: &[&str] =
    &["all", "thread", "parallel", "task", "sync", "mutex", "target", "device", "error"];

/// A flag's value, once it has been parsed.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Switch(bool),
    Number(u64),
    Text(OsString),
}

impl Value {
    pub fn to_word(&self) -> OsString {
        match self {
            Value::Switch(on) => u8::from(*on).to_string().into(),
            Value::Number(number) => number.to_string().into(),
            Value::Text(text) => text.clone(),
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Value::Switch(on) => (*on).into(),
            Value::Number(number) => (*number).into(),
            Value::Text(text) => text.to_string_lossy().into(),
        }
    }
}

/// What kind of value a flag takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueKind {
    Nothing,
    /// No word, which means yes, or one such as `yes` or `off`.
    Switch,
    /// From the first to the second.
    Number(u64, u64),
    Choice(&'static [&'static str]),
    /// This and the next have the name that help gives to the word.
    Text(&'static str),
    Texts(&'static str),
    Libraries,
    Formats,
    Counters,
    /// As a switch, or the groups of OpenMP's events.
    OpenMp,
}

impl ValueKind {
    pub fn is_list(self) -> bool {
        use ValueKind::*;
        matches!(self, Texts(_) | Libraries | Formats | Counters | OpenMp)
    }

    /// The words that it knows, for help.
    pub fn choices(self) -> Option<&'static [&'static str]> {
        match self {
            ValueKind::Choice(choices) => Some(choices),
            ValueKind::Formats => Some(FORMATS),
            ValueKind::OpenMp => Some(OPENMP),
            _ => None,
        }
    }

    /// One word of a list may hold several of its values.
    pub fn read(self, word: &OsStr) -> Result<Vec<Value>> {
        let text = word.to_string_lossy();
        let text = text.trim();
        Ok(match self {
            ValueKind::Nothing | ValueKind::Switch => vec![switch(text)?],
            ValueKind::Number(least, most) => vec![number(text, least, most)?],
            ValueKind::Choice(choices) => vec![choice(text, choices)?],
            ValueKind::Text(_) | ValueKind::Texts(_) | ValueKind::Libraries => {
                vec![Value::Text(word.into())]
            }
            ValueKind::Formats => formats(text)?,
            ValueKind::Counters => counters(text).map(|name| Value::Text(name.into())).collect(),
            ValueKind::OpenMp if text.contains(',') => bail!("separate the groups with spaces"),
            ValueKind::OpenMp => vec![switch(text).or_else(|_| choice(text, OPENMP))?],
        })
    }
}

fn switch(word: &str) -> Result<Value> {
    match word.to_ascii_lowercase().as_str() {
        "y" | "yes" | "t" | "true" | "on" | "1" => Ok(Value::Switch(true)),
        "n" | "no" | "f" | "false" | "off" | "0" => Ok(Value::Switch(false)),
        _ => bail!("{word:?} is neither yes nor no"),
    }
}

fn number(word: &str, least: u64, most: u64) -> Result<Value> {
    let number = match word.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => word.parse(),
    };
    let number = number.ok().with_context(|| format!("{word:?} is not a whole number"))?;
    ensure!(number >= least, "{number} is less than {least}");
    ensure!(number <= most, "{number} is more than {most}");
    Ok(Value::Number(number))
}

fn choice(word: &str, choices: &[&str]) -> Result<Value> {
    let chosen = choices.iter().find(|choice| choice.eq_ignore_ascii_case(word));
    let chosen = chosen.with_context(|| format!("{word:?} is none of {}", choices.join(", ")))?;
    Ok(Value::Text(chosen.into()))
}

fn formats(text: &str) -> Result<Vec<Value>> {
    let format = |word: &str| {
        choice(if word.eq_ignore_ascii_case("perfetto") { "pftrace" } else { word }, FORMATS)
    };
    text.split([' ', '\t', ',', ';', ':']).filter(|word| !word.is_empty()).map(format).collect()
}

/// The words of a list of counters, less the `pmc:` or `spm:` that a variable's starts with.
pub fn counters(list: &str) -> impl Iterator<Item = &str> {
    let list = list.trim().trim_start_matches("pmc:").trim_start_matches("spm:");
    let is_separator = |letter: char| !letter.is_alphanumeric() && !"_:=[].".contains(letter);
    list.split(is_separator).filter(|word| !word.is_empty())
}
