//! CSV as rocprofv3 lays it out: text always in quotes, numbers never.

use std::io::Write;

use wavetap_model::{At, Result};

use crate::output::{Prefix, Staged};

/// How much is gathered before it is written.
const BUFFER_BYTES: usize = 256 << 10;

/// What the tables of one process have in common.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub prefix: &'a Prefix,
    pub guard: bool,
}

impl Tables<'_> {
    pub fn create(self, suffix: &str, header: &[&str]) -> Result<Table> {
        let file = Staged::create(self.prefix.file(suffix))?;
        let mut table = Table { file, buffer: Vec::new(), guard: self.guard };
        for title in header {
            table.text(title);
        }
        table.end_row()?;
        Ok(table)
    }
}

pub struct Table {
    file: Staged,
    /// Each cell is followed by a comma, until the end of its row replaces the last.
    buffer: Vec<u8>,
    guard: bool,
}

impl Table {
    pub fn text(&mut self, mut text: &str) -> &mut Table {
        self.buffer.push(b'"');
        if self.guard && needs_guard(text) {
            self.buffer.push(b'\'');
        }
        while let Some(quote) = memchr::memchr(b'"', text.as_bytes()) {
            self.buffer.extend_from_slice(&text.as_bytes()[..=quote]);
            self.buffer.push(b'"');
            text = &text[quote + 1..];
        }
        self.buffer.extend_from_slice(text.as_bytes());
        self.bare("\"")
    }

    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Table {
        self.bare(itoa::Buffer::new().format(number))
    }

    /// A number that is already formatted.
    pub fn bare(&mut self, digits: &str) -> &mut Table {
        self.buffer.extend_from_slice(digits.as_bytes());
        self.buffer.push(b',');
        self
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.buffer.pop();
        self.buffer.push(b'\n');
        if self.buffer.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn finish(mut self) -> Result<Staged> {
        self.flush()?;
        Ok(self.file)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_all(&self.buffer).at(self.file.destination())?;
        self.buffer.clear();
        Ok(())
    }
}

/// Whether a spreadsheet would run `text` as a formula, or would once its apostrophes are gone.
///
/// Guarding the second sort too makes the guard reversible: a cell that starts with an apostrophe
/// and meets this test has been given exactly one.
fn needs_guard(text: &str) -> bool {
    let first = text.bytes().find(|byte| !matches!(byte, b'\'' | b' '));
    matches!(first, Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r' | b'\n'))
}
