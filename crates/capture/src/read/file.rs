//! One recorder's file.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use wavetap_model::{At, Error, Result};
use wavetap_wire::sidecar;

use super::catalog::Builder;
use super::names::Names;
use crate::VERSION;
use crate::chunk::{self, Chunk, Scanner};
use crate::columns::Decoder;
use crate::flight::parts;
use crate::header::Stream;

/// Which checksums are tested as a file is opened.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    Headers,
    Everything,
}

/// It is open only while it is being read, since a capture may have thousands.
pub struct CaptureFile {
    path: PathBuf,
    /// Where its chunks are.
    parts: Vec<PathBuf>,
    /// Those of a flight recorder that is running, and will remove them.
    held: Option<Arc<[File]>>,
    name_chunks: Vec<Chunk>,
    /// The dictionary that was last used, and its number.
    dictionary: Mutex<Option<(u32, Arc<Names>)>>,
}

impl CaptureFile {
    /// Tells `builder` all that is in it.
    pub fn open(path: PathBuf, check: Check, builder: &mut Builder) -> Result<CaptureFile> {
        let (parts, files): (Vec<_>, Vec<_>) = parts::open(&path).at(&path)?.into_iter().unzip();
        let mut name_chunks = Vec::new();
        let mut length = 0;
        let mut intact = 0;
        for (part, file) in files.iter().enumerate() {
            let bytes = scan(file, part, check, builder, &mut name_chunks).at(&parts[part])?;
            length += bytes.0;
            intact += bytes.1;
        }
        match chunk::stated_version(&files[0]) {
            Some(version) if intact == 0 && version > VERSION => {
                let cause = format!(
                    "it has format {version}, and this wavetap reads up to {VERSION}. Use a newer one"
                );
                return Err(Error::new(&path, cause));
            }
            None if intact == 0
                && path.extension().is_none_or(|end| end != crate::FILE_EXTENSION) =>
            {
                return Err(Error::new(
                    &path,
                    "this is not a capture. Give the folder that `wavetap record` made",
                ));
            }
            _ => builder.end_file(&path, length - intact),
        }
        write_error(&path).into_iter().for_each(|error| builder.warn(error));
        let is_running = || File::open(&path).is_ok_and(|file| file.try_lock_shared().is_err());
        let held = (parts[0] != path && is_running()).then(|| files.into());
        Ok(CaptureFile { path, parts, held, name_chunks, dictionary: Mutex::default() })
    }

    pub fn name_bytes(&self) -> u64 {
        self.name_chunks.iter().map(|chunk| u64::from(chunk.header.payload_bytes)).sum()
    }

    pub fn reader(&self) -> Result<Reader<'_>> {
        let open = || self.parts.iter().map(|part| File::open(part).at(part)).collect();
        Ok(Reader { of: self, files: self.held.clone().map_or_else(open, Ok)? })
    }
}

/// Gives how many bytes the file has, and how many of those are intact.
fn scan(
    file: &File,
    part: usize,
    check: Check,
    builder: &mut Builder,
    name_chunks: &mut Vec<Chunk>,
) -> io::Result<(u64, u64)> {
    let mut scanner = Scanner::new(file)?;
    let mut intact = 0;
    while let Some(mut chunk) = scanner.next_chunk()? {
        chunk.part = part;
        let bytes = chunk.bytes();
        if chunk.header.is(Stream::Ledger) {
            let Some(payload) = chunk.payload(file)? else { continue };
            builder.add_ledger(&payload);
        } else if check == Check::Everything && !chunk.is_intact(file)? {
            continue;
        } else if !chunk.header.is_known() {
            builder.pass_over();
        } else if chunk.header.is(Stream::Names) {
            name_chunks.push(chunk);
        } else {
            builder.add_chunk(chunk);
        }
        intact += bytes;
    }
    Ok((scanner.length, intact))
}

/// What a recorder that had nobody to tell has left beside its file.
fn write_error(path: &Path) -> Option<String> {
    let text = fs::read_to_string(sidecar::of(path).join(sidecar::ERROR)).ok()?;
    match text.trim() {
        // There was not even room for blanks.
        _ if text.is_empty() => Some(format!("{} was written to a full disk.", path.display())),
        "" => None,
        error => Some(error.into()),
    }
}

/// A [`CaptureFile`] that is open, from which chunks can be read.
pub struct Reader<'a> {
    of: &'a CaptureFile,
    files: Arc<[File]>,
}

impl Reader<'_> {
    /// Empty if it is damaged.
    pub fn payload(&self, chunk: &Chunk) -> Result<Vec<u8>> {
        Ok(chunk.payload(&self.files[chunk.part]).at(&self.of.path)?.unwrap_or_default())
    }

    /// A payload has passed its checksum, so what can't be decoded is a later release's addition.
    pub fn check_end(&self, decoder: &Decoder) -> Result<()> {
        let cause = "this has events that only a newer wavetap reads. Use a newer one";
        if decoder.is_done() { Ok(()) } else { Err(Error::new(&self.of.path, cause)) }
    }

    /// The dictionary that `chunk` uses.
    pub fn names(&self, chunk: &Chunk) -> Result<Arc<Names>> {
        let wanted = chunk.header.dictionary;
        let mut last = self.of.dictionary.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, names)) = last.as_ref().filter(|(number, _)| *number == wanted) {
            return Ok(names.clone());
        }
        let mut names = Names::default();
        for part in self.of.name_chunks.iter().filter(|part| part.header.dictionary == wanted) {
            names.add(&self.payload(part)?);
        }
        Ok(last.insert((wanted, Arc::new(names))).1.clone())
    }
}
