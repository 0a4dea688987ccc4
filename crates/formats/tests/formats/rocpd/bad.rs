//! Files that are damaged, busy or hostile, and the promise that no input is changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use rusqlite::Connection;
use wavetap_formats::input::Sqlite;
use wavetap_harness::readers::{listing, sql};
use wavetap_model::{Kind, Kinds, Source};

use super::database;
use super::read::{Read, refusal};
use super::sample::everything;
use super::versions::altered;
use crate::trace::*;

fn assert_refused(path: &Path, expected: &str) {
    let cause = refusal(path);
    assert!(cause.contains(expected), "{cause}");
}

fn contents(output: &Output) -> BTreeMap<String, Vec<u8>> {
    let read = |name: String| (name.clone(), fs::read(output.0.path().join(name)).unwrap());
    listing(output.0.path()).into_iter().map(read).collect()
}

/// A copy of the files that a writer has made so far, as if it had been killed.
fn abandoned(script: &str) -> Output {
    let (output, copy) = (altered(&tour(), ""), Output(tempfile::tempdir().unwrap()));
    let writer = Connection::open(output.database()).unwrap();
    let sql = "SELECT name FROM sqlite_schema WHERE name GLOB 'rocpd_memory_copy*'";
    let copies: String = writer.query_row(sql, [], |row| row.get(0)).unwrap();
    writer.execute_batch(&script.replace("COPIES", &copies)).unwrap();
    for (name, bytes) in contents(&output) {
        fs::write(copy.0.path().join(name), bytes).unwrap();
    }
    copy
}

#[test]
fn a_database_in_wal_mode_is_read_with_no_file_made_beside_it() {
    let output = database(&tour());
    sql(&output.database(), "PRAGMA journal_mode = WAL");
    let before = contents(&output);
    assert_eq!(Read::of(&output.database()).process().kept(Kind::Transfer), 2);
    assert!(before.len() == 1 && contents(&output) == before);
}

#[test]
fn what_a_killed_writer_left_in_its_wal_is_read_and_left_there() {
    let output = abandoned("PRAGMA journal_mode = WAL; DELETE FROM COPIES WHERE id = 1");
    let before = contents(&output);
    assert_eq!(Read::of(&output.database()).process().kept(Kind::Transfer), 1);
    assert!(before.len() == 3 && contents(&output) == before);
    fs::remove_file(output.file("results.db-shm")).unwrap();
    assert_refused(&output.database(), "-wal file");
    sql(&output.database(), "PRAGMA quick_check");
    assert_eq!(Read::of(&output.database()).process().kept(Kind::Transfer), 1);
}

#[test]
fn an_interrupted_write_is_not_rolled_back() {
    let fill = "CREATE TABLE filler AS SELECT zeroblob(1000000)";
    let output = abandoned(&format!("PRAGMA cache_size = 1; BEGIN; DELETE FROM COPIES; {fill}"));
    let before = contents(&output);
    assert_refused(&output.database(), "interrupted");
    assert!(before.len() == 2 && contents(&output) == before);
    sql(&output.database(), "PRAGMA quick_check");
    assert_eq!(Read::of(&output.database()).process().kept(Kind::Transfer), 2);
}

#[test]
fn a_locked_database_is_said_to_be_so() {
    let output = database(&tour());
    let writer = Connection::open(output.database()).unwrap();
    writer.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert_refused(&output.database(), "locked");
}

#[test]
fn a_truncated_or_foreign_file_is_said_to_be_so() {
    let output = database(&tour());
    let (path, whole) = (output.database(), fs::read(output.database()).unwrap());
    for length in [16, 99, 100, whole.len() / 2, whole.len() - 1] {
        fs::write(&path, &whole[..length]).unwrap();
        assert_refused(&path, &format!("truncated: it has {length} bytes"));
    }
    fs::write(&path, [&whole[..100], &vec![0xff; whole.len()]].concat()).unwrap();
    assert_refused(&path, "damaged");
    for (content, cause) in [("", "the file is empty"), ("text", "not a SQLite database")] {
        fs::write(&path, content).unwrap();
        assert_eq!(Sqlite::open(&path).unwrap_err().cause.to_string(), cause);
    }
}

#[test]
fn a_name_that_means_something_in_a_uri_is_only_a_name() {
    let output = database(&tour());
    let path = output.file("it's 100% ?mode=rwc#.db");
    fs::rename(output.database(), &path).unwrap();
    assert_eq!(Read::of(&path).process().kept(Kind::Kernel), 1);
}

#[test]
fn a_hostile_or_senseless_schema_is_refused() {
    let endless = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id FROM n)";
    let many = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 10000)";
    for (script, cause) in [
        (
            format!(
                "DROP TABLE rocpd_string@;
                 CREATE VIEW rocpd_string@ AS {endless} SELECT id, '' AS string FROM n"
            ),
            "no table rocpd_string",
        ),
        (
            "DROP TABLE rocpd_string@;
             CREATE TABLE rocpd_string@ (id, string AS (printf('%.*c', 999999999, 'x')))"
                .into(),
            "no column string",
        ),
        (
            format!(
                "DROP TABLE rocpd_sample@; DROP TABLE rocpd_track@;
                 CREATE TABLE rocpd_track@ AS {many} SELECT 1 AS id FROM n;
                 CREATE TABLE rocpd_sample@ AS {many}
                 SELECT id, 1 AS track_id, 1 AS timestamp, 1 AS event_id FROM n"
            ),
            "not unique",
        ),
        ("UPDATE rocpd_region@ SET start = 'soon'".into(), "time is no number"),
        ("DELETE FROM rocpd_info_process@".into(), "names no process"),
    ] {
        assert_refused(&altered(&tour(), &script).database(), cause);
    }
}

#[test]
fn rows_that_point_to_nothing_are_still_events() {
    let tables =
        ["string", "event", "info_kernel_symbol", "info_agent", "info_thread", "info_node"];
    let script = tables.map(|table| format!("DELETE FROM rocpd_{table}@;")).concat();
    let read = Read::of(&altered(&tour(), &script).database());
    assert_eq!(read.events[0].len(), 12);
    assert_eq!(read.kernels().next().unwrap().symbol.demangled.as_str(), "<unknown kernel>");
}

#[test]
fn scribbling_on_a_database_gives_events_or_an_error_that_names_it() {
    let output = altered(&everything(), "COMMIT; PRAGMA page_size = 512; VACUUM; BEGIN");
    let (path, whole) = (output.database(), fs::read(output.database()).unwrap());
    proptest!(crate::seeded(100), |(scribbles in vec((16..whole.len(), any::<u8>()), 1..8))| {
        let mut bytes = whole.clone();
        scribbles.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        fs::write(&path, bytes).unwrap();
        let read = wavetap_formats::open(&[&path]).and_then(|trace| {
            let mut processes = trace.catalog().processes.iter();
            processes.try_for_each(|process| trace.read(process.id, Kinds::all(), &mut |_| Ok(())))
        });
        prop_assert!(read.err().is_none_or(|error| error.path == path));
    });
}
