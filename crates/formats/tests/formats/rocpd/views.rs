//! The views where they depart from rocprofv3's, and where no real database has rows for them.

use std::path::Path;

use serde_json::json;
use wavetap_formats::rocpd::{SchemaPart, schema};
use wavetap_model::{Direction, Event};

use crate::rocpd::database;
use crate::trace::*;
use wavetap_harness::readers::{rows, sql, texts};

/// The tour, and a row for each view that the writer leaves empty. Event 8 is the kernel's.
pub fn tour_with_every_row() -> Output {
    let output = database(&tour());
    let suffix = texts(&output.database(), "SELECT value FROM rocpd_metadata WHERE tag = 'uuid'");
    let script = r#"
        INSERT INTO rocpd_memory_allocate@ (nid, pid, tid, agent_id, type, level, start, end,
            address, size, queue_id, stream_id, event_id, extdata)
        SELECT nid, pid, 401, 4, 'RECLAIM', 'SCRATCH', 3, 7, 0, 64, 9, 0, 11, '{"flags":"2"}'
        FROM processes;
        INSERT INTO rocpd_arg@ (event_id, position, type, name, value, extdata)
        VALUES (5, 2, 'hipStream_t', 'stream', '0x1', '{"stream_id":3}');
        INSERT INTO rocpd_graph_launch@ (nid, pid, tid, agent_id, queue_id, start, end,
            graph_exec_id, kernel_dispatch_count, event_id)
        SELECT nid, pid, 401, 4, 9, 10, 15, 5, 2, 5 FROM processes;
        INSERT INTO rocpd_hip_event@ (nid, pid, tid, start, end, name_id, agent_id, queue_id,
            stream_id, hip_event_handle, event_id)
        SELECT nid, pid, 401, 10, 12, 1, 4, 9, 3, 77, 5 FROM processes;
        INSERT INTO rocpd_info_pmc@ (nid, pid, agent_id, name, symbol)
        SELECT nid, pid, 4, 'WAVES', 'WAVES' FROM processes;
        INSERT INTO rocpd_pmc_event@ (event_id, pmc_id, value) VALUES (8, 1, 2), (8, 1, 3);
        -- So that a view's extdata shows where it came from.
        UPDATE rocpd_info_stream@ SET extdata = '{"of":"stream"}';
        UPDATE rocpd_pmc_event@ SET extdata = '{"of":"reading"}';
        UPDATE rocpd_kernel_dispatch@ SET extdata = '{"of":"dispatch"}';
        UPDATE rocpd_event@ SET extdata = '{"of":"event"}' WHERE id > 4;
    "#;
    sql(&output.database(), &script.replace('@', &suffix[0]));
    output
}

#[test]
fn views_newer_than_the_real_databases_show_their_rows() {
    let output = tour_with_every_row();
    let query = |query: &str| rows(&output.database(), query);
    assert_eq!(
        query("SELECT name, queue, duration, kernel_dispatch_count, stack_id FROM graph_launches"),
        json!([["Graph Execution", "Queue 0", 5, 2, 20]])
    );
    assert_eq!(
        query("SELECT device, stream_name, duration, hip_event_handle FROM hip_events"),
        json!([["Gpu", "Stream 0", 2, 77]])
    );
    let suffix = texts(&output.database(), "SELECT value FROM rocpd_metadata WHERE tag = 'uuid'");
    let streamed = "(event_id, sample_id, pmc_id, value, xcc) VALUES (8, 3, 1, 100, 6)";
    query(&format!("INSERT INTO rocpd_pmc_event{} {streamed}", suffix[0]));
    assert_eq!(
        query("SELECT counter_name, value FROM counters_collection"),
        json!([["WAVES", 5.0]])
    );
    assert_eq!(
        query("SELECT kernel_name, xcc, value, timestamp FROM spm_counters"),
        json!([["add(int*)", 6, 100.0, 12]])
    );
}

#[test]
fn busy_counts_overlapping_work_once() {
    let spans = [(100, 400), (150, 200), (300, 500), (700, 800)];
    let kernels = spans.map(|(start, end)| Event::Kernel(kernel(1, "k", start, end)));
    let copy = transfer(Direction::DeviceToHost, [GPU, CPU], 850, 1100);
    let output = database(&Trace::of(kernels.into_iter().chain([Event::Transfer(copy)])));
    assert_eq!(
        rows(&output.database(), "SELECT * FROM busy ORDER BY agent_id"),
        json!([[0, "CPU", 250, 1000, 0.25], [4, "GPU", 500, 1000, 0.5]])
    );
}

#[test]
fn top_names_ranges_by_their_text() {
    let output =
        database(&Trace::of([range("a", 0, 1000), range("b", 0, 1000), range("b", 0, 2000)]));
    assert_eq!(
        rows(&output.database(), "SELECT * FROM top"),
        json!([["b", 2, 3.0, 1.5, 75.0], ["a", 1, 1.0, 1.0, 25.0]])
    );
}

#[test]
fn views_over_two_processes_with_equal_ids_have_the_rows_of_both() {
    let mut twin = tour();
    twin.catalog.processes[0].host.name = "other".into();
    let (ours, theirs) = (database(&tour()), database(&twin));
    let views = "SELECT name FROM pragma_table_list WHERE type = 'view'";
    let views = texts(&ours.database(), views);
    let (base, derived): (Vec<_>, Vec<_>) =
        views.iter().partition(|name| name.starts_with("rocpd_"));

    let mut merged = String::new();
    for (name, output) in [("a", &ours), ("b", &theirs)] {
        merged += &format!("ATTACH '{}' AS {name};", output.database().display());
    }
    for view in base {
        merged += &format!(
            "CREATE TABLE {view} AS SELECT * FROM a.{view} UNION ALL SELECT * FROM b.{view};"
        );
    }
    merged += &[SchemaPart::DataViews, SchemaPart::SummaryViews]
        .map(|part| schema(part, "", ""))
        .concat();
    sql(&ours.file("merged.db"), &merged);
    for view in derived.iter().filter(|view| !view.starts_with("top")) {
        let count = |database: &Path| sql(database, &format!("SELECT * FROM {view}")).len();
        assert_eq!(count(&ours.file("merged.db")), 2 * count(&ours.database()), "{view}");
    }
}
