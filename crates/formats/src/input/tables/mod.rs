//! Queries on databases that other programs wrote, in any of their versions.
//!
//! A reader states the [`Shape`] of each table once, and then writes plain SQL against those
//! shapes. What a file lacks of them reads as NULL, or as a table with no rows.

mod cursor;
mod query;
mod row;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};
use wavetap_model::{Error, Result, Span};

pub use self::query::{Children, Query};
pub use self::row::{Row, small};
use crate::input::Sqlite;

/// A sound query takes a few of SQLite's steps for each byte of the file. One that takes far more
/// is joining keys that repeat, and might never end.
const STEPS_PER_BYTE: u64 = 30;
const STEPS_PER_TICK: u64 = 100_000;
const FREE_TICKS: u64 = 100;

/// A connection that only reads, and that ends a query which runs far too long.
pub struct Db {
    connection: Connection,
    path: PathBuf,
    /// How long the latest query has run.
    ticks: Arc<AtomicU64>,
}

impl Db {
    pub fn connect(file: &Sqlite) -> Result<Db> {
        let mut db =
            Db { connection: file.connect()?, path: file.path().into(), ticks: Arc::default() };
        db.restrain().map_err(|error| Sqlite::explain(file.path(), error))?;
        Ok(db)
    }

    fn restrain(&mut self) -> rusqlite::Result<()> {
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        let pragma = |name| self.connection.pragma_query_value(None, name, |row| row.get(0));
        let (pages, page_bytes): (u32, u32) = (pragma("page_count")?, pragma("page_size")?);
        let steps = u64::from(pages) * u64::from(page_bytes) * STEPS_PER_BYTE;
        let ticks = self.ticks.clone();
        let limit = FREE_TICKS + steps / STEPS_PER_TICK;
        let is_overdue = move || ticks.fetch_add(1, Ordering::Relaxed) > limit;
        self.connection.progress_handler(STEPS_PER_TICK as i32, Some(is_overdue))
    }

    /// The columns that a table stores. Computed ones are left out.
    pub fn columns(&self, table: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let add = |row: &rusqlite::Row| row.get(1).map(|name| names.push(name));
        self.check(self.connection.pragma(None, "table_info", table, add))?;
        Ok(names)
    }

    pub fn is_empty(&self, table: &str) -> Result<bool> {
        let sql = format!("SELECT NOT EXISTS (SELECT 1 FROM main.{})", quoted(table));
        self.check(self.connection.query_row(&sql, [], |row| row.get(0)))
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(&self.path, cause.into())
    }

    #[inline]
    fn check<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => {
                self.error("the database is damaged: its ids are not unique keys")
            }
            _ => Sqlite::explain(&self.path, error),
        })
    }
}

/// What a reader asks of a table. The names of columns are separated by white space.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    /// What queries call it.
    pub name: &'static str,
    pub required: &'a str,
    pub optional: &'a str,
}

pub const fn shape<'a>(name: &'static str, required: &'a str, optional: &'a str) -> Shape<'a> {
    Shape { name, required, optional }
}

/// A file's tables, each fitted to its shape.
#[derive(Default)]
pub struct Tables(Vec<Table>);

struct Table {
    name: &'static str,
    select: String,
    has_pid: bool,
}

impl Tables {
    /// Fits the table that is `stored` under that name, if there is one. It is an error if that
    /// lacks a required column, and `kind` then says what sort of file cannot be read.
    pub fn add(&mut self, db: &Db, shape: Shape, stored: Option<&str>, kind: &str) -> Result<()> {
        let columns = stored.map_or(Ok(Vec::new()), |table| db.columns(table))?;
        let has = |wanted: &str| columns.iter().any(|name| name.eq_ignore_ascii_case(wanted));
        let required = shape.required.split_whitespace();
        if let Some((table, column)) = stored.zip(required.clone().find(|column| !has(column))) {
            return Err(db.error(format!("cannot read {kind}: {table} has no column {column}")));
        }
        let wanted = required.chain(shape.optional.split_whitespace());
        let cell =
            |name| if has(name) { quoted(name) } else { format!("NULL AS {}", quoted(name)) };
        let cells = Vec::from_iter(wanted.clone().map(cell)).join(", ");
        let from = stored.map_or("WHERE 0".into(), |table| format!("FROM main.{}", quoted(table)));
        let has_pid = has("pid") && wanted.clone().any(|name| name == "pid");
        self.0.push(Table { name: shape.name, select: format!("SELECT {cells} {from}"), has_pid });
        Ok(())
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The rows that queries see.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub db: &'a Db,
    tables: &'a Tables,
    pid: Option<u64>,
}

impl<'a> Scope<'a> {
    pub fn new(db: &'a Db, tables: &'a Tables) -> Scope<'a> {
        Scope { db, tables, pid: None }
    }

    /// Narrows each table whose shape has a `pid`, unless that is `None`.
    pub fn of_process(self, pid: Option<u64>) -> Scope<'a> {
        Scope { pid, ..self }
    }

    pub fn prepare(self, sql: &str) -> Result<Query<'a>> {
        let define = |table: &Table| {
            let pid = self.pid.filter(|_| table.has_pid).map(u64::cast_signed);
            let filter = pid.map_or(String::new(), |pid| format!("WHERE pid = {pid}"));
            format!("{} AS NOT MATERIALIZED ({} {filter})", table.name, table.select)
        };
        let named = self.tables.0.iter().filter(|table| sql.contains(table.name));
        let sql = format!("WITH {} {sql}", Vec::from_iter(named.map(define)).join(", "));
        self.db.ticks.store(0, Ordering::Relaxed);
        Query::new(self.db, &sql)
    }

    pub fn each(self, sql: &str, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let mut query = self.prepare(sql)?;
        while let Some(row) = query.step()? {
            visit(row)?;
        }
        Ok(())
    }

    /// For the tables that describe a trace, which are small.
    pub fn all<T>(self, sql: &str, mut read: impl FnMut(Row) -> T) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, |row| {
            all.push(read(row));
            Ok(())
        })?;
        Ok(all)
    }

    /// The first cell of a query, or 0.
    pub fn number(self, sql: &str) -> Result<u64> {
        Ok(self.all(sql, |mut row| row.number())?.pop().flatten().unwrap_or(0))
    }

    /// What the table `metadata` says, fit for a message.
    pub fn schema_version(self) -> Result<String> {
        let sql = "SELECT substr(value, 1, 20) FROM metadata WHERE tag = 'schema_version' LIMIT 1";
        let version = self.all(sql, |mut row| row.text().escape_debug().to_string())?.pop();
        Ok(version.unwrap_or("unstated".into()))
    }

    #[inline]
    pub fn span(self, start: Option<u64>, end: Option<u64>) -> Result<Span> {
        let span = start.zip(end).map(|(start, end)| Span::new(start, end));
        span.ok_or_else(|| self.db.error("the database is damaged: an event's time is no number"))
    }
}
