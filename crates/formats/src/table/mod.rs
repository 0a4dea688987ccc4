//! The rows of a query or a summary, as text.

use std::borrow::Cow;
use std::io::{self, Write};

pub use rusqlite::types::Value as Cell;
use rusqlite::types::ValueRef;

use crate::output::text::{needs_guard, printable, printable_json, printable_lines};

/// Aligned columns are as wide as this many rows need. Later rows are not waited for.
const ROWS_TO_FIT: usize = 10_000;

/// How a table is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Columns aligned to the right.
    Console,
    Csv,
    /// An array with an object for each row.
    Json,
    /// A `<table>` element.
    Html,
    Markdown,
}

/// SQLite's value as one of our own. Text that is not UTF-8 gets U+FFFD.
pub fn cell(value: ValueRef) -> Cell {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Integer(number),
        ValueRef::Real(number) => Cell::Real(number),
        ValueRef::Text(text) => Cell::Text(String::from_utf8_lossy(text).into()),
        ValueRef::Blob(bytes) => Cell::Blob(bytes.into()),
    }
}

/// A web page around a table of [`Style::Html`], from a Jinja template or else our own.
pub fn page(template: Option<&str>, timestamp: &str, table_html: &str) -> io::Result<String> {
    let values = minijinja::context! { title => "Query results", timestamp, table_html };
    let template = template.unwrap_or(include_str!("page.html"));
    minijinja::Environment::new().render_str(template, values).map_err(io::Error::other)
}

/// Writes rows in one style.
pub struct Table<W: Write> {
    out: W,
    style: Style,
    titles: Vec<String>,
    rows: usize,
    /// For the console: lines that wait for the widths to be known, and then the widths.
    waiting: Vec<Vec<String>>,
    widths: Vec<usize>,
}

impl<W: Write> Table<W> {
    pub fn new(out: W, style: Style, titles: Vec<String>) -> io::Result<Table<W>> {
        let header: Vec<_> = titles.iter().cloned().map(Cell::Text).collect();
        let mut table = Table { out, style, titles, rows: 0, waiting: vec![], widths: vec![] };
        match style {
            Style::Console | Style::Csv => table.line(&header)?,
            Style::Json => table.titles = json_keys(&table.titles),
            Style::Html => {
                let cells = joined(&header, "", |cell| format!("<th>{}</th>", html(&plain(cell))));
                writeln!(table.out, "<table border=\"1\" class=\"dataframe\">")?;
                writeln!(table.out, "<thead>\n<tr>{cells}</tr>\n</thead>\n<tbody>")?;
            }
            Style::Markdown => {
                table.line(&header)?;
                writeln!(table.out, "|{}", "---|".repeat(header.len()))?;
            }
        }
        Ok(table)
    }

    pub fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        self.line(cells)?;
        self.rows += 1;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        match self.style {
            Style::Console => self.align()?,
            Style::Json if self.rows == 0 => writeln!(self.out, "[]")?,
            Style::Json => writeln!(self.out, "\n]")?,
            Style::Html => writeln!(self.out, "</tbody>\n</table>")?,
            Style::Csv | Style::Markdown => {}
        }
        self.out.flush()
    }

    fn line(&mut self, cells: &[Cell]) -> io::Result<()> {
        match self.style {
            Style::Console => {
                self.waiting.push(cells.iter().map(for_console).collect());
                if self.waiting.len() < ROWS_TO_FIT { Ok(()) } else { self.align() }
            }
            Style::Csv => writeln!(self.out, "{}", joined(cells, ",", for_csv)),
            Style::Json => {
                let member = |(key, cell)| format!("    {key}: {}", for_json(cell));
                let members: Vec<_> = self.titles.iter().zip(cells).map(member).collect();
                let before = if self.rows == 0 { '[' } else { ',' };
                write!(self.out, "{before}\n  {{\n{}\n  }}", printable_json(&members.join(",\n")))
            }
            Style::Html => {
                let cells = joined(cells, "", |cell| format!("<td>{}</td>", html(&plain(cell))));
                writeln!(self.out, "<tr>{cells}</tr>")
            }
            Style::Markdown => writeln!(self.out, "| {} |", joined(cells, " | ", for_markdown)),
        }
    }

    fn align(&mut self) -> io::Result<()> {
        if self.widths.is_empty() {
            let width = |column: usize| {
                self.waiting.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
            };
            self.widths = (0..self.titles.len()).map(width).collect();
        }
        for line in self.waiting.drain(..) {
            // By hand, since a name can be wider than the 65,535 columns that `format!` allows.
            let padded = line
                .iter()
                .zip(&self.widths)
                .map(|(text, width)| " ".repeat(width.saturating_sub(text.chars().count())) + text);
            writeln!(self.out, "{}", padded.collect::<Vec<_>>().join("  "))?;
        }
        Ok(())
    }
}

fn joined(cells: &[Cell], between: &str, show: impl Fn(&Cell) -> String) -> String {
    cells.iter().map(show).collect::<Vec<_>>().join(between)
}

fn plain(cell: &Cell) -> Cow<'_, str> {
    match cell {
        Cell::Null => "".into(),
        Cell::Integer(number) => number.to_string().into(),
        Cell::Real(number) => format!("{number:?}").into(),
        Cell::Text(text) => text.into(),
        Cell::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
    }
}

fn for_console(cell: &Cell) -> String {
    match cell {
        Cell::Null => "NULL".into(),
        Cell::Real(number) if *number == 0.0 || number.abs() >= 1e-4 => format!("{number:.6}"),
        _ => printable(&plain(cell)).into(),
    }
}

fn for_csv(cell: &Cell) -> String {
    let Cell::Text(text) = cell else { return plain(cell).into() };
    let guard = if needs_guard(text) { "'" } else { "" };
    format!("\"{guard}{}\"", printable_lines(text).replace('"', "\"\""))
}

fn for_json(cell: &Cell) -> serde_json::Value {
    match *cell {
        Cell::Null => serde_json::Value::Null,
        Cell::Integer(number) => number.into(),
        Cell::Real(number) => number.into(),
        _ => plain(cell).into(),
    }
}

/// Quoted, and made to differ: most readers keep only one of two equal keys.
fn json_keys(titles: &[String]) -> Vec<String> {
    let key = |(at, title): (usize, &String)| match titles[..at]
        .iter()
        .filter(|earlier| *earlier == title)
        .count()
    {
        0 => serde_json::json!(title).to_string(),
        repeats => serde_json::json!(format!("{title}:{repeats}")).to_string(),
    };
    titles.iter().enumerate().map(key).collect()
}

fn for_markdown(cell: &Cell) -> String {
    let mut escaped = String::new();
    for letter in printable(&plain(cell)).chars() {
        escaped
            .extend("\\`*_[]<>|&~$".contains(letter).then_some('\\').into_iter().chain([letter]));
    }
    escaped
}

fn html(text: &str) -> String {
    printable_lines(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
