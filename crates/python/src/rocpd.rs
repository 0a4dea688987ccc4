//! What the `rocpd` package needs and the command does not offer: the views for a connection of
//! Python's own, the schema, and tables of the rows that such a connection gives.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use wavetap_engine::{Job, Keep, WindowOptions};
use wavetap_formats::output::{self, Launch, Template};
use wavetap_formats::sql::Overlay;
use wavetap_formats::table::{self, Cell, Style, Table};
use wavetap_model::{Process, Rank};
use wavetap_schema::{SchemaPart, Version};

use crate::trace::parse;
use crate::work;

/// One rocpd database, with our views over it.
#[pyclass(frozen, module = "wavetap._core")]
pub struct Database {
    path: PathBuf,
    overlay: Overlay,
}

#[pymethods]
impl Database {
    #[new]
    fn new(py: Python, path: PathBuf) -> PyResult<Database> {
        work::run(py, |_| Ok(Database { overlay: Overlay::open(&path)?, path }))
    }

    #[getter]
    fn uri(&self) -> String {
        self.overlay.uri()
    }

    #[getter]
    fn tables(&self) -> Vec<(&str, Vec<String>)> {
        self.overlay.selects().map(|(name, selects)| (name, selects.to_vec())).collect()
    }

    #[getter]
    fn views(&self) -> String {
        self.overlay.views()
    }

    /// Gives the bounds of the window that the flags name, and the statements that keep the views to it.
    fn window(&self, py: Python, flags: Vec<OsString>) -> PyResult<(u64, u64, String)> {
        let path = self.path.clone();
        let window = work::run(py, move |workers| {
            let mut job = Job::open(&[path], Keep::Few, workers)?;
            job.narrow(&parse::<WindowOptions>(flags)?)?;
            job.keep_events_whole().context("a time window needs a start or an end")
        })?;
        Ok((window.span.start.0, window.span.end.0, self.overlay.table_views(Some(window))))
    }
}

/// For each version that is offered, the statements of the tables and those of the views.
#[pyfunction]
pub fn schemas(suffix: &str, guid: &str) -> BTreeMap<&'static str, (String, String)> {
    let statements = |version: Version| {
        let [tables, views @ ..] = SchemaPart::ALL.map(|part| version.schema(part, suffix, guid));
        (version.name(), (tables, views.concat()))
    };
    Version::OFFERED.map(statements).into()
}

#[derive(FromPyObject)]
enum Value {
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

fn cell(value: Option<Value>) -> Cell {
    match value {
        None => Cell::Null,
        Some(Value::Integer(number)) => number.into(),
        Some(Value::Real(number)) => number.into(),
        Some(Value::Text(text)) => text.into(),
        Some(Value::Blob(bytes)) => bytes.into(),
    }
}

#[pyfunction]
pub fn table_text(format: &str, titles: Vec<String>, rows: &Bound<PyAny>) -> PyResult<String> {
    let style = match format {
        "console" => Style::Console,
        "csv" => Style::Csv,
        "html" => Style::Html,
        "json" => Style::Json,
        "md" => Style::Markdown,
        _ => {
            let offered = "console, csv, dashboard, html, json or md";
            let cause = format!("the {format} format is not offered. Use {offered}");
            return Err(PyValueError::new_err(cause));
        }
    };
    let mut text = Vec::new();
    let mut table = Table::new(&mut text, style, titles)?;
    for row in rows.try_iter()? {
        rows.py().check_signals()?;
        table.row(&Vec::from_iter(row?.extract::<Vec<_>>()?.into_iter().map(cell)))?;
    }
    table.finish()?;
    Ok(String::from_utf8_lossy(&text).into())
}

#[pyfunction]
pub fn dashboard(template: Option<&str>, timestamp: &str, table_html: &str) -> PyResult<String> {
    Ok(table::page(template, timestamp, table_html)?)
}

/// Writes the file whole or not at all, as private as the inputs, and never over one of them.
#[pyfunction]
pub fn write_text(
    py: Python,
    path: PathBuf,
    text: String,
    mut inputs: Vec<PathBuf>,
    is_named: bool,
) -> PyResult<()> {
    work::run(py, move |_| {
        output::check_not_input(&path, &inputs)?;
        if !is_named {
            output::check_ours(&path)?;
        }
        inputs.retain(|input| input.exists());
        let mut file = output::Staged::as_private_as(&inputs, path)?;
        file.write_all(text.as_bytes())?;
        Ok(file.publish().map(drop)?)
    })
}

/// What the output keys stand for in this process.
#[derive(FromPyObject)]
pub struct Keys {
    hostname: String,
    command: Vec<String>,
    date: String,
    time: String,
    group: u32,
    session: u32,
}

#[pyfunction]
pub fn expand_keys(path: PathBuf, keys: Keys) -> OsString {
    let Keys { hostname, command, date, time, group, session } = keys;
    let mut process = Process {
        pid: std::process::id(),
        parent_pid: Some(std::os::unix::process::parent_id()),
        rank: Rank::from_environment(|name| std::env::var(name).ok()),
        command,
        ..Process::default()
    };
    process.host.name = hostname;
    let launch = Launch { date, time, group, session, siblings: 1 };
    Template::at_launch(path, &launch).expand(&process).into()
}
