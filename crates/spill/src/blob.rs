//! Bytes that are kept for later: in memory while there is room, and otherwise in `TMPDIR`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{env, io, process};

use wavetap_model::{Error, Result};

/// How much all the blobs of this process may keep in memory between them.
const MEMORY_BYTES: u64 = 32 << 20;

/// A file takes new blobs until it has this many bytes, and an eighth of all that is on disk. So
/// a terabyte needs under a hundred descriptors, and space still comes back as blobs are dropped.
const LEAST_FILE_BYTES: u64 = 64 << 20;

static IN_MEMORY: AtomicU64 = AtomicU64::new(0);
static ON_DISK: AtomicU64 = AtomicU64::new(0);

/// Bytes that are written once, and that any number of threads may then read.
pub struct Blob(Location);

enum Location {
    Memory(Box<[u8]>),
    Disk { file: Arc<SharedFile>, offset: u64, length: usize },
}

impl Blob {
    pub fn new(bytes: &[u8]) -> Result<Blob> {
        let length = bytes.len() as u64;
        let reserve = |used| Some(used + length).filter(|&total| total <= MEMORY_BYTES);
        if IN_MEMORY.try_update(Relaxed, Relaxed, reserve).is_ok() {
            return Ok(Blob(Location::Memory(bytes.into())));
        }
        let (file, offset) = SharedFile::reserve(length).map_err(in_temporary_folder)?;
        file.file.write_all_at(bytes, offset).map_err(in_temporary_folder)?;
        Ok(Blob(Location::Disk { file, offset, length: bytes.len() }))
    }

    /// The bytes. If they are on disk, they are read into `buffer`.
    pub fn read<'a>(&'a self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        match &self.0 {
            Location::Memory(bytes) => Ok(bytes),
            Location::Disk { file, offset, length } => {
                buffer.resize(*length, 0);
                file.file.read_exact_at(buffer, *offset).map_err(in_temporary_folder)?;
                Ok(buffer)
            }
        }
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        if let Location::Memory(bytes) = &self.0 {
            IN_MEMORY.fetch_sub(bytes.len() as u64, Relaxed);
        }
    }
}

/// A nameless file, which lasts as long as any of the blobs in it.
struct SharedFile {
    file: File,
    length: AtomicU64,
    /// A forked child may read the file, but would append at the same offsets as its parent.
    writer_pid: u32,
}

impl SharedFile {
    /// A file with room for `length` more bytes, and the offset of that room.
    fn reserve(length: u64) -> io::Result<(Arc<SharedFile>, u64)> {
        static LATEST: Mutex<Weak<SharedFile>> = Mutex::new(Weak::new());
        let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        let writer_pid = process::id();
        let limit = LEAST_FILE_BYTES.max(ON_DISK.load(Relaxed) / 8);
        let file = match latest.upgrade() {
            Some(file) if file.writer_pid == writer_pid && file.length.load(Relaxed) < limit => {
                file
            }
            _ => Arc::new(SharedFile { file: tempfile::tempfile()?, length: 0.into(), writer_pid }),
        };
        *latest = Arc::downgrade(&file);
        ON_DISK.fetch_add(length, Relaxed);
        let offset = file.length.fetch_add(length, Relaxed);
        Ok((file, offset))
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        ON_DISK.fetch_sub(*self.length.get_mut(), Relaxed);
    }
}

fn in_temporary_folder(error: io::Error) -> Error {
    let cause = format!("can't keep events here ({error}). Set TMPDIR to a folder with more room");
    Error::new(&env::temp_dir(), cause)
}
