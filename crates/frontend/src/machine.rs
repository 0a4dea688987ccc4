//! This machine's GPUs, as a command lists and chooses them.

use std::env;
use std::path::Path;

use anyhow::{Context, Result};
use wavetap_devices::{Agent, Machine};

use crate::text;

const TOPOLOGY: &str = "WAVETAP_TOPOLOGY";

/// This one, unless a saved topology is named. Tells the user what it may lack.
pub fn machine(topology: Option<&Path>) -> Result<Machine> {
    let named = env::var_os(TOPOLOGY).filter(|folder| !folder.is_empty());
    let machine = match topology.or(named.as_ref().map(Path::new)) {
        Some(folder) => Machine::saved(folder).context("can't read the saved topology")?,
        None => Machine::this(),
    };
    machine.warnings.iter().for_each(|warning| text::tell(format_args!("warning: {warning}")));
    if machine.gpus().next().is_none() {
        text::tell("No GPU was found. `wavetap doctor` looks for the cause.");
    }
    Ok(machine)
}

/// All of them, or the one with that number.
pub fn gpus(machine: &Machine, number: Option<u32>) -> Result<Vec<&Agent>> {
    let all: Vec<&Agent> = machine.gpus().collect();
    let Some(number) = number else { return Ok(all) };
    let gpu = all.get(number as usize).with_context(|| match all.len() {
        0 => format!("there is no GPU {number}"),
        1 => format!("there is no GPU {number}. The only one is 0"),
        count => format!("there is no GPU {number}. Choose from 0 to {}", count - 1),
    })?;
    Ok(vec![gpu])
}
