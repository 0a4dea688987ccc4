//! How many events a process has, found without reading them.

use std::collections::BTreeMap;

use wavetap_model::{Count, Kind, Result, Span};

use super::counters::READINGS;
use super::host::{Class, INSTANTS, REGIONS};
use super::samples::SAMPLES;
use crate::input::tables::Scope;
use crate::rocpd::extdata::Extdata;
use crate::rocpd::kfd;

/// The tables that hold one kind each.
const TABLES: [(Kind, &str); 5] = [
    (Kind::Kernel, "kernel_dispatch"),
    (Kind::Transfer, "memory_copy"),
    (Kind::Allocation, "memory_allocate"),
    (Kind::GraphLaunch, "graph_launch"),
    (Kind::Barrier, "hip_event"),
];

const KERNELS_COUNTERS: &str = "(
    SELECT DISTINCT v.event_id, c.name FROM pmc_event v JOIN info_pmc c ON c.id = v.pmc_id
    WHERE v.sample_id IS NULL AND v.event_id IN (SELECT event_id FROM kernel_dispatch))";

pub fn count(scope: Scope) -> Result<BTreeMap<Kind, Count>> {
    let mut counts = host(scope)?;
    let has_values = scope.number("SELECT 1 FROM pmc_event LIMIT 1")? > 0;
    let of_values = [(Kind::Counter, KERNELS_COUNTERS), (Kind::Reading, READINGS)];
    let tables = TABLES.into_iter().chain([(Kind::Sample, SAMPLES)]);
    for (kind, rows) in tables.chain(of_values.into_iter().filter(|_| has_values)) {
        counts.entry(kind).or_default().kept = rows_in(scope, rows)?;
    }
    counts.retain(|_, count| *count != Count::default());
    Ok(counts)
}

fn rows_in(scope: Scope, rows: &str) -> Result<u64> {
    scope.number(&format!("SELECT count(*) FROM {rows}"))
}

/// Nearly all of a thread's rows are calls, so only the others are looked at.
fn host(scope: Scope) -> Result<BTreeMap<Kind, Count>> {
    let sql =
        "SELECT id, string FROM string WHERE string LIKE '%marker%api%' OR string LIKE '%kfd%'";
    let mut classes = BTreeMap::from_iter(
        scope.all(sql, |mut row| (row.number().unwrap_or(0), Class::of(&row.text(), "")))?,
    );
    classes.retain(|_, class| !matches!(class, Class::Call(_)));
    let ids = Vec::from_iter(classes.keys().map(|id| id.cast_signed().to_string())).join(", ");

    let (mut calls, mut markers, mut paging) = (0_u64, 0, Count::default());
    for rows in [REGIONS, INSTANTS] {
        calls += rows_in(scope, rows)?;
        let sql = format!(
            "SELECT e.category_id, e.extdata FROM {rows} r CROSS JOIN event e ON e.id = r.event_id
             WHERE e.category_id IN ({ids})"
        );
        scope.each(&sql, |mut row| {
            calls = calls.saturating_sub(1);
            match row.number().and_then(|category| classes.get(&category)) {
                Some(Class::Marker) => markers += 1,
                Some(Class::Paging(_)) => paging.kept += 1,
                _ => paging.lost = paging.lost.saturating_add(dropped(&row.text()).unwrap_or(0)),
            }
            Ok(())
        })?;
    }
    let kept = |kept| Count { kept, lost: 0 };
    Ok([(Kind::Call, kept(calls)), (Kind::Marker, kept(markers)), (Kind::Paging, paging)].into())
}

fn dropped(extdata: &str) -> Option<u64> {
    kfd::field(Extdata::parse(extdata).kfd.as_deref()?, "count")
}

/// From the first event to the last, for a process whose own row does not say.
pub fn span(scope: Scope) -> Result<Option<Span>> {
    let mut spans = Vec::new();
    let samples = format!("(SELECT timestamp AS start, timestamp AS end FROM {SAMPLES})");
    for rows in TABLES.map(|(_, table)| table).into_iter().chain([REGIONS, INSTANTS, &samples]) {
        let sql = format!("SELECT min(start), max(end) FROM {rows} WHERE end != 0");
        spans.extend(scope.all(&sql, |mut row| Some(Span::new(row.number()?, row.number()?)))?);
    }
    Ok(spans.into_iter().flatten().reduce(Span::union))
}
