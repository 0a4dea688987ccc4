//! The tree of hosts and devices, and the groups of locations that hang from it.

use std::collections::BTreeMap;

use wavetap_model::{DeviceId, DeviceKind, Process, Result};

use super::definitions::Definitions;
use super::encoding::UNDEFINED;
use crate::timeline::program;

/// The nodes of the system tree that have been defined so far.
pub struct System {
    root: u32,
    /// The nodes of hosts by name, and of GPUs by their host's node.
    hosts: BTreeMap<String, u32>,
    gpus: BTreeMap<(u32, DeviceId), u32>,
}

/// The location groups of one process.
pub struct Groups<'a> {
    system: &'a mut System,
    process: &'a Process,
    host: u32,
    own: u32,
    devices: BTreeMap<DeviceId, u32>,
}

impl System {
    pub fn define(definitions: &mut Definitions) -> Result<System> {
        let root = definitions.node("System", "machine", UNDEFINED)?;
        Ok(System { root, hosts: BTreeMap::new(), gpus: BTreeMap::new() })
    }

    pub fn groups<'a>(
        &'a mut self,
        process: &'a Process,
        definitions: &mut Definitions,
    ) -> Result<Groups<'a>> {
        let name = &process.host.name;
        let host =
            once(&mut self.hosts, name.clone(), || definitions.node(name, "node", self.root))?;
        let name = match process.rank {
            Some(rank) => format!("{} (rank {})", program(process), rank.index),
            None => program(process).into(),
        };
        let own = definitions.group(&name, host, None)?;
        Ok(Groups { system: self, process, host, own, devices: BTreeMap::new() })
    }
}

impl Groups<'_> {
    /// The group of a device, or without one the process's own.
    pub fn of(&mut self, device: Option<DeviceId>, definitions: &mut Definitions) -> Result<u32> {
        let Some(id) = device else { return Ok(self.own) };
        once(&mut self.devices, id, || {
            let device = self.process.device(id);
            let name = device.map_or("Unknown Agent", |device| &device.name);
            let node = match device.map(|device| device.kind) {
                Some(DeviceKind::Gpu) => once(&mut self.system.gpus, (self.host, id), || {
                    let node = definitions.node(name, "GPU", self.host)?;
                    definitions.mark_as_accelerator(node).map(|()| node)
                })?,
                _ => self.host,
            };
            definitions.group(name, node, Some(self.own))
        })
    }
}

/// The id that `define` gave when `key` was first seen.
fn once<K: Ord>(
    ids: &mut BTreeMap<K, u32>,
    key: K,
    define: impl FnOnce() -> Result<u32>,
) -> Result<u32> {
    let id = ids.get(&key).copied().map_or_else(define, Ok)?;
    ids.insert(key, id);
    Ok(id)
}
