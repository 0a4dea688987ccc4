//! A GPU trace as one HTML page that needs no network.
//!
//! ```
//! use wavetap_model::{Result, Source};
//! use wavetap_report::Options;
//!
//! fn page(trace: &dyn Source) -> Result<String> {
//!     wavetap_report::html(trace, &Options { title: "run 7".into(), ..Options::default() })
//! }
//! ```
//!
//! The page's own markup, style and script are in `page/`, and never vary. All that comes from the
//! trace is compressed JSON, which `page/data.js` describes.

#![forbid(unsafe_code)]

mod flame;
mod heat;
mod histogram;
mod names;
mod overview;
mod page;
mod plots;
mod roofline;
mod sections;
mod tables;
mod timeline;

use serde_json::json;
use wavetap_answers::{Analysis, Combiner, Request, Stacks};
use wavetap_model::{Naming, Process, Result, Source};

use crate::names::Names;
use crate::sections::Sections;

/// No page is larger, whatever the trace.
const MOST_BYTES: usize = 24_000_000;

/// What a report is called, and how much it shows.
#[derive(Clone, Debug)]
pub struct Options {
    /// What to call the trace.
    pub title: String,
    pub naming: Naming,
    /// Of the GPU's memory, in bytes a second, in place of the figure that wavetap knows.
    pub peak_bandwidth: Option<f64>,
    /// Sentences for the top of the page, beside those on what the trace has lost.
    pub warnings: Vec<String>,
    /// The most slices in the timeline. Beyond that, short events are merged.
    pub most_slices: usize,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            title: "GPU trace".into(),
            naming: Naming::default(),
            peak_bandwidth: None,
            warnings: Vec::new(),
            most_slices: 1_000_000,
        }
    }
}

/// The whole page, which works as a file and as an iframe's `srcdoc`.
pub fn html(source: &dyn Source, options: &Options) -> Result<String> {
    let request = Request { naming: options.naming, window: None, stacks: true, operators: None };
    let (analysis, stacks) = Combiner::of(source, request)?.finish(source.catalog());
    html_of(source, &Combiner::order(source.catalog()), &analysis, &stacks, options)
}

/// As [`html`], for a caller that has analysed `processes` already, in this order.
pub fn html_of(
    source: &dyn Source,
    processes: &[&Process],
    analysis: &Analysis,
    stacks: &Stacks,
    options: &Options,
) -> Result<String> {
    // Names have only so much room, so those with most GPU time are numbered first.
    let mut names = Names::default();
    analysis.kernels.iter().for_each(|kernel| names.reserve_for_kernel(&kernel.name));
    let flame = flame::of(stacks, &mut names);
    let Sections { names, tables, roofline, heat, mut timeline, .. } =
        Sections::of(source, processes, analysis, names, options)?;
    let sections = page::pack(&json!({
        "overview": overview::of(source.catalog(), analysis, options),
        "kernels": tables.kernels(&names),
        "ranges": tables.ranges(analysis, &names),
        "flame": flame,
        "heat": heat.map(heat::Heat::finish),
        "roofline": roofline.finish(),
        "names": names,
    }));
    // Every other section has a limit of its own, and the timeline gets the room that is left.
    loop {
        let page = page::assemble(&sections, &page::pack(&timeline.drawing()));
        if page.len() <= MOST_BYTES || !timeline.shrink() {
            return Ok(page);
        }
    }
}
