//! The events of one process of a trace, as they are read.

use std::collections::{BTreeMap, BTreeSet};

use wavetap_analysis::attribution::is_autograd_worker;
use wavetap_model::{
    Api, Correlation, Diagnostic, DiagnosticCode, Event, Process, Result, Span, Tid,
};

use super::devices::Devices;
use super::event::{Class, TraceEvent};
use super::work::{PendingWork, correlation};
use super::{host, memory};
use crate::input::gather::Names;
use crate::input::store::{Store, StoreWriter};

/// How the names start of operators that only a backward pass has. Early versions lack the first.
const BACKWARD: [&str; 2] =
    ["autograd::engine::evaluate_function", "torch::autograd::AccumulateGrad"];

/// What has been read of a process so far.
#[derive(Default)]
pub struct ProcessReader {
    pub devices: Devices,
    names: Names,
    store: StoreWriter,
    pending: PendingWork,
    /// Those of the host's events. The tracks of GPUs are processes too, and have names.
    pids: BTreeSet<u32>,
    process_names: BTreeMap<u32, String>,
    thread_names: BTreeMap<(u32, Tid), String>,
    launching_threads: BTreeSet<Tid>,
    backward_threads: BTreeSet<Tid>,
}

impl ProcessReader {
    /// `own_id` is the correlation that the event gets unless it has one.
    pub fn add(
        &mut self,
        event: &TraceEvent,
        class: Class,
        span: Span,
        own_id: Correlation,
    ) -> Result<()> {
        if !matches!(class, Class::Kernel | Class::Transfer | Class::Slice) {
            // Python's threads that never ran an operator have pid 0.
            self.pids.extend(Some(event.pid()).filter(|&pid| pid != 0));
        }
        if matches!(class, Class::Call(_)) && event.name.contains("Launch") {
            self.launching_threads.insert(event.thread());
        } else if BACKWARD.iter().any(|start| event.name.starts_with(start)) {
            self.backward_threads.insert(event.thread());
        }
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
                return memory::events(event, span).try_for_each(|it| self.pending.add_memory(&it));
            }
        };
        call.detail = host::detail(&event.args, names);
        self.store.push(&Event::Call(call))
    }

    /// Notes the name of a process or a thread, if the event gives one.
    pub fn title(&mut self, event: &TraceEvent) {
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
    }

    pub fn has_host_events(&self) -> bool {
        !self.pids.is_empty()
    }

    /// `process` has what the file says of all its processes.
    pub fn finish(
        mut self,
        mut process: Process,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<(Process, Store)> {
        self.pending.finish(&self.devices, &mut self.store)?;
        let store = self.store.finish()?;
        let pids = self.pids;
        process.pid = pids.first().copied().unwrap_or(0);
        process.span = store.extent().unwrap_or_default();
        process.counts = store.counts();
        process.devices = self.devices.all();
        process.command.extend(pids.first().and_then(|pid| self.process_names.remove(pid)));
        let threads = self.thread_names.into_iter().filter(|((pid, _), _)| pids.contains(pid));
        process.thread_names = threads.map(|((_, thread), name)| (thread, name)).collect();
        // Many traces lack the names of autograd's threads. With one other thread that launches
        // work, there is no doubt whom those work for.
        self.backward_threads.remove(&Tid(process.pid));
        if self.launching_threads.difference(&self.backward_threads).count() == 1 {
            for thread in self.backward_threads {
                let name = process.thread_names.entry(thread).or_default();
                if !is_autograd_worker(name) {
                    *name = "pt_autograd_N".into();
                }
            }
        }
        if let count @ 2.. = pids.len() {
            let label = process.label();
            let text =
                format!("{label} stands for {count} processes, which were in one PyTorch trace.");
            warnings
                .push(Diagnostic::warning(DiagnosticCode::ProcessesMerged, text).about(&process));
        }
        Ok((process, store))
    }
}
