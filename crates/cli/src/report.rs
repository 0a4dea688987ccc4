//! `wavetap report`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavetap_formats::output::{check_not_input, check_ours, write_text};
use wavetap_model::Source;
use wavetap_report::Options;

use crate::selection::{self, KernelNames, Traces, WindowFlags};
use crate::{counters, text};

const WINDOWED: &str = "This page is of a time window. Events outside it count for nothing here.";

/// Write one HTML page with the findings, a timeline, tables and a flame graph
#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    traces: Traces,
    /// The file to write [default: report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The peak bandwidth of the GPU's memory, where wavetap does not know it
    #[arg(long, value_name = "GB_PER_SECOND", value_parser = clap::value_parser!(u32).range(1..))]
    peak_bandwidth: Option<u32>,
    #[command(flatten)]
    names: KernelNames,
    #[command(flatten)]
    window: WindowFlags,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let trace = selection::open(&self.traces.paths)?;
        let files = trace.catalog().processes.iter().map(|process| &process.file);
        let output = self.output.clone().unwrap_or("report.html".into());
        check_not_input(&output, &Vec::from_iter(files.chain(&self.traces.paths)))?;
        if self.output.is_none() {
            check_ours(&output)?;
        }
        let (window, naming) = (self.window.place(&trace)?, self.names.naming());
        let warnings = [
            window.as_ref().map(|_| WINDOWED.into()),
            counters::warning_of_passes(trace.catalog()),
        ];
        let options = Options {
            title: self.title(),
            naming,
            peak_bandwidth: self.peak_bandwidth.map(|peak| f64::from(peak) * 1e9),
            warnings: warnings.into_iter().flatten().collect(),
            ..Options::default()
        };
        let page = selection::with_view(&trace, window, naming, "Reporting", |view| {
            Ok(wavetap_report::html(view, &options)?)
        })?;
        let size = text::bytes(page.len() as u64);
        let path = write_text(output, page)?;
        text::tell_what_is_missing(trace.catalog());
        text::tell(format_args!("Wrote {} ({size}). Open it in a browser.", path.display()));
        Ok(())
    }

    /// Pages get passed around, so this leaves out the folders that the traces are in.
    fn title(&self) -> String {
        let name =
            |path: &PathBuf| path.file_name().unwrap_or(path.as_os_str()).display().to_string();
        wavetap_answers::words::list(self.traces.paths.iter().map(name))
    }
}
