//! The one file of a timeline, or its numbered parts.

use std::io::Write;
use std::path::PathBuf;

use wavetap_model::{At, Result};

use crate::output::{Prefix, Staged, remove_stale};

const BUFFER_BYTES: usize = 256 << 10;

pub struct Files<'a> {
    prefix: &'a Prefix,
    split_bytes: Option<u64>,
    published: Vec<PathBuf>,
    file: Option<Staged>,
    buffer: Vec<u8>,
    /// How much of the present file has left the buffer, and the size at which it is full.
    written: u64,
    full: u64,
}

impl<'a> Files<'a> {
    pub fn new(prefix: &'a Prefix, split_bytes: Option<u64>) -> Files<'a> {
        let (published, buffer) = Default::default();
        Files { prefix, split_bytes, published, file: None, buffer, written: 0, full: u64::MAX }
    }

    /// Publishes the present file, if there is one, and starts the next with `header`.
    pub fn begin(&mut self, header: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        self.publish()?;
        self.file = Some(Staged::create(self.path(self.published.len() + 1))?);
        self.written = 0;
        header(&mut self.buffer);
        // However small the size that was asked for, a part is at least half events.
        let least = 2 * self.buffer.len() as u64;
        self.full = self.split_bytes.map_or(u64::MAX, |bytes| bytes.max(least));
        Ok(())
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.written + self.buffer.len() as u64 >= self.full
    }

    /// Where the next packets go.
    #[inline]
    pub fn buffer(&mut self) -> Result<&mut Vec<u8>> {
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(&mut self.buffer)
    }

    pub fn finish(mut self) -> Result<Vec<PathBuf>> {
        self.publish()?;
        if self.split_bytes.is_some() {
            // The last parts of an earlier, longer timeline would pass for the end of this one.
            let later = (self.published.len() + 1..).map(|number| self.path(number));
            later.take_while(|path| path.is_file()).try_for_each(|path| remove_stale(&path))?;
        }
        Ok(self.published)
    }

    fn path(&self, number: usize) -> PathBuf {
        match self.split_bytes {
            Some(_) => self.prefix.file(&format!("results.{number}.pftrace")),
            None => self.prefix.file("results.pftrace"),
        }
    }

    fn flush(&mut self) -> Result<()> {
        if let Some(file) = &mut self.file {
            file.write_all(&self.buffer).at(file.destination())?;
            self.written += self.buffer.len() as u64;
            self.buffer.clear();
        }
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        self.flush()?;
        self.published.extend(self.file.take().map(Staged::publish).transpose()?);
        Ok(())
    }
}
