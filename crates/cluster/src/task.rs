//! What a worker is asked, and what it answers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use wavetap_analysis::view::{self, Casualty, Salvaged, Watched};
use wavetap_analysis::{Bound, Extent, Statistics, Window};
use wavetap_answers::Profile;
use wavetap_formats::input::{Piece, Place, Shelf, Survey};
use wavetap_formats::parquet::{Tables, Writer};
use wavetap_formats::{Options, Output};
use wavetap_model::{Count, Damage, Diagnostic, Error, Kind, Naming, Process, Result, Source};

/// What the progress of one task adds up to.
pub const WHOLE: u64 = 1000;

/// Is told of further progress, many times a second, and says whether to go on.
pub type Watch<'a> = &'a (dyn Fn(u64) -> bool + Sync);

#[derive(Serialize, Deserialize)]
pub struct Task(pub(crate) Errand);

#[derive(Serialize, Deserialize)]
pub(crate) enum Errand {
    Survey(Piece),
    Read(Box<Reading>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reading {
    /// One, unless the step writes a file that all processes share.
    pub places: Vec<Place>,
    /// The whole trace's warnings and notes, which outputs repeat.
    pub remarks: Vec<Diagnostic>,
    pub window: Option<Window>,
    pub naming: Naming,
    pub step: Step,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Step {
    Measure([Option<Bound>; 2]),
    Count,
    Summarise,
    Analyse,
    Write(Output, Options),
    /// Adds the process to the draft of a Parquet data set, under a number of its own.
    WritePart(PathBuf, u32),
}

/// An error ends the job. Damage to a trace is no error: it is in the report.
#[derive(Serialize, Deserialize)]
pub struct Outcome(pub(crate) Result<Report, Damage>);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Report {
    /// `None` if damage left nothing to read.
    pub answer: Option<Answer>,
    /// By position among the task's places.
    pub casualties: Vec<Casualty>,
    /// Whether any were in the window.
    pub has_events: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Survey(Survey),
    Extent(Extent),
    Counts(BTreeMap<Kind, Count>),
    Statistics(Statistics),
    Profile(Box<Profile>),
    Files(Vec<PathBuf>),
}

impl Task {
    pub(crate) fn perform(&self, shelf: &Shelf, watch: Watch) -> Outcome {
        let report = match &self.0 {
            Errand::Survey(piece) => {
                let answer = Some(Answer::Survey(shelf.survey(piece)));
                watch(WHOLE);
                Ok(Report { answer, ..Report::default() })
            }
            Errand::Read(reading) => reading.perform(shelf, watch),
        };
        Outcome(report.map_err(|error| Damage::from(&error)))
    }

    /// The files that it reads.
    pub(crate) fn inputs(&self) -> Vec<&PathBuf> {
        match &self.0 {
            Errand::Survey(piece) => piece.paths().iter().collect(),
            Errand::Read(it) => it.places.iter().flat_map(|place| place.piece.paths()).collect(),
        }
    }
}

impl Reading {
    fn perform(&self, shelf: &Shelf, watch: Watch) -> Result<Report> {
        let trace = shelf.open(&self.places, self.remarks.clone())?;
        let all = trace.catalog().processes.iter().map(Process::events).sum::<u64>().max(1);
        let (read, share) = (AtomicU64::new(0), |events: u64| events.min(all) * WHOLE / all);
        let advance = |events| {
            let before = read.fetch_add(events, Relaxed);
            watch(share(before + events) - share(before))
        };
        let watch = |process: &Process, events| {
            advance(events).then_some(()).ok_or_else(|| Error::new(&process.file, "interrupted"))
        };
        let mut salvaged = Salvaged::new(&trace);
        let done: Result<_> = salvaged.run(|source| {
            view::with(&Watched { source, watch }, self.window, self.naming, |view| {
                Ok((Some(self.step.take(view, self.naming)?), view.catalog().has_events()))
            })
        });
        advance(all);
        let (answer, has_events) = if salvaged.is_lost() { (None, false) } else { done? };
        Ok(Report { answer, casualties: salvaged.casualties().into(), has_events })
    }
}

impl Step {
    fn take(&self, source: &dyn Source, naming: Naming) -> Result<Answer> {
        let process = &source.catalog().processes[0];
        Ok(match self {
            Step::Measure(bounds) => {
                Answer::Extent(Extent::of(source, bounds.each_ref().map(Option::as_ref))?)
            }
            Step::Count => Answer::Counts(process.counts.clone()),
            Step::Summarise => Answer::Statistics(Statistics::of_trace(source, naming)?),
            Step::Analyse => Answer::Profile(Profile::of(source, process, naming)?.into()),
            Step::Write(output, options) => Answer::Files(output.write(source, options)?),
            Step::WritePart(draft, part) => {
                Writer { draft, tables: Tables::all(), naming }.write(*part, source, [process])?;
                Answer::Files(Vec::new())
            }
        })
    }
}
