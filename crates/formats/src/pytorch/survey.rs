//! The first walk over a trace: it checks and counts the events, and describes the process.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use wavetap_model::{Api, Catalog, Diagnostic, DiagnosticCode, Process, Rank, Result, Span, Tid};

use super::FIRST_OWN_CORRELATION;
use super::devices::Devices;
use super::entry::{Class, Entry, number};
use super::work::{ends, gpu};
use crate::json::stream::Json;

/// The keys that give the version of the tracing library.
const TRACERS: [(&str, &str); 3] = [
    ("cupti_version", "CUPTI API"),
    ("roctracer_version", "roctracer"),
    ("rocprofiler-sdk_version", "rocprofiler-sdk"),
];

#[derive(Default)]
pub struct Survey {
    process: Process,
    devices: Devices,
    has_schema: bool,
    /// Of `traceEvents`.
    offset: Option<u64>,
    span: Option<Span>,
    /// Those of the host's events. The tracks of GPUs are processes too, and have names.
    pids: BTreeSet<u32>,
    process_names: BTreeMap<u32, String>,
    thread_names: BTreeMap<(u32, Tid), String>,
}

impl Survey {
    pub fn member(&mut self, json: &mut Json, key: &str) -> Result<()> {
        if let Some((_, tracer)) = TRACERS.iter().find(|(name, _)| *name == key) {
            self.process.runtimes.push(format!("{tracer} {}", json.value::<Value>()?));
            return Ok(());
        }
        self.has_schema |= key == "schemaVersion";
        self.devices.amd |= key == "hip_runtime_version";
        let host = &mut self.process.host;
        match key {
            "deviceProperties" => json.each(|gpu| self.devices.listed.push(gpu)),
            "baseTimeNanoseconds" => json.value().map(|base| host.wall_offset = base),
            "host_name" => json.value().map(|name| host.name = name),
            "distributedInfo" => self.job(json),
            "traceEvents" => {
                self.offset = Some(json.offset());
                json.array(|json| {
                    let checked = self.entry(&json.value()?);
                    checked.map_err(|cause| json.damaged(cause))
                })
            }
            _ => json.skip(),
        }
    }

    /// In pieces, since a large job lists every rank of every group.
    fn job(&mut self, json: &mut Json) -> Result<()> {
        let (mut index, mut size) = (None, None);
        json.object(|json, key| match key {
            "rank" => json.value().map(|rank| index = number(&rank)),
            "world_size" => json.value().map(|ranks| size = number(&ranks)),
            _ => json.skip(),
        })?;
        self.process.rank = index.map(|index| Rank { index, size });
        Ok(())
    }

    fn entry(&mut self, entry: &Entry) -> Result<(), String> {
        let Some(class) = entry.class() else { return self.title(entry) };
        let span = entry.span()?;
        self.span = Some(self.span.map_or(span, |so_far| so_far.union(span)));
        self.process.counts.entry(class.kind()).or_default().kept += 1;
        // Python's threads that never ran an operator have pid 0.
        if !matches!(class, Class::Kernel | Class::Transfer) && entry.pid() != 0 {
            self.pids.insert(entry.pid());
        }
        if matches!(class, Class::Range | Class::Frame(_)) {
            return Ok(());
        }
        let args = entry.args()?;
        if args["correlation"].as_u64().is_some_and(|id| id >= FIRST_OWN_CORRELATION) {
            return Err(format!("{} is too great for a correlation", args["correlation"]));
        }
        match class {
            Class::Kernel => self.devices.used.extend([gpu(entry, &args)]),
            Class::Transfer => self.devices.used.extend(ends(entry, &args)),
            Class::Memory if args["Device Type"] != 0 => {
                self.devices.allocated.extend(number::<u16>(&args["Device Id"]));
            }
            _ => self.devices.amd |= class == Class::Call(Api::HipRuntime),
        }
        Ok(())
    }

    fn title(&mut self, entry: &Entry) -> Result<(), String> {
        if &*entry.ph != "M" {
            return Ok(());
        }
        let args = entry.args()?;
        match (&*entry.name, args["name"].as_str()) {
            ("process_name", Some(name)) => self.process_names.insert(entry.pid(), name.into()),
            ("thread_name", Some(title)) => {
                // As in `thread 7 (pt_autograd_0)`.
                let name = title.strip_prefix("thread ").and_then(|rest| rest.split_once(" ("));
                let name = name.and_then(|(_, name)| name.strip_suffix(')')).unwrap_or(title);
                self.thread_names.insert((entry.pid(), entry.thread()), name.into())
            }
            _ => None,
        };
        Ok(())
    }

    /// With the offset of the events. `None` if the file is not PyTorch's.
    pub fn finish(mut self) -> Option<(Catalog, Devices, u64)> {
        let offset = self.offset.filter(|_| self.has_schema || self.span.is_some())?;
        let Survey { mut process, pids, .. } = self;
        process.pid = pids.first().copied().unwrap_or(0);
        process.span = self.span.unwrap_or_default();
        process.devices = self.devices.all();
        process.command.extend(pids.first().and_then(|pid| self.process_names.remove(pid)));
        let threads = self.thread_names.into_iter().filter(|((pid, _), _)| pids.contains(pid));
        process.thread_names = threads.map(|((_, thread), name)| (thread, name)).collect();
        let merged = (pids.len() > 1).then(|| {
            let (label, count) = (process.label(), pids.len());
            let text =
                format!("{label} stands for {count} processes, which were in one PyTorch trace.");
            Diagnostic::warning(DiagnosticCode::ProcessesMerged, text).about(&process)
        });
        let catalog = Catalog { processes: vec![process], diagnostics: Vec::from_iter(merged) };
        Some((catalog, self.devices, offset))
    }
}
