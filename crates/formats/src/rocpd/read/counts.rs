//! How many events a process has, found without reading them.

use std::collections::BTreeMap;

use wavetap_model::{Count, Kind, Result, Span};

use super::counters::READINGS;
use super::host::{Class, INSTANTS, REGIONS};
use super::samples::SAMPLES;
use crate::input::tables::Scope;
use crate::rocpd::extdata::{Extdata, SLICE};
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
    let sql = &format!(
        "SELECT id, string FROM string
         WHERE string LIKE '%marker%api%' OR string LIKE '%kfd%' OR string = '{SLICE}'"
    );
    let mut classes = BTreeMap::from_iter(
        scope.all(sql, |mut row| (row.number().unwrap_or(0), Class::of(&row.text(), "")))?,
    );
    classes.retain(|_, class| !matches!(class, Class::Call(_)));
    let ids = Vec::from_iter(classes.keys().map(|id| id.cast_signed().to_string())).join(", ");

    let [mut calls, mut markers, mut slices] = [0_u64; 3];
    let mut paging = Count::default();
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
                Some(Class::Slice) => slices += 1,
                Some(Class::Paging(_)) => paging.kept += 1,
                _ => paging.lost = paging.lost.saturating_add(dropped(&row.text()).unwrap_or(0)),
            }
            Ok(())
        })?;
    }
    let kept = [(Kind::Call, calls), (Kind::Marker, markers), (Kind::Slice, slices)];
    let kept = kept.map(|(kind, kept)| (kind, Count { kept, lost: 0 }));
    Ok(kept.into_iter().chain([(Kind::Paging, paging)]).collect())
}

fn dropped(extdata: &str) -> Option<u64> {
    kfd::field(Extdata::parse(extdata).kfd.as_deref()?, "count")
}

/// From the start of the first timed event to the end of the last.
pub fn span(scope: Scope) -> Result<Option<Span>> {
    let timed_kernels = r#"(
        SELECT start, end FROM kernel_dispatch WHERE start != end
            OR NOT EXISTS (SELECT 1 FROM event WHERE id = event_id AND extdata LIKE '%"untimed"%'))"#;
    let instants = [SAMPLES, "sample WHERE track_id IN (SELECT id FROM track)"]
        .map(|table| format!("(SELECT timestamp AS start, timestamp AS end FROM {table})"));
    let other_work = TABLES[1..].iter().map(|&(_, table)| table);
    let mut spans = Vec::new();
    for rows in other_work.chain([timed_kernels, REGIONS, &instants[0], &instants[1]]) {
        let sql = format!("SELECT min(start), max(end) FROM {rows} WHERE end != 0");
        spans.extend(scope.all(&sql, |mut row| Some(Span::new(row.number()?, row.number()?)))?);
    }
    Ok(spans.into_iter().flatten().reduce(Span::union))
}
