//! `rocpd query`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use wavetap_engine::Rows;
use wavetap_formats::table::{Style, page};
use wavetap_frontend::{reading, text};

use super::export::{Format, Target};
use super::inputs::Reading;

/// Run SQL over the databases' tables and views
#[derive(Args)]
pub struct Query {
    /// One statement
    #[arg(long, value_name = "SQL")]
    query: String,
    /// A file of SQL to run first
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Where the rows go
    #[arg(long, default_value = "console", ignore_case = true)]
    format: Format,
    /// A Jinja template for the dashboard, which is given title, timestamp and table_html
    #[arg(long, value_name = "FILE")]
    template_path: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// Refused by name, with whatever value
    #[arg(
        long = "email-to",
        aliases = ["email-from", "email-subject", "smtp-server", "smtp-port", "smtp-user",
            "smtp-password", "zip-attachments", "inline-preview"],
        num_args = 0..=1, default_missing_value = "", hide = true
    )]
    mail: Option<String>,
}

impl Query {
    pub fn run(self) -> Result<()> {
        ensure!(
            self.mail.is_none(),
            "e-mail (--email-to, --smtp-server and their like) is not offered. Export a file with \
             --format, and send that with your mail program"
        );
        self.format.style()?;
        let mut job = self.reading.job()?;
        let destination = &self.reading.destination;
        let stem = destination.stem("out", &job)?;
        let inputs = job.files();
        let target = Target { inputs: &inputs, stem, is_named: destination.is_named() };
        job.query(self.script.as_deref(), &self.query, |titles, rows| {
            let mut rows = rows.peekable();
            if rows.peek().is_none() {
                text::tell("The query gave no rows.");
                Ok(())
            } else if self.format == Format::Dashboard {
                let page = self.dashboard(titles, &mut rows)?;
                self.format.to_file(&target, |file| Ok(file.write_all(page.as_bytes())?))
            } else {
                self.format.export(&target, titles, &mut rows)
            }
        })?;
        reading::tell_diagnostics(&job);
        Ok(())
    }

    fn dashboard(&self, titles: Vec<String>, rows: Rows) -> Result<String> {
        let mut table = Vec::new();
        reading::print_rows(&mut table, Style::Html, titles, rows)?;
        let table = String::from_utf8(table)?;
        let now = jiff::Zoned::now();
        let timestamp = now.strftime("%F %T").to_string();
        let Some(path) = &self.template_path else { return Ok(page(None, &timestamp, &table)?) };
        fs::read_to_string(path)
            .and_then(|template| page(Some(&template), &timestamp, &table))
            .with_context(|| path.display().to_string())
    }
}
