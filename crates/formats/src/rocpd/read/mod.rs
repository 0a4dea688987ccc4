//! Reads the tables themselves, since the views that files store differ and drop rows.

mod catalog;
mod counters;
mod counts;
mod host;
mod lookup;
mod samples;
mod tables;
mod work;

use std::sync::{Mutex, PoisonError};

use wavetap_model::{
    Catalog, DiagnosticCode, Kind, Kinds, Process, ProcessId, Result, Sink, Source,
};

use self::lookup::{Ids, Lookup};
use crate::input::Sqlite;
use crate::input::gather::Batch;
use crate::input::tables::{Db, Scope, Tables};

/// SQLite parses every table's definition on connecting. With more sets of tables than this in a
/// merged file, to do that for each process would cost more than to read it.
const MANY_SETS: usize = 16;

struct Rocpd {
    file: Sqlite,
    catalog: Catalog,
    sets: Vec<Set>,
    /// For each process.
    places: Vec<Place>,
    /// Kept only for a file with [`MANY_SETS`].
    spare: Mutex<Option<Db>>,
}

/// The tables that share a suffix.
struct Set {
    tables: Tables,
    ids: Ids,
}

struct Place {
    set: usize,
    /// The id of the process's row, unless the set has no other.
    row: Option<u64>,
}

pub(crate) fn open(file: Sqlite) -> Result<Box<dyn Source>> {
    let db = Db::connect(&file)?;
    let (mut catalog, mut sets, mut places) = (Catalog::default(), Vec::new(), Vec::new());
    for stored in tables::find(file.tables()?) {
        let tables = stored.fit(&db)?;
        let scope = Scope::new(&db, &tables);
        let ids = Ids::read(scope)?;
        for (row, process) in catalog::processes(scope, &ids)? {
            let id = ProcessId(places.len() as u32);
            catalog.processes.push(Process { id, file: file.path().into(), ..process });
            places.push(Place { set: sets.len(), row });
        }
        for (severity, tag) in super::DIAGNOSTIC_TAGS {
            catalog.add_stored(severity, catalog::sentences(scope, tag)?);
        }
        for text in stored.unread(&db, &file)? {
            catalog.warn(DiagnosticCode::RecordsNotRead, text);
        }
        sets.push(Set { tables, ids });
    }
    let spare = Mutex::new((sets.len() > MANY_SETS).then_some(db));
    Ok(Box::new(Rocpd { file, catalog, sets, places, spare }))
}

impl Source for Rocpd {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, id: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        let (process, place) =
            (&self.catalog.processes[id.0 as usize], &self.places[id.0 as usize]);
        let is_there = |kind: &Kind| *kind == Kind::Detail || process.kept(*kind) > 0;
        let kinds: Kinds = kinds.iter().filter(is_there).collect();
        if (kinds - Kind::Detail - Kind::Counter).is_empty() {
            return Ok(());
        }
        let spare = || self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = spare().take();
        let db = kept.map_or_else(|| Db::connect(&self.file), Ok)?;
        let Set { tables, ids } = &self.sets[place.set];
        let scope = Scope::new(&db, tables).of_process(place.row);
        read(Lookup::new(scope, ids, process)?, kinds, Batch::new(sink))?;
        *spare() = (self.sets.len() > MANY_SETS).then_some(db);
        Ok(())
    }
}

fn read(mut lookup: Lookup, kinds: Kinds, mut batch: Batch) -> Result<()> {
    let (lookup, batch) = (&mut lookup, &mut batch);
    if !kinds.is_disjoint(Kind::Marker | Kind::Call | Kind::Paging) {
        host::read(lookup, kinds, batch)?;
    }
    for kind in kinds {
        match kind {
            Kind::Kernel => work::kernels(lookup, kinds.contains(Kind::Counter), batch)?,
            Kind::Transfer => work::transfers(lookup, batch)?,
            Kind::Allocation => work::allocations(lookup, batch)?,
            Kind::GraphLaunch => work::graph_launches(lookup, batch)?,
            Kind::Barrier => work::barriers(lookup, batch)?,
            Kind::Reading => counters::readings(lookup, batch)?,
            Kind::Sample => samples::read(lookup.scope, batch)?,
            _ => {}
        }
    }
    batch.flush()
}
