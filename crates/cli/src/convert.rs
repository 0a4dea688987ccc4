//! `wavetap convert`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use wavetap_formats::output::Template;
use wavetap_formats::{Formats, Options};
use wavetap_model::Source;

use crate::interruptible::Interruptible;
use crate::summary::KernelNames;
use crate::text;

/// Write a trace in other formats, a set of files for each process
#[derive(Args)]
pub struct Convert {
    /// A capture
    trace: PathBuf,
    /// What to write
    #[arg(short, long = "format", value_name = "FORMAT", required = true, num_args = 1.., value_delimiter = ',', ignore_case = true)]
    formats: Vec<Format>,
    /// Where to write it [default: the working folder]
    #[arg(short, long, value_name = "DIR")]
    directory: Option<OsString>,
    /// What the files' names start with; may hold keys such as %rank% [default: the trace's name]
    #[arg(short, long, value_name = "NAME")]
    output: Option<OsString>,
    /// With csv, also write the statistics files
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    names: KernelNames,
    /// In CSV, put no apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    raw_text: bool,
    /// Print the files' paths as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// rocprofv3's CSV files
    Csv,
    /// rocprofv3's JSON
    Json,
    /// A timeline for ui.perfetto.dev
    #[value(alias = "perfetto")]
    Pftrace,
    /// A timeline for Vampir and other HPC tools
    Otf2,
    /// rocprofv3's SQLite database
    Rocpd,
}

pub fn formats(chosen: &[Format]) -> Formats {
    let format = |format: &Format| match format {
        Format::Csv => wavetap_formats::Format::Csv,
        Format::Json => wavetap_formats::Format::Json,
        Format::Pftrace => wavetap_formats::Format::Perfetto,
        Format::Otf2 => wavetap_formats::Format::Otf2,
        Format::Rocpd => wavetap_formats::Format::Rocpd,
    };
    chosen.iter().map(format).collect()
}

/// `run` for `results/run.wavetap`.
pub fn name_of(trace: &Path) -> io::Result<Template> {
    Ok(Template::literal(path::absolute(trace)?.file_stem().unwrap_or("trace".as_ref())))
}

/// Converts the trace at `path`, and gives the files.
pub fn write(trace: &dyn Source, path: &Path, options: &Options) -> Result<Vec<PathBuf>> {
    Ok(wavetap_formats::convert(&Interruptible::new(trace, path)?, options)?)
}

impl Convert {
    pub fn run(self) -> Result<()> {
        let options = Options {
            formats: formats(&self.formats),
            directory: Template::parse(self.directory.unwrap_or_default())?,
            prefix: self.output.map(Template::parse).transpose()?.unwrap_or(name_of(&self.trace)?),
            layout: wavetap_formats::Layout::Native,
            naming: self.names.naming(),
            stats: self.stats,
            spreadsheet_guard: !self.raw_text,
            ..Options::default()
        };
        let trace = wavetap_formats::open(&[&self.trace])?;
        let files = write(&trace, &self.trace, &options)?;
        let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        if self.json {
            let report =
                serde_json::json!({ "files": files, "missing": trace.catalog().missing() });
            return Ok(writeln!(io::stdout(), "{report:#}")?);
        }
        if files.is_empty() {
            text::tell("The trace has no events, so no file was written.");
        }
        text::tell_what_is_missing(trace.catalog());
        Ok(files.iter().try_for_each(|file| writeln!(io::stdout(), "{file}"))?)
    }
}
