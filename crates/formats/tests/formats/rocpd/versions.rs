//! Other versions and other producers' files, made by altering our own.

use serde_json::json;
use wavetap_harness::readers::{rows, sql, texts};
use wavetap_model::*;

use super::database;
use super::read::{Read, refusal};
use super::round_trip::assert_same_events;
use super::sample::everything;
use crate::trace::*;

/// A database of `trace` with no views, after `script`, in which `@` stands for the suffix.
pub fn altered(trace: &Trace, script: &str) -> Output {
    let output = database(trace);
    let path = output.database();
    let suffix = texts(&path, "SELECT value FROM rocpd_metadata WHERE tag = 'uuid'").remove(0);
    let drops =
        texts(&path, "SELECT 'DROP VIEW ' || name || ';' FROM sqlite_schema WHERE type = 'view'");
    sql(&path, &format!("BEGIN; {} {} ; COMMIT;", drops.concat(), script.replace('@', &suffix)));
    output
}

fn version(version: &str) -> String {
    format!("UPDATE rocpd_metadata@ SET value = '{version}' WHERE tag = 'schema_version';")
}

fn edited(mut trace: Trace, edit: impl Fn(&mut Event) -> bool) -> Trace {
    trace.events[0].retain_mut(edit);
    trace
}

#[test]
fn each_older_version_gives_what_it_has_room_for() {
    type Edit = fn(&mut Event) -> bool;
    let steps: [(&str, &str, Edit); 4] = [
        ("3.0.3", "DROP TABLE rocpd_hip_event@;", |event| event.kind() != Kind::Barrier),
        (
            "3.0.2",
            "DELETE FROM rocpd_sample@ WHERE id IN (SELECT sample_id FROM rocpd_pmc_event@);
             CREATE TABLE old (id INTEGER PRIMARY KEY, guid, event_id, pmc_id, value, extdata);
             INSERT INTO old SELECT id, guid, event_id, pmc_id, value, extdata
                 FROM rocpd_pmc_event@ WHERE sample_id IS NULL;
             DROP TABLE rocpd_pmc_event@;
             ALTER TABLE old RENAME TO rocpd_pmc_event@;
             ALTER TABLE rocpd_info_pmc@ DROP COLUMN spm_support;",
            |event| {
                if let Event::Kernel(kernel) = event {
                    kernel.counters.iter_mut().for_each(|v| v.instance = Instance::default());
                }
                event.kind() != Kind::Reading
            },
        ),
        (
            "3.0.1",
            "DROP TABLE rocpd_graph_launch@;
             ALTER TABLE rocpd_kernel_dispatch@ DROP COLUMN graph_exec_id;
             ALTER TABLE rocpd_kernel_dispatch@ DROP COLUMN graph_node_id;
             ALTER TABLE rocpd_memory_copy@ DROP COLUMN graph_exec_id;
             ALTER TABLE rocpd_memory_copy@ DROP COLUMN graph_node_id;",
            |event| {
                if let Event::Kernel(Kernel { node, .. }) | Event::Transfer(Transfer { node, .. }) =
                    event
                {
                    *node = None;
                }
                event.kind() != Kind::GraphLaunch
            },
        ),
        ("3", "DELETE FROM rocpd_metadata@ WHERE tag GLOB 'schema_version_*';", |_| true),
    ];
    let (mut script, mut expected) = (String::new(), everything());
    for (name, step, edit) in steps {
        script += step;
        expected = edited(expected, edit);
        let output = altered(&everything(), &(script.clone() + &version(name)));
        assert_same_events(&Read::of(&output.database()).events[0], &expected);
    }
}

#[test]
fn a_newer_version_is_read_if_it_only_adds() {
    let script = "
        ALTER TABLE rocpd_kernel_dispatch@ ADD COLUMN replay_pass;
        INSERT INTO rocpd_info_agent@ (id, nid, pid, type) VALUES (9, 0, 400, 'NIC');
        CREATE TABLE rocpd_unused@ (id);
        CREATE TABLE rocpd_wave@ AS SELECT 1;";
    let output = altered(&everything(), &(version("4.1.0") + script));
    let read = Read::of(&output.database());
    assert_same_events(&read.events[0], &everything());
    assert_eq!(read.process().devices.len(), 2);
    let path = output.database();
    let unread = format!("{} has rows in rocpd_wave, which is not read.", path.display());
    assert_eq!(read.catalog.texts(Severity::Warning)[1..], [unread]);
}

#[test]
fn a_newer_version_that_takes_away_is_refused_by_its_number() {
    for (script, lack) in [
        ("ALTER TABLE rocpd_region@ RENAME COLUMN start TO start_id", "has no column start"),
        ("ALTER TABLE rocpd_kernel_dispatch@ RENAME TO dispatch", "no table rocpd_kernel_dispatch"),
    ] {
        let cause = refusal(&altered(&tour(), &(version("4.1.0") + script)).database());
        assert!(cause.contains("schema version 4.1.0") && cause.ends_with(lack), "{cause}");
    }
}

#[test]
fn other_producers_number_rows_and_spell_categories_in_their_own_way() {
    let script = "
        PRAGMA defer_foreign_keys = ON;
        UPDATE rocpd_string@ SET string = 'rocm_' || lower(string)
            WHERE string GLOB '*_API*' AND string != 'ROCSHMEM_API'
                OR string IN ('KFD_PAGE_FAULT', 'KFD_PAGE_MIGRATE');
        UPDATE rocpd_info_process@ SET id = 1, start = NULL, end = NULL;
        UPDATE rocpd_info_thread@ SET id = id + 1000;
        UPDATE rocpd_info_agent@ SET id = id + 50";
    let script = format!("COMMIT; PRAGMA foreign_keys = ON; BEGIN; {script}");
    let read = Read::of(&altered(&everything(), &script).database());
    assert_same_events(&read.events[0], &everything());
    assert_eq!((read.process().pid, read.process().span), (PID, Span::new(10, 900)));
}

#[test]
fn other_producers_rows_are_understood() {
    let script = r#"
        INSERT INTO rocpd_string@ (id, string) VALUES (101, 'rocm_marker_api'), (102, 'my range'),
            (103, 'amd_smi'), (104, 'rocm_kfd_page_fault'), (105, 'KFD_EVENT_DROPPED_EVENTS'),
            (106, 'HIP_RUNTIME_API_EXT');
        INSERT INTO rocpd_event@ (id, category_id, extdata) VALUES (101, 101, 'not JSON'),
            (103, 103, '{}'), (104, 104, '{"kfd":{"agent_id":null,"address":"0x10"}}'),
            (105, 105, '{"kfd":[{"key":"count","value":"7"}]}'), (106, 106, '{}');
        INSERT INTO rocpd_region@ (nid, pid, tid, start, end, name_id, event_id)
        SELECT 0, 400, 400, 5, 6, 102, column1 FROM (VALUES (101), (104), (105));
        INSERT INTO rocpd_track@ (id, nid, name_id) VALUES (1, 0, 103), (2, 0, 106);
        INSERT INTO rocpd_sample@ (track_id, timestamp, event_id)
        VALUES (1, 8, 103), (1, 5, 104), (2, 9, 106);
        INSERT INTO rocpd_info_pmc@ (id, nid, pid, agent_id, name, symbol, block)
        VALUES (1, 0, 400, 4, 'power', '', NULL), (2, 0, 400, 4, 'faults', '', 'KFD');
        INSERT INTO rocpd_pmc_event@ (event_id, pmc_id, value) VALUES (103, 1, 300), (104, 2, 16)"#;
    let read = Read::of(&altered(&Trace::of([range("ours", 1, 2)]), script).database());
    let [_, Event::Marker(range), Event::Call(call), Event::Paging(fault), Event::Reading(power)] =
        &read.events[0][..]
    else {
        panic!("{:#?}", read.events)
    };
    assert_eq!(range.name.as_str(), "my range");
    assert_eq!((call.api, call.span), (Api::HipRuntime, Span::new(9, 9)));
    assert_eq!((fault.action, fault.address, fault.device), (PagingAction::Fault, Some(16), None));
    assert_eq!(
        (power.time, power.owner.device(), power.value.value),
        (Time(8), Some(GPU), Some(300.0))
    );
    assert_eq!(read.catalog.missing(), ["Process 400 lost 7 of 8 paging events."]);
}

#[test]
fn processes_that_share_tables_each_have_their_own_events() {
    let script = "
        INSERT INTO rocpd_info_process@ (id, nid, pid, environment)
        SELECT 2, nid, 500, '{\"RANK\":\"1\",\"HF_TOKEN\":\"secret\"}' FROM rocpd_info_process@;
        UPDATE rocpd_kernel_dispatch@ SET pid = 2;
        UPDATE rocpd_track@ SET pid = 2";
    let read = Read::of(&altered(&everything(), script).database());
    let [second, first] = &read.catalog.processes[..] else { panic!() };
    let kinds = |process: &Process| {
        Kinds::from_iter(process.counts.iter().filter(|(_, n)| n.kept > 0).map(|(&kind, _)| kind))
    };
    assert_eq!(kinds(second), Kind::Marker | Kind::Kernel | Kind::Counter | Kind::Reading);
    assert_eq!(kinds(first) & kinds(second), Kind::Marker);
    assert_eq!(read.events.concat().len(), everything().events[0].len());
    assert_eq!((first.pid, second.pid, &second.guid, second.devices.len()), (PID, 500, &None, 2));
    assert_eq!(second.environment, [("RANK".into(), "1".into())].into());
}

#[test]
fn a_merged_file_has_a_process_for_each_set_of_tables() {
    let output = altered(&tour(), "");
    let path = output.database();
    let tables = rows(&path, "SELECT name, sql FROM sqlite_schema WHERE name GLOB 'rocpd_*'");
    let mut script = String::from("BEGIN;");
    for (n, table) in (1..20).flat_map(|n| tables.as_array().unwrap().iter().map(move |t| (n, t))) {
        let [name, definition] = [0, 1].map(|column| table[column].as_str().unwrap());
        let copy = format!("{}_{n}", &name[..name.len() - 37]);
        script += &format!(
            "{}; INSERT INTO {copy} SELECT * FROM {name};",
            definition.replacen(name, &copy, 1)
        );
        if copy.starts_with("rocpd_info_process") {
            script += &format!("UPDATE {copy} SET pid = {n}, guid = 'set-{n}';");
        }
    }
    assert_eq!(rows(&path, &(script + "COMMIT;")), json!([]));
    let read = Read::of(&path);
    let pids = read.catalog.processes.iter().map(|process| process.pid);
    assert_eq!(Vec::from_iter(pids), Vec::from_iter([PID].into_iter().chain(1..20)));
    assert_eq!(read.catalog.processes[19].guid.as_deref(), Some("set-19"));
    assert!(read.events.iter().all(|events| events.len() == 12 && *events == read.events[0]));
}
