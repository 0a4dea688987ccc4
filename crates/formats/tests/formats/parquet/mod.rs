//! Parquet data sets: there and back, in other engines, and as users leave them.

mod changed;
mod drafts;
mod engines;
mod random;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use wavetap_formats::parquet::{self, Table, Tables};
use wavetap_formats::{open, rocpd};
use wavetap_harness::{cache_dir, corpus};
use wavetap_model::*;

use crate::rocpd::read::events;
use crate::trace::*;

/// A data set in a folder of its own.
pub struct Written {
    pub root: PathBuf,
    folder: TempDir,
}

impl Written {
    fn of(source: &dyn Source) -> Written {
        let folder = TempDir::new().unwrap();
        let root = folder.path().join("run.parquet");
        parquet::write(source, &root, Tables::all(), Naming::default()).unwrap();
        Written { root, folder }
    }
}

/// Runs a script that has `root`, and `sql(query)` over DuckDB's views of the tables. It prints JSON.
pub fn python(root: &Path, script: &str) -> Value {
    const START: &str = r#"
import duckdb, json, pathlib, sys
root = pathlib.Path(sys.argv[1])
def use(root):
    for table in root.glob("[a-z]*"):
        duckdb.sql(f"CREATE OR REPLACE VIEW {table.name} AS FROM '{table}/*/*.parquet'")
def sql(query):
    return duckdb.sql(query).fetchall()
def give(value):
    print(json.dumps(value))
use(root)
"#;
    let mut python = Command::new(cache_dir().join("python/bin/python"));
    let output = python.args(["-c", &[START, script].concat()]).arg(root).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap_or_default()
}

/// Every kind of event, with all that can be known of it and with little, in three processes.
fn sample() -> Trace {
    let (mut trace, more) = (crate::rocpd::sample::everything(), crate::csv::domains::everything());
    trace.catalog.processes[0].host.wall_error = Some(250_000);
    let suspect =
        UntimedKernel { name: "k(int*)".into(), launches: 2, correlation: 8, is_suspect: true };
    trace.catalog.processes[0].error = Some(GpuError {
        name: "cudaErrorAssert".into(),
        code: 710,
        is_sticky: true,
        time: Time(95),
        call: Some("cudaDeviceSynchronize".into()),
        thread: Some(Tid(PID)),
        correlation: Some(Correlation(9)),
        untimed_kernels: vec![suspect],
    });
    let names = awkward_names().into_iter().zip(1..).filter(|(name, _)| name.len() < 100);
    let names = names.map(|(name, at)| range(&name, at, 100 - at));
    let mut counted = Process { rank: Some(Rank { index: 3, size: None }), ..process(PID + 9) };
    counted.counts.insert(Kind::Counter, Count { kept: 2, lost: 0 });
    let more = more.into_iter().chain(crate::general::events());
    trace.with(counted, more).with(process(7), tour().events.remove(0).into_iter().chain(names))
}

/// All that a source says of each process, less where it is stored, with its events in one order.
fn contents(source: &dyn Source) -> Result<Vec<(String, Vec<String>)>> {
    let of = |process: &Process| {
        let mut events = Vec::new();
        source.read(process.id, Kinds::all(), &mut |batch| {
            events.extend(batch.iter().cloned().map(|event| match event {
                Event::Kernel(it) if !it.timed => {
                    Event::Kernel(Kernel { span: Span::default(), ..it })
                }
                event => event,
            }));
            Ok(())
        })?;
        let mut events = Vec::from_iter(events.iter().map(|event| format!("{event:?}")));
        events.sort();
        let (id, file, guid) = (ProcessId(0), PathBuf::new(), Some(rocpd::guid(process)));
        Ok((format!("{:?}", Process { id, file, guid, ..process.clone() }), events))
    };
    let mut all = Vec::from_iter(&source.catalog().processes);
    all.sort_by_key(|process| process.rank.map(|rank| rank.index));
    all.into_iter().map(of).collect()
}

#[track_caller]
fn assert_holds(root: &Path, original: &dyn Source) {
    let read = open(&[root]).unwrap();
    let (found, expected) = (contents(&read).unwrap(), contents(original).unwrap());
    assert_eq!(found.len(), expected.len());
    for ((process, events), (expected_process, expected_events)) in found.iter().zip(&expected) {
        assert_eq!((process, events.len()), (expected_process, expected_events.len()));
        events
            .iter()
            .zip(expected_events)
            .for_each(|(event, expected)| assert_eq!(event, expected));
    }
    assert_eq!(
        read.catalog().texts(Severity::Warning),
        original.catalog().texts(Severity::Warning)
    );
    assert_eq!(read.catalog().texts(Severity::Note), original.catalog().texts(Severity::Note));
}

/// Every file below a folder, hidden ones too, by its path from there.
fn files(root: &Path) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        match entry.path().is_dir() {
            true => all.extend(files(&entry.path()).iter().map(|rest| format!("{name}/{rest}"))),
            false => all.extend([name]),
        }
    }
    all
}

#[test]
fn everything_comes_back() {
    let written = Written::of(&sample());
    let empty = files(&written.root).into_iter().filter(|file| file.ends_with("empty.parquet"));
    assert_eq!(empty.map(|file| file.contains("operators/")).collect::<Vec<_>>(), [true]);
    assert_holds(&written.root, &sample());
    assert_holds(&Written::of(&orphans()).root, &orphans());
}

#[test]
fn details_are_left_unread_unless_they_are_asked_for() {
    let (trace, written) = (crate::rocpd::sample::everything(), Written::of(&sample()));
    let calls = |source: &dyn Source, id| events(source, ProcessId(id), Kind::Call.into());
    let brief = calls(&trace, 0).into_iter().map(|event| match event {
        Event::Call(call) => Event::Call(Call { detail: None, ..call }),
        event => event,
    });
    assert_eq!(calls(&open(&[&written.root]).unwrap(), 1), Vec::from_iter(brief));
}

#[test]
fn more_names_and_rows_than_are_held_at_once_come_back() {
    let ranges = (0..70_000).map(|at| range(&format!("step {at}"), 70_000 - at, 70_001 - at));
    let long = awkward_names().into_iter().map(|name| Event::Kernel(kernel(1, &name, 1, 2)));
    let trace = Trace::of(ranges.chain(long));
    assert_holds(&Written::of(&trace).root, &trace);
}

#[test]
fn other_tools_traces_come_back() {
    let Some(corpus) = corpus() else { return };
    for trace in [
        "rocprofv3-reference/system-trace/tour_results.db",
        "rocprofv3-reference/counters",
        "rocprofv3-reference/two-ranks",
        "rocprofv3-csv/matmul-sys-trace",
        "rocprofv3-csv/gfx1201-counters",
        "rocprofv3-csv/gfx1201-pc-sampling",
        "rocprof-v1/laplacian-counters",
        "rpd/matmul",
        "pytorch/mi300x-sglang-decode",
    ] {
        println!("{trace}");
        let trace = open(&[corpus.join(trace)]).unwrap();
        assert_holds(&Written::of(&trace).root, &trace);
    }
}

/// `v1.parquet` is [`tour`] as the first release wrote it. It is never written again.
#[test]
fn version_1_opens_whole() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/parquet/v1.parquet");
    assert_holds(root.as_ref(), &tour());
}

#[test]
fn the_manual_names_every_column() {
    let written = Written::of(&sample());
    let manual = include_str!("../../../../../docs/parquet.md");
    let columns = python(
        &written.root,
        "give(sql('SELECT table_name, column_name FROM duckdb_columns WHERE NOT internal'))",
    );
    let columns: Vec<[String; 2]> = serde_json::from_value(columns).unwrap();
    assert!(columns.len() > 200);
    for word in columns.iter().flatten() {
        assert!(manual.contains(&format!("`{word}`")), "{word}");
    }
}

#[test]
fn chosen_tables_have_the_same_ids_as_when_all_are_written() {
    let all = Written::of(&sample());
    for table in Tables::all() - Table::Counts {
        let some = all.folder.path().join("some");
        parquet::write(&sample(), &some, table.into(), Naming::default()).unwrap();
        let (some, all) = (some.join(table.name()), all.root.join(table.name()));
        assert_eq!(files(&some), files(&all));
        for file in files(&all) {
            assert!(
                fs::read(some.join(&file)).unwrap() == fs::read(all.join(&file)).unwrap(),
                "{table:?}"
            );
        }
    }
}
