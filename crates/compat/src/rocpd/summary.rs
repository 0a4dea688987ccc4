//! `rocpd summary`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::Args;
use wavetap_analysis::{Activity, Domain, Domains, Durations, Row, Statistics};
use wavetap_engine::Job;
use wavetap_formats::rocm::names;
use wavetap_formats::table::Cell;
use wavetap_frontend::{reading, text};
use wavetap_model::{Naming, Process};

use super::export::{Format, Target};
use super::inputs::Reading;
use super::say;

#[rustfmt::skip]
const TITLES: [&str; 8] = [
    "Name", "Calls", "DURATION (nsec)", "AVERAGE (nsec)", "PERCENT (INC)",
    "MIN (nsec)", "MAX (nsec)", "STD_DEV",
];

/// Show the time spent in each kernel, copy, range and call
#[derive(Args)]
pub struct Summary {
    /// Where the tables go
    #[arg(short, long, default_value = "console", ignore_case = true)]
    format: Format,
    /// Add a table with a row for each of the others
    #[arg(long)]
    domain_summary: bool,
    /// Keep the processes apart
    #[arg(long)]
    summary_by_rank: bool,
    /// Only these tables, such as KERNEL, HIP, HSA and MARKER; or NONE for none of calls and ranges
    #[arg(long, value_name = "WORD", num_args = 1..)]
    region_categories: Vec<String>,
    /// Show kernels' symbols as they are
    #[arg(long)]
    mangled_kernels: bool,
    /// Show kernels' bare function names
    #[arg(long)]
    truncate_kernels: bool,
    #[command(flatten)]
    reading: Reading,
}

/// Those of work come first, then those of calls and ranges, then that of the domains.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum TableName {
    Work(&'static str),
    Regions(String),
    Domains,
}

/// Each table's rows, with the cells that say whose they are.
type Tables = BTreeMap<TableName, Vec<Vec<Cell>>>;

impl Summary {
    pub fn run(self) -> Result<()> {
        ensure!(self.format != Format::Dashboard, "only `rocpd query` has the dashboard format");
        self.format.style()?;
        let naming = wavetap_engine::naming(
            self.mangled_kernels,
            self.truncate_kernels && !self.mangled_kernels,
        );
        let mut job = self.reading.job()?;
        let mut processes = job.catalog().processes.clone();
        processes.sort_by_key(|process| process.pid);
        let has_ranks = self.summary_by_rank && processes.iter().any(|one| one.rank.is_some());
        let tables = self.tables(&mut job, &processes, has_ranks, naming)?;

        let inputs = job.files();
        let (folder, prefix) = self.reading.destination.expand("out", &job)?;
        let export = |name: &str, titles: &[&[&str]], rows: Vec<Vec<Cell>>| {
            if self.format == Format::Console {
                say(format_args!("\n{}:", name.to_uppercase()))?;
            }
            let mut stem = prefix.clone().into_os_string();
            stem.push(if stem.is_empty() { name.into() } else { format!("_{name}") });
            let titles = titles.concat().into_iter().map(String::from).collect();
            let is_named = self.reading.destination.is_named();
            let target = Target { inputs: &inputs, stem: folder.join(stem), is_named };
            self.format.export(&target, titles, &mut rows.into_iter().map(Ok))
        };
        let whose = &["Rank", "Process_Id", "Hostname"][usize::from(!has_ranks)..];
        let file = |one: &Process| {
            [owner(one, has_ranks), vec![one.file.display().to_string().into()]].concat()
        };
        export("files", &[whose, &["Filename"]], processes.iter().map(file).collect())?;
        let (whose, suffix) =
            if self.summary_by_rank { (whose, "_by_rank") } else { (&[][..], "") };
        if tables.is_empty() {
            text::tell("There are no timed events of the categories that were asked for.");
        }
        for (name, rows) in tables {
            export(&format!("{}_summary{suffix}", name.as_str()), &[whose, &TITLES], rows)?;
        }
        reading::tell_diagnostics(&job);
        Ok(())
    }

    fn tables(
        &self,
        job: &mut Job,
        processes: &[Process],
        has_ranks: bool,
        naming: Naming,
    ) -> Result<Tables> {
        let mut tables = Tables::new();
        if !self.summary_by_rank {
            self.add(&mut tables, &[], &job.summary(naming)?);
            return Ok(tables);
        }
        let mut by_process = BTreeMap::new();
        job.summaries(naming, |id, statistics| drop(by_process.insert(id, statistics)))?;
        for process in processes {
            if let Some(statistics) = by_process.get(&process.id) {
                self.add(&mut tables, &owner(process, has_ranks), statistics);
            }
        }
        Ok(tables)
    }

    fn add(&self, tables: &mut Tables, owner: &[Cell], statistics: &Statistics) {
        let mut groups = BTreeMap::<TableName, BTreeMap<String, Durations>>::new();
        for row in statistics.rows(Domains::all()) {
            let (table, name) = place(row);
            if !self.wants(&table) {
                continue;
            }
            let domain =
                self.domain_summary.then(|| (TableName::Domains, table.as_str().to_uppercase()));
            for (table, name) in domain.into_iter().chain([(table, name.into())]) {
                groups.entry(table).or_default().entry(name).or_default().merge(&row.durations);
            }
        }
        for (table, rows) in groups {
            let whole: Durations = rows.values().copied().sum();
            let mut rows = Vec::from_iter(rows);
            rows.sort_by_key(|(_, durations)| Reverse(durations.total()));
            let row = |(name, durations)| [owner, &figures(name, &durations, &whole)].concat();
            tables.entry(table).or_default().extend(rows.into_iter().map(row));
        }
    }

    /// `KERNEL` chooses `kernels`, and `MEMORY` both `memory_copies` and `memory_allocations`.
    fn wants(&self, table: &TableName) -> bool {
        let matches = |word: &String| {
            let rest = table.as_str().strip_prefix(&word.to_lowercase());
            let rest = rest.map(|rest| rest.strip_prefix('s').unwrap_or(rest));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
        };
        match &self.region_categories[..] {
            [] => true,
            [only] if only.eq_ignore_ascii_case("none") => matches!(table, TableName::Work(_)),
            words => words.iter().any(matches),
        }
    }
}

impl TableName {
    fn as_str(&self) -> &str {
        match self {
            TableName::Work(name) => name,
            TableName::Regions(name) => name,
            TableName::Domains => "domain",
        }
    }
}

/// The table that a row belongs in, and its name there.
fn place(row: &Row) -> (TableName, &str) {
    let table = match row.activity.domain() {
        Domain::Kernel => TableName::Work("kernels"),
        Domain::Transfer => TableName::Work("memory_copies"),
        Domain::Allocation => TableName::Work("memory_allocations"),
        Domain::Scratch => TableName::Work("scratch_memory"),
        Domain::GraphLaunch => TableName::Work("graph_launches"),
        Domain::Barrier => TableName::Work("hip_events"),
        Domain::Marker => TableName::Regions("markers".into()),
        _ => {
            // It becomes part of a file's name.
            let category = names::category(row.activity).to_lowercase();
            let words = category.split(|letter: char| !letter.is_alphanumeric());
            let count = if category.starts_with("rocm_") { 2 } else { 1 };
            TableName::Regions(words.take(count).collect::<Vec<_>>().join("_"))
        }
    };
    match row.activity {
        Activity::Allocation(action) => (table, names::memory_type_and_level(action).0),
        _ => (table, names::row(row)),
    }
}

fn owner(process: &Process, has_ranks: bool) -> Vec<Cell> {
    let rank = has_ranks.then(|| process.rank.map(|rank| rank.index).into());
    rank.into_iter().chain([process.pid.into(), process.host.name.clone().into()]).collect()
}

fn figures(name: String, durations: &Durations, whole: &Durations) -> [Cell; TITLES.len()] {
    let whole_number =
        |number: u128| i64::try_from(number).map_or((number as f64).into(), Cell::Integer);
    [
        name.into(),
        whole_number(durations.count().into()),
        whole_number(durations.total()),
        durations.mean().into(),
        durations.percent_of(whole).into(),
        whole_number(durations.min().into()),
        whole_number(durations.max().into()),
        (durations.count() > 1).then(|| durations.deviation()).into(),
    ]
}
