//! Rows of cells, and the files that they go into.

use std::fmt::{self, Display, Formatter};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use wavetap_model::{At, Result};

use crate::csv::table::Cells;
use crate::output::Staged;

#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Unknown,
    Number(u64),
    Address(u64),
    /// With so many decimals, or else with as few as it needs.
    Real(f64, Option<usize>),
    /// One of the tool's own words, which is never quoted.
    Word(&'a str),
    Text(&'a str),
    /// Text that rocprof keeps in quotes even in its database.
    Label(&'a str),
}

impl From<u64> for Cell<'_> {
    fn from(number: u64) -> Self {
        Cell::Number(number)
    }
}

impl From<Option<u64>> for Cell<'_> {
    fn from(number: Option<u64>) -> Self {
        number.map_or(Cell::Unknown, Cell::Number)
    }
}

impl Display for Cell<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Cell::Unknown => f.write_str("None"),
            Cell::Number(number) => number.fmt(f),
            Cell::Address(address) => write!(f, "{address:#x}"),
            Cell::Real(value, Some(decimals)) => write!(f, "{value:.decimals$}"),
            Cell::Real(value, None) => value.fmt(f),
            Cell::Word(text) | Cell::Text(text) | Cell::Label(text) => f.write_str(text),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Rocprof,
    /// What rocprof exports from its database has quotes around titles and addresses too.
    Exported,
    /// It leaves the cell of an unknown value empty.
    Rocprofv2,
}

/// A CSV file.
pub(super) struct Sheet {
    file: Buffered,
    dialect: Dialect,
    line: Cells,
}

impl Sheet {
    pub fn create(path: PathBuf, dialect: Dialect, titles: &[&str]) -> Result<Sheet> {
        let mut sheet = Sheet { file: Buffered::create(path)?, dialect, line: Cells::new(true) };
        // Users name counters.
        let is_plain = |title: &str| {
            title.starts_with(char::is_alphabetic) && !title.contains([',', '"', '\n', '\r'])
        };
        let cell = |&title| match dialect != Dialect::Exported && is_plain(title) {
            true => Cell::Word(title),
            false => Cell::Text(title),
        };
        sheet.row(&Vec::from_iter(titles.iter().map(cell)))?;
        Ok(sheet)
    }

    pub fn row(&mut self, cells: &[Cell]) -> Result<()> {
        self.line.bytes.clear();
        for cell in cells {
            match (*cell, self.dialect) {
                (Cell::Number(number), _) => self.line.number(number),
                (Cell::Text(text) | Cell::Label(text), _) => self.line.text(text),
                (Cell::Address(_), Dialect::Exported) => self.line.text(&cell.to_string()),
                (Cell::Unknown, Dialect::Rocprofv2) => self.line.bare(""),
                _ => self.line.bare(&cell.to_string()),
            };
        }
        self.line.bytes.pop();
        self.file.put(&self.line.raw(b"\n").bytes)
    }

    pub fn finish(self) -> Result<Staged> {
        self.file.finish()
    }
}

/// A staged file whose errors name it.
pub(super) struct Buffered(BufWriter<Staged>);

impl Buffered {
    pub fn create(path: PathBuf) -> Result<Buffered> {
        Ok(Buffered(BufWriter::with_capacity(1 << 16, Staged::create(path)?)))
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).at(self.0.get_ref().destination())
    }

    pub fn finish(mut self) -> Result<Staged> {
        self.0.flush().at(self.0.get_ref().destination())?;
        Ok(self.0.into_parts().0)
    }
}

/// For writers that let no file appear until all are whole.
pub(super) fn publish(files: impl IntoIterator<Item = Staged>) -> Result<Vec<PathBuf>> {
    files.into_iter().map(Staged::publish).collect()
}
