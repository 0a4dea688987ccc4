//! The database of rocprof, the first of AMD's profilers: a table for each kind of event.

mod arguments;
mod events;
pub(crate) mod roctracer;

use std::sync::Arc;

use wavetap_model::{Catalog, Counter, CounterId, Kinds, Process, ProcessId, Result, Sink, Source};

use self::roctracer::{Devices, survey};
use crate::input::Sqlite;
use crate::input::tables::{Db, Scope, Shape, Tables, shape, small};
use crate::missing;

const KIND: &str = "this rocprof database";

/// The call that rocprof makes up for each kernel, at its `DispatchNs`.
const DISPATCH: &str = "hsa_dispatch";

/// With the names that they are stored under.
#[rustfmt::skip]
const TRACES: [(&str, Shape); 5] = [
    ("HIP", trace("hip", "pid tid Index __section args")),
    ("HSA", trace("hsa", "pid tid Index __section args")),
    ("rocTX", trace("roctx", "pid tid Index __section")),
    ("OPS", trace("ops", "pid tid Index __section dev-id queue-id stream-id roctx-range")),
    ("COPY", trace("copy", "pid tid Index __section dev-id queue-id stream-id Data")),
];

const fn trace(name: &'static str, optional: &'static str) -> Shape<'static> {
    shape(name, "BeginNs EndNs Name", optional)
}

/// The columns of the kernels' table, besides the name. Any other is a counter.
const KERNEL_COLUMNS: &str = "
    Index gpu-id queue-id queue-index pid tid grd wgr lds scr vgpr arch_vgpr accum_vgpr sgpr fbar
    wave_size sig obj DispatchNs BeginNs EndNs CompleteNs DurationNs";

struct Rocprof {
    file: Sqlite,
    catalog: Catalog,
    tables: Tables,
    counters: Vec<Arc<Counter>>,
    devices: Devices,
    /// For each process.
    plans: Vec<Plan>,
}

/// How to read a process.
#[derive(Clone, Copy)]
struct Plan {
    /// `None` if the file has no other.
    pid: Option<u64>,
    /// Whether the kernels' own table has any. `OPS` then only repeats them.
    has_kernels: bool,
    /// Added to the numbers of HSA's calls, of each [`DISPATCH`] and of markers, to keep them clear
    /// of HIP's and of one another. Newer versions number the calls of HIP and HSA together.
    hsa_offset: u64,
    dispatch_offset: u64,
    marker_offset: u64,
}

pub(crate) fn open(file: Sqlite) -> Result<Box<dyn Source>> {
    let db = Db::connect(&file)?;
    let (tables, counters) = fit(&db, &file.tables()?)?;
    let gpus = r#"SELECT "gpu-id" FROM kern UNION SELECT "dev-id" FROM ops
        UNION SELECT "dev-id" FROM copy"#;
    let devices = Devices::new(Scope::new(&db, &tables).all(gpus, |mut row| row.number())?);
    let diagnostics = missing::read(&file.path().with_extension(missing::NAME));
    let catalog = Catalog { diagnostics, ..Catalog::default() };
    let plans = Vec::new();
    let mut source = Rocprof { file, catalog, tables, counters, devices, plans };

    let pids = pids(Scope::new(&db, &source.tables))?;
    for (&pid, id) in pids.iter().zip(0..) {
        let scope = Scope::new(&db, &source.tables);
        let plan = Plan::new(scope, (pids.len() > 1).then_some(pid))?;
        let file = source.file.path().into();
        let devices = source.devices.all();
        let bare =
            Process { id: ProcessId(id), file, pid: small(pid), devices, ..Process::default() };
        let process = survey(bare, |kinds, sink| events::read(&source, &db, plan, kinds, sink))?;
        source.catalog.processes.push(process);
        source.plans.push(plan);
    }
    Ok(Box::new(source))
}

fn fit(db: &Db, names: &[String]) -> Result<(Tables, Vec<Arc<Counter>>)> {
    let stored = |name: &'static str| names.iter().any(|stored| stored == name).then_some(name);
    let mut tables = Tables::default();
    for (name, shape) in TRACES {
        tables.add(db, shape, stored(name), KIND)?;
    }
    let kernels = stored("KERN").or(stored("A"));
    let mut counters = kernels.map_or(Ok(Vec::new()), |table| db.columns(table))?;
    let known = || KERNEL_COLUMNS.split_whitespace().chain(["KernelName"]);
    counters.retain(|name| !known().any(|known| known.eq_ignore_ascii_case(name)));
    counters.retain(|name| !name.is_empty() && !name.contains(char::is_whitespace));
    let optional = &format!("{KERNEL_COLUMNS} {}", counters.join(" "));
    tables.add(db, shape("kern", "KernelName", optional), kernels, KIND)?;
    let counter = |(name, id): (&String, u64)| Arc::new(Counter::named(CounterId(id), name));
    Ok((tables, counters.iter().zip(1..).map(counter).collect()))
}

/// Never empty. Tables from before `__section` have the number of a timeline's row for a pid.
fn pids(scope: Scope) -> Result<Vec<u64>> {
    let real = TRACES.map(|(_, Shape { name, .. })| {
        format!("UNION SELECT iif(__section IS NULL, NULL, pid) FROM {name}")
    });
    let sql = format!("SELECT pid FROM kern {}", real.join(" "));
    let pids: Option<Vec<u64>> = scope.all(&sql, |mut row| row.number())?.into_iter().collect();
    match pids.filter(|pids| !pids.is_empty()) {
        Some(pids) => Ok(pids),
        None => Ok(vec![scope.number("SELECT min(pid) FROM kern")?]),
    }
}

impl Plan {
    fn new(scope: Scope, pid: Option<u64>) -> Result<Plan> {
        let number = |sql: &str| scope.of_process(pid).number(sql);
        let after = |table| number(&format!(r#"SELECT max("Index") + 1 FROM {table}"#));
        let clashes = number(&format!(
            r#"SELECT 1 FROM hsa WHERE Name != '{DISPATCH}' AND "Index" IN (SELECT "Index" FROM hip)
               LIMIT 1"#
        ))?;
        let (after_hip, after_hsa) = (after("hip")?, after("hsa")?);
        let hsa_offset = if clashes > 0 { after_hip } else { 0 };
        let dispatch_offset = after_hip.max(hsa_offset.wrapping_add(after_hsa)).max(1);
        let marker_offset = dispatch_offset.wrapping_add(after_hsa);
        let has_kernels = number("SELECT 1 FROM kern LIMIT 1")? > 0;
        Ok(Plan { pid, has_kernels, hsa_offset, dispatch_offset, marker_offset })
    }
}

impl Source for Rocprof {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        events::read(self, &Db::connect(&self.file)?, self.plans[process.0 as usize], kinds, sink)
    }
}
