//! Which traces a command reads, and which of their events.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args};
use wavetap_analysis::view::{self, Salvaged};
use wavetap_analysis::{Bound, Window};
use wavetap_cluster::Job;
use wavetap_formats::Trace;
use wavetap_model::{Naming, Source, Spelling};

use crate::progress::{self, Watched};
use crate::workers::Cluster;
use crate::{index, text};

const EMPTY_WINDOW: &str = "warning: no event is in the time window.";

#[derive(Args)]
pub struct Traces {
    /// Captures, other tools' traces, or folders of them
    #[arg(required = true, value_name = "TRACE")]
    pub paths: Vec<PathBuf>,
}

pub fn open(paths: &[PathBuf]) -> Result<Trace> {
    let paths = index::expand(paths)?;
    let _spinner = progress::bar("Opening", 0);
    Ok(wavetap_formats::open(&paths)?)
}

/// As [`open`], for work that is done as a task for each rank.
pub fn job(paths: &[PathBuf], cluster: &Cluster) -> Result<Job> {
    Job::plan(&index::expand(paths)?, cluster.workers()?)
}

#[derive(Args)]
#[command(next_help_heading = "Time window")]
pub struct WindowFlags {
    /// Keep events from here: a percentage of the trace such as 30%, or a timestamp in nanoseconds
    #[arg(long, value_name = "BOUND", conflicts_with = "start_marker", allow_hyphen_values = true)]
    start: Option<Bound>,
    /// Keep events up to here
    #[arg(long, value_name = "BOUND", conflicts_with = "end_marker", allow_hyphen_values = true)]
    end: Option<Bound>,
    /// Keep events from the start of the one marker that has this text
    #[arg(long, value_name = "TEXT")]
    start_marker: Option<String>,
    /// Keep events up to the end of the one marker that has this text
    #[arg(long, value_name = "TEXT")]
    end_marker: Option<String>,
    /// True keeps only events that are wholly inside; false keeps all that overlap
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    inclusive: bool,
}

impl WindowFlags {
    pub fn place(&self, trace: &dyn Source) -> Result<Option<Window>> {
        self.placed_by(|bounds| {
            let bounds = bounds.each_ref().map(Option::as_ref);
            // Whoever reads the window meets the same damage, and tells of it.
            Salvaged::new(trace).run(|trace| {
                Ok(Window::place(&Watched::new(trace, "Surveying")?, bounds, self.inclusive)?)
            })
        })
    }

    pub fn narrow(&self, job: &mut Job) -> Result<Option<Window>> {
        self.placed_by(|bounds| job.narrow(bounds, self.inclusive))
    }

    fn placed_by(
        &self,
        place: impl FnOnce([Option<Bound>; 2]) -> Result<Window>,
    ) -> Result<Option<Window>> {
        let bound = |time: &Option<Bound>, marker: &Option<String>| {
            time.clone().or(marker.clone().map(Bound::Marker))
        };
        let bounds = [bound(&self.start, &self.start_marker), bound(&self.end, &self.end_marker)];
        if bounds == [None, None] {
            return Ok(None);
        }
        let window = place(bounds)?;
        if window.is_clamped {
            text::tell("warning: the time window reaches beyond the trace, and was cut to fit.");
        }
        Ok(Some(window))
    }
}

pub fn tell_of_window(job: &Job) {
    if job.is_window_empty() {
        text::tell(EMPTY_WINDOW);
    }
}

#[derive(Args)]
pub struct KernelNames {
    /// Show kernels' symbols as they are
    #[arg(short = 'M', long)]
    mangled: bool,
    /// Show kernels' bare function names
    #[arg(short = 'T', long)]
    truncate: bool,
    /// Name each kernel after the range that it was launched in
    #[arg(long)]
    kernel_rename: bool,
}

impl KernelNames {
    pub fn naming(&self) -> Naming {
        Naming { by_range: self.kernel_rename, ..naming(self.mangled, self.truncate) }
    }
}

pub fn naming(mangled: bool, truncate: bool) -> Naming {
    Naming::from(match (mangled, truncate) {
        (_, true) => Spelling::Truncated,
        (true, _) => Spelling::Mangled,
        _ => Spelling::Demangled,
    })
}

/// Gives `work` the events in `window`, with kernels that can be named by `naming`. If a process
/// turns out to be damaged, it begins again without that one.
pub fn with_view<T>(
    trace: &dyn Source,
    window: Option<Window>,
    naming: Naming,
    doing: &'static str,
    mut work: impl FnMut(&dyn Source) -> Result<T>,
) -> Result<T> {
    let mut salvaged = Salvaged::new(trace);
    let (result, has_events) = salvaged.run(|trace| {
        view::with(&Watched::new(trace, doing)?, window, naming, |view| {
            work(view).map(|result| (result, view.catalog().has_events()))
        })
    })?;
    for sentence in &salvaged.catalog().diagnostics[trace.catalog().diagnostics.len()..] {
        text::tell(format_args!("warning: {}", text::printable(&sentence.text)));
    }
    if window.is_some() && !has_events {
        text::tell(EMPTY_WINDOW);
    }
    Ok(result)
}
