//! The least that can be opened by itself, and what opening it tells.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wavetap_model::{Damage, Error, Process, Result, Source};

use super::content::{Content, Input, Opened};
use super::find::find;
use crate::parquet;
use wavetap_capture::{self as capture, Capture, FileDiagnostics};

/// One file of a capture, one rank of a data set, one database or JSON file, or one set of CSV files.
#[derive(Clone, Serialize, Deserialize)]
pub struct InputPart {
    pub(super) input: Input,
    /// The parts of one capture have the same.
    pub(super) origin: usize,
    pub(super) run: PathBuf,
    /// Whether its checksums are known to hold, so that its ranks need not each check them all.
    pub(super) is_checked: bool,
    /// The first part has what is to be said of how all were chosen.
    pub(super) notes: Vec<String>,
}

/// What a part holds, or why that is unknown.
#[derive(Serialize, Deserialize)]
pub struct PartListing(pub(super) Result<Contents, (OpenFailure, Damage)>);

#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub processes: Vec<Process>,
    pub diagnostics: FileDiagnostics,
    pub is_rocpd: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum OpenFailure {
    /// It is a trace, or is named as one.
    Damaged,
    /// The user gave something else.
    Mistaken,
    /// It only lay beside a trace.
    Stray,
}

type Failure = (OpenFailure, Error);

/// The parts that paths stand for, from the fullest format to the least. No event is read.
pub fn parts(paths: &[impl AsRef<Path>]) -> Result<Vec<InputPart>> {
    let mut parts = Vec::new();
    let (inputs, mut notes) = find(paths)?;
    for (origin, input) in inputs.into_iter().enumerate() {
        let sets = match input.content {
            Content::Capture => {
                capture::files_of(&input.paths[0])?.into_iter().map(|file| vec![file]).collect()
            }
            Content::Parquet => {
                parquet::pieces(&input.paths[0])?.into_iter().map(|folder| vec![folder]).collect()
            }
            _ => vec![input.paths.clone()],
        };
        parts.extend(sets.into_iter().map(|paths| {
            let (run, input) = (input.run(), Input { paths, ..input });
            InputPart { input, origin, run, is_checked: false, notes: mem::take(&mut notes) }
        }));
    }
    Ok(parts)
}

impl InputPart {
    pub fn paths(&self) -> &[PathBuf] {
        &self.input.paths
    }

    pub(super) fn list(&self) -> (PartListing, Option<Arc<dyn Source>>) {
        match self.open() {
            Ok((source, diagnostics, is_rocpd)) => {
                let processes = source.catalog().processes.clone();
                (PartListing(Ok(Contents { processes, diagnostics, is_rocpd })), Some(source))
            }
            Err((fault, error)) => (PartListing(Err((fault, Damage::from(&error)))), None),
        }
    }

    pub(super) fn source(&self) -> Result<Arc<dyn Source>> {
        if self.is_checked {
            return Ok(Arc::new(Capture::open_unchecked(self.paths(), false)?));
        }
        self.open().map(|(source, ..)| source).map_err(|(_, error)| error)
    }

    fn open(&self) -> Result<(Arc<dyn Source>, FileDiagnostics, bool), Failure> {
        let Input { content, ref paths, is_needed } = self.input;
        let path = &paths[0];
        let unless_trace = |is_trace: bool| match () {
            _ if is_trace || Content::expected_in(path).is_some() => OpenFailure::Damaged,
            _ if is_needed => OpenFailure::Mistaken,
            _ => OpenFailure::Stray,
        };
        let (source, is_rocpd) = match self.input.open() {
            Ok(Opened::Capture(source, diagnostics)) => {
                return Ok((source.into(), diagnostics, false));
            }
            Ok(Opened::Rocpd(source)) => (source, true),
            Ok(Opened::Other(source)) => (source, false),
            Ok(Opened::Foreign(cause)) => {
                return Err((unless_trace(content == Content::Empty), Error::new(path, cause)));
            }
            Err(error) => return Err((unless_trace(content != Content::OtherJson), error)),
        };
        let diagnostics = FileDiagnostics::of(source.catalog());
        Ok((source.into(), diagnostics, is_rocpd))
    }
}

impl PartListing {
    /// Leaves out the bulk of each process, which only those who read its events need.
    pub(super) fn abridged(mut self) -> PartListing {
        for process in self.0.iter_mut().flat_map(|contents| &mut contents.processes) {
            (process.devices, process.code_objects) = Default::default();
            (process.thread_names, process.stream_names) = Default::default();
        }
        self
    }
}
