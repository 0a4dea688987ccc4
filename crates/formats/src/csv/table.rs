//! CSV as rocprofv3 lays it out: text always in quotes, numbers never.

use std::io::Write;

use wavetap_model::{At, Result};

use crate::output::text::needs_guard;
use crate::output::{Prefix, Staged};

/// How much is gathered before it is written.
const BUFFER_BYTES: usize = 256 << 10;

/// What the tables of one set have in common.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub prefix: &'a Prefix,
    pub guard: bool,
}

impl Tables<'_> {
    pub fn create(self, suffix: &str, header: &[impl AsRef<str>]) -> Result<Table> {
        let file = Staged::create(self.prefix.file(suffix))?;
        let mut table = Table { file, cells: Cells::new(self.guard) };
        table.row(|row| header.iter().fold(row, |row, title| row.text(title.as_ref())))?;
        Ok(table)
    }
}

/// One CSV file that is being written.
pub struct Table {
    file: Staged,
    cells: Cells,
}

impl Table {
    pub fn row(&mut self, fill: impl FnOnce(&mut Cells) -> &mut Cells) -> Result<()> {
        let bytes = &mut fill(&mut self.cells).bytes;
        bytes.pop();
        bytes.push(b'\n');
        if bytes.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn finish(mut self) -> Result<Staged> {
        self.flush()?;
        Ok(self.file)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_all(&self.cells.bytes).at(self.file.destination())?;
        self.cells.bytes.clear();
        Ok(())
    }
}

/// The text of the row that is being built.
pub struct Cells {
    /// Each cell is followed by a comma, until the end of its row replaces the last.
    pub bytes: Vec<u8>,
    guard: bool,
}

impl Cells {
    pub fn new(guard: bool) -> Cells {
        Cells { bytes: Vec::new(), guard }
    }

    pub fn text(&mut self, text: &str) -> &mut Cells {
        self.word(if self.guard && needs_guard(text) { "\"'" } else { "\"" }).close(text)
    }

    /// A member of one of rocprofv3's enums, all of whose names start with `prefix`.
    pub fn member(&mut self, prefix: &str, name: Option<&str>) -> &mut Cells {
        match name {
            Some(name) => self.word("\"").word(prefix).close(name),
            None => self.text(""),
        }
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Cells {
        self.bare(itoa::Buffer::new().format(number))
    }

    /// A number, or an empty cell.
    pub fn optional(&mut self, number: Option<impl itoa::Integer>) -> &mut Cells {
        match number {
            Some(number) => self.number(number),
            None => self.bare(""),
        }
    }

    /// A number that is already formatted.
    #[inline]
    pub fn bare(&mut self, digits: &str) -> &mut Cells {
        self.word(digits).word(",")
    }

    /// The start of a cell, which needs no escapes.
    #[inline]
    pub fn word(&mut self, word: &str) -> &mut Cells {
        self.raw(word.as_bytes())
    }

    /// The bytes of other cells.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Cells {
        self.bytes.extend_from_slice(bytes);
        self
    }

    fn close(&mut self, mut text: &str) -> &mut Cells {
        while let Some(quote) = memchr::memchr(b'"', text.as_bytes()) {
            self.word(&text[..=quote]).word("\"");
            text = &text[quote + 1..];
        }
        self.word(text).bare("\"")
    }
}
