//! SQL over rocpd's views, whatever the trace's format.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;
use wavetap_formats::Options;
use wavetap_formats::input::Scratch;
use wavetap_formats::output::Template;
use wavetap_formats::output::text::printable;
use wavetap_formats::sql::Session;
use wavetap_formats::table::{Cell, cell};

use crate::error::ErrorKind;
use crate::job::Job;
use crate::operator_table;
use crate::salvage::DamagedProcess;
use crate::workers::Stage;

const NO_ROOM: &str = "no temporary folder can be made (set TMPDIR to a folder for them)";

/// The rows of a query, as SQLite makes them.
pub type Rows<'a> = &'a mut dyn Iterator<Item = Result<Vec<Cell>>>;

/// A trace as rocpd: its own databases, and those that its other processes were converted to.
pub struct Databases {
    files: Vec<PathBuf>,
    /// Those that could not be converted.
    damaged: Vec<DamagedProcess>,
    _scratch: Option<Scratch>,
}

impl Job {
    /// Gives `show` the titles and rows of `sql`. The script is run first.
    pub fn query<T>(
        &mut self,
        script: Option<&Path>,
        sql: &str,
        show: impl FnOnce(Vec<String>, Rows) -> Result<T>,
    ) -> Result<T> {
        self.check_has_events()?;
        let read =
            |path: &Path| fs::read_to_string(path).with_context(|| path.display().to_string());
        let script = script.map(|path| read(path).map(|text| (path, text))).transpose()?;
        let names_operators = |text: &str| text.to_ascii_lowercase().contains("operators");
        let wants_operators =
            names_operators(sql) || script.as_ref().is_some_and(|it| names_operators(&it.1));
        let operators = wants_operators.then(|| self.operator_rows()).transpose()?;
        let window = self.keep_events_whole();
        // Begun first, so that Ctrl-C has the scratch folder removed before the command ends.
        let progress = (self.workers.monitor)(Stage::Querying, 0)?;
        let databases = self.databases()?;
        let mut session = Session::new(&databases.files, window)?;
        let watch = progress.clone();
        session.connection.progress_handler(100_000, Some(move || !watch(0)))?;
        operators.map(|rows| operator_table::show_in(&session.connection, rows)).transpose()?;
        if let Some((path, text)) = &script {
            run_script(&session.connection, text).with_context(|| path.display().to_string())?;
        }
        rows_of(&session.connection, sql, show)
    }

    /// A conversion of the whole trace is kept for later queries. One of a window is not.
    fn databases(&mut self) -> Result<Arc<Databases>> {
        let trace = self.trace.clone();
        let kept = || trace.databases.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(databases) = kept().clone() {
            self.leave_out(databases.damaged.clone())?;
            return Ok(databases);
        }
        let mut files = trace.listed.databases().to_vec();
        let others =
            self.intact(self.catalog().processes.iter().filter(|it| !files.contains(&it.file)));
        let mut scratch = None;
        if !others.is_empty() {
            let folder = scratch.insert(Scratch::create().context(NO_ROOM)?);
            let directory = Template::literal(folder.path());
            let catalog = self.catalog_in_window(others)?;
            files.extend(self.write_all(catalog, &Options { directory, ..Options::default() })?);
        }
        let databases =
            Arc::new(Databases { files, damaged: self.damaged.clone(), _scratch: scratch });
        if self.window.is_none() {
            *kept() = Some(databases.clone());
        }
        Ok(databases)
    }
}

fn run_script(db: &Connection, script: &str) -> Result<()> {
    db.execute_batch(script).map_err(|error| match &error {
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
    ErrorKind::Query.error(format!("the query failed: {}{advice}", printable(&cause)))
}
