//! Any number of sources, as one.

use std::collections::HashSet;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use wavetap_analysis::view::Casualty;
use wavetap_model::{
    Catalog, Damage, Diagnostic, DiagnosticCode, Error, Kinds, Process, ProcessId, Result, Sink,
    Source, Span,
};
use wavetap_wire::environment::masked;

use super::content::Content;
use super::piece::{Fault, Piece, Survey, pieces};
use super::repeats::{Entry, repeats};
use super::shelf::{Place, identity};
use wavetap_capture::{self as capture, FileDiagnostics};

/// Opens traces of any kind that there is a reader for, and the traces in folders.
///
/// Files are recognised by their content, through gzip too. A process that is in several inputs, as
/// after a merge or a conversion, is read from the one whose format holds most. Damaged files and
/// missing ranks are among the catalog's warnings, unless nothing else is left.
pub fn open(paths: &[impl AsRef<Path>]) -> Result<Trace> {
    let surveyed = pieces(paths)?.into_iter().map(|piece| {
        let (survey, source) = piece.survey();
        (piece, survey, source)
    });
    Trace::assemble(surveyed)
}

/// What [`open`] gives: the processes of all its inputs. Those of one format keep their order.
#[derive(Default)]
pub struct Trace {
    catalog: Catalog,
    /// Each is opened when it is first read, if it has not been.
    pieces: Vec<(Piece, OnceLock<Arc<dyn Source>>)>,
    /// For each process, its piece and its id there.
    places: Vec<(usize, ProcessId)>,
    databases: Vec<PathBuf>,
    runs: Vec<PathBuf>,
    unread: Vec<PathBuf>,
    is_partial: bool,
}

/// What has been found in the pieces of one input.
#[derive(Default)]
struct Draft {
    processes: Vec<Process>,
    pieces: Vec<usize>,
    diagnostics: FileDiagnostics,
}

impl Trace {
    /// As [`open`], from what a [`Shelf`](super::Shelf) found in each of [`pieces`], in their order.
    /// Files are opened only if two of them may hold the same process.
    pub fn of_surveys(surveys: impl IntoIterator<Item = (Piece, Survey)>) -> Result<Trace> {
        Trace::assemble(surveys.into_iter().map(|(piece, survey)| (piece, survey, None)))
    }

    /// The inputs that are rocpd databases.
    pub fn databases(&self) -> &[PathBuf] {
        &self.databases
    }

    /// Each input's path, less all that tells its format: `out/run` for `out/run_results.db`.
    pub fn runs(&self) -> &[PathBuf] {
        &self.runs
    }

    /// The inputs that were too damaged to open.
    pub fn unread(&self) -> &[PathBuf] {
        &self.unread
    }

    /// Whether a rank is missing, or a file is damaged.
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    pub fn place(&self, process: ProcessId) -> Place {
        let (piece, id) = self.places[process.0 as usize];
        let identity = identity(&self.catalog.processes[process.0 as usize]);
        Place { piece: self.pieces[piece].0.clone(), id, identity }
    }

    /// Notes damage that showed only when a process was read.
    pub fn leave_out(&mut self, casualty: &Casualty) {
        casualty.apply(&mut self.catalog);
        self.is_partial = true;
    }

    pub(super) fn of_diagnostics(diagnostics: Vec<Diagnostic>) -> Trace {
        Trace { catalog: Catalog { processes: Vec::new(), diagnostics }, ..Trace::default() }
    }

    pub(super) fn add_piece(&mut self, piece: Piece, source: Option<Arc<dyn Source>>) -> usize {
        self.pieces.push((piece, source.map(OnceLock::from).unwrap_or_default()));
        self.pieces.len() - 1
    }

    /// `process` has the id that its piece gave it.
    pub(super) fn add_process(&mut self, piece: usize, process: Process) {
        let (id, command) =
            (ProcessId(self.places.len() as u32), masked(process.command.into_iter()));
        self.places.push((piece, process.id));
        self.catalog.processes.push(Process { id, command, ..process });
    }

    /// The source that has a process, which is opened if it has not been, and its id there.
    fn source_of(&self, process: ProcessId) -> Result<(&dyn Source, ProcessId)> {
        let (piece, process) = self.places[process.0 as usize];
        let (piece, open) = &self.pieces[piece];
        if open.get().is_none() {
            let _ = open.set(piece.source()?);
        }
        Ok((&**open.wait(), process))
    }

    fn assemble(
        surveyed: impl Iterator<Item = (Piece, Survey, Option<Arc<dyn Source>>)>,
    ) -> Result<Trace> {
        let (mut trace, mut draft, mut surveyed) =
            (Trace::default(), Draft::default(), surveyed.peekable());
        let (mut databases, mut damage, mut stray) = (HashSet::new(), None, None);
        while let Some((mut piece, survey, source)) = surveyed.next() {
            let is_last = surveyed.peek().is_none_or(|(next, ..)| next.origin != piece.origin);
            let is_capture = piece.input.content == Content::Capture;
            let other_runs = piece
                .notes
                .drain(..)
                .map(|text| Diagnostic::note(DiagnosticCode::OtherRunLeftOut, text));
            trace.catalog.diagnostics.extend(other_runs);
            match survey.0 {
                Err((Fault::Mistaken, Damage { path, cause })) => {
                    return Err(Error::new(&path, cause));
                }
                Err((Fault::Stray, cause)) => drop(stray.get_or_insert(cause)),
                Err((Fault::Damaged, cause)) => {
                    trace.catalog.warn(
                        DiagnosticCode::FileDamaged,
                        format!("A file was left out. {cause}."),
                    );
                    trace.unread.extend(piece.input.paths);
                    trace.runs.push(piece.run);
                    damage.get_or_insert(cause);
                }
                Ok(contents) => {
                    if contents.diagnostics.is_damaged {
                        damage.get_or_insert_with(|| nothing_intact(&piece));
                    }
                    piece.is_sound = is_capture && !contents.diagnostics.is_damaged;
                    trace.runs.push(piece.run.clone());
                    let at = trace.add_piece(piece, source);
                    databases.extend(contents.is_rocpd.then_some(at));
                    draft.processes.extend(contents.processes);
                    draft.pieces.resize(draft.processes.len(), at);
                    draft.diagnostics.merge(contents.diagnostics);
                }
            }
            if is_last {
                trace.add_input(mem::take(&mut draft), is_capture);
            }
        }
        trace.is_partial = damage.is_some();
        let stray = stray.filter(|_| trace.pieces.is_empty());
        match damage.or(stray).filter(|_| trace.places.is_empty()) {
            Some(Damage { path, cause }) => Err(Error::new(&path, cause)),
            None => trace.finish(databases),
        }
    }

    fn add_input(&mut self, Draft { processes, pieces, diagnostics }: Draft, is_capture: bool) {
        diagnostics.add_to(&mut self.catalog, &processes);
        let mut all = Vec::from_iter(pieces.into_iter().zip(processes));
        if is_capture {
            all.sort_by_cached_key(|(_, process)| capture::order(process));
        }
        all.into_iter().for_each(|(piece, process)| self.add_process(piece, process));
    }

    /// `databases` has the pieces that are rocpd's.
    fn finish(mut self, mut databases: HashSet<usize>) -> Result<Trace> {
        let entries = self.catalog.processes.iter().zip(&self.places).map(|(process, place)| {
            Entry { input: self.pieces[place.0].0.origin, source: &self, process }
        });
        let repeats = repeats(&Vec::from_iter(entries))?;
        let all = mem::take(&mut self.catalog.processes).into_iter();
        for ((process, (piece, id)), is_repeat) in all.zip(mem::take(&mut self.places)).zip(repeats)
        {
            if !is_repeat {
                self.add_process(piece, Process { id, ..process });
                let path = || self.pieces[piece].0.paths()[0].clone();
                self.databases.extend(databases.remove(&piece).then(path));
            }
        }
        let (unseen, mut said) = (self.catalog.unseen_ranks(), HashSet::new());
        self.is_partial |= unseen.is_some();
        self.catalog.diagnostics.extend(unseen);
        self.catalog.diagnostics.retain(|it| said.insert(it.text.clone()));
        self.catalog.diagnostics.sort_by_key(|it| it.severity);
        self.runs.dedup();
        Ok(self)
    }
}

fn nothing_intact(piece: &Piece) -> Damage {
    let cause = "this file is damaged, and no process is left in it. Copy it again".into();
    Damage { path: piece.paths()[0].clone(), cause }
}

impl Source for Trace {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        let (source, process) = self.source_of(process)?;
        source.read(process, kinds, sink)
    }

    fn read_during(
        &self,
        process: ProcessId,
        kinds: Kinds,
        span: Span,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let (source, process) = self.source_of(process)?;
        source.read_during(process, kinds, span, sink)
    }

    fn is_indexed(&self, process: ProcessId) -> bool {
        self.source_of(process).is_ok_and(|(source, process)| source.is_indexed(process))
    }

    fn extent(&self, process: ProcessId) -> Result<Option<Span>> {
        let (source, process) = self.source_of(process)?;
        source.extent(process)
    }
}
