//! `wavetap analyze`.

mod sections;

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use wavetap_answers::Analysis;
use wavetap_model::Source;

use crate::selection::{self, KernelNames, Traces, WindowFlags};
use crate::text;

/// Say where the GPU's time went, and what to do about it
#[derive(Args)]
pub struct Analyze {
    #[command(flatten)]
    traces: Traces,
    /// Rows in each table. JSON has them all
    #[arg(long, value_name = "N", default_value = "20")]
    top: usize,
    #[command(flatten)]
    names: KernelNames,
    /// Print JSON, with times in nanoseconds
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    window: WindowFlags,
}

impl Analyze {
    pub fn run(self) -> Result<()> {
        let trace = selection::open(&self.traces.paths)?;
        let analysis = analyse(&trace, &self.window, &self.names)?;
        if self.json {
            writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&analysis)?)?;
        } else {
            write!(io::stdout(), "{}", sections::all(&analysis, self.top))?;
            text::tell_what_is_missing(trace.catalog());
        }
        crate::counters::tell_of_passes(trace.catalog());
        Ok(())
    }
}

pub fn analyse(trace: &dyn Source, window: &WindowFlags, names: &KernelNames) -> Result<Analysis> {
    let (window, naming) = (window.place(trace)?, names.naming());
    selection::with_view(trace, window, naming, "Analysing", |view| Ok(Analysis::of(view, naming)?))
}

/// A titled table of the first `top` rows, or nothing if there are no rows.
pub fn section(title: &str, header: &[&str], rows: Vec<Vec<String>>, top: usize) -> Option<String> {
    let rest = match rows.len().saturating_sub(top) {
        _ if rows.is_empty() => return None,
        0 => String::new(),
        more => format!(" and {more} more\n"),
    };
    Some(format!("{title}\n{}\n{rest}", text::table(header, rows.into_iter().take(top))))
}
