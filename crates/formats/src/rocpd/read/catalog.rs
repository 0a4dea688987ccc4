//! Processes, from the rows that describe them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use wavetap_model::{
    CodeObject, CodeObjectId, Device, DeviceId, DeviceKind, Host, Kinds, Process, Rank, Result,
    Span, StreamId, Tid, Time,
};
use wavetap_wire::environment;

use super::counts;
use super::lookup::Ids;
use crate::input::tables::{Row, Scope, small};
use crate::rocm::{agent, code};
use crate::rocpd::extdata::ProcessNotes;

/// Each with the id of its row, unless it is alone in its tables.
pub fn processes(scope: Scope, ids: &Ids) -> Result<Vec<(Option<u64>, Process)>> {
    let sql = "
        SELECT p.id, p.pid, p.ppid, p.start, p.end, p.guid, p.command, p.environment, p.extdata,
            hostname, machine_id, system_name, release, version, hardware_name, domain_name
        FROM info_process p LEFT JOIN info_node n ON n.id = p.nid";
    let mut processes = scope.all(sql, |mut row| (row.number(), process(row)))?;
    if processes.is_empty() {
        return Err(scope.db.error("the database names no process: its writer did not finish"));
    }
    let is_alone = processes.len() == 1;
    for (row, process) in &mut processes {
        // A guid names a set of tables, and so cannot tell its processes apart.
        process.guid.take_if(|guid| !is_alone || guid.is_empty());
        row.take_if(|_| is_alone);
        let own = scope.of_process(*row);
        process.devices = devices(own)?;
        if process.devices.is_empty() {
            process.devices = devices(scope)?;
        }
        process.code_objects = code_objects(own, ids)?;
        process.thread_names = names(own, "SELECT tid, name FROM info_thread WHERE tid != 0", Tid)?;
        process.stream_names = names(own, "SELECT id, name FROM info_stream", StreamId)?;
        process.stream_names.retain(|_, name| !is_numbered_stream(name));
        process.counts = counts::count(own)?;
        if process.span.nanos() == 0 {
            process.span = counts::span(own)?.unwrap_or(process.span);
        }
    }
    note_losses(scope, &mut processes[0].1)?;
    Ok(processes)
}

/// The metadata's values under one tag.
pub fn sentences(scope: Scope, tag: &str) -> Result<Vec<String>> {
    let sql = format!("SELECT value FROM metadata WHERE tag = '{tag}'");
    scope.all(&sql, |mut row| row.text().into_owned())
}

fn process(mut row: Row) -> Process {
    #[derive(Deserialize)]
    struct ProcessExtdata {
        wavetap: ProcessNotes,
    }
    let ([pid, parent_pid], [start, end]) = (row.sizes(), row.numbers());
    let [guid, command, variables, extdata] = row.strings();
    let [name, machine_id, system, release, version, hardware, domain] = row.strings();
    let notes = serde_json::from_str(&extdata).ok().map(|ProcessExtdata { wavetap }| wavetap);
    let environment = allowed_variables(&variables);
    let rank = Rank::from_environment(|name| environment.get(name).cloned());
    let span = start.zip(end).filter(|&times| times != (0, 0));
    let mut process = Process {
        guid: Some(guid),
        host: Host {
            name,
            machine_id,
            system,
            release,
            version,
            hardware,
            domain,
            ..Host::default()
        },
        pid: pid.unwrap_or(0),
        parent_pid,
        command: command.split_whitespace().map(String::from).collect(),
        environment,
        rank,
        span: span.map_or(Span::default(), |(start, end)| Span::new(start, end)),
        ..Process::default()
    };
    if let Some(notes) = notes {
        notes.apply(&mut process);
    }
    process
}

/// What our own writer says that the file lacks.
fn note_losses(scope: Scope, process: &mut Process) -> Result<()> {
    scope.each("SELECT tag, value FROM metadata WHERE tag GLOB 'wavetap_*'", |mut row| {
        let (tag, value) = (row.text(), row.text());
        let mut numbers = value.split(' ').map(|word| word.parse().ok());
        let number = numbers.next().flatten();
        let plural = tag.strip_prefix("wavetap_lost_");
        if let Some(kind) = Kinds::all().iter().find(|kind| Some(kind.plural()) == plural) {
            process.counts.entry(kind).or_default().lost = number.unwrap_or(0);
        } else if tag == "wavetap_watermark" {
            process.watermark = number.map(Time);
        } else if tag == "wavetap_pause" {
            let times = number.zip(numbers.next().flatten());
            process.pauses.extend(times.map(|(start, end)| Span::new(start, end)));
        }
        Ok(())
    })
}

fn devices(scope: Scope) -> Result<Vec<Device>> {
    let sql = "
        SELECT coalesce(absolute_index, id), logical_index, type_index, type,
            name, vendor_name, product_name, model_name, user_name, extdata
        FROM info_agent WHERE type IS NOT 'NIC' ORDER BY 1";
    let mut devices = scope.all(sql, |mut row| {
        let (id, [index, kind_index]) = (small(row.number().unwrap_or(0)), row.sizes());
        let [kind, name, vendor, product, model, label] = row.strings();
        let described = agent::parse(&without_lists(&row.text()));
        Device {
            id: DeviceId(id),
            kind: if kind == "CPU" { DeviceKind::Cpu } else { DeviceKind::Gpu },
            index: index.unwrap_or(id),
            kind_index: kind_index.unwrap_or(id),
            label: Some(label).filter(|label| !label.is_empty() && *label != product),
            properties: described.map(|device| device.properties).unwrap_or_default(),
            name,
            vendor,
            product,
            model,
        }
    })?;
    devices.dedup_by_key(|device| device.id);
    Ok(devices)
}

/// An agent's object. Its list of caches, which nothing uses, runs to 100 KB.
fn without_lists(json: &str) -> Value {
    let fields: BTreeMap<&str, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    let wanted = fields.into_iter().filter(|(_, value)| !value.get().starts_with('['));
    wanted.map(|(key, value)| (key, value.get().parse::<Value>().unwrap_or_default())).collect()
}

/// All but our writer's stand-ins for those that are unknown.
fn code_objects(scope: Scope, ids: &Ids) -> Result<Vec<CodeObject>> {
    let sql = "
        SELECT id, agent_id, load_base, load_size, load_delta, uri, extdata
        FROM info_code_object WHERE uri != '' OR load_size != 0";
    scope.all(sql, |mut row| {
        let [id, agent, load_base, load_size, delta] = row.numbers().map(|cell| cell.unwrap_or(0));
        let ([uri, extdata], device) = (row.strings(), ids.device(agent));
        let described = code::parse_code_object(&extdata.parse().unwrap_or_default(), device);
        let id = CodeObjectId(small(id));
        let memory = described.and_then(|object| object.memory);
        CodeObject {
            id,
            device,
            uri,
            load_base,
            load_size,
            load_delta: delta.cast_signed(),
            memory,
        }
    })
}

fn names<K: Ord>(scope: Scope, sql: &str, key: fn(u32) -> K) -> Result<BTreeMap<K, String>> {
    let name = |mut row: Row| (key(small(row.number().unwrap_or(0))), row.text().into_owned());
    Ok(scope.all(sql, name)?.into_iter().filter(|(_, name)| !name.is_empty()).collect())
}

/// Whether a name is one that the writer made up.
fn is_numbered_stream(name: &str) -> bool {
    let number = name.strip_prefix("Stream ");
    name == "Default Stream" || number.is_some_and(|number| number.parse::<u64>().is_ok())
}

/// rocprofv3 stores a process's whole environment, secrets included.
fn allowed_variables(json: &str) -> BTreeMap<String, String> {
    let all: serde_json::Map<_, _> = serde_json::from_str(json).unwrap_or_default();
    all.iter().filter_map(|(name, value)| environment::allowed(name, value.as_str()?)).collect()
}
