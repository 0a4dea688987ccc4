//! `wavetap convert`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use wavetap_engine::{ConvertOptions, WindowOptions, json};
use wavetap_frontend::{reading, text};

use crate::traces::{Cluster, Traces};

/// Write a trace in other formats
#[derive(Args)]
pub struct Convert {
    #[command(flatten)]
    traces: Traces,
    #[command(flatten)]
    options: ConvertOptions,
    /// Print the files' paths as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    window: WindowOptions,
}

impl Convert {
    pub fn run(self) -> Result<()> {
        let mut job = self.cluster.open(&self.traces)?;
        let options = self.options.for_job(&job)?;
        job.narrow(&self.window)?;
        let files = reading::convert(&mut job, &options)?;
        if self.json {
            reading::tell_warnings(&job);
            return Ok(writeln!(io::stdout(), "{}", text::json(&json::files(&job, &files))?)?);
        }
        reading::tell_diagnostics(&job);
        Ok(files.iter().try_for_each(|file| writeln!(io::stdout(), "{}", file.display()))?)
    }
}
