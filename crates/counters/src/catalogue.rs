//! `counter_defs.yaml`, the file of definitions that other tools expect beside `rocprofv3`.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Source, builtin, library};

const HEADER: &str =
    "# The counters that are built into wavetap, as `wavetap install` wrote them.\n";

/// ROCm's file if this machine has one, and otherwise the built-in definitions in its layout.
pub fn catalogue() -> Result<Vec<u8>> {
    let installed = library::installed_file()?.map(|path| library::contents(&path)).transpose()?;
    Ok(installed.filter(|text| !text.starts_with(HEADER.as_bytes())).unwrap_or_else(built_in))
}

/// JSON is YAML too.
fn built_in() -> Vec<u8> {
    let mut counters = BTreeMap::<String, (String, Vec<Value>)>::new();
    for (family, definitions) in builtin::families() {
        for counter in definitions {
            let mut definition = match counter.source {
                Source::Event(event) => json!({ "block": event.block, "event": event.number }),
                Source::Expression(text) => json!({ "expression": text }),
                _ => continue,
            };
            definition["architectures"] = json!([family]);
            counters
                .entry(counter.name)
                .or_insert((counter.description, Vec::new()))
                .1
                .push(definition);
        }
    }
    let counters = Value::from_iter(counters.into_iter().map(|(name, (description, all))| {
        json!({ "name": name, "description": description, "properties": [], "definitions": all })
    }));
    let file = json!({ "rocprofiler-sdk": { "counters-schema-version": 1, "counters": counters } });
    format!("{HEADER}{file:#}\n").into_bytes()
}
