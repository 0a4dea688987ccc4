//! Writes a database of schema 3.0.4 for each process.

mod counters;
mod events;
mod host;
mod info;
mod insert;
mod referents;
mod work;

use std::path::PathBuf;

use rusqlite::Connection;
use wavetap_model::{At, Catalog, Event, Kind, Naming, Process, Result, Source};

use self::counters::Readings;
use self::events::Events;
use self::insert::{Database, int};
use self::referents::Referents;
use super::{SchemaPart, guid, identity, schema};
use crate::output::{Prefix, Staged, remove_journals};

/// The file is staged, so it needs no journal. `Referents` makes every key valid by construction,
/// and checking them again would halve the speed.
const BULK_LOAD: &str = "
    PRAGMA page_size = 16384;
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA foreign_keys = OFF;
    BEGIN;
";

/// Writes one process's database.
pub(crate) fn write(
    source: &dyn Source,
    process: &Process,
    prefix: &Prefix,
    options: &crate::Options,
) -> Result<PathBuf> {
    let naming = options.naming;
    let staged = Staged::create(prefix.file("results.db"))?;
    let path = staged.destination();
    let guid = guid(process);
    let suffix = identity::table_suffix(&guid);
    let connection = create(&staged, &suffix, &guid).at(path)?;
    let owner = [int(identity::node_id(&process.host)), int(process.pid)];
    let db = Database { connection: &connection, suffix: &suffix, owner };

    let mut events = describe(db, source.catalog(), process, naming).at(path)?;
    source.read(process.id, !(Kind::Graph | Kind::Sample | Kind::Reading), &mut |batch| {
        batch.iter().try_for_each(|event| events.write(event)).at(path)
    })?;
    // A reading points to its kernel's event, which has to be there first.
    if process.kept(Kind::Reading) > 0 {
        let mut readings = Readings::new(db, &mut events).at(path)?;
        source.read(process.id, Kind::Reading.into(), &mut |batch| {
            let write = |event: &Event| match event {
                Event::Reading(reading) => readings.write(reading),
                _ => Ok(()),
            };
            batch.iter().try_for_each(write).at(path)
        })?;
    }
    events.flush().at(path)?;
    drop(events);
    connection.execute_batch("COMMIT").at(path)?;
    connection.close().map_err(|(_, error)| error).at(path)?;

    remove_journals(path)?;
    staged.publish()
}

fn create(file: &Staged, suffix: &str, guid: &str) -> rusqlite::Result<Connection> {
    let connection = file.connect()?;
    connection.execute_batch(BULK_LOAD)?;
    for part in SchemaPart::ALL {
        connection.execute_batch(&schema(part, suffix, guid))?;
    }
    Ok(connection)
}

/// Writes all that the catalog knows, and returns the writer for the rest.
fn describe<'a>(
    db: Database<'a>,
    catalog: &Catalog,
    process: &'a Process,
    naming: Naming,
) -> rusqlite::Result<Events<'a>> {
    info::provenance(db, catalog, process)?;
    info::node(db, process)?;
    info::process(db, process)?;
    Events::new(db, Referents::new(db, process, naming)?)
}
