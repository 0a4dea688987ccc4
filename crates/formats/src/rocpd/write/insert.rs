//! Rows into tables, always through bound parameters.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Result, Statement, params_from_iter};

/// A value to bind.
pub type Cell<'a> = ValueRef<'a>;

/// SQLite's integers are signed, so the upper half of `u64` is stored as negative numbers.
pub fn int(number: impl Into<u64>) -> Cell<'static> {
    ValueRef::Integer(number.into().cast_signed())
}

pub fn int_or_null(number: Option<impl Into<u64>>) -> Cell<'static> {
    number.map_or(ValueRef::Null, int)
}

pub fn text(text: &str) -> Cell<'_> {
    ValueRef::Text(text.as_bytes())
}

/// The tables of one process.
#[derive(Clone, Copy)]
pub struct Database<'a> {
    pub connection: &'a Connection,
    pub suffix: &'a str,
    /// The `nid` and `pid` of every row that has them.
    pub owner: [Cell<'static>; 2],
}

impl<'a> Database<'a> {
    /// Inserts one row, and returns its id.
    pub fn insert(&self, table: &str, row: &[(&str, Cell)]) -> Result<u64> {
        let columns: Vec<_> = row.iter().map(|&(column, _)| column).collect();
        let marks = vec!["?"; row.len()].join(", ");
        let sql = format!("{} VALUES ({marks})", self.insert_into(table, &columns));
        let cells = row.iter().map(|&(_, cell)| cell);
        self.connection
            .prepare_cached(&sql)?
            .insert(params_from_iter(cells))
            .map(i64::cast_unsigned)
    }

    /// As [`Database::insert`], for a table that has `nid` and `pid`.
    pub fn insert_owned(&self, table: &str, row: &[(&str, Cell)]) -> Result<u64> {
        let [nid, pid] = self.owner;
        self.insert(table, &[&[("nid", nid), ("pid", pid)], row].concat())
    }

    /// The id of a string's row, which is made if there is none.
    pub fn intern(&self, string: &str) -> Result<u64> {
        let sql = format!("SELECT id FROM rocpd_string{} WHERE string = ?", self.suffix);
        let mut query = self.connection.prepare_cached(&sql)?;
        match query.query_row([string], |row| row.get(0)).optional()? {
            Some(id) => Ok(i64::cast_unsigned(id)),
            None => self.insert("string", &[("string", text(string))]),
        }
    }

    /// Prepares to fill an empty table, whose rows will be numbered from 1.
    pub fn bulk<const N: usize>(&self, table: &str, columns: [&str; N]) -> Result<Bulk<'a, N>> {
        self.bulk_with(table, &[], columns)
    }

    /// As [`Database::bulk`], for a table that has `nid` and `pid`.
    pub fn bulk_owned<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
    ) -> Result<Bulk<'a, N>> {
        let [nid, pid] = self.owner;
        self.bulk_with(table, &[("nid", nid), ("pid", pid)], columns)
    }

    fn bulk_with<const N: usize>(
        &self,
        table: &str,
        constants: &[(&str, Cell)],
        columns: [&str; N],
    ) -> Result<Bulk<'a, N>> {
        let constant_columns = constants.iter().map(|&(column, _)| column);
        let columns: Vec<_> = columns.into_iter().chain(constant_columns).collect();
        let row = format!("({})", ["?"; N].join(", "));
        // Without the cast, SQLite would compile the statement again each time the limit is bound.
        let sql = format!(
            "{} SELECT *{} FROM (VALUES {}) LIMIT CAST(? AS INTEGER)",
            self.insert_into(table, &columns),
            ", ?".repeat(constants.len()),
            [&*row; BATCH_ROWS].join(", "),
        );
        let mut statement = self.connection.prepare(&sql)?;
        for (index, &(_, cell)) in (1..).zip(constants) {
            statement.raw_bind_parameter(index, cell)?;
        }
        Ok(Bulk { statement, first_parameter: constants.len() + 1, waiting: 0, rows: 0 })
    }

    fn insert_into(&self, table: &str, columns: &[&str]) -> String {
        format!("INSERT INTO rocpd_{table}{} ({})", self.suffix, columns.join(", "))
    }
}

const BATCH_ROWS: usize = 100;

/// Inserts many rows with each statement, which is twice as fast as one at a time.
///
/// Rows wait as the statement's own parameters. Its `LIMIT` says how many of them are new.
pub struct Bulk<'a, const COLUMNS: usize> {
    statement: Statement<'a>,
    first_parameter: usize,
    waiting: usize,
    rows: u64,
}

impl<const COLUMNS: usize> Bulk<'_, COLUMNS> {
    /// Returns the id that the row will have.
    pub fn push(&mut self, row: [Cell; COLUMNS]) -> Result<u64> {
        for (index, cell) in (self.first_parameter + self.waiting * COLUMNS..).zip(row) {
            self.statement.raw_bind_parameter(index, cell)?;
        }
        self.waiting += 1;
        self.rows += 1;
        if self.waiting == BATCH_ROWS {
            self.flush()?;
        }
        Ok(self.rows)
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn flush(&mut self) -> Result<()> {
        let limit = self.first_parameter + BATCH_ROWS * COLUMNS;
        self.statement.raw_bind_parameter(limit, std::mem::take(&mut self.waiting) as i64)?;
        self.statement.raw_execute().map(drop)
    }
}
