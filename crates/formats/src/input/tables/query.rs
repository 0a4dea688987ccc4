//! The ways to go through a query's rows.

use wavetap_model::Result;

use super::cursor::Cursor;
use super::{Db, Row};

/// A prepared statement.
pub struct Query<'a> {
    db: &'a Db,
    cursor: Cursor<'a>,
}

impl<'a> Query<'a> {
    pub(super) fn new(db: &'a Db, sql: &str) -> Result<Query<'a>> {
        Ok(Query { db, cursor: db.check(Cursor::prepare(&db.connection, sql))? })
    }

    #[inline]
    pub(super) fn step(&mut self) -> Result<Option<Row<'_>>> {
        Ok(self.db.check(self.cursor.step())?.then(|| Row::new(&self.cursor)))
    }

    /// Reads the first row that the query gives when its one parameter is `id`.
    pub fn find<T>(&mut self, id: u64, read: impl FnOnce(Row) -> T) -> Result<Option<T>> {
        self.cursor.restart(id.cast_signed());
        Ok(self.step()?.map(read))
    }

    /// The query does not run until a parent asks.
    pub fn children(self) -> Children<'a> {
        Children { query: self, is_done: false }
    }
}

/// Rows whose first cell is the id of a parent, to be walked beside their parents. Both must be in
/// order of that id. The files have no indexes, so this takes the place of a join.
pub struct Children<'a> {
    query: Query<'a>,
    is_done: bool,
}

impl Children<'_> {
    /// Visits the rest of each of a parent's rows.
    pub fn of(&mut self, parent: Option<u64>, mut visit: impl FnMut(Row)) -> Result<()> {
        let Some(parent) = parent.map(u64::cast_signed) else { return Ok(()) };
        while !self.is_done {
            // Before the first step, every cell is NULL.
            let mut row = Row::new(&self.query.cursor);
            match row.number().map(u64::cast_signed) {
                Some(id) if id > parent => break,
                Some(id) if id == parent => visit(row),
                _ => {}
            }
            self.is_done = self.query.step()?.is_none();
        }
        Ok(())
    }
}
