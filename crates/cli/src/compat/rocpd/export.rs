//! A table, to the console or to a file.

use std::io::{self, BufWriter};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use wavetap_formats::Trace;
use wavetap_formats::output::text::title_case;
use wavetap_formats::output::{Staged, check_not_input};
use wavetap_formats::table::Style;
use wavetap_model::Source;

use super::say;
use crate::query::{Rows, print};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Console,
    Csv,
    Html,
    Json,
    Md,
    /// A whole web page
    Dashboard,
    #[value(hide = true)]
    Pdf,
    #[value(hide = true)]
    Clipboard,
}

impl Format {
    /// The style of the table, and its file's extension.
    pub fn style(self) -> Result<(Style, &'static str)> {
        Ok(match self {
            Format::Console => (Style::Console, ""),
            Format::Csv => (Style::Csv, "csv"),
            Format::Html | Format::Dashboard => (Style::Html, "html"),
            Format::Json => (Style::Json, "json"),
            Format::Md => (Style::Markdown, "md"),
            Format::Pdf => bail!("the pdf format is not offered. Use html, and print that"),
            Format::Clipboard => bail!(
                "the clipboard format is not offered. Pipe `wavetap query -f csv` into xclip or wl-copy"
            ),
        })
    }

    /// Writes `<stem>.<extension>`, unless the format is the console.
    pub fn export(self, trace: &Trace, stem: &Path, titles: Vec<String>, rows: Rows) -> Result<()> {
        let style = self.style()?.0;
        if style == Style::Console {
            return print(BufWriter::new(io::stdout().lock()), style, titles, rows);
        }
        let titles =
            if style == Style::Csv { titles.iter().map(title_case).collect() } else { titles };
        self.to_file(trace, stem, |file| print(BufWriter::new(file), style, titles, rows))
    }

    pub fn to_file(
        self,
        trace: &Trace,
        stem: &Path,
        write: impl FnOnce(&mut Staged) -> Result<()>,
    ) -> Result<()> {
        let path = path::absolute(stem)?.with_added_extension(self.style()?.1);
        let inputs: Vec<&PathBuf> = trace.catalog().processes.iter().map(|one| &one.file).collect();
        check_not_input(&path, &inputs)?;
        let mut file = Staged::create(path.clone())?;
        write(&mut file).with_context(|| format!("{} was not written", path.display()))?;
        say(format_args!("Exported to: {}", file.publish()?.display()))
    }
}
