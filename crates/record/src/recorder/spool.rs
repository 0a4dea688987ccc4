//! Writes the capture's file on a thread of its own. A network file system can stall for seconds,
//! and a recorder that did would have the program drop records.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

/// A write is some tens of kilobytes, so this is about ten megabytes.
const QUEUED_WRITES: usize = 256;

pub struct Spool {
    queue: SyncSender<Vec<u8>>,
    writer: JoinHandle<Result<(), String>>,
}

impl Spool {
    /// `file` is open for reading too.
    pub fn start(mut file: File, path: PathBuf) -> Spool {
        let (queue, writes) = sync_channel::<Vec<u8>>(QUEUED_WRITES);
        let writer = thread::spawn(move || {
            let failed = |error| {
                format!(
                    "{} could not be written, and lacks the rest of the run: {error}.",
                    path.display()
                )
            };
            writes.into_iter().try_for_each(|bytes| file.write_all(&bytes)).map_err(failed)?;
            restore_if_removed(&mut file, &path).map_err(failed)
        });
        Spool { queue, writer }
    }

    /// Waits for all to be written, and gives what went wrong.
    pub fn finish(self) -> Option<String> {
        drop(self.queue);
        self.writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).err()
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.queue.send(bytes.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Job scripts clear their output folders, sometimes after the run has begun. The file is still
/// whole for as long as it is open.
fn restore_if_removed(file: &mut File, path: &Path) -> io::Result<()> {
    if file.metadata()?.nlink() == 0 {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        file.rewind()?;
        io::copy(file, &mut File::create_new(path)?)?;
    }
    Ok(())
}
