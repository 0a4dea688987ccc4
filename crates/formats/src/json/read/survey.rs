//! The first walk over a process: it checks and counts the records, and keeps the tables.
//!
//! Keys may come in any order, so nothing is looked up until the process's object has ended.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use wavetap_model::{
    Device, DeviceId, DeviceKind, Host, Kind, Kinds, Process, Rank, Result, Span, StreamId, Tid,
};
use wavetap_spill::Sorter;

use super::record::{Collection, Pair, Record, Sampled, TimedMeasure};
use super::tables::{Array, Operation, Tables};
use super::{ADDITION, EVENT, Layout, Section};
use crate::json::stream::{Json, Text};
use crate::rocm::{agent, code};

#[derive(Default)]
pub struct Survey {
    process: Process,
    tables: Tables,
    code_objects: Vec<Value>,
    /// With the offset of each.
    arrays: Vec<(Array, u64)>,
    /// How many records of each operation there are, by position in `arrays`.
    tally: BTreeMap<(usize, Operation), u64>,
    handles: BTreeSet<u64>,
    /// A kernel may be in two arrays, so only their join tells how many there are.
    dispatches: Sorter<2>,
    /// How many kernels are known only by their counters.
    lone: u64,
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
    pauses: Vec<(u64, u64)>,
    missing: Vec<String>,
}

impl Survey {
    pub fn of(json: &mut Json) -> Result<Survey> {
        let mut survey = Survey::default();
        json.object(|json, key| survey.member(json, key))?;
        survey.count_lone_kernels()?;
        Ok(survey)
    }

    fn count_lone_kernels(&mut self) -> Result<()> {
        let (mut sorted, mut counted) = (std::mem::take(&mut self.dispatches).finish()?, None);
        while let Some(([id, side], _)) = sorted.pop()? {
            self.lone += u64::from(counted.is_some_and(|earlier| earlier != id));
            counted = (side == ADDITION).then_some(id);
        }
        self.lone += u64::from(counted.is_some());
        self.count(Kind::Kernel, self.lone);
        Ok(())
    }

    fn count(&mut self, kind: Kind, count: u64) {
        if count > 0 {
            self.process.counts.entry(kind).or_default().kept += count;
        }
    }

    fn member(&mut self, json: &mut Json, key: &str) -> Result<()> {
        match key {
            "metadata" => json.value().map(|metadata| self.metadata(metadata)),
            "agents" => json.each(|object| self.agent(&object)),
            "counters" => json.each(|object| self.tables.add_counter(&object)),
            "code_objects" => json.each(|object| self.code_objects.push(object)),
            "kernel_symbols" => json.each(|object| self.tables.add_symbol(&object)),
            "strings" => json.object(|json, key| match key {
                "marker_api" => self.array(json, Array::Messages),
                _ => self.tables.strings(json, key),
            }),
            "callback_records" | "buffer_records" => json.object(|json, key| {
                let Some(array) = Array::named(key) else { return self.pass_over(json, key) };
                self.array(json, array)
            }),
            _ => json.skip(),
        }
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
        process.pauses.extend(metadata.pauses.iter().map(|&(start, end)| Span::new(start, end)));
        self.missing = metadata.missing;
        self.cover(Span::new(metadata.init_time, metadata.fini_time));
    }

    fn agent(&mut self, object: &Value) {
        if let Some((handle, device)) = object["id"]["handle"].as_u64().zip(agent::parse(object)) {
            self.tables.agents.insert(handle, device.id);
            self.process.devices.push(device);
        }
    }

    fn array(&mut self, json: &mut Json, array: Array) -> Result<()> {
        let (offset, mut empty) = (json.offset(), true);
        json.array(|json| {
            empty = false;
            self.item(json, array)
        })?;
        self.arrays.extend((!empty).then_some((array, offset)));
        Ok(())
    }

    fn item(&mut self, json: &mut Json, array: Array) -> Result<()> {
        let record: Record = match array {
            Array::Messages => return json.value::<Pair>().map(drop),
            Array::Counters => {
                let (record, measures) = json.value::<Collection>()?.split();
                let counters = BTreeSet::from_iter(measures.iter().map(|one| one.counter_id.0));
                self.count(Kind::Counter, counters.len() as u64);
                record
            }
            Array::Samples(_) => {
                let time = json.value::<Sampled>()?.record.timestamp;
                self.cover(Span::new(time, time));
                self.count(Kind::Sample, 1);
                return Ok(());
            }
            Array::Readings => {
                let time = json.value::<TimedMeasure>()?.timestamp;
                self.cover(Span::new(time, time));
                self.count(Kind::Reading, 1);
                return Ok(());
            }
            _ => json.value()?,
        };
        let is_kernel = matches!(array, Array::Kernels | Array::Counters);
        if is_kernel && record.dispatch_info.is_none() {
            return Err(json.damaged("a kernel has no `dispatch_info`"));
        }
        if is_kernel {
            let side = if array == Array::Counters { ADDITION } else { EVENT };
            self.dispatches.push([record.dispatch(), side], &[])?;
        }
        // Elsewhere, handle 0 stands for no agent.
        let needs_agents = is_kernel || array == Array::Copies;
        self.handles.extend(record.agents().filter(|&handle| needs_agents || handle != 0));
        let operation = (array, record.kind, record.operation);
        match (record.span(), array) {
            (span, Array::Counters) => self.cover(span.unwrap_or_default()),
            (None, _) => return Err(json.damaged("a record's times are absent or negative")),
            (Some(span), _) => {
                self.cover(span);
                *self.tally.entry((self.arrays.len(), operation)).or_default() += 1;
            }
        }
        Ok(())
    }

    fn pass_over(&mut self, json: &mut Json, key: &str) -> Result<()> {
        json.array(|json| {
            *self.unread.entry(key.into()).or_default() += 1;
            json.skip()
        })
    }

    fn cover(&mut self, span: Span) {
        if span.end.0 != 0 {
            self.span = Some(self.span.map_or(span, |so_far| so_far.union(span)));
        }
    }

    /// The process, how to read it, and what it lacks.
    pub fn finish(mut self) -> (Process, Layout, Vec<String>) {
        self.place_devices();
        let sections = self.classify();
        self.process.span = self.span.unwrap_or_default();
        for (name, count) in &self.unread {
            let label = self.process.label();
            self.missing.push(format!(
                "{label} has records of {name} that wavetap does not read: {count}."
            ));
        }
        let layout = Layout { tables: self.tables, sections, has_lone_counters: self.lone > 0 };
        (self.process, layout, self.missing)
    }

    fn place_devices(&mut self) {
        let Survey { process, tables, .. } = self;
        process.devices.sort_by_key(|device| device.id);
        for &handle in &self.handles {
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

    fn classify(&mut self) -> Vec<Section> {
        let section = |&(array, offset)| {
            let kinds = match array {
                Array::Messages => Kind::Marker.into(),
                Array::Counters => Kind::Kernel.into(),
                Array::Samples(_) => Kind::Sample.into(),
                Array::Readings => Kind::Reading.into(),
                _ => Kinds::empty(),
            };
            Section { array, offset, kinds }
        };
        let mut sections: Vec<_> = self.arrays.iter().map(section).collect();
        for (&(section, operation), &count) in &self.tally {
            let Some(class) = self.tables.classify(operation) else {
                let name = self.tables.kind_name(operation.1).unwrap_or("an unnamed kind");
                *self.unread.entry(name.into()).or_default() += count;
                continue;
            };
            sections[section].kinds |= class.kind();
            self.process.counts.entry(class.kind()).or_default().kept += count;
            self.tables.classes.insert(operation, class);
        }
        sections
    }
}
