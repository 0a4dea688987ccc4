//! `*_stats.csv`: a row for each name in a domain, and one for each domain in `domain_stats.csv`.

use wavetap_analysis::{Domains, Durations, Statistics};
use wavetap_model::Result;

use super::table::Tables;
use crate::output::Staged;
use crate::rocm::names;
use crate::rocm::number::{percentage, statistic};

const OF_DOMAINS: &str = "domain";
const HEADER: &[&str] =
    &["Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage", "MinNs", "MaxNs", "StdDev"];

pub fn suffixes() -> impl Iterator<Item = String> {
    Domains::all().iter().map(names::file_stem).chain([OF_DOMAINS]).map(suffix)
}

fn suffix(stem: &str) -> String {
    format!("{stem}_stats.csv")
}

pub fn write(tables: Tables, statistics: &Statistics) -> Result<Vec<Staged>> {
    let domains = statistics.domains();
    let mut files = Vec::new();
    for &(domain, _) in &domains {
        let rows = statistics.rows(domain.into());
        let rows = rows.iter().map(|row| (names::row(row), row.durations));
        files.push(write_table(tables, names::file_stem(domain), rows)?);
    }
    if !domains.is_empty() {
        let rows = domains.iter().map(|&(domain, pooled)| (names::domain(domain), pooled));
        files.push(write_table(tables, OF_DOMAINS, rows)?);
    }
    Ok(files)
}

fn write_table<'a>(
    tables: Tables,
    stem: &str,
    rows: impl Iterator<Item = (&'a str, Durations)> + Clone,
) -> Result<Staged> {
    let whole: Durations = rows.clone().map(|(_, durations)| durations).sum();
    let mut table = tables.create(&suffix(stem), HEADER)?;
    for (name, durations) in rows {
        table.row(|row| {
            row.text(name).number(durations.count()).number(durations.total());
            row.bare(&statistic(durations.mean())).bare(&percentage(durations.percent_of(&whole)));
            row.number(durations.min()).number(durations.max());
            row.bare(&statistic(durations.deviation()))
        })?;
    }
    table.finish()
}
