//! The `.rpd` database of rocmProfileData. Its tables' names start as rocpd's do, but it is older,
//! and has one table for all that threads do and one for all that GPUs do.

mod host;
mod work;

use std::collections::BTreeSet;

use wavetap_model::{Catalog, Kind, Kinds, Process, ProcessId, Result, Sink, Source};

use crate::input::Sqlite;
use crate::input::gather::Batch;
use crate::input::tables::{Db, Scope, Shape, Tables, shape, small};
use crate::rocprof::roctracer::{Devices, address, survey};

const METADATA: Shape = shape("metadata", "tag value", "");

/// The name that each is stored under, whether a file must have it, and its shape.
#[rustfmt::skip]
const TABLES: [(&str, bool, Shape); 9] = [
    ("rocpd_string", true, shape("string", "id string", "")),
    ("rocpd_api", true, shape("api", "id pid tid start end apiName_id", "args_id domain_id")),
    ("rocpd_op", true, shape("op", "id gpuId start end description_id opType_id", "queueId")),
    ("rocpd_api_ops", false, shape("link", "api_id op_id", "")),
    ("rocpd_kernelapi", false, shape("launch", "api_ptr_id", "
        stream gridX gridY gridZ workgroupX workgroupY workgroupZ
        groupSegmentSize privateSegmentSize kernelName_id")),
    ("rocpd_copyapi", false, shape("copy", "api_ptr_id", "stream size kind src dst")),
    ("rocpd_counter", false, shape("counter", "op_id name_id value", "")),
    ("rocpd_monitor", false, shape("monitor", "deviceType deviceId monitorType start value", "")),
    ("ext_autogradapi", false, shape("autograd", "api_ptr_id", "")),
];

struct Rpd {
    file: Sqlite,
    catalog: Catalog,
    tables: Tables,
    /// Of each process. The first also gets what belongs to none.
    pids: Vec<u64>,
    devices: Devices,
    /// Their addresses, in order, from the default stream's 0. A stream's place is its id.
    streams: Vec<u64>,
    grids: work::Grids,
}

pub(crate) fn open(file: Sqlite) -> Result<Box<dyn Source>> {
    let db = Db::connect(&file)?;
    let tables = fit(&db, &file.tables()?)?;
    let scope = Scope::new(&db, &tables);
    let numbers = |sql| scope.all(sql, |mut row| row.number());
    let pids = numbers("SELECT DISTINCT pid FROM api ORDER BY pid")?;
    let mut pids = Vec::from_iter(pids.into_iter().flatten());
    pids.resize(pids.len().max(1), 0);
    let devices = Devices::new(numbers("SELECT DISTINCT gpuId FROM op")?);
    let sql = "SELECT stream FROM launch UNION SELECT stream FROM copy";
    let streams = scope.all(sql, |mut row| address(&row.text()))?.into_iter().flatten();
    let streams = BTreeSet::from_iter(streams.chain([0])).into_iter().collect();
    let grids = work::Grids::of(scope)?;
    let catalog = Catalog::default();

    let mut source = Rpd { file, catalog, tables, pids, devices, streams, grids };
    for (&pid, id) in source.pids.iter().zip((0..).map(ProcessId)) {
        let file = source.file.path().into();
        let devices = source.devices.all();
        let bare = Process { id, file, pid: small(pid), devices, ..Process::default() };
        let process = survey(bare, |kinds, sink| source.read_from(&db, id, kinds, sink))?;
        source.catalog.processes.push(process);
    }
    Ok(Box::new(source))
}

fn fit(db: &Db, names: &[String]) -> Result<Tables> {
    let stored = |name: &'static str| names.iter().any(|stored| stored == name).then_some(name);
    let mut tables = Tables::default();
    tables.add(db, METADATA, stored("rocpd_metadata"), "this .rpd file")?;
    let version = Scope::new(db, &tables).schema_version()?;
    let kind = format!(".rpd schema version {version} (wavetap knows 1 to 3)");
    for (name, is_essential, shape) in TABLES {
        if is_essential && stored(name).is_none() {
            return Err(db.error(format!("cannot read {kind}: it has no table {name}")));
        }
        tables.add(db, shape, stored(name), &kind)?;
    }
    // From schema 3, arguments have a table of their own.
    let arguments = stored("rocpd_ustring").or(stored("rocpd_string"));
    tables.add(db, shape("argument", "id string", ""), arguments, &kind)?;
    Ok(tables)
}

impl Rpd {
    fn read_from(&self, db: &Db, id: ProcessId, kinds: Kinds, sink: &mut Sink) -> Result<()> {
        let scope = Scope::new(db, &self.tables);
        let batch = &mut Batch::new(sink);
        let pid = self.pids[id.0 as usize];
        if !kinds.is_disjoint(Kind::Marker | Kind::Call) {
            host::read(scope.of_process(Some(pid)), kinds, batch)?;
        }
        if !kinds.is_disjoint(Kind::Kernel | Kind::Transfer | Kind::Barrier) {
            work::read(self, scope, pid, kinds, batch)?;
        }
        if kinds.contains(Kind::Reading) && id.0 == 0 {
            work::readings(scope, batch)?;
        }
        batch.flush()
    }
}

impl Source for Rpd {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        self.read_from(&Db::connect(&self.file)?, process, kinds, sink)
    }
}
