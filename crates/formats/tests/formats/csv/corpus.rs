//! Other people's CSV files, against Python's reading of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use wavetap_analysis::{Domain, Statistics};
use wavetap_formats::open;
use wavetap_harness::corpus;
use wavetap_harness::readers::csv;
use wavetap_model::*;

use super::{load, load_files};

/// For each file of events or agents: its agents, events, counter values and total duration.
fn according_to_python(corpus: &Path) -> BTreeMap<PathBuf, [u64; 4]> {
    const SCRIPT: &str = "
import csv, json, pathlib, sys
found = {}
for path in pathlib.Path(sys.argv[1]).glob('rocprof*/**/*.csv'):
    if path.name.endswith('stats.csv') or 'rocprof-v2' in path.parts:
        continue
    rows = list(csv.DictReader(path.open(newline='')))
    if 'Node_Id' in rows[0]:
        found[str(path)] = [len(rows), 0, 0, 0]
        continue
    values = sum(key == 'Counter_Value' or key.endswith(('_SIZE', '_sum')) for r in rows for key in r)
    if 'Counter_Value' in rows[0]:
        rows = list({row['Dispatch_Id']: row for row in rows}.values())
    time = lambda *keys: sum(int(row.get(key, 0)) for row in rows for key in keys)
    nanos = time('End_Timestamp', 'EndNs') - time('Start_Timestamp', 'BeginNs')
    found[str(path)] = [0, len(rows), values, nanos]
json.dump(found, sys.stdout)
";
    let output = Command::new("python3").args(["-c", SCRIPT]).arg(corpus).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn every_file_opens_with_its_true_counts() {
    let Some(corpus) = corpus() else { return };
    let files = according_to_python(&corpus);
    assert!(files.len() > 110, "{}", files.len());
    for (path, expected) in files {
        let trace = load(&[&path]);
        let (processes, events) = (&trace.catalog.processes, trace.events.concat());
        let devices = processes.iter().flat_map(|process| &process.devices);
        let found = [
            devices.filter(|device| !device.properties.is_empty()).count() as u64,
            events.len() as u64,
            processes.iter().map(|process| process.kept(Kind::Counter)).sum(),
            events.iter().map(|event| event.span().nanos()).sum(),
        ];
        assert_eq!(found, expected, "{}", path.display());
    }
}

#[test]
fn each_pass_of_counters_is_a_process() {
    let Some(corpus) = corpus() else { return };
    let trace = load(&[corpus.join("rocprofv3-csv/matmul-counters-12-passes")]);
    let processes = &trace.catalog.processes;
    assert_eq!(BTreeSet::from_iter(processes.iter().map(|process| process.pid)).len(), 12);
    assert_eq!(processes.iter().map(|process| process.kept(Kind::Counter)).sum::<u64>(), 22);
    let Event::Kernel(kernel) = &trace.events[0][0] else { panic!() };
    assert_eq!(processes[0].device(kernel.device).unwrap().name, "gfx90a");
}

#[test]
fn statistics_of_rocprof_equal_its_own() {
    let Some(corpus) = corpus() else { return };
    for run in ["matmul-trace/result", "wave2d-trace/wave2d_sync", "laplacian-counters/results"] {
        let run = corpus.join("rocprof-v1").join(run);
        let trace = load(&[run.with_extension("csv")]);
        let statistics = Statistics::of_trace(&trace, Naming::default()).unwrap();
        let ours = statistics.rows(Domain::Kernel.into()).into_iter().map(|row| {
            [
                row.name().into(),
                row.durations.count().to_string(),
                row.durations.total().to_string(),
            ]
        });
        let theirs = csv(&run.with_extension("stats.csv")).into_iter().map(|row| {
            ["Name", "Calls", "TotalDurationNs"].map(|key| row[key].as_str().unwrap().to_owned())
        });
        assert_eq!(Vec::from_iter(ours), Vec::from_iter(theirs));
    }
}

#[test]
fn statistics_and_foreign_tables_are_no_traces() {
    let Some(corpus) = corpus() else { return };
    for file in [
        "rocprofv3-reference/system-trace/tour_kernel_stats.csv",
        "rocprof-v1/matmul-trace/result.hip_stats.csv",
        "rocprof-v2/mi300x-vcopy/sysinfo.csv",
    ] {
        assert!(open(&[corpus.join(file)]).is_err(), "{file}");
    }
}

#[test]
fn omniperf_files_that_lost_their_times_keep_their_counters() {
    let Some(corpus) = corpus() else { return };
    let path = corpus.join("rocprof-v2/mi300x-vcopy/SQ_LEVEL_WAVES.csv");
    let error = open(&[path.with_file_name("timestamps.csv")]).err().unwrap().to_string();
    let cause = r#"timestamps.csv: line 2: Start_Timestamp is "8.1097E+14", which has lost"#;
    assert!(error.contains(cause), "{error}");

    let trace = load_files(&[("results.csv", fs::read_to_string(path).unwrap())]);
    let warning = "The CSV of results has no times for 3 kernels, or only rounded ones.";
    assert_eq!(trace.catalog.texts(Severity::Warning), [warning]);
    let Event::Kernel(kernel) = &trace.events[0][0] else { panic!() };
    let totals = Vec::from_iter(kernel.counter_totals().map(|(of, sum)| (of.name.as_str(), sum)));
    assert_eq!((totals.len(), totals[4]), (9, ("SQ_WAVES", Some(16384.0))));
    assert_eq!((kernel.timed, kernel.grid), (false, Some([1048576, 1, 1])));
}
