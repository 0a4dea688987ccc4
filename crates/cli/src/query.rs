//! `wavetap query`.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use rusqlite::Connection;
use wavetap_analysis::Window;
use wavetap_analysis::view::Amended;
use wavetap_formats::output::Template;
use wavetap_formats::sql::Session;
use wavetap_formats::table::{Cell, Style, Table, cell};
use wavetap_formats::{Options, Trace};
use wavetap_model::Source;

use crate::progress::{Interrupts, Watched};
use crate::selection::{self, WindowFlags};
use crate::text;

const NO_ROOM: &str = "no temporary folder can be made (set TMPDIR to a folder for them)";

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
    window: WindowFlags,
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
        let (trace, sql) = (selection::open(paths)?, sql.to_string_lossy());
        let window = self.window.place(&trace)?;
        run(&trace, window, self.script.as_deref(), &sql, |titles, rows| {
            print(BufWriter::new(io::stdout().lock()), style, titles, rows)
        })?;
        text::tell_what_is_missing(trace.catalog());
        Ok(())
    }
}

pub type Rows<'a> = &'a mut dyn Iterator<Item = Result<Vec<Cell>>>;

pub fn print(out: impl Write, style: Style, titles: Vec<String>, rows: Rows) -> Result<()> {
    // Many errors of a query come with its first row, and should find nothing printed.
    let first = rows.next().transpose()?;
    let mut table = Table::new(out, style, titles)?;
    for row in first.map(Ok).into_iter().chain(rows) {
        table.row(&row?)?;
    }
    Ok(table.finish()?)
}

/// Gives `show` the titles and rows of `sql`. What is not rocpd already is converted for the while.
pub fn run<T>(
    trace: &Trace,
    window: Option<Window>,
    script: Option<&Path>,
    sql: &str,
    show: impl FnOnce(Vec<String>, Rows) -> Result<T>,
) -> Result<T> {
    let interrupts = Interrupts::hold()?;
    let private = Permissions::from_mode(0o700);
    let scratch = tempfile::Builder::new().permissions(private).tempdir().context(NO_ROOM)?;
    let options = Options { directory: Template::literal(scratch.path()), ..Options::default() };
    let others = without_databases(trace);
    let converted = wavetap_formats::convert(&Watched::new(&others, "Loading")?, &options)?;
    let mut session = Session::new(&[trace.databases(), &converted].concat(), window)?;
    session.connection.progress_handler(100_000, Some(interrupts.poller()))?;
    if let Some(path) = script {
        run_script(&session.connection, path).with_context(|| path.display().to_string())?;
    }
    rows_of(&session.connection, sql, show)
}

fn run_script(db: &Connection, path: &Path) -> Result<()> {
    let script = fs::read_to_string(path)?;
    db.execute_batch(&script).map_err(|error| match &error {
        // `sql` is what was left of the script.
        rusqlite::Error::SqlInputError { sql, offset, .. } => {
            let before = script.bytes().take(script.len() - sql.len() + *offset as usize);
            let line = 1 + before.filter(|&byte| byte == b'\n').count();
            explain(error).context(format!("line {line}"))
        }
        _ => explain(error),
    })
}

fn rows_of<T>(
    db: &Connection,
    sql: &str,
    show: impl FnOnce(Vec<String>, Rows) -> Result<T>,
) -> Result<T> {
    ensure!(!sql.trim().is_empty(), "the query is empty. Try: SELECT * FROM top_kernels");
    let mut statement = db.prepare(sql).map_err(explain)?;
    let titles: Vec<String> = statement.column_names().map(Into::into).collect();
    let width = titles.len();
    let cells = |row: &rusqlite::Row| (0..width).map(|at| row.get_ref(at).map(cell)).collect();
    let rows = statement.query_map((), cells).map_err(explain)?;
    show(titles, &mut rows.map(|row| row.map_err(explain)))
}

fn explain(error: rusqlite::Error) -> anyhow::Error {
    let cause = match error {
        rusqlite::Error::MultipleStatement => {
            "it has several statements. Put all but the last in a --script".into()
        }
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        other => other.to_string(),
    };
    let advice = match () {
        _ if cause.starts_with("no such table: main.") => {
            ". Only a temporary view can use rocpd's: write CREATE TEMP VIEW"
        }
        _ if cause.starts_with("no such table") => {
            ". To list the views: SELECT name FROM sqlite_temp_schema"
        }
        _ if cause.starts_with("no such column") => {
            ". To list a view's columns: SELECT name FROM pragma_table_info('kernels')"
        }
        _ => "",
    };
    anyhow!("the query failed: {}{advice}", text::printable(&cause))
}

/// A trace in which the processes of rocpd databases have nothing to write.
fn without_databases(trace: &Trace) -> Amended<'_> {
    let mut others = Amended::new(trace);
    let all = others.catalog.processes.iter_mut();
    all.filter(|one| trace.databases().contains(&one.file)).for_each(|one| one.counts.clear());
    others
}
