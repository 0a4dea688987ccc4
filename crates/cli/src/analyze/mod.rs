//! `wavetap analyze`.

mod sections;

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use wavetap_answers::Analysis;
use wavetap_cluster::Job;

use crate::selection::{self, KernelNames, Traces, WindowFlags};
use crate::text;
use crate::workers::Cluster;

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
    cluster: Cluster,
    #[command(flatten)]
    window: WindowFlags,
}

impl Analyze {
    pub fn run(self) -> Result<()> {
        let mut job = selection::job(&self.traces.paths, &self.cluster)?;
        let analysis = analyse(&mut job, &self.window, &self.names)?;
        if self.json {
            writeln!(io::stdout(), "{}", crate::text::json(&analysis)?)?;
        } else {
            write!(io::stdout(), "{}", sections::all(&analysis, self.top))?;
            text::tell_what_is_missing(job.catalog());
        }
        crate::counters::tell_of_passes(job.catalog());
        Ok(())
    }
}

pub fn analyse(job: &mut Job, window: &WindowFlags, names: &KernelNames) -> Result<Analysis> {
    window.narrow(job)?;
    let analysis = job.analysis(names.naming())?;
    selection::tell_of_window(job);
    Ok(analysis)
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
