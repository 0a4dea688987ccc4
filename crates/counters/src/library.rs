//! Files of definitions: the one that ROCm installs, and users' own.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use wavetap_model::Device;
use wavetap_wire::counters::Accumulation;

use crate::expression::Expression;
use crate::{Definition, Event, GpuCounters, Source, blocks, builtin, nvidia};

const FOLDER_VARIABLE: &str = "ROCPROFILER_METRICS_PATH";
const FILE_NAMES: [&str; 2] = ["counter_defs.yaml", "config.yaml"];

/// ROCm's own is a thirtieth of this.
const LARGEST_FILE: u64 = 8 << 20;

/// Definitions for any number of architectures. The default has only those that are built in.
#[derive(Default)]
pub struct Library {
    /// A later file replaces what an earlier one defines.
    files: Vec<Vec<ArchitectureCounter>>,
}

struct ArchitectureCounter {
    architectures: Vec<String>,
    definition: Definition,
}

impl Library {
    /// With ROCm's list of counters, if that is here.
    pub fn installed() -> Result<Library> {
        let Some(path) = installed_file()? else { return Ok(Library::default()) };
        let entries = entries(&contents(&path)?);
        Ok(Library { files: vec![entries.with_context(|| path.display().to_string())?] })
    }

    /// Adds a file in either layout, and gives the names that it defines.
    pub fn add_file(&mut self, path: &Path) -> Result<Vec<String>> {
        self.add(&contents(path)?).with_context(|| path.display().to_string())
    }

    /// The same for a file's contents. Unlike ROCm's, which may be newer than we are, they must have
    /// no faulty expression at all.
    pub fn add(&mut self, text: &[u8]) -> Result<Vec<String>> {
        let entries = entries(text)?;
        for Definition { name, source, .. } in entries.iter().map(|entry| &entry.definition) {
            if let Source::Expression(text) = source {
                text.parse::<Expression>()
                    .with_context(|| format!("the expression of {name:?}"))?;
            }
        }
        let mut names = Vec::from_iter(entries.iter().map(|entry| entry.definition.name.clone()));
        names.dedup();
        self.files.push(entries);
        Ok(names)
    }

    /// Adds definitions for one architecture, as a file would.
    pub fn define(&mut self, architecture: &str, definitions: Vec<Definition>) {
        let entry = |definition| ArchitectureCounter {
            architectures: vec![architecture.into()],
            definition,
        };
        self.files.push(definitions.into_iter().map(entry).collect());
    }

    pub fn gpu_counters(&self, gpu: &Device) -> GpuCounters {
        let mut gpu_counters = GpuCounters::new(gpu);
        match nvidia::is_architecture(&gpu.name) {
            true => gpu_counters.extend(nvidia::definitions(gpu)),
            false => gpu_counters.extend(builtin::definitions(gpu)),
        }
        for file in &self.files {
            for name in [blocks::family(&gpu.name), &gpu.name] {
                let own = file.iter().filter(|entry| entry.architectures.iter().any(|a| a == name));
                gpu_counters.extend(own.map(|entry| entry.definition.clone()));
            }
        }
        gpu_counters
    }
}

pub(crate) fn installed_file() -> Result<Option<PathBuf>> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let inside =
        |folder: &Path| FILE_NAMES.map(|name| folder.join(name)).into_iter().find(|f| f.is_file());
    if let Some(folder) = variable(FOLDER_VARIABLE) {
        let [name, folder_name] = [FILE_NAMES[0].into(), folder.display().to_string()];
        let absent =
            || format!("{folder_name} has no {name}. Correct {FOLDER_VARIABLE}, or unset it");
        return inside(&folder).with_context(absent).map(Some);
    }
    let mut roots = variable("ROCM_PATH").into_iter().chain(["/opt/rocm".into(), "/usr".into()]);
    Ok(roots.find_map(|root| inside(&root.join("share/rocprofiler-sdk"))))
}

pub(crate) fn contents(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    let name = path.display();
    let length = read.with_context(|| format!("can't read {name}"))?;
    ensure!(length as u64 <= LARGEST_FILE, "{name} is over 8 MiB. Check that it is the right file");
    Ok(bytes)
}

fn entries(text: &[u8]) -> Result<Vec<ArchitectureCounter>> {
    let document: &Value = &serde_saphyr::from_slice(text)?;
    let counters: Result<Vec<_>> = match (document, document.get("rocprofiler-sdk")) {
        (_, Some(inner)) => {
            let counters = inner["counters"].as_array();
            counters
                .context("rocprofiler-sdk has no list of counters")?
                .iter()
                .map(listed)
                .collect()
        }
        (Value::Object(counters), _) => counters.iter().map(keyed).collect(),
        (Value::Null, _) => Ok(Vec::new()),
        _ => bail!("this defines no counters. It should start with `rocprofiler-sdk:`"),
    };
    Ok(counters?.into_iter().flatten().collect())
}

/// The layout of ROCm 7: a list of counters, each with a list of definitions.
fn listed(counter: &Value) -> Result<Vec<ArchitectureCounter>> {
    let name = counter["name"].as_str().context("a counter has no name")?;
    let definitions = counter["definitions"].as_array();
    let definitions =
        definitions.with_context(|| format!("{name:?} has no list of definitions"))?;
    let one = |fields: &Value| {
        let list = &fields["architectures"];
        let list = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
        entry(name, counter, list.iter().filter_map(Value::as_str), fields)
    };
    definitions.iter().map(one).collect()
}

/// The layout of ROCm 6: counters by name, each with definitions by `gfx90a/gfx942`.
fn keyed((name, counter): (&String, &Value)) -> Result<Vec<ArchitectureCounter>> {
    let definitions = counter["architectures"].as_object();
    let definitions = definitions.with_context(|| {
        format!("{name:?} has no architectures. Check that this is a file of counters")
    })?;
    definitions.iter().map(|(list, fields)| entry(name, counter, list.split('/'), fields)).collect()
}

fn entry<'a>(
    name: &str,
    counter: &Value,
    architectures: impl Iterator<Item = &'a str>,
    fields: &Value,
) -> Result<ArchitectureCounter> {
    let architectures: Vec<_> = architectures.map(|name| name.trim().to_lowercase()).collect();
    ensure!(!architectures.is_empty(), "a definition of {name:?} has no architectures");
    let neither = || format!("{name:?} needs an expression, or a block and an event's number");
    let description = counter["description"].as_str().unwrap_or_default().trim();
    let definition = Definition::new(name, description, source(fields).with_context(neither)?);
    Ok(ArchitectureCounter { architectures, definition })
}

fn source(fields: &Value) -> Option<Source> {
    let text = |key: &str| match &fields[key] {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    text("expression").map(Source::Expression).or_else(|| {
        let block = text("block")?.to_uppercase();
        let number = text("event")?.parse().ok()?;
        Some(Source::Event(Event { block, number, accumulation: Accumulation::None }))
    })
}
