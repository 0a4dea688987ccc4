//! The cells of rows. SQLite lets any column hold any type, and one of the wrong type is unknown.

use std::borrow::Cow;

use rusqlite::Rows;
use rusqlite::fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::types::ValueRef;
use wavetap_model::Result;

use super::Db;

/// Gives its cells from left to right.
pub struct Row<'a> {
    cells: &'a rusqlite::Row<'a>,
    next: usize,
}

impl<'a> Row<'a> {
    #[inline]
    pub(super) fn new(cells: &'a rusqlite::Row<'a>) -> Row<'a> {
        Row { cells, next: 0 }
    }

    #[inline]
    fn cell(&mut self) -> ValueRef<'a> {
        self.next += 1;
        self.cells.get_ref_unwrap(self.next - 1)
    }

    /// SQLite's integers are signed, so the upper half of `u64` is stored as negative numbers.
    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        match self.cell() {
            ValueRef::Integer(number) => Some(number.cast_unsigned()),
            ValueRef::Real(number) => Some(number as u64),
            _ => None,
        }
    }

    #[inline]
    pub fn numbers<const N: usize>(&mut self) -> [Option<u64>; N] {
        let mut numbers = [None; N];
        for number in &mut numbers {
            *number = self.number();
        }
        numbers
    }

    #[inline]
    pub fn sizes<const N: usize>(&mut self) -> [Option<u32>; N] {
        self.numbers().map(|number| number?.try_into().ok())
    }

    pub fn real(&mut self) -> Option<f64> {
        match self.cell() {
            ValueRef::Integer(number) => Some(number as f64),
            ValueRef::Real(number) => Some(number),
            ValueRef::Text(text) => str::from_utf8(text).ok()?.parse().ok(),
            _ => None,
        }
    }

    /// Empty for NULL.
    #[inline]
    pub fn text(&mut self) -> Cow<'a, str> {
        match self.cell() {
            ValueRef::Null => "".into(),
            ValueRef::Integer(number) => number.to_string().into(),
            ValueRef::Real(number) => number.to_string().into(),
            ValueRef::Text(text) | ValueRef::Blob(text) => String::from_utf8_lossy(text),
        }
    }

    pub fn strings<const N: usize>(&mut self) -> [String; N] {
        std::array::from_fn(|_| self.text().into_owned())
    }
}

/// An id in 32 bits. Nearly all are small already, and the addresses that some producers use for
/// ids stay apart.
#[inline]
pub fn small(id: u64) -> u32 {
    (id ^ (id >> 32)) as u32
}

/// Rows whose first cell is the id of a parent, to be walked beside their parents. Both must be in
/// order of that id. The files have no indexes, so this takes the place of a join.
pub struct Children<'a> {
    db: &'a Db,
    rows: Rows<'a>,
    has_begun: bool,
}

impl<'a> Children<'a> {
    pub(super) fn new(db: &'a Db, rows: Rows<'a>) -> Children<'a> {
        Children { db, rows, has_begun: false }
    }

    /// Visits the rest of each of a parent's rows.
    pub fn of(&mut self, parent: Option<u64>, mut visit: impl FnMut(Row)) -> Result<()> {
        let Some(parent) = parent.map(u64::cast_signed) else { return Ok(()) };
        if !std::mem::replace(&mut self.has_begun, true) {
            self.db.check(self.rows.advance())?;
        }
        while let Some(mut row) = self.rows.get().map(Row::new) {
            match row.number().map(u64::cast_signed) {
                Some(id) if id > parent => break,
                Some(id) if id == parent => visit(row),
                _ => {}
            }
            self.db.check(self.rows.advance())?;
        }
        Ok(())
    }
}
