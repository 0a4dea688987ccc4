//! One recorder's file.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use wavetap_model::{At, Error, Result};

use super::catalog::Builder;
use super::names::Names;
use crate::capture::VERSION;
use crate::capture::chunk::{self, Chunk, Scanner, Stream};
use crate::capture::columns::Decoder;

#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    Headers,
    Everything,
}

/// It is open only while it is being read, since a capture may have thousands.
pub struct CaptureFile {
    path: PathBuf,
    name_chunks: Vec<Chunk>,
    /// The dictionary that was last used, and its number.
    dictionary: Mutex<Option<(u32, Arc<Names>)>>,
}

impl CaptureFile {
    /// Tells `builder` all that is in it.
    pub fn open(path: PathBuf, check: Check, builder: &mut Builder) -> Result<CaptureFile> {
        let file = File::open(&path).at(&path)?;
        let mut scanner = Scanner::new(&file).at(&path)?;
        let (mut name_chunks, mut intact) = (Vec::new(), 0);
        while let Some(chunk) = scanner.next_chunk().at(&path)? {
            if chunk.header.is(Stream::Ledger) {
                let Some(payload) = chunk.payload(&file).at(&path)? else { continue };
                builder.add_ledger(&payload);
            } else if check == Check::Everything && chunk.packed(&file).at(&path)?.is_none() {
                continue;
            } else if !chunk.header.is_known() {
                builder.pass_over();
            } else if chunk.header.is(Stream::Names) {
                name_chunks.push(chunk);
            } else {
                builder.add_chunk(chunk);
            }
            intact += chunk.bytes();
        }
        match chunk::stated_version(&file) {
            Some(version) if intact == 0 && version > VERSION => {
                let cause = format!(
                    "it has format {version}, and this wavetap reads up to {VERSION}. Use a newer one"
                );
                return Err(Error::new(&path, cause));
            }
            None if intact == 0
                && path.extension().is_none_or(|end| end != crate::capture::FILE_EXTENSION) =>
            {
                return Err(Error::new(
                    &path,
                    "this is not a capture. Give the folder that `wavetap record` made",
                ));
            }
            _ => builder.end_file(&path, scanner.length - intact),
        }
        Ok(CaptureFile { path, name_chunks, dictionary: Mutex::default() })
    }

    pub fn name_bytes(&self) -> u64 {
        self.name_chunks.iter().map(|chunk| u64::from(chunk.header.payload_bytes)).sum()
    }

    pub fn reader(&self) -> Result<Reader<'_>> {
        Ok(Reader { of: self, file: File::open(&self.path).at(&self.path)? })
    }
}

pub struct Reader<'a> {
    of: &'a CaptureFile,
    file: File,
}

impl Reader<'_> {
    /// Empty if it is damaged.
    pub fn payload(&self, chunk: &Chunk) -> Result<Vec<u8>> {
        Ok(chunk.payload(&self.file).at(&self.of.path)?.unwrap_or_default())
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
