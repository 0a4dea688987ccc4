//! Which traces a command reads, and which of their events.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgAction, Args};
use wavetap_analysis::view::{Filtered, Renamed};
use wavetap_analysis::{Bound, Window};
use wavetap_formats::Trace;
use wavetap_model::{Naming, Source, Spelling};

use crate::progress::{self, Watched};
use crate::{index, text};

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

#[derive(Args)]
#[command(next_help_heading = "Time window")]
pub struct WindowFlags {
    /// Keep events from here: a percentage of the trace such as 30%, or a timestamp in nanoseconds
    #[arg(long, value_name = "TIME", conflicts_with = "start_marker", allow_hyphen_values = true)]
    start: Option<Bound>,
    /// Keep events up to here
    #[arg(long, value_name = "TIME", conflicts_with = "end_marker", allow_hyphen_values = true)]
    end: Option<Bound>,
    /// Keep events from the start of the one marker that has this text
    #[arg(long, value_name = "TEXT")]
    start_marker: Option<String>,
    /// Keep events up to the end of the one marker that has this text
    #[arg(long, value_name = "TEXT")]
    end_marker: Option<String>,
    /// True keeps only events that are wholly inside; false keeps all that overlap
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value = "true", value_parser = is_true)]
    inclusive: bool,
}

fn is_true(word: &str) -> Result<bool, &'static str> {
    match word.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err("give true or false"),
    }
}

impl WindowFlags {
    pub fn place(&self, trace: &dyn Source) -> Result<Option<Window>> {
        let bound = |time: &Option<Bound>, marker: &Option<String>| {
            time.clone().or(marker.clone().map(Bound::Marker))
        };
        let bounds = [bound(&self.start, &self.start_marker), bound(&self.end, &self.end_marker)];
        if bounds == [None, None] {
            return Ok(None);
        }
        let bounds = bounds.each_ref().map(Option::as_ref);
        let window = Window::place(&Watched::new(trace, "Surveying")?, bounds, self.inclusive)?;
        if window.is_clamped {
            text::tell("warning: the time window reaches beyond the trace, and was cut to fit.");
        }
        Ok(Some(window))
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

/// Gives `work` the events in `window`, with kernels that can be named by `naming`.
pub fn with_view<T>(
    trace: &dyn Source,
    window: Option<Window>,
    naming: Naming,
    doing: &'static str,
    work: impl FnOnce(&dyn Source) -> Result<T>,
) -> Result<T> {
    let watched = Watched::new(trace, doing)?;
    // Before the window, which may leave out the range that a kernel inside it was launched in.
    let renamed = Renamed::new(&watched);
    let named: &dyn Source = if naming.by_range { &renamed } else { &watched };
    let Some(window) = window else { return work(named) };
    let filtered = Filtered::new(named, |event| window.keeps(event))?;
    let result = work(&filtered);
    let is_empty = filtered.catalog().processes.iter().all(|process| process.counts.is_empty());
    drop(filtered);
    drop(watched);
    if is_empty {
        text::tell("warning: no event is in the time window.");
    }
    result
}
