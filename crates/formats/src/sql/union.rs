//! One table or view of many databases, as a virtual table.
//!
//! SQLite attaches at most 125 files, and a job has thousands. So each is opened in its turn, on
//! another thread, and runs the view's own joins at full speed. Only their rows come back.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::{mem, thread};

use rusqlite::types::Value;
use rusqlite::vtab::{Context, Filters, IndexInfo, Module, VTab, VTabConnection, VTabCursor};
use rusqlite::{Connection, Error, Result, ffi};
use wavetap_analysis::Window;
use wavetap_model::At;

use super::set::{Relation, TableSet};
use crate::input::tables::quoted;

const BATCH_ROWS: usize = 256;

/// Which table or view to show, of which databases, in which time window.
#[derive(Clone)]
pub struct Union {
    pub relation: &'static Relation,
    pub sets: Arc<[TableSet]>,
    pub window: Option<Window>,
}

/// The cells of some rows, end to end.
type Batch = wavetap_model::Result<Vec<Value>>;

impl Union {
    /// Defines a view that has the relation's name.
    pub fn show_in(self, db: &Connection) -> Result<()> {
        const MODULE: Module<Table> = Module::eponymous_only_module();
        let name = &self.relation.name;
        db.create_module(&*format!("every_{name}"), &MODULE, Some(AssertUnwindSafe(self)))?;
        // The offset keeps the view a subquery. For a join, SQLite indexes the rows of one of those,
        // whereas it would scan a virtual table again for every row of the other side.
        db.execute_batch(&format!(
            "CREATE TEMP VIEW {name} AS SELECT * FROM every_{name} LIMIT -1 OFFSET 0"
        ))
    }

    fn columns(&self) -> String {
        self.relation.columns.iter().map(|(name, _)| quoted(name)).collect::<Vec<_>>().join(", ")
    }

    /// Ends early if nobody listens any more.
    fn send_all(&self, out: &SyncSender<Batch>) -> Option<()> {
        for set in self.sets.iter() {
            match self.send(set, out) {
                Ok(is_wanted) => is_wanted.then_some(())?,
                Err(error) => return out.send(Err(error)).ok(),
            }
        }
        Some(())
    }

    fn send(&self, set: &TableSet, out: &SyncSender<Batch>) -> wavetap_model::Result<bool> {
        let db = Connection::open_in_memory().at(set.file.path())?;
        set.show_in(&db, self.window)?;
        let send = || -> Result<bool> {
            let mut query = db.prepare(&format!("SELECT * FROM temp.{}", self.relation.name))?;
            let mut rows = query.query(())?;
            let width = self.relation.columns.len();
            let mut batch = Vec::new();
            while let Some(row) = rows.next()? {
                for column in 0..width {
                    batch.push(crate::table::cell(row.get_ref(column)?));
                }
                if batch.len() == BATCH_ROWS * width && out.send(Ok(mem::take(&mut batch))).is_err()
                {
                    return Ok(false);
                }
            }
            Ok(batch.is_empty() || out.send(Ok(batch)).is_ok())
        };
        send().map_err(|error| set.explain(error))
    }
}

#[repr(C)]
struct Table {
    base: ffi::sqlite3_vtab,
    union: Union,
}

// SAFETY: `base` is SQLite's, which uses it only on the thread that has the connection.
unsafe impl Send for Table {}

// SAFETY: it is `repr(C)`, and starts with SQLite's struct.
unsafe impl VTab for Table {
    type Aux = AssertUnwindSafe<Union>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        union: Option<&Self::Aux>,
        _: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Table)> {
        let union = union.expect("it is registered with one").0.clone();
        let definition = CString::new(format!("CREATE TABLE x ({})", union.columns()))?;
        Ok((definition.into(), Table { base: ffi::sqlite3_vtab::default(), union }))
    }

    fn best_index(&self, plan: &mut IndexInfo) -> Result<bool> {
        plan.set_estimated_rows(1_000_000);
        plan.set_estimated_cost(1e7);
        Ok(true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        let (base, batches, cells) = Default::default();
        Ok(Cursor { base, union: &self.union, batches, cells, at: 0, row: 0 })
    }
}

#[repr(C)]
struct Cursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    union: &'a Union,
    batches: Option<Receiver<Batch>>,
    cells: Vec<Value>,
    /// Where in `cells` the current row starts.
    at: usize,
    row: i64,
}

impl Cursor<'_> {
    fn receive(&mut self) -> Result<()> {
        let batch = self.batches.as_ref().and_then(|batches| batches.recv().ok()).transpose();
        let batch = batch.map_err(|error| Error::ModuleError(error.to_string()))?;
        (self.cells, self.at) = (batch.unwrap_or_default(), 0);
        Ok(())
    }
}

// SAFETY: it is `repr(C)`, and starts with SQLite's struct.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, _: c_int, _: Option<&CStr>, _: &Filters<'_>) -> Result<()> {
        let ((sender, receiver), union) = (sync_channel(4), self.union.clone());
        thread::spawn(move || union.send_all(&sender));
        (self.batches, self.row) = (Some(receiver), 0);
        self.receive()
    }

    fn next(&mut self) -> Result<()> {
        self.at += self.union.relation.columns.len();
        self.row += 1;
        if self.eof() { self.receive() } else { Ok(()) }
    }

    fn eof(&self) -> bool {
        self.at >= self.cells.len()
    }

    fn column(&self, result: &mut Context, column: c_int) -> Result<()> {
        result.set_result(&self.cells[self.at + column as usize])
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.row)
    }
}
