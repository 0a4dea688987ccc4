//! Opens a few processes of a trace, perhaps on another machine than the one that listed them.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use wavetap_model::{Diagnostic, Error, Process, ProcessId, Result, Source, Time};

use super::piece::{Piece, Survey};
use super::trace::Trace;

/// How many pieces stay open.
const ROOM: usize = 16;

/// Where one process is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    pub piece: Piece,
    /// Within the piece. It can change as a capture grows, which `identity` shows.
    pub(super) id: ProcessId,
    pub(super) identity: (u32, u32, Time),
}

pub(super) fn identity(process: &Process) -> (u32, u32, Time) {
    (process.pid, process.exec_count, process.span.start)
}

/// Keeps the last few pieces open, since to open a text file is to parse all of it.
#[derive(Default)]
pub struct Shelf(Mutex<VecDeque<(PathBuf, Arc<dyn Source>)>>);

impl Shelf {
    /// Its processes lack their devices, code objects, and names of threads and streams.
    pub fn survey(&self, piece: &Piece) -> Survey {
        let (survey, source) = piece.survey();
        source.into_iter().for_each(|source| self.keep(piece, source));
        survey.abridged()
    }

    /// A trace of these processes, in this order.
    pub fn open(&self, places: &[Place], diagnostics: Vec<Diagnostic>) -> Result<Trace> {
        let mut trace = Trace::of_diagnostics(diagnostics);
        for Place { piece, id, identity: wanted } in places {
            let source = self.source(piece)?;
            let all = &source.catalog().processes;
            let mut candidates = all.get(id.0 as usize).into_iter().chain(all);
            let Some(process) = candidates.find(|process| identity(process) == *wanted) else {
                let cause = "this file changed while it was being read. Try again";
                return Err(Error::new(&piece.paths()[0], cause));
            };
            let piece = trace.add_piece(piece.clone(), Some(source.clone()));
            trace.add_process(piece, process.clone());
        }
        Ok(trace)
    }

    fn source(&self, piece: &Piece) -> Result<Arc<dyn Source>> {
        let open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, source)) = open.iter().find(|(path, _)| *path == piece.paths()[0]) {
            return Ok(source.clone());
        }
        drop(open);
        piece.source().inspect(|source| self.keep(piece, source.clone()))
    }

    fn keep(&self, piece: &Piece, source: Arc<dyn Source>) {
        let mut open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        open.truncate(ROOM - 1);
        open.push_front((piece.paths()[0].clone(), source));
    }
}
