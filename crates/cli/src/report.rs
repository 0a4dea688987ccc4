//! `wavetap report`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavetap_engine::{Keep, KernelNames, WindowOptions};
use wavetap_formats::output::{check_ours, write_text};
use wavetap_frontend::progress::Interrupts;
use wavetap_frontend::{reading, text};

use crate::traces::{Peaks, Traces};

/// Write one HTML page with the findings, a timeline, tables and a flame graph
#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    traces: Traces,
    /// The file to write [default: report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// An earlier run to compare with. The page then starts with what changed since
    #[arg(long, value_name = "TRACE")]
    against: Option<PathBuf>,
    #[command(flatten)]
    peaks: Peaks,
    #[command(flatten)]
    names: KernelNames,
    #[command(flatten)]
    window: WindowOptions,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let mut job = self.traces.open(Keep::All)?;
        let output = self.output.clone().unwrap_or("report.html".into());
        job.check_not_input(&output)?;
        if self.output.is_none() {
            check_ours(&output)?;
        }
        job.narrow(&self.window)?;
        let mut before = self.against.map(|it| job.open_another(&[it])).transpose()?;
        if let Some(before) = &mut before {
            before.check_not_input(&output)?;
            before.narrow(&self.window)?;
        }
        let page = job.report(self.names.naming(), self.peaks.peak_bandwidth, before.as_mut())?;
        let size = text::bytes(page.len() as u64);
        let _interrupts = Interrupts::hold()?;
        let path = write_text(output, page)?;
        before.iter().chain([&job]).for_each(reading::tell_diagnostics);
        text::tell(format_args!("Wrote {} ({size}). Open it in a browser.", path.display()));
        Ok(())
    }
}
