//! A rank that is missing or damaged is named, and the rest are used.

use std::fs;

use wavetap_harness::readers::{listing, sql, texts};

use super::*;

const JOB: Job = Job { ranks: 4, steps: 2 };
const OF_A_RANK: u64 = JOB.steps * LAUNCHES;

const COMMANDS: [&str; 8] = [
    "summary",
    "analyze",
    "summary --start 10%",
    "convert -f csv json rocpd -d out",
    "convert -f pftrace otf2 -d out",
    "convert -f parquet -d out",
    "rocpd2summary --start 10% -i",
    "rocpd2csv -i",
];

/// Makes a database that opens, and fails when its kernels are read.
fn spoil(folder: &Folder, rank: u32) {
    let database = folder.join(format!("db/rank{rank}_results.db"));
    let table = "SELECT name FROM sqlite_schema WHERE name LIKE 'rocpd_kernel_dispatch_%' \
        AND type = 'table'";
    let table = only(texts(&database, table));
    sql(&database, &format!("UPDATE {table} SET start = 'soon' WHERE id = 150"));
}

#[track_caller]
fn assert_refused_as_a_check(folder: &Folder, trace: &str) {
    let diff = format!("diff {trace} {trace} --fail-above 5%");
    assert_fails(&mut folder.wavetap(&diff), 2, "ranks are missing or damaged");
    assert_says(&stderr(&succeed(folder.wavetap(&diff).arg("--partial"))), "warning: ");
}

#[test]
fn missing_and_unreadable_ranks_are_named_by_every_command() {
    let folder = folder_of(&JOB);
    fs::remove_file(folder.join("db/rank1_results.db")).unwrap();
    fs::write(folder.join("db/rank3_results.db"), b"\x1f\x8b, and no more of gzip").unwrap();
    for command in COMMANDS.into_iter().chain(["counters"]) {
        let said = stderr(&succeed(&mut folder.wavetap(&format!("{command} db"))));
        assert_says(&said, "Of 4 ranks, these were never seen: 1, 3.");
        assert_says(&said, "A file was left out. db/rank3_results.db: ");
    }
    assert_eq!(folder.json("info db")["missing"], folder.json("analyze db")["missing"]);
    assert_eq!(totals(&folder, "db", "kernels")[0], 2 * OF_A_RANK);
    assert_eq!(query(&folder, "db", "SELECT count(*) FROM kernels")[0][0], 2 * OF_A_RANK);
    assert_says(&fs::read_to_string(folder.join("out/db_rank0_missing.txt")).unwrap(), "1, 3");
    let mut over = folder.wavetap("convert db/rank[03]* -f rocpd -o db/rank3");
    assert_fails(&mut over, 2, "rank3_results.db: this is an input");
    assert_refused_as_a_check(&folder, "db");
}

#[test]
fn a_rank_that_fails_as_it_is_read_is_left_out_whole() {
    let folder = folder_of(&JOB);
    spoil(&folder, 2);
    for command in COMMANDS {
        let said = stderr(&succeed(&mut folder.wavetap(&format!("{command} db"))));
        let sentence = "Rank 2 (process 4711) was left out. db/rank2_results.db: ";
        assert_eq!(said.matches(sentence).count(), 1, "{command}: {said}");
    }
    assert_eq!(totals(&folder, "db", "kernels")[0], 3 * OF_A_RANK);
    assert_eq!(totals(&folder, "db", "runtime_calls")[0], 6 * OF_A_RANK);
    let written = listing(&folder.join("out"));
    assert!(!written.iter().any(|name| name.contains("rank2") || name.starts_with('.')));
    assert_refused_as_a_check(&folder, "db");

    [0, 1, 3].into_iter().for_each(|rank| spoil(&folder, rank));
    for command in COMMANDS {
        let status = if command.starts_with("rocpd") { 1 } else { 2 };
        assert_fails(&mut folder.wavetap(&format!("{command} db")), status, "_results.db: ");
    }
}

#[test]
fn a_capture_that_is_damaged_is_no_ground_for_a_pass() {
    let folder = folder_of(&JOB);
    let file = folder.join(CAPTURE).join("2.chunks");
    let mut bytes = fs::read(&file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&file, bytes).unwrap();
    assert_refused_as_a_check(&folder, CAPTURE);
    fs::write(&file, [7; 500]).unwrap();
    assert_eq!(totals(&folder, CAPTURE, "kernels")[0], 3 * OF_A_RANK);
    assert_fails(&mut folder.wavetap("summary run.wavetap/2.chunks"), 2, "no process is left");
}

#[test]
fn ranks_in_separate_captures_make_one_job() {
    let folder = folder_of(&JOB);
    fs::create_dir(folder.join("rest.wavetap")).unwrap();
    fs::rename(folder.join("run.wavetap/3.chunks"), folder.join("rest.wavetap/3.chunks")).unwrap();
    assert_eq!(folder.json("info run.wavetap rest.wavetap")["missing"], serde_json::json!([]));
}
