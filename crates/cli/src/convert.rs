//! `wavetap convert`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use wavetap_cluster::Job;
use wavetap_formats::output::Template;
use wavetap_formats::{Annotation, Formats, Layout, Options, Trace};
use wavetap_model::{Catalog, Kind, Source};

use crate::progress::Watched;
use crate::selection::{self, KernelNames, Traces, WindowFlags};
use crate::workers::Cluster;
use crate::{keys, text};

/// Write a trace in other formats
#[derive(Args)]
pub struct Convert {
    #[command(flatten)]
    traces: Traces,
    /// What to write
    #[arg(short, long = "format", value_name = "FORMAT", required = true, num_args = 1.., value_delimiter = ',', ignore_case = true)]
    formats: Vec<Format>,
    /// Where to write it [default: the working folder]
    #[arg(short, long, value_name = "DIR")]
    directory: Option<OsString>,
    /// What the files' names start with; may hold keys such as %rank% [default: the trace's name]
    #[arg(short, long, value_name = "NAME")]
    output: Option<OsString>,
    /// With csv, also write the statistics files; with json, its summary
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    names: KernelNames,
    /// In CSV, put no apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    raw_text: bool,
    /// In timelines, give each hardware queue a track, rather than each stream
    #[arg(long)]
    group_by_queue: bool,
    /// Cut the Perfetto trace into files of about this size, such as 200M
    #[arg(long, value_name = "SIZE", value_parser = text::parse_bytes)]
    split: Option<u64>,
    /// Print the files' paths as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    window: WindowFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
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
    /// A folder of tables for DuckDB, pandas, Polars and Spark
    Parquet,
}

pub fn formats(chosen: &[Format]) -> Formats {
    let format = |format: &Format| match format {
        Format::Csv => wavetap_formats::Format::Csv,
        Format::Json => wavetap_formats::Format::Json,
        Format::Pftrace => wavetap_formats::Format::Perfetto,
        Format::Otf2 => wavetap_formats::Format::Otf2,
        Format::Rocpd => wavetap_formats::Format::Rocpd,
        Format::Parquet => wavetap_formats::Format::Parquet,
    };
    chosen.iter().map(format).collect()
}

/// `run` for `results/run.wavetap`.
pub fn name_of(trace: &Path) -> io::Result<Template> {
    Ok(Template::literal(path::absolute(trace)?.file_stem().unwrap_or("trace".as_ref())))
}

/// Converts a trace, and gives the files.
pub fn write(trace: &dyn Source, options: &Options) -> Result<Vec<PathBuf>> {
    Ok(wavetap_formats::convert(&Watched::new(trace, "Converting")?, options)?)
}

/// Converts a job's trace, tells of what was not written, and gives the files.
pub fn run(job: &mut Job, options: &Options) -> Result<Vec<PathBuf>> {
    let files = job.convert(options)?;
    selection::tell_of_window(job);
    tell_of_samples(job.catalog(), options.formats);
    if files.is_empty() {
        text::tell("There are no events, so no file was written.");
    }
    Ok(files)
}

pub fn tell_of_samples(catalog: &Catalog, written: Formats) {
    let with_samples = formats(&[Format::Csv, Format::Json, Format::Parquet]);
    if catalog.has(Kind::Sample) && written.is_disjoint(with_samples) {
        text::tell(
            "warning: the PC samples were left out. Only csv, json and parquet can hold them.",
        );
    }
}

/// How wavetap's own commands write files, unless a flag says otherwise.
pub fn native(chosen: &[Format]) -> Options {
    Options {
        formats: formats(chosen),
        layout: Layout::Native,
        annotations: Annotation::Arguments | Annotation::Counters | Annotation::Paging,
        ..Options::default()
    }
}

impl Convert {
    pub fn run(self) -> Result<()> {
        let has_perfetto = self.formats.contains(&Format::Pftrace);
        ensure!(self.split.is_none() || has_perfetto, "--split is only for the pftrace format");
        let mut job = selection::job(&self.traces.paths, &self.cluster)?;
        let options = self.options(job.trace())?;
        self.window.narrow(&mut job)?;
        let files = run(&mut job, &options)?;
        let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        if self.json {
            let report = serde_json::json!({ "files": files, "missing": job.catalog().missing() });
            return Ok(writeln!(io::stdout(), "{}", text::json(&report)?)?);
        }
        text::tell_what_is_missing(job.catalog());
        Ok(files.iter().try_for_each(|file| writeln!(io::stdout(), "{file}"))?)
    }

    fn options(&self, trace: &Trace) -> Result<Options> {
        let prefix = match (&self.output, trace.runs(), &self.traces.paths[..]) {
            (Some(given), ..) => keys::template(given)?,
            (None, [run], _) => Template::literal(run.file_name().unwrap_or("trace".as_ref())),
            (None, _, [folder]) if folder.is_dir() => name_of(folder)?,
            _ => Template::literal("trace"),
        };
        Ok(Options {
            directory: keys::template(self.directory.clone().unwrap_or_default())?,
            prefix,
            is_named: self.output.is_some(),
            naming: self.names.naming(),
            group_by_queue: self.group_by_queue,
            split_bytes: self.split,
            stats: self.stats,
            spreadsheet_guard: !self.raw_text,
            ..native(&self.formats)
        })
    }
}
