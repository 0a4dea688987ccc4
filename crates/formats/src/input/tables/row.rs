//! The cells of rows. SQLite lets any column hold any type, and one of the wrong type is unknown.

use std::borrow::Cow;

use rusqlite::types::ValueRef;

use super::cursor::Cursor;

/// Gives its cells from left to right.
pub struct Row<'a> {
    cells: &'a Cursor<'a>,
    next: i32,
}

impl<'a> Row<'a> {
    #[inline]
    pub(super) fn new(cells: &'a Cursor<'a>) -> Row<'a> {
        Row { cells, next: 0 }
    }

    #[inline]
    fn cell(&mut self) -> ValueRef<'a> {
        self.next += 1;
        self.cells.cell(self.next - 1)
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
            ValueRef::Null | ValueRef::Blob(_) => "".into(),
            ValueRef::Integer(number) => number.to_string().into(),
            ValueRef::Real(number) => number.to_string().into(),
            ValueRef::Text(text) => String::from_utf8_lossy(text),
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
