//! The walk over one process: it keeps the tables, and checks, decodes and stores the records.
//!
//! Profilers write the tables first, so records are decoded as they come. Keys may be in any order
//! all the same. If a record turns out to have needed something that came after it, the records
//! are walked a second time.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use wavetap_model::{
    Device, DeviceId, DeviceKind, Event, Host, Process, Rank, Result, Span, StreamId, Tid,
};
use wavetap_spill::Sorter;

use super::decode::Decoder;
use super::join::Joiner;
use super::record::{Collection, Pair, Record};
use super::tables::Array;
use crate::input::store::Store;
use crate::json::stream::{Json, Text};
use crate::rocm::{agent, code};

/// What has been read of a process so far.
#[derive(Default)]
pub struct ProcessReader {
    process: Process,
    decoder: Decoder,
    code_objects: Vec<Value>,
    /// The texts of markers, by correlation.
    messages: Sorter<1>,
    events: Joiner,
    /// Those of agents that records referred to before any table had them.
    unknown_handles: BTreeSet<u64>,
    has_records: bool,
    has_late_tables: bool,
    span: Option<Span>,
    /// How many records are passed over, by their name.
    unread: BTreeMap<String, u64>,
    missing: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Metadata<'a> {
    node: Value,
    pid: u32,
    init_time: u64,
    fini_time: u64,
    command: Vec<Text<'a>>,
    /// The rest are ours.
    rank: Option<u32>,
    world_size: Option<u32>,
    wall_offset: Option<i64>,
    wall_error: Option<u64>,
    thread_names: BTreeMap<u32, String>,
    stream_names: BTreeMap<u32, String>,
    pauses: Vec<Pause>,
    missing: Vec<String>,
}

/// An object, or a list of the two.
#[derive(Deserialize)]
struct Pause {
    start: u64,
    end: u64,
}

impl ProcessReader {
    /// Reads the process that comes next in `json`, and gives its events and what it lacks too.
    /// `follower` is another reader of the file, which is no further on.
    pub fn read(json: &mut Json, follower: &mut Json) -> Result<(Process, Store, Vec<String>)> {
        let mut reader = ProcessReader::default();
        let offset = json.offset();
        json.object(|json, key| reader.member(json, key))?;
        reader.place_devices();
        if reader.has_late_tables
            || reader.events.has_late_counters()
            || !reader.unknown_handles.is_empty()
        {
            reader.events = Joiner::for_any_order();
            reader.unread.clear();
            follower.seek(offset)?;
            follower.object(|json, key| reader.records(json, key))?;
        }
        reader.finish()
    }

    fn member(&mut self, json: &mut Json, key: &str) -> Result<()> {
        let is_table = matches!(key, "agents" | "counters" | "kernel_symbols" | "strings");
        self.has_late_tables |= is_table && self.has_records;
        let tables = &mut self.decoder.tables;
        match key {
            "metadata" => json.value().map(|metadata| self.metadata(metadata)),
            "agents" => json.each(|object| self.agent(&object)),
            "counters" => json.each(|object| tables.add_counter(&object)),
            "code_objects" => json.each(|object| self.code_objects.push(object)),
            "kernel_symbols" => json.each(|object| tables.add_symbol(&object)),
            "strings" => json.object(|json, key| match key {
                "marker_api" => json.array(|json| {
                    let Pair { key, value } = json.value()?;
                    self.messages.push([key], value.as_bytes())
                }),
                _ => tables.strings(json, key),
            }),
            _ => self.records(json, key),
        }
    }

    /// Reads a member of the process if it holds arrays of records, and otherwise skips it.
    fn records(&mut self, json: &mut Json, key: &str) -> Result<()> {
        if !matches!(key, "callback_records" | "buffer_records") {
            return json.skip();
        }
        json.object(|json, key| match Array::named(key) {
            Some(array) => json.array(|json| self.record(json, array)),
            None => json.array(|json| {
                *self.unread.entry(key.into()).or_default() += 1;
                json.skip()
            }),
        })
    }

    fn metadata(&mut self, metadata: Metadata) {
        let text = |key: &str| metadata.node[key].as_str().unwrap_or_default().to_owned();
        let process = &mut self.process;
        process.host = Host {
            name: text("hostname"),
            machine_id: text("machine_id"),
            boot_id: String::new(),
            system: text("system_name"),
            release: text("release"),
            version: text("version"),
            hardware: text("hardware_name"),
            domain: text("domain_name"),
            wall_offset: metadata.wall_offset,
            wall_error: metadata.wall_error,
        };
        process.pid = metadata.pid;
        process.command = metadata.command.iter().map(|word| word.to_string()).collect();
        process.rank = metadata.rank.map(|index| Rank { index, size: metadata.world_size });
        process.thread_names.extend(metadata.thread_names.into_iter().map(|(t, n)| (Tid(t), n)));
        let streams = metadata.stream_names.into_iter();
        process.stream_names.extend(streams.map(|(id, name)| (StreamId(id), name)));
        process.pauses.extend(metadata.pauses.iter().map(|it| Span::new(it.start, it.end)));
        self.missing = metadata.missing;
        self.cover(Span::new(metadata.init_time, metadata.fini_time));
    }

    fn agent(&mut self, object: &Value) {
        if let Some((handle, device)) = object["id"]["handle"].as_u64().zip(agent::parse(object)) {
            self.decoder.tables.agents.insert(handle, device.id);
            self.process.devices.push(device);
        }
    }

    fn record(&mut self, json: &mut Json, array: Array) -> Result<()> {
        self.has_records = true;
        let event = match array {
            Array::Samples(method) => Event::Sample(self.decoder.sample(&json.value()?, method)),
            Array::Readings => Event::Reading(self.decoder.reading(&json.value()?)),
            Array::Counters => {
                let (record, measures) = json.value::<Collection>()?.split();
                if let Err(cause) = self.check(array, &record) {
                    return Err(json.damaged(cause));
                }
                return self.events.add_counted(self.decoder.kernel(&record, &measures));
            }
            _ => {
                let record = json.value()?;
                if let Err(cause) = self.check(array, &record) {
                    return Err(json.damaged(cause));
                }
                if let Some(event) = self.decoder.event(array, &record) {
                    return self.events.add(&event);
                }
                let name = self.decoder.tables.kind_name(record.kind).unwrap_or("an unnamed kind");
                *self.unread.entry(name.into()).or_default() += 1;
                return Ok(());
            }
        };
        self.cover(event.span());
        self.events.add(&event)
    }

    /// Notes a record's times and agents, or says why it is not sound.
    fn check(&mut self, array: Array, record: &Record) -> Result<(), &'static str> {
        let is_kernel = matches!(array, Array::Kernels | Array::Counters);
        if is_kernel && record.dispatch_info.is_none() {
            return Err("a kernel has no `dispatch_info`");
        }
        // Elsewhere, handle 0 stands for no agent.
        let needs_agents = is_kernel || array == Array::Copies;
        let handles = record.agents().filter(|&handle| needs_agents || handle != 0);
        let known = &self.decoder.tables.agents;
        self.unknown_handles.extend(handles.filter(|handle| !known.contains_key(handle)));
        match record.span() {
            Some(span) => self.cover(span),
            None if array == Array::Counters => {}
            None => return Err("a record's times are absent or negative"),
        }
        Ok(())
    }

    fn cover(&mut self, span: Span) {
        if span.end.0 != 0 {
            self.span = Some(self.span.map_or(span, |so_far| so_far.union(span)));
        }
    }

    fn finish(mut self) -> Result<(Process, Store, Vec<String>)> {
        let store = self.events.finish(self.messages)?;
        self.process.counts = store.counts();
        self.process.span = self.span.unwrap_or_default();
        for (name, count) in &self.unread {
            let label = self.process.label();
            self.missing.push(format!(
                "{label} has records of {name} that wavetap does not read: {count}."
            ));
        }
        Ok((self.process, store, self.missing))
    }

    fn place_devices(&mut self) {
        let ProcessReader { process, decoder: Decoder { tables, .. }, .. } = self;
        process.devices.sort_by_key(|device| device.id);
        for &handle in &self.unknown_handles {
            tables.agents.entry(handle).or_insert_with(|| {
                let id =
                    DeviceId(process.devices.last().map_or(0, |last| last.id.0.wrapping_add(1)));
                process.devices.push(Device::unknown(id, DeviceKind::Gpu));
                id
            });
        }
        let code_object = |object: &Value| {
            let agent = object.get("agent_id").or(object.get("rocp_agent"))?;
            code::parse_code_object(object, *tables.agents.get(&agent["handle"].as_u64()?)?)
        };
        process.code_objects = self.code_objects.iter().filter_map(code_object).collect();
    }
}
