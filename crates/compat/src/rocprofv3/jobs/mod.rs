//! Job files.

mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value as Json;

use super::settings::{Origin, Settings};
use super::value::ValueKind;
use super::{line, log};

const MOST_BYTES: u64 = 1 << 20;
const MOST_JOBS: usize = 1000;

/// The jobs of one file.
pub struct Jobs {
    pub all: Vec<Settings>,
    /// What the names of their passes' folders start with.
    pub folder: &'static str,
}

pub fn read(path: &Path) -> Result<Jobs> {
    let name = path.display().to_string();
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let (all, folder) = match extension.to_str() {
        Some("txt" | "text") => (of_text(&name, &read_text(path)?)?, "pmc"),
        Some("yaml" | "yml" | "json") => (of_yaml(&name, &read_text(path)?)?, "pass"),
        _ => bail!("{name}: a job file's name ends in .txt, .yaml, .yml or .json. Rename it"),
    };
    ensure!(all.len() <= MOST_JOBS, "{name} has over {MOST_JOBS} jobs, each a run. Split it");
    Ok(Jobs { all, folder })
}

/// With no byte-order mark, and with every line's end as `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    let length = read.with_context(|| format!("can't read {name}"))?;
    ensure!(length as u64 <= MOST_BYTES, "{name} is over 1 MiB. Check that it is the right file");
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        anyhow!("{name}:{line}: this is not UTF-8 text. Save the file as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Each `pmc:` line is a job.
fn of_text(name: &str, text: &str) -> Result<Vec<Settings>> {
    let mut jobs = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let line = line.split('#').next().unwrap_or_default().trim();
        let (key, rest) = line.split_once(':').unwrap_or(("", line));
        let key = key.trim().to_ascii_lowercase();
        let place = format!("{name}:{number}");
        if key.ends_with("pmc") {
            let counters = ValueKind::Counters.read(rest.as_ref())?;
            ensure!(!counters.is_empty(), "{place}: no counter follows `pmc:`. Add one");
            jobs.push_mut(Settings::default()).set("pmc", counters, Origin::Key(key, place));
        } else if !rest.trim().is_empty() {
            let advice = match key.as_str() {
                "kernel" | "kernels" => "Use --kernel-include-regex",
                "range" => "Use --kernel-iteration-range",
                "gpu" => "Write a counter as NAME:device=N",
                _ => "Only lines that start with `pmc:` count",
            };
            log::warn(format_args!("{place}: `{line}` is ignored. {advice}."));
        }
    }
    ensure!(!jobs.is_empty(), "{name} has no job. Add a line such as `pmc: SQ_WAVES`");
    Ok(jobs)
}

fn of_yaml(name: &str, text: &str) -> Result<Vec<Settings>> {
    let file: yaml::File = yaml::parse(name, text)?;
    for key in &file.other_keys {
        let line = key.referenced.line();
        log::warn(format_args!("{name}:{line}: `{}` is ignored, being in no job.", key.value));
    }
    ensure!(!file.jobs.is_empty(), "{name} has no job. List them under the key `jobs`");
    let job = |job: yaml::Job| {
        let mut settings = Settings::default();
        job.0.into_iter().try_for_each(|entry| add(name, entry, &mut settings))?;
        Ok(settings)
    };
    file.jobs.into_iter().map(job).collect()
}

fn add(file: &str, entry: yaml::JobKey, settings: &mut Settings) -> Result<()> {
    let key = entry.key.value;
    let place = format!("{file}:{}", entry.key.referenced.line());
    let Some(flag) = entry.flag else {
        let like = line::most_like(&yaml::flag_name(&key)).map(|name| name.replace('-', "_"));
        let advice = like.map(|key| format!(" Did you mean {key}?")).unwrap_or_default();
        log::warn(format_args!("{place}: `{key}` is not a key of a job, and is ignored.{advice}"));
        return Ok(());
    };
    let origin = Origin::Key(key, place);
    if let Some(first) = settings.get(flag.name()) {
        bail!("{origin} repeats {}. Remove one", first.origin);
    }
    let values = words(&entry.value, flag.takes).and_then(|words| {
        words.iter().map(|word| flag.takes.read(word.as_ref())).collect::<Result<Vec<_>>>()
    });
    settings.set(flag.name(), values.with_context(|| origin.to_string())?.concat(), origin);
    Ok(())
}

/// What the command line would have for a key's value.
fn words(value: &Json, takes: ValueKind) -> Result<Vec<String>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let is_nested = takes == ValueKind::Counters && items.iter().any(Json::is_array);
    ensure!(!is_nested, "it holds several groups. Give each a job, or use pmc_groups");
    let words =
        items.iter().filter(|item| !item.is_null()).map(word).collect::<Result<Vec<_>>>()?;
    // In YAML, a comma at the end of a line is part of the value.
    let parts = |word: &String| -> Vec<String> {
        match takes {
            ValueKind::Text(_) | ValueKind::Texts(_) | ValueKind::Libraries => vec![word.clone()],
            ValueKind::OpenMp => {
                word.replace(',', " ").split_whitespace().map(Into::into).collect()
            }
            _ => vec![word.trim_end_matches(',').into()],
        }
    };
    Ok(words.iter().flat_map(parts).collect())
}

fn word(value: &Json) -> Result<String> {
    Ok(match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        Json::Array(items) => items.iter().map(word).collect::<Result<Vec<_>>>()?.join(" "),
        Json::Object(_) => bail!("it holds keys where a value belongs. Check the indentation"),
        scalar => scalar.to_string(),
    })
}
