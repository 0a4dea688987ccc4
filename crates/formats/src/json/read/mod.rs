//! Reads what rocprofv3 has written since ROCm 6.2.

mod decode;
mod join;
mod process;
mod record;
mod tables;

use std::path::Path;

use wavetap_model::{Catalog, Error, Process, ProcessId, Result, Severity, Source};

use self::process::ProcessReader;
use super::ROOT;
use super::stream::Json;
use crate::input::store::StoredTrace;

/// Parses the whole file, and keeps its events for later reads.
pub(crate) fn open(path: &Path) -> Result<Box<dyn Source>> {
    let mut trace = StoredTrace { catalog: Catalog::default(), stores: Vec::new() };
    let mut json = Json::open(path)?;
    // Follows `json` through the file, but only as far as some process needs a second walk.
    let mut follower = Json::open(path)?;
    let mut add_process = |json: &mut Json| {
        let (process, store, missing) = ProcessReader::read(json, &mut follower)?;
        let id = ProcessId(trace.stores.len() as u32);
        trace.catalog.processes.push(Process { id, file: path.into(), ..process });
        trace.catalog.add_stored(Severity::Warning, missing);
        trace.stores.push(store);
        Ok(())
    };
    json.object(|json, key| if key == ROOT { json.array(&mut add_process) } else { json.skip() })?;
    json.end()?;
    if trace.stores.is_empty() {
        return Err(Error::new(path, "this JSON has no process of rocprofv3's. Record it again"));
    }
    trace.checked()
}
