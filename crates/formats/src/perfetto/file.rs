//! The one file of a timeline, or its numbered parts.
//!
//! Another thread writes them, so that encoding does not wait for the kernel.

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{mem, panic, thread};

use wavetap_model::{At, Error, Result};

use crate::output::{Prefix, Staged, remove_if_ours};

const BUFFER_BYTES: usize = 256 << 10;
const BUFFERS_IN_FLIGHT: usize = 16;

/// Publishes each file that `fill` completes, and returns their paths.
pub fn write(
    prefix: &Prefix,
    split_bytes: Option<u64>,
    fill: impl FnOnce(&mut Files) -> Result<()>,
) -> Result<Vec<PathBuf>> {
    let path = |number: usize| match split_bytes {
        Some(_) => prefix.file(&format!("results.{number}.pftrace")),
        None => prefix.file("results.pftrace"),
    };
    let (pieces, received) = mpsc::sync_channel(BUFFERS_IN_FLIGHT);
    let published = thread::scope(|scope| {
        let writer = scope.spawn(|| store(received, path));
        let mut files =
            Files { prefix, split_bytes, pieces, buffer: Vec::new(), sent: 0, full: None };
        let filled = fill(&mut files).and_then(|()| files.send(true));
        drop(files);
        // If both failed, the writer's error is the cause.
        let published = writer.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
        filled.map(|()| published)
    })?;
    if split_bytes.is_some() {
        // The last parts of an earlier, longer timeline would pass for the end of this one.
        let later = (published.len() + 1..).map(path);
        later.take_while(|path| path.is_file()).try_for_each(|path| remove_if_ours(&path))?;
    }
    Ok(published)
}

struct Piece {
    bytes: Vec<u8>,
    ends_file: bool,
}

fn store(pieces: Receiver<Piece>, path: impl Fn(usize) -> PathBuf) -> Result<Vec<PathBuf>> {
    let (mut published, mut open) = (Vec::new(), None);
    for Piece { bytes, ends_file } in pieces {
        let mut file = open.take().map_or_else(|| Staged::create(path(published.len() + 1)), Ok)?;
        file.write_all(&bytes).at(file.destination())?;
        if ends_file {
            published.push(file.publish()?);
        } else {
            open = Some(file);
        }
    }
    Ok(published)
}

/// The output of a timeline, which is cut into a new file whenever one is full.
pub struct Files<'a> {
    prefix: &'a Prefix,
    split_bytes: Option<u64>,
    pieces: SyncSender<Piece>,
    buffer: Vec<u8>,
    /// How much of the present file has left the buffer.
    sent: u64,
    /// The size at which it is full, once one has begun.
    full: Option<u64>,
}

impl Files<'_> {
    /// Ends the present file, if there is one, and starts the next with `header`.
    pub fn begin(&mut self, header: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        if self.full.is_some() {
            self.send(true)?;
        }
        self.sent = 0;
        header(&mut self.buffer);
        // However small the size that was asked for, a part is at least half events.
        let least = 2 * self.buffer.len() as u64;
        self.full = Some(self.split_bytes.map_or(u64::MAX, |bytes| bytes.max(least)));
        Ok(())
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        Some(self.sent + self.buffer.len() as u64) >= self.full
    }

    /// Where the next packets go.
    #[inline]
    pub fn buffer(&mut self) -> Result<&mut Vec<u8>> {
        if self.buffer.len() >= BUFFER_BYTES {
            self.send(false)?;
        }
        Ok(&mut self.buffer)
    }

    fn send(&mut self, ends_file: bool) -> Result<()> {
        let bytes = mem::replace(&mut self.buffer, Vec::with_capacity(2 * BUFFER_BYTES));
        self.sent += bytes.len() as u64;
        let sent = self.pieces.send(Piece { bytes, ends_file });
        sent.map_err(|_| Error::new(&self.prefix.0, "the writing has stopped"))
    }
}
