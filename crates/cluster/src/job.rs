//! The coordinator: it makes the tasks, and merges what comes of them.

use std::collections::HashSet;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use wavetap_analysis::view::Casualty;
use wavetap_analysis::{Bound, Extent, Statistics, Window};
use wavetap_answers::{Analysis, Combiner};
use wavetap_formats::output::{Prefix, remove_litter, settle};
use wavetap_formats::parquet::Draft;
use wavetap_formats::{Format, Options, Output, Trace, input};
use wavetap_model::{Catalog, Diagnostic, Naming, Process, ProcessId, Source};

use crate::Workers;
use crate::task::{Answer, Errand, Reading, Step, Task};

/// Each rank's files repeat the trace's warnings, of which there may be one for each rank.
const MOST_WARNINGS: usize = 20;

/// A trace, and those who read it.
pub struct Job {
    trace: Trace,
    workers: Box<dyn Workers>,
    window: Option<Window>,
    left_out: HashSet<ProcessId>,
    has_events: bool,
}

impl Job {
    /// Finds what [`wavetap_formats::open`] would, with a task for each file.
    pub fn plan(paths: &[PathBuf], mut workers: Box<dyn Workers>) -> Result<Job> {
        let pieces = match workers.is_remote() {
            true => {
                input::pieces(&paths.iter().map(path::absolute).collect::<Result<Vec<_>, _>>()?)
            }
            false => input::pieces(paths),
        }?;
        let mut surveys = Vec::new();
        let mut tasks = pieces.iter().map(|piece| Task(Errand::Survey(piece.clone())));
        workers.run(Job::OPENING, &mut tasks, &mut |outcome| {
            if let Some(Answer::Survey(survey)) = outcome.0?.answer {
                surveys.push(survey);
            }
            Ok(())
        })?;
        let trace = Trace::of_surveys(pieces.into_iter().zip(surveys))?;
        Ok(Job { trace, workers, window: None, left_out: HashSet::new(), has_events: false })
    }

    /// What the workers are doing in [`Job::plan`]. Those tasks write nothing, and can't be stopped.
    pub const OPENING: &str = "Opening";

    /// Its processes lack their devices, code objects, and names of threads and streams. Its
    /// warnings grow as damage is found.
    pub fn catalog(&self) -> &Catalog {
        self.trace.catalog()
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// Keeps later work to a window, as [`Window::place`] would find it.
    pub fn narrow(&mut self, bounds: [Option<Bound>; 2], wholly: bool) -> Result<Window> {
        let (mut extent, step) = (Extent::default(), Step::Measure(bounds.clone()));
        self.each("Surveying", self.processes(), Naming::default(), step, |_, answer| {
            if let Answer::Extent(more) = answer {
                extent.merge(more);
            }
        })?;
        let window = Window::within(extent, bounds.each_ref().map(Option::as_ref), wholly)?;
        self.has_events = false;
        Ok(*self.window.insert(window))
    }

    /// Whether the work so far has found no event in its window.
    pub fn is_window_empty(&self) -> bool {
        self.window.is_some() && !self.has_events
    }

    pub fn summary(&mut self, naming: Naming) -> Result<Statistics> {
        let mut all = Statistics::new(naming);
        self.each("Summarising", self.processes(), naming, Step::Summarise, |_, answer| {
            if let Answer::Statistics(more) = answer {
                all.merge(more);
            }
        })?;
        Ok(all)
    }

    pub fn analysis(&mut self, naming: Naming) -> Result<Analysis> {
        let (mut processes, mut combiner) = (self.processes(), Combiner::default());
        let rank = |id: &ProcessId| self.catalog().processes[id.0 as usize].rank;
        processes.sort_by_key(|id| Combiner::order(rank(id).map(|rank| rank.index)));
        self.each("Analysing", processes, naming, Step::Analyse, |_, answer| {
            if let Answer::Profile(profile) = answer {
                combiner.add(*profile);
            }
        })?;
        Ok(combiner.finish(self.catalog().missing()))
    }

    /// Writes what [`wavetap_formats::convert`] would, and gives the files.
    pub fn convert(&mut self, options: &Options) -> Result<Vec<PathBuf>> {
        let outputs = self.outputs(options)?;
        let (data_sets, outputs): (Vec<_>, Vec<_>) =
            outputs.into_iter().partition(|output| output.format == Format::Parquet);
        let mut written = self.write(&outputs, options)?;
        for output in data_sets {
            written.push(self.write_data_set(&output.prefix, options.naming)?);
        }
        settle(self.catalog(), options, &written)?;
        Ok(written)
    }

    fn write_data_set(&mut self, prefix: &Prefix, naming: Naming) -> Result<PathBuf> {
        let inputs = self.catalog().processes.iter().map(|process| &process.file);
        let (draft, all) =
            (Draft::begin(&prefix.file("results.parquet"), inputs)?, self.processes());
        let step = |at: usize| Step::WritePart(draft.path().into(), all[at].0);
        self.read(
            "Converting",
            all.iter().map(|&one| vec![one]).collect(),
            naming,
            step,
            |_, _| (),
        )?;
        Ok(draft.finish(self.catalog())?)
    }

    fn write(&mut self, outputs: &[Output], options: &Options) -> Result<Vec<PathBuf>> {
        let (all, is_remote) = (self.processes(), self.workers.is_remote());
        let here = if is_remote { path::absolute(".")? } else { PathBuf::new() };
        let members = |at: usize| outputs[at].process.map_or_else(|| all.clone(), |one| vec![one]);
        let step = |at: usize| {
            let Output { format, process, prefix } = &outputs[at];
            let (process, prefix) = (process.and(Some(ProcessId(0))), Prefix(here.join(&prefix.0)));
            Step::Write(Output { format: *format, process, prefix }, options.clone())
        };
        let mut written = Vec::new();
        let take = |at: usize, answer| {
            if let Answer::Files(files) = answer {
                let folder = outputs[at].prefix.file("").with_file_name("");
                written.extend(files.iter().map(|file| as_given(file, &here, &folder)));
            }
        };
        let members = (0..outputs.len()).map(members).collect();
        self.read("Converting", members, options.naming, step, take)?;
        if is_remote {
            check_and_tidy(&written)?;
        }
        Ok(written)
    }

    fn outputs(&mut self, options: &Options) -> Result<Vec<Output>> {
        let mut catalog = self.catalog().clone();
        if self.window.is_some() {
            self.recount(&mut catalog)?;
        }
        // A damaged input may yet be mended, so it must not be written over either.
        let stand_in = |file: &PathBuf| Process { file: file.clone(), ..Process::default() };
        catalog.processes.extend(self.trace.unread().iter().map(stand_in));
        Ok(Output::all(&catalog, options)?)
    }

    /// Outputs' names depend on which processes have events in the window.
    fn recount(&mut self, catalog: &mut Catalog) -> Result<()> {
        catalog.processes.iter_mut().for_each(|process| process.counts.clear());
        self.each("Counting", self.processes(), Naming::default(), Step::Count, |id, answer| {
            if let Answer::Counts(counts) = answer {
                catalog.processes[id.0 as usize].counts = counts;
            }
        })
    }

    fn processes(&self) -> Vec<ProcessId> {
        let all = self.catalog().processes.iter().map(|process| process.id);
        all.filter(|id| !self.left_out.contains(id)).collect()
    }

    /// The same step for each of `processes`.
    fn each(
        &mut self,
        doing: &'static str,
        processes: Vec<ProcessId>,
        naming: Naming,
        step: Step,
        mut take: impl FnMut(ProcessId, Answer),
    ) -> Result<()> {
        let members = processes.iter().map(|&one| vec![one]).collect();
        self.read(doing, members, naming, |_| step.clone(), |at, it| take(processes[at], it))
    }

    /// A task for each of `members`, whose position `step` and `take` are given.
    fn read(
        &mut self,
        doing: &'static str,
        members: Vec<Vec<ProcessId>>,
        naming: Naming,
        step: impl Fn(usize) -> Step,
        mut take: impl FnMut(usize, Answer),
    ) -> Result<()> {
        let Job { trace, workers, window, has_events, .. } = self;
        let mut tasks = members.iter().enumerate().map(|(at, members)| {
            let places = members.iter().map(|&id| trace.place(id)).collect();
            let remarks = abridged(&trace.catalog().diagnostics, MOST_WARNINGS * members.len());
            let reading = Reading { places, remarks, window: *window, naming, step: step(at) };
            Task(Errand::Read(reading.into()))
        });
        let (mut casualties, mut at) = (Vec::new(), 0);
        workers.run(doing, &mut tasks, &mut |outcome| {
            let report = outcome.0?;
            let in_trace =
                |it: Casualty| Casualty { process: members[at][it.process.0 as usize], ..it };
            casualties.extend(report.casualties.into_iter().map(in_trace));
            report.answer.into_iter().for_each(|answer| take(at, answer));
            *has_events |= report.has_events;
            at += 1;
            Ok(())
        })?;
        self.leave_out(casualties)
    }

    fn leave_out(&mut self, casualties: Vec<Casualty>) -> Result<()> {
        for casualty in casualties.iter().filter(|it| self.left_out.insert(it.process)) {
            self.trace.leave_out(casualty);
        }
        match casualties.into_iter().next() {
            Some(first) if !self.catalog().has_events() => Err(first.damage.into()),
            _ => Ok(()),
        }
    }
}

fn abridged(warnings: &[Diagnostic], most: usize) -> Vec<Diagnostic> {
    let rest = (warnings.len() > most).then(|| Diagnostic {
        process: None,
        text: format!("The trace has {} more warnings.", warnings.len() - most),
        ..warnings[most]
    });
    warnings.iter().take(most).cloned().chain(rest).collect()
}

/// A file in `here/folder`, by the name that the user gave that folder.
fn as_given(file: &Path, here: &Path, folder: &Path) -> PathBuf {
    file.strip_prefix(here.join(folder)).map_or(file.into(), |name| folder.join(name))
}

/// A worker may have written to a disk of its own, and one that was killed left its staged files.
fn check_and_tidy(written: &[PathBuf]) -> Result<()> {
    remove_litter(written).context("can't remove what a stopped worker left")?;
    for file in written {
        ensure!(
            file.exists(),
            "{}: a worker wrote this where it can't be seen from here. Choose a folder that all share",
            file.display()
        );
    }
    Ok(())
}
