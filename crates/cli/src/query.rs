//! `wavetap query`.

use std::io::{self, BufWriter};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use wavetap_engine::{Keep, WindowOptions};
use wavetap_formats::table::Style;
use wavetap_frontend::reading;

/// Run SQL over rocpd's tables and views, such as `kernels`, whatever the trace's format
#[derive(Args)]
#[command(override_usage = "wavetap query [OPTIONS] <TRACE>... <SQL>")]
pub struct Query {
    // One list, since clap would allow no flag between the last trace and a separate statement.
    /// Captures, other tools' traces, or folders of them; and last, one statement of SQL
    #[arg(required = true, value_name = "TRACE")]
    words: Vec<PathBuf>,
    /// A file of SQL to run first, such as definitions of temporary views
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// How to print the rows
    #[arg(short, long, default_value = "text", ignore_case = true)]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    window: WindowOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Csv,
    Json,
    Html,
    Md,
}

impl Query {
    pub fn run(self) -> Result<()> {
        let style = match if self.json { Format::Json } else { self.format } {
            Format::Text => Style::Console,
            Format::Csv => Style::Csv,
            Format::Json => Style::Json,
            Format::Html => Style::Html,
            Format::Md => Style::Markdown,
        };
        let Some((sql, paths @ [_, ..])) = self.words.split_last() else {
            bail!("give a trace and then a query, such as \"SELECT * FROM top_kernels\"");
        };
        let mut job = reading::open(paths, Keep::Few)?;
        job.narrow(&self.window)?;
        job.query(self.script.as_deref(), &sql.to_string_lossy(), |titles, rows| {
            reading::print_rows(BufWriter::new(io::stdout().lock()), style, titles, rows)
        })?;
        reading::tell_diagnostics(&job);
        Ok(())
    }
}
