//! Compares the schema with that of rocprofv3's own databases, which are version 3.0.0.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use wavetap_formats::rocpd::{SchemaPart, schema};
use wavetap_harness::corpus;

use crate::csv::reference::Run;
use crate::rocpd::database;
use crate::rocpd::views::tour_with_every_row;
use crate::trace::{Output, orphans};
use wavetap_harness::readers::{Record, rows, sql, texts};

const REFERENCES: [&str; 4] = [
    "rocprofv3-reference/system-trace/tour_results.db",
    "rocprofv3-reference/counters/tour_results.db",
    "rocpd/mi300x-gemm-7.1.0/bmm_20251215_0933/banff-cyxtera-s73-1/22_results.db",
    "rocpd/mi300x-gemm-7.1.1/bmm_20251230_0632/7c54742d4e55/15_results.db",
];

const GRAPH_IDS: &[&str] = &["graph_exec_id", "graph_node_id"];

/// The columns that tables and views have gained since 3.0.0.
fn added_columns(name: &str) -> &'static [&'static str] {
    match name {
        "rocpd_kernel_dispatch" | "rocpd_memory_copy" | "memory_copies" => GRAPH_IDS,
        "kernels" => &["graph_exec_id", "graph_node_id", "event_id"],
        "rocpd_info_pmc" => &["spm_support"],
        "rocpd_pmc_event" => &["sample_id", "xcc", "shader_engine", "instance"],
        _ => &[],
    }
}

/// A copy of a reference database, which can be changed.
struct Reference {
    path: PathBuf,
    suffix: String,
    guid: String,
    folder: TempDir,
}

impl Reference {
    fn copy(original: &Path) -> Reference {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("reference.db");
        fs::write(&path, fs::read(original).unwrap()).unwrap();
        let value = |tag| {
            texts(&path, &format!("SELECT value FROM rocpd_metadata WHERE tag = '{tag}'")).remove(0)
        };
        Reference { suffix: value("uuid"), guid: value("guid"), path, folder }
    }

    fn schema(&self) -> String {
        SchemaPart::ALL.map(|part| schema(part, &self.suffix, &self.guid)).concat()
    }

    /// Replaces the rows with those of one of our databases, under rocprofv3's views.
    fn refill(&self, ours: &Output) {
        let mut script = format!("ATTACH '{}' AS ours;", ours.database().display());
        for base in views(&self.path).iter().filter(|view| view.starts_with("rocpd_")) {
            let (table, columns) =
                (format!("{base}{}", self.suffix), columns(&self.path, base).join(", "));
            script += &format!(
                "DELETE FROM {table}; INSERT INTO {table} SELECT {columns} FROM ours.{base};"
            );
        }
        sql(&self.path, &script);
    }

    /// Brings the tables up to 3.0.4, and replaces rocprofv3's views with ours.
    fn overlay(&self) {
        let mut script = String::new();
        for view in views(&self.path) {
            script += &format!("DROP VIEW {view};");
            for column in added_columns(&view).iter().filter(|_| view.starts_with("rocpd_")) {
                script += &format!("ALTER TABLE {view}{} ADD COLUMN {column};", self.suffix);
            }
        }
        sql(&self.path, &(script + &self.schema()));
    }
}

fn views(database: &Path) -> Vec<String> {
    texts(database, "SELECT name FROM pragma_table_list WHERE type = 'view' ORDER BY name")
}

fn columns(database: &Path, view: &str) -> Vec<String> {
    texts(database, &format!("SELECT name FROM pragma_table_info('{view}')"))
}

/// A table's columns, foreign keys and unique keys, each in order, without the `ignored` columns.
fn definition(database: &Path, table: &str, ignored: &[&str]) -> [Value; 3] {
    let ignored = format!("NOT IN ('{}')", ignored.join("', '"));
    [
        format!(
            r#"SELECT name, type, "notnull", dflt_value, pk FROM pragma_table_info('{table}')
                   WHERE name {ignored}"#
        ),
        format!(
            r#"SELECT "table", "from", "to", on_update, on_delete
                   FROM pragma_foreign_key_list('{table}') WHERE "from" {ignored}"#
        ),
        format!(
            r#"SELECT list.name, list."unique", origin, info.name AS key
                   FROM pragma_index_list('{table}') list, pragma_index_info(list.name) info"#
        ),
    ]
    .map(|query| rows(database, &query))
}

/// The rows of a view as 3.0.0 has it, in a fixed order, with floats cut to 12 digits.
fn contents(database: &Path, view: &str) -> Vec<String> {
    let cell = |(column, value): (String, Value)| match value.as_f64().filter(|_| value.is_f64()) {
        Some(float) => format!("{column}={float:.11e} "),
        None => format!("{column}={value} "),
    };
    let line = |mut row: Record| {
        row.retain(|column, _| !added_columns(view).contains(&column.as_str()));
        row.into_iter().map(cell).collect()
    };
    let filter = if view == "top" { "WHERE name GLOB 'h??[A-Z_]*' OR name GLOB '*(*'" } else { "" };
    let mut lines = Vec::from_iter(
        sql(database, &format!("SELECT * FROM {view} {filter}")).into_iter().map(line),
    );
    lines.sort();
    lines
}

/// The views that rocprofv3 and we should fill alike. `busy` differs wherever work overlaps, and
/// `top` in what it calls ranges, so [`contents`] keeps only its calls and kernels.
fn comparable_views(database: &Path) -> Vec<String> {
    views(database)
        .into_iter()
        .filter(|view| !view.starts_with("rocpd_") && view != "busy")
        .collect()
}

#[test]
fn tables_and_views_are_declared_as_in_real_databases() {
    let Some(corpus) = corpus() else { return };
    for name in [REFERENCES[0], REFERENCES[3]] {
        let theirs = Reference::copy(&corpus.join(name));
        let ours = theirs.folder.path().join("ours.db");
        sql(&ours, &theirs.schema());

        let (their_views, mut new_views) = (views(&theirs.path), views(&ours));
        new_views.retain(|view| !their_views.contains(view));
        let expected = [
            "graph_launches",
            "hip_events",
            "rocpd_graph_launch",
            "rocpd_hip_event",
            "spm_counters",
        ];
        assert_eq!(new_views, expected);
        for view in &their_views {
            let (added, kept): (Vec<_>, Vec<_>) = columns(&ours, view)
                .into_iter()
                .partition(|column| added_columns(view).contains(&&**column));
            assert_eq!(kept, columns(&theirs.path, view), "{view}");
            assert_eq!(added, added_columns(view));
            if view.starts_with("rocpd_") {
                let table = format!("{view}{}", theirs.suffix);
                assert_eq!(
                    definition(&ours, &table, added_columns(view)),
                    definition(&theirs.path, &table, &[])
                );
            }
        }
    }
}

#[test]
fn columns_accept_the_same_words_as_in_real_databases() {
    let Some(corpus) = corpus() else { return };
    let theirs = Reference::copy(&corpus.join(REFERENCES[1]));
    let ours = theirs.folder.path().join("ours.db");
    sql(&ours, &theirs.schema());
    let words = "CPU GPU NIC ABS ACCUM RELATIVE FILE MEMORY ALLOC FREE REALLOC RECLAIM REAL VIRTUAL SCRATCH";
    for (table, column, required) in [
        ("info_agent", "type", "nid, pid"),
        ("info_pmc", "target_arch", "nid, pid, name, symbol"),
        ("info_pmc", "value_type", "nid, pid, name, symbol"),
        ("info_code_object", "storage_type", "nid, pid"),
        ("memory_allocate", "type", "nid, pid, start, end, size"),
        ("memory_allocate", "level", "nid, pid, start, end, size"),
    ] {
        let table = format!("rocpd_{table}{}", theirs.suffix);
        let zeros = ", 0".repeat(required.split(',').count());
        let insert = |word| {
            format!(
                "INSERT OR IGNORE INTO {table} ({column}, {required}) VALUES ('{word}'{zeros});"
            )
        };
        let inserts: String = words.split(' ').map(insert).collect();
        let script = format!("DELETE FROM {table}; {inserts} SELECT {column} FROM {table}");
        let mut expected = texts(&theirs.path, &script);
        if expected == ["CPU", "GPU"] {
            expected.push("NIC".into()); // Since 3.0.1.
        }
        assert_eq!(texts(&ours, &script), expected);
    }
}

#[test]
fn our_views_give_the_same_rows_from_real_tables() {
    let Some(corpus) = corpus() else { return };
    for name in REFERENCES {
        let reference = Reference::copy(&corpus.join(name));
        let views = comparable_views(&reference.path);
        let theirs: Vec<_> = views.iter().map(|view| contents(&reference.path, view)).collect();
        let their_busy = sql(&reference.path, "SELECT * FROM busy");
        reference.overlay();
        for (view, theirs) in views.iter().zip(theirs) {
            assert_eq!(contents(&reference.path, view), theirs, "{view} of {name}");
        }
        let our_busy = sql(&reference.path, "SELECT * FROM busy");
        assert_eq!(our_busy.len(), their_busy.len());
        for (ours, theirs) in our_busy.iter().zip(&their_busy) {
            for column in ["agent_id", "type", "WallTime"] {
                assert_eq!(ours[column], theirs[column]);
            }
            let [ours, theirs] = [ours, theirs].map(|row| row["GpuTime"].as_u64().unwrap());
            let overlapping = name.contains("7.1.1");
            assert!(if overlapping { ours < theirs } else { ours == theirs }, "busy of {name}");
        }
    }
}

#[test]
fn none_of_our_rows_vanishes_from_the_real_views() {
    let Some(corpus) = corpus() else { return };
    let reference = Reference::copy(&corpus.join(REFERENCES[3]));
    for ours in [tour_with_every_row(), database(&orphans())] {
        reference.refill(&ours);
        for view in comparable_views(&reference.path) {
            assert_eq!(
                contents(&reference.path, &view),
                contents(&ours.database(), &view),
                "{view}"
            );
        }
    }
}

#[test]
fn an_agent_is_described_as_rocprofv3_describes_it() {
    let Some(corpus) = corpus() else { return };
    let agents = |database: &Path| {
        let extdata = texts(database, "SELECT extdata FROM rocpd_info_agent ORDER BY id");
        let mut agents: Vec<Value> =
            extdata.iter().map(|text| serde_json::from_str(text).unwrap()).collect();
        // The CSV file, from which ours are made, does not have these.
        let unknown = ["id", "uuid", "mem_banks", "caches", "io_links"];
        for agent in agents.iter_mut().map(|agent| agent.as_object_mut().unwrap()) {
            let wanted = agent
                .iter_mut()
                .filter(|(key, _)| unknown.contains(&key.trim_end_matches("_count")));
            wanted.for_each(|(_, value)| *value = json!(null));
        }
        agents
    };
    let ours = database(&Run::tour(&corpus).trace());
    assert_eq!(
        agents(&ours.database()),
        agents(&Reference::copy(&corpus.join(REFERENCES[0])).path)
    );
}
