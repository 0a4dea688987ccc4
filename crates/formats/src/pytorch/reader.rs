//! The one walk over a trace: it checks and stores the events, and describes the process.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;
use wavetap_model::{
    Api, Catalog, Correlation, Diagnostic, DiagnosticCode, Event, Process, Rank, Result, Span, Tid,
};

use super::devices::Devices;
use super::event::{Class, TraceEvent};
use super::work::{PendingWork, correlation};
use super::{FIRST_OWN_CORRELATION, host};
use crate::input::gather::Names;
use crate::input::store::{StoreWriter, StoredTrace};
use crate::json::stream::Json;

/// The keys that give the version of the tracing library.
const TRACERS: [(&str, &str); 3] = [
    ("cupti_version", "CUPTI API"),
    ("roctracer_version", "roctracer"),
    ("rocprofiler-sdk_version", "rocprofiler-sdk"),
];

/// What has been read of a trace so far.
#[derive(Default)]
pub struct Reader {
    process: Process,
    devices: Devices,
    has_schema: bool,
    has_trace_events: bool,
    /// Whether any of those was one of PyTorch's.
    has_known_events: bool,
    /// How many of them there have been, of any sort.
    position: u64,
    names: Names,
    store: StoreWriter,
    pending: PendingWork,
    /// Those of the host's events. The tracks of GPUs are processes too, and have names.
    pids: BTreeSet<u32>,
    process_names: BTreeMap<u32, String>,
    thread_names: BTreeMap<(u32, Tid), String>,
}

impl Reader {
    /// Reads or skips the value of one of the file's top-level keys.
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
                self.has_trace_events = true;
                json.array(|json| self.item(json))
            }
            _ => json.skip(),
        }
    }

    /// In pieces, since a large job lists every rank of every group.
    fn job(&mut self, json: &mut Json) -> Result<()> {
        let number = |value: Value| u32::try_from(value.as_u64()?).ok();
        let mut index = None;
        let mut size = None;
        json.object(|json, key| match key {
            "rank" => json.value().map(|rank| index = number(rank)),
            "world_size" => json.value().map(|ranks| size = number(ranks)),
            _ => json.skip(),
        })?;
        self.process.rank = index.map(|index| Rank { index, size });
        Ok(())
    }

    fn item(&mut self, json: &mut Json) -> Result<()> {
        self.position += 1;
        let event: TraceEvent = json.value()?;
        let outcome = match event.class() {
            Some(class) => check(&event, class).map(|span| self.add(&event, class, span)),
            None => self.title(&event).map(Ok),
        };
        outcome.map_err(|cause| json.damaged(cause))?
    }

    fn add(&mut self, event: &TraceEvent, class: Class, span: Span) -> Result<()> {
        self.has_known_events |= class != Class::Slice;
        if !matches!(class, Class::Kernel | Class::Transfer | Class::Slice) {
            // Python's threads that never ran an operator have pid 0.
            self.pids.extend(Some(event.pid()).filter(|&pid| pid != 0));
        }
        let own_id = Correlation(FIRST_OWN_CORRELATION + self.position);
        let names = &mut self.names;
        let mut call = match class {
            Class::Frame(api) => host::call(event, span, api, own_id, names),
            Class::Call(api) => {
                self.devices.amd |= api == Api::HipRuntime;
                let id = correlation(&event.args).unwrap_or(own_id);
                let call = host::call(event, span, api, id, names);
                self.pending.add_call(&call)?;
                call
            }
            Class::Slice => return self.store.push(&Event::Slice(host::slice(event, span, names))),
            Class::Range => {
                return self.store.push(&Event::Marker(host::range(event, span, own_id, names)));
            }
            Class::Kernel => return self.pending.add_kernel(event, span, &mut self.devices),
            Class::Transfer => return self.pending.add_copy(event, span, &mut self.devices),
            Class::Memory => {
                if event.args.number("Device Type") != Some(0) {
                    self.devices.allocated.extend(event.args.number::<u16>("Device Id"));
                }
                return self.pending.add_allocation(host::allocation(event, span));
            }
        };
        call.detail = host::detail(&event.args, names);
        self.store.push(&Event::Call(call))
    }

    /// Notes the name of a process or a thread, if the event gives one.
    fn title(&mut self, event: &TraceEvent) -> Result<(), String> {
        if &*event.ph != "M" {
            return Ok(());
        }
        event.args.check()?;
        match (&*event.name, event.args.text("name").as_deref()) {
            ("process_name", Some(name)) => self.process_names.insert(event.pid(), name.into()),
            ("thread_name", Some(title)) => {
                // As in `thread 7 (pt_autograd_0)`.
                let name = title.strip_prefix("thread ").and_then(|rest| rest.split_once(" ("));
                let name = name.and_then(|(_, name)| name.strip_suffix(')')).unwrap_or(title);
                self.thread_names.insert((event.pid(), event.thread()), name.into())
            }
            _ => None,
        };
        Ok(())
    }

    /// False for the Chrome traces of other programs, and for any other JSON.
    pub fn is_of_pytorch(&self) -> bool {
        self.has_trace_events && (self.has_schema || self.has_known_events)
    }

    pub fn finish(mut self, path: &Path) -> Result<StoredTrace> {
        self.pending.finish(&self.devices, &mut self.store)?;
        let store = self.store.finish()?;
        let Reader { mut process, pids, .. } = self;
        process.file = path.into();
        process.pid = pids.first().copied().unwrap_or(0);
        process.span = store.extent().unwrap_or_default();
        process.counts = store.counts();
        process.devices = self.devices.all();
        process.command.extend(pids.first().and_then(|pid| self.process_names.remove(pid)));
        let threads = self.thread_names.into_iter().filter(|((pid, _), _)| pids.contains(pid));
        process.thread_names = threads.map(|((_, thread), name)| (thread, name)).collect();
        let merged = (pids.len() > 1).then(|| {
            let label = process.label();
            let count = pids.len();
            let text =
                format!("{label} stands for {count} processes, which were in one PyTorch trace.");
            Diagnostic::warning(DiagnosticCode::ProcessesMerged, text).about(&process)
        });
        let catalog = Catalog { processes: vec![process], diagnostics: Vec::from_iter(merged) };
        Ok(StoredTrace { catalog, stores: vec![store] })
    }
}

/// The event's times, or why it is not sound.
fn check(event: &TraceEvent, class: Class) -> Result<Span, String> {
    let span = event.span()?;
    if matches!(class, Class::Range | Class::Frame(_) | Class::Slice) {
        return Ok(span);
    }
    event.args.check()?;
    match correlation(&event.args) {
        Some(id) if id.0 >= FIRST_OWN_CORRELATION => {
            Err(format!("{id} is too great for a correlation"))
        }
        _ => Ok(span),
    }
}
