//! A table, to the console or to a file.

use std::io::{self, BufWriter};
use std::path::{self, PathBuf};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use wavetap_engine::Rows;
use wavetap_formats::output::text::title_case;
use wavetap_formats::output::{Staged, check_not_input, check_ours};
use wavetap_formats::table::Style;
use wavetap_frontend::progress::Interrupts;
use wavetap_frontend::reading::print_rows;

use super::say;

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

/// The file that a table goes to, unless the format is the console.
pub struct Target<'a> {
    /// What the table is made from.
    pub inputs: &'a [PathBuf],
    /// The path, less its extension.
    pub stem: PathBuf,
    /// Whether the user gave that.
    pub is_named: bool,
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

    pub fn export(self, target: &Target, titles: Vec<String>, rows: Rows) -> Result<()> {
        let style = self.style()?.0;
        if style == Style::Console {
            return print_rows(BufWriter::new(io::stdout().lock()), style, titles, rows);
        }
        let titles =
            if style == Style::Csv { titles.iter().map(title_case).collect() } else { titles };
        self.to_file(target, |file| print_rows(BufWriter::new(file), style, titles, rows))
    }

    pub fn to_file(
        self,
        Target { inputs, stem, is_named }: &Target,
        write: impl FnOnce(&mut Staged) -> Result<()>,
    ) -> Result<()> {
        let path = path::absolute(stem)?.with_added_extension(self.style()?.1);
        check_not_input(&path, inputs)?;
        if !is_named {
            check_ours(&path)?;
        }
        let _interrupts = Interrupts::hold()?;
        let mut file = Staged::as_private_as(inputs, path.clone())?;
        write(&mut file).with_context(|| format!("{} was not written", path.display()))?;
        say(format_args!("Exported to: {}", file.publish()?.display()))
    }
}
