//! Our views of one file, as SQL for a connection that is not ours, such as Python's.

use std::path::Path;

use rusqlite::Connection;
use wavetap_analysis::Window;
use wavetap_model::Result;
use wavetap_schema::SchemaPart;

use super::set::{TABLES, TableSet, condition, temporary, union_of};

/// The statements that put our views over one file's tables.
pub struct Overlay {
    /// A file that was compressed is unpacked for as long as this is kept.
    first: TableSet,
    /// For each of [`TABLES`], a query of each process's rows.
    selects: Vec<Vec<String>>,
}

impl Overlay {
    pub fn open(path: &Path) -> Result<Overlay> {
        let sets = TableSet::all_in(path)?;
        let first = sets[0].clone();
        let selects = || {
            let db = Connection::open_in_memory()?;
            db.execute("ATTACH ? AS db0", [first.file.uri()])?;
            let of = |table| sets.iter().map(|set| set.select(&db, "db0", table)).collect();
            TABLES.iter().map(of).collect::<rusqlite::Result<_>>()
        };
        Ok(Overlay { selects: selects().map_err(|error| first.explain(error))?, first })
    }

    /// What the connection must attach as `db0`. It is read-only.
    pub fn uri(&self) -> String {
        self.first.file.uri()
    }

    /// Each table's name, with a query of each process's rows.
    pub fn selects(&self) -> impl Iterator<Item = (&str, &[String])> {
        TABLES.iter().zip(&self.selects).map(|(table, selects)| (&*table.name, &selects[..]))
    }

    /// Defines all the views.
    pub fn views(&self) -> String {
        let joins = [SchemaPart::DataViews, SchemaPart::SummaryViews].map(temporary);
        self.table_views(None) + &joins.concat()
    }

    /// Defines anew the views that stand for tables, on which the others are built.
    pub fn table_views(&self, window: Option<Window>) -> String {
        let mut script = String::new();
        for (table, selects) in TABLES.iter().zip(&self.selects) {
            let filter = window.and_then(|window| condition(table, window)).unwrap_or_default();
            let rows = union_of(selects.iter().map(|select| format!("{select}{filter}")).collect());
            let name = &table.name;
            script += &format!("DROP VIEW IF EXISTS temp.{name};\n");
            script += &format!("CREATE TEMP VIEW {name} AS {rows};\n");
        }
        script
    }
}
