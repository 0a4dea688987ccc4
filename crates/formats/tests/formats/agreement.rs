//! Every format gives the same counts and total durations, each to a reader that is not ours.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use wavetap_analysis::{Domain, Statistics};
use wavetap_formats::{Format, Formats, Layout, Options, convert};
use wavetap_harness::{corpus, readers};
use wavetap_model::{Naming, Source};

use crate::otf2::print::Listing;
use crate::perfetto::readers::Timeline;
use crate::trace::{Output, tour};

/// What timelines and JSON call each domain, and the stem of its CSV file.
const DOMAINS: [(Domain, &str, &str); 4] = [
    (Domain::Kernel, "kernel_dispatch", "kernel"),
    (Domain::Transfer, "memory_copy", "memory_copy"),
    (Domain::Runtime, "hip_api", "hip_api"),
    (Domain::Driver, "hsa_api", "hsa_api"),
];

/// The count and the total duration, by the name of the domain.
type Totals = BTreeMap<String, [u64; 2]>;

fn totals(events: impl IntoIterator<Item = (String, u64)>) -> Totals {
    let mut totals = Totals::new();
    for (domain, nanos) in events {
        if DOMAINS.iter().any(|&(_, name, _)| name == domain) {
            let [count, total] = totals.entry(domain).or_default();
            (*count, *total) = (*count + 1, *total + nanos);
        }
    }
    totals
}

fn of_pairs(pairs: Value) -> Totals {
    totals(serde_json::from_value::<Vec<(String, u64)>>(pairs).unwrap())
}

fn of_csv(output: &Output) -> Totals {
    let rows = |&(_, name, stem): &(Domain, &'static str, &str)| {
        let file = output.file(&format!("{stem}_trace.csv"));
        let rows = if file.exists() { readers::csv(&file) } else { Vec::new() };
        rows.into_iter().map(move |row| {
            let time = |column: &str| row[column].as_str().unwrap().parse::<u64>().unwrap();
            (name.into(), time("End_Timestamp") - time("Start_Timestamp"))
        })
    };
    totals(DOMAINS.iter().flat_map(rows))
}

fn of_json(output: &Output) -> Totals {
    const SCRIPT: &str = "
import json, sys
records = json.load(open(sys.argv[1]))['rocprofiler-sdk-tool'][0]['buffer_records']
print(json.dumps([[key, record['end_timestamp'] - record['start_timestamp']]
    for key in sys.argv[2:] for record in records[key]]))
";
    let mut python = Command::new("python3");
    python.args(["-c", SCRIPT]).arg(output.file("results.json")).args(DOMAINS.map(|each| each.1));
    of_pairs(serde_json::from_slice(&python.output().unwrap().stdout).unwrap())
}

fn of_rocpd(output: &Output) -> Totals {
    let query = "SELECT 'kernel_dispatch' AS domain, duration FROM kernels
        UNION ALL SELECT 'memory_copy', duration FROM memory_copies
        UNION ALL SELECT lower(substr(category, 1, 4)) || 'api', duration FROM regions";
    of_pairs(readers::rows(&output.database(), query))
}

fn check(trace: &dyn Source) {
    let statistics = Statistics::of_trace(trace, Naming::default()).unwrap();
    let pooled = DOMAINS.map(|(domain, name, _)| (name, statistics.pooled(domain.into())));
    let expected: Totals = pooled
        .into_iter()
        .filter(|(_, all)| all.count() > 0)
        .map(|(name, all)| (name.into(), [all.count(), all.total() as u64]))
        .collect();
    assert!(expected.len() >= 2);

    let output = Output(TempDir::new().unwrap());
    let options = Options { formats: Formats::all(), layout: Layout::Native, ..Options::default() };
    convert(trace, &output.aim(options)).unwrap();
    let slices = Timeline::read(&output.file("results.pftrace")).slices.into_iter();
    let visits = Listing::read(&output.file("results.otf2")).visits.into_iter();
    for (format, found) in [
        (Format::Csv, of_csv(&output)),
        (Format::Json, of_json(&output)),
        (Format::Rocpd, of_rocpd(&output)),
        (Format::Perfetto, totals(slices.map(|slice| (slice.category, slice.end - slice.start)))),
        (Format::Otf2, totals(visits.map(|visit| (visit.category, visit.end - visit.start)))),
    ] {
        assert_eq!(found, expected, "{format:?}");
    }
}

#[test]
fn on_one_of_everything() {
    check(&tour());
}

#[test]
fn on_other_tools_traces() {
    let Some(corpus) = corpus() else { return };
    for trace in [
        "rocprofv3-reference/system-trace/tour_results.db",
        "rocprofv3-csv/matmul-sys-trace",
        "rocprof-v1/matmul-trace",
        "rpd/matmul",
        "pytorch/mi300x-sglang-decode",
    ] {
        println!("{trace}");
        check(&wavetap_formats::open(&[corpus.join(trace)]).unwrap());
    }
}
