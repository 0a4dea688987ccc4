//! The rows that events point to, each written when it is first needed.
//!
//! Every reference gets a row, even one that the trace knows nothing about: AMD's views use inner
//! joins, and would silently drop the event.

use foldhash::{HashMap, HashSet};
use rusqlite::Result;
use wavetap_model::{
    CodeObject, CodeObjectId, Counter, CounterId, Device, DeviceId, DeviceKind, Kernel, Naming,
    Process, QueueId, Stack, StreamId, SymbolId, Tid,
};

use super::info;
use super::insert::{Cell, Database, int, text};

/// Stands for every thread that the trace does not identify. No real thread has this id.
const UNKNOWN_THREAD: Tid = Tid(0);

/// Every range may have a name of its own, so the cache starts afresh at this size.
const CACHED_STRINGS: usize = 1 << 16;

/// What has been written. Each method returns the cell that refers to its row.
pub struct Referents<'a> {
    db: Database<'a>,
    process: &'a Process,
    naming: Naming,
    strings: HashMap<Box<str>, u64>,
    tracks: HashMap<(Tid, u64), u64>,
    threads: HashSet<Tid>,
    devices: HashSet<DeviceId>,
    queues: HashSet<QueueId>,
    streams: HashSet<StreamId>,
    code_objects: HashSet<CodeObjectId>,
    symbols: HashSet<SymbolId>,
    counters: HashSet<CounterId>,
}

impl<'a> Referents<'a> {
    /// Writes the rows that a database has whatever its events are.
    pub fn new(db: Database<'a>, process: &'a Process, naming: Naming) -> Result<Referents<'a>> {
        let mut rows = Referents {
            db,
            process,
            naming,
            strings: HashMap::default(),
            tracks: HashMap::default(),
            threads: HashSet::default(),
            devices: process.devices.iter().map(|device| device.id).collect(),
            queues: HashSet::default(),
            streams: HashSet::default(),
            code_objects: process.code_objects.iter().map(|object| object.id).collect(),
            symbols: HashSet::default(),
            counters: HashSet::default(),
        };
        rows.string("")?;
        rows.queue(None)?;
        rows.stream(None)?;
        for &tid in [Tid(process.pid)].iter().chain(process.thread_names.keys()) {
            rows.thread(Some(tid))?;
        }
        for device in &process.devices {
            info::device(db, device)?;
        }
        for object in &process.code_objects {
            rows.device(object.device, DeviceKind::Gpu)?;
            info::code_object(db, object)?;
        }
        Ok(rows)
    }

    /// For the names of categories, functions and kernels' ranges. Markers' texts are not interned.
    pub fn string(&mut self, string: &str) -> Result<Cell<'static>> {
        self.string_id(string).map(int)
    }

    fn string_id(&mut self, string: &str) -> Result<u64> {
        if let Some(&id) = self.strings.get(string) {
            return Ok(id);
        }
        if self.strings.len() == CACHED_STRINGS {
            self.strings.clear();
        }
        let id = self.db.intern(string)?;
        self.strings.insert(string.into(), id);
        Ok(id)
    }

    /// The id of the string that has its frames.
    pub fn stack(&mut self, stack: &Stack) -> Result<u64> {
        self.string_id(&serde_json::to_string(&**stack).expect("frames are text and numbers"))
    }

    pub fn thread(&mut self, tid: Option<Tid>) -> Result<Cell<'static>> {
        let tid = tid.unwrap_or(UNKNOWN_THREAD);
        if self.threads.insert(tid) {
            let name = self.process.thread_names.get(&tid).map(String::as_str);
            let name = if tid == UNKNOWN_THREAD { Some("Unknown Thread") } else { name };
            info::thread(self.db, self.process, tid, name)?;
        }
        Ok(int(tid.0))
    }

    pub fn track(&mut self, tid: Option<Tid>, name: &str) -> Result<Cell<'static>> {
        let key = (tid.unwrap_or(UNKNOWN_THREAD), self.string_id(name)?);
        if let Some(&id) = self.tracks.get(&key) {
            return Ok(int(id));
        }
        let row = [("tid", self.thread(tid)?), ("name_id", int(key.1))];
        let id = self.db.insert_owned("track", &row)?;
        self.tracks.insert(key, id);
        Ok(int(id))
    }

    pub fn queue(&mut self, id: Option<QueueId>) -> Result<Cell<'static>> {
        let id = id.unwrap_or_default();
        if self.queues.insert(id) {
            let name = numbered("Queue", self.queues.len());
            self.db.insert_owned("info_queue", &[("id", int(id.0)), ("name", text(&name))])?;
        }
        Ok(int(id.0))
    }

    pub fn stream(&mut self, id: Option<StreamId>) -> Result<Cell<'static>> {
        let id = id.unwrap_or_default();
        if self.streams.insert(id) {
            let given = self.process.stream_names.get(&id).cloned();
            let name = given.unwrap_or_else(|| numbered("Stream", self.streams.len()));
            self.db.insert_owned("info_stream", &[("id", int(id.0)), ("name", text(&name))])?;
        }
        Ok(int(id.0))
    }

    /// A device that is not in the catalog is taken to be of the `likely` kind.
    pub fn device(&mut self, id: DeviceId, likely: DeviceKind) -> Result<Cell<'static>> {
        if self.devices.insert(id) {
            info::device(self.db, &Device::unknown(id, likely))?;
        }
        Ok(int(id.0))
    }

    pub fn gpu_or_null(&mut self, id: Option<DeviceId>) -> Result<Cell<'static>> {
        id.map_or(Ok(Cell::Null), |id| self.device(id, DeviceKind::Gpu))
    }

    /// A new counter is filed under the device that it is first seen on.
    pub fn counter(&mut self, counter: &Counter, on: Option<DeviceId>) -> Result<Cell<'static>> {
        if self.counters.insert(counter.id) {
            info::counter(self.db, counter, self.gpu_or_null(on)?)?;
        }
        Ok(int(counter.id.0))
    }

    pub fn symbol(&mut self, kernel: &Kernel) -> Result<Cell<'static>> {
        let symbol = &kernel.symbol;
        if self.symbols.insert(symbol.id) {
            let object = symbol.code.code_object.unwrap_or_default();
            if self.code_objects.insert(object) {
                info::code_object(self.db, &unknown_code_object(object, kernel.device))?;
            }
            info::symbol(self.db, symbol, self.naming)?;
        }
        Ok(int(symbol.id.0))
    }
}

/// The name of the last of `count` queues or streams. The default comes first, then 0, 1, ….
fn numbered(noun: &str, count: usize) -> String {
    count.checked_sub(2).map_or(format!("Default {noun}"), |number| format!("{noun} {number}"))
}

fn unknown_code_object(id: CodeObjectId, device: DeviceId) -> CodeObject {
    let uri = String::new();
    CodeObject { id, device, uri, load_base: 0, load_size: 0, load_delta: 0, memory: None }
}
