//! rocprof's database. A table other than `KERN` exists only if it has rows.

use std::collections::hash_map::Entry;
use std::path::PathBuf;

use foldhash::HashMap;
use rusqlite::types::{Assign, Null};
use rusqlite::{Connection, ToSql, params_from_iter};
use wavetap_model::{At, Result};

use super::rows::{Row, Rows, Table};
use crate::input::tables::quoted;
use crate::legacy::sheet::Cell;
use crate::output::{Staged, remove_journals};

const TEXTS: [&str; 5] = ["KernelName", "Name", "args", "Data", "roctx-range"];

/// A database of rocprof's that is being written.
pub struct Database<'a> {
    connection: Connection,
    file: Staged,
    rows: Rows<'a>,
    inserts: HashMap<Table, String>,
}

impl<'a> Database<'a> {
    pub fn create(path: PathBuf, rows: Rows<'a>) -> Result<Database<'a>> {
        let file = Staged::create(path)?;
        let open = || -> rusqlite::Result<_> {
            let connection = file.connect()?;
            // The file is staged, so it needs no journal.
            connection
                .execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
            Ok((create_table(&connection, Table::Kern, rows)?, connection))
        };
        let (insert, connection) = open().at(file.destination())?;
        Ok(Database {
            connection,
            file,
            rows,
            inserts: HashMap::from_iter([(Table::Kern, insert)]),
        })
    }

    pub fn insert(&mut self, row: &Row) -> Result<()> {
        let mut insert = || {
            let sql = match self.inserts.entry(row.table) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(create_table(&self.connection, row.table, self.rows)?)
                }
            };
            self.connection.prepare_cached(sql)?.execute(params_from_iter(&row.cells))
        };
        insert().map(drop).at(self.file.destination())
    }

    pub fn finish(self) -> Result<Staged> {
        let path = self.file.destination();
        self.connection.execute_batch("COMMIT").at(path)?;
        self.connection.close().map_err(|(_, error)| error).at(path)?;
        remove_journals(path)?;
        Ok(self.file)
    }
}

/// Gives the statement that adds a row to it.
fn create_table(connection: &Connection, table: Table, rows: Rows) -> rusqlite::Result<String> {
    let (name, titles) = (table.name(), rows.titles(table));
    let column = |title: &&str| {
        format!("{} {}", quoted(title), if TEXTS.contains(title) { "TEXT" } else { "INTEGER" })
    };
    let columns = Vec::from_iter(titles.iter().map(column)).join(", ");
    connection.execute_batch(&format!("CREATE TABLE {name} ({columns})"))?;
    Ok(format!("INSERT INTO {name} VALUES ({})", vec!["?"; titles.len()].join(", ")))
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match *self {
            Cell::Unknown => Null.to_sql(slot),
            Cell::Number(number) => number.cast_signed().to_sql(slot),
            Cell::Real(value, _) => value.to_sql(slot),
            Cell::Address(_) => self.to_string().to_sql(slot),
            Cell::Word(text) | Cell::Text(text) => text.to_sql(slot),
            Cell::Label(text) => format!("\"{text}\"").to_sql(slot),
        }
    }
}
