//! rocprof's files. All processes and passes share one set.

mod database;
mod rows;
mod stats;
mod system;

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use wavetap_model::{Kind, Process, Result, Source};

use self::database::Database;
use self::rows::{Row, Rows, Table, section_of};
use self::stats::Stats;
use super::Selection;
use super::chrome::Chrome;
use super::records::{Record, RecordKind, Records};
use super::sheet::{Cell, Dialect, Sheet, publish};
use crate::missing;
use crate::output::{Staged, check_not_input};
use crate::output::{check_replaceable, mark};

/// The endings of the files that [`Detail::Stats`] adds.
const REPORTS: &str = "db json stats.csv hip_stats.csv hsa_stats.csv copy_stats.csv sysinfo.txt";

/// How much is written. Each has all that the one before has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// `BASE.csv`.
    Dispatches,
    /// Four more columns in that.
    Timestamps,
    /// Statistics, a timeline, a database and a description of the system.
    Stats,
}

/// Which of rocprof's files to write, and what their names start with.
#[derive(Clone, Debug)]
pub struct Options {
    /// The path of each file, less its ending.
    pub base: PathBuf,
    pub detail: Detail,
    /// The file that the user named, from which `base` comes.
    pub named: Option<PathBuf>,
}

impl Options {
    fn file(&self, ending: &str) -> PathBuf {
        self.base.with_added_extension(ending)
    }

    /// Refuses to write over an input, or over a file that is someone else's.
    pub fn check_not_over(&self, inputs: &[impl AsRef<Path>]) -> Result<()> {
        ["csv", "db", "json"]
            .iter()
            .try_for_each(|end| check_not_input(&self.file(end), inputs))?;
        let reports = REPORTS.split(' ').filter(|_| self.detail == Detail::Stats);
        let files = ["csv", missing::NAME].into_iter().chain(reports).map(|end| self.file(end));
        files
            .filter(|file| Some(file) != self.named.as_ref())
            .try_for_each(|file| check_replaceable(&file, self.named.is_some()))
    }
}

/// Returns the files, and a sentence for each reason why they may be incomplete.
pub fn write(
    source: &dyn Source,
    selection: &Selection,
    options: &Options,
) -> Result<(Vec<PathBuf>, Vec<String>)> {
    let processes = Vec::from_iter(&source.catalog().processes);
    options.check_not_over(&Vec::from_iter(processes.iter().map(|process| &process.file)))?;

    let records = Records::read(source, &processes, selection)?;
    let columns = records.columns.clone();
    let rows = Rows { columns: &columns, parts: selection.parts, detail: options.detail };
    let has_stats = options.detail == Detail::Stats;
    let dialect = if has_stats { Dialect::Exported } else { Dialect::Rocprof };
    let mut kernels = Sheet::create(options.file("csv"), dialect, &rows.titles(Table::Kern))?;
    let mut reports = has_stats.then(|| Reports::create(options, rows)).transpose()?;
    let mut has_rows = false;
    let disagreement = records.each(&mut |record| {
        let row = rows.of(record);
        if row.table == Table::Kern {
            kernels.row(&row.cells)?;
            has_rows = true;
        }
        reports.iter_mut().try_for_each(|reports| reports.add(record, &row))
    })?;

    let mut missing = source.catalog().missing();
    missing.extend(disagreement);
    if !has_rows && source.catalog().has(Kind::Kernel) {
        missing.push("Kernels ran, but the filters by range, GPU and name keep none.".into());
    }
    let mut files = vec![kernels.finish()?];
    if let Some(reports) = reports {
        files.extend(reports.finish(options, &processes, &missing)?);
    }
    let mut files = publish(files)?;
    files.extend(missing::write(options.file(missing::NAME), &missing)?);
    mark(source.catalog(), &options.base, &files);
    Ok((files, missing))
}

struct Reports<'a> {
    rows: Rows<'a>,
    database: Database<'a>,
    timeline: Chrome,
    stats: Stats,
}

impl<'a> Reports<'a> {
    fn create(options: &Options, rows: Rows<'a>) -> Result<Reports<'a>> {
        let database = Database::create(options.file("db"), rows)?;
        let timeline = Chrome::create(options.file("json"), json!({}))?;
        Ok(Reports { rows, database, timeline, stats: Stats::default() })
    }

    fn add(&mut self, record: &Record, row: &Row) -> Result<()> {
        self.database.insert(row)?;
        self.rows.operation(record).iter().try_for_each(|row| self.database.insert(row))?;
        self.stats.add(row.table, row.name, record.nanos());
        self.draw(record, row)
    }

    /// rocprof gives times in whole microseconds, and as text. So it does a slice's `pid` and `tid`,
    /// but Perfetto then loses the sections' names and the arrows.
    fn draw(&mut self, record: &Record, row: &Row) -> Result<()> {
        let Row { lane: lane @ [pid, tid], name, .. } = *row;
        match record.what {
            RecordKind::Kernel(_) => {
                self.timeline.section(pid, &format!("GPU{}", record.gpu.unwrap_or(0)))?;
            }
            _ => self.timeline.section(pid, row.table.heading())?,
        }
        let cells = self.rows.titles(row.table).into_iter().zip(&row.cells);
        let shown = cells.filter(|(title, _)| !["Index", "__section", "__lane"].contains(title));
        let text = |(title, cell): (&str, &Cell)| (title.into(), cell.to_string().into());
        let [time, length] = [record.start, record.nanos()].map(|nanos| (nanos / 1000).to_string());
        self.timeline.event(json!({
            "ph": "X", "name": name, "pid": pid, "tid": tid, "ts": time, "dur": length,
            "args": Map::from_iter(shown.map(text)),
        }))?;
        let Some(launch) = record.launch.filter(|launch| launch.is_listed) else { return Ok(()) };
        let caller = [section_of(launch.layer), launch.thread];
        let ends = [(caller, launch.start), (lane, record.start)];
        self.timeline.flow(ends.map(|(lane, nanos)| (lane, Value::from(nanos / 1000))))
    }

    fn finish(
        self,
        options: &Options,
        processes: &[&Process],
        missing: &[String],
    ) -> Result<Vec<Staged>> {
        let fullest =
            processes.iter().map(|process| &process.devices[..]).max_by_key(|it| it.len());
        let agents = system::agents(fullest.unwrap_or_default());
        let mut facts = system::as_json(&agents);
        facts.extend((!missing.is_empty()).then(|| ("Missing".into(), missing.join(" ").into())));
        let mut files = self.stats.write(options)?;
        files.push(self.timeline.finish(facts.into())?);
        files.push(system::write(options.file("sysinfo.txt"), &agents)?);
        files.push(self.database.finish()?);
        Ok(files)
    }
}
