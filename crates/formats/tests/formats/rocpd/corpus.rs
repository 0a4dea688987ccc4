//! The databases that rocprofv3 wrote.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use wavetap_formats::{convert, open};
use wavetap_harness::corpus;
use wavetap_harness::readers::{listing, rows};
use wavetap_model::*;

use super::read::{Read, copy, totals};
use crate::trace::{Output, csv_with_stats};

const DATABASES: [&str; 8] = [
    "rocprofv3-reference/system-trace/tour_results.db",
    "rocprofv3-reference/counters/tour_results.db",
    "rocprofv3-reference/two-ranks/rank0_results.db",
    "rocprofv3-reference/two-ranks/rank1_results.db",
    "rocpd/mi300x-gemm-7.1.0/bmm_20251215_0933/banff-cyxtera-s73-1/22_results.db",
    "rocpd/mi300x-gemm-7.1.0/bmmIGLP_20251215_0933/banff-cyxtera-s73-1/14_results.db",
    "rocpd/mi300x-gemm-7.1.1/bmm_20251230_0632/7c54742d4e55/15_results.db",
    "rocpd/mi300x-gemm-7.1.1/bmm_transe_20251230_0633/7c54742d4e55/23_results.db",
];

#[test]
fn every_database_has_the_events_of_its_own_views() {
    let Some(corpus) = corpus() else { return };
    for name in DATABASES {
        let (read, copy) = (Read::of(&corpus.join(name)), copy(&corpus.join(name)));
        for (kind, from) in [
            (Kind::Marker, "regions_and_samples WHERE category GLOB 'MARKER_CORE*'"),
            (Kind::Call, "regions_and_samples WHERE category NOT GLOB 'MARKER_CORE*'"),
            (Kind::Kernel, "kernels"),
            (Kind::Transfer, "memory_copies"),
            (Kind::Allocation, "memory_allocations"),
        ] {
            assert_eq!(read.totals(kind), totals(copy.path(), from), "{kind:?} of {name}");
        }
        let count = |view| rows(copy.path(), &format!("SELECT count(*) FROM {view}"))[0][0].take();
        assert_eq!(count("counters_collection"), read.process().kept(Kind::Counter));
        let details = read.calls().filter_map(|call| call.detail.as_ref());
        let arguments: usize = details.map(|detail| detail.arguments.len()).sum();
        assert_eq!(count("region_args"), arguments);
        // A database of one rank lacks only the other.
        let unseen = |rank: Rank| format!("Of 2 ranks, these were never seen: {}.", 1 - rank.index);
        assert_eq!(read.catalog.missing(), Vec::from_iter(read.process().rank.map(unseen)));
    }
}

#[test]
fn a_process_has_its_rank_and_none_of_the_rest_of_its_environment() {
    let Some(corpus) = corpus() else { return };
    let path = corpus.join(DATABASES[3]);
    let read = Read::of(&path);
    let process = read.process();
    assert_eq!(process.rank, Some(Rank { index: 1, size: Some(2) }));
    let variables = Vec::from_iter(process.environment.keys());
    assert_eq!(
        variables,
        ["HSA_TOOLS_ROCPROFILER_V1_TOOLS", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"]
    );
    assert_eq!((&process.file, &*process.command), (&path, &["./tour".to_owned()][..]));
    let stored = rows(copy(&path).path(), "SELECT guid FROM processes");
    assert_eq!(process.guid.as_deref(), stored[0][0].as_str());
}

#[test]
fn a_call_has_its_own_arguments() {
    let Some(corpus) = corpus() else { return };
    let read = Read::of(&corpus.join(DATABASES[0]));
    let call = read.calls().find(|call| call.name.as_str() == "hipMalloc").unwrap();
    let arguments = call.detail.as_ref().unwrap().arguments.iter();
    let shown = arguments.map(|a| format!("{} {} = {}", a.type_name, a.name, a.value));
    assert_eq!(
        Vec::from_iter(shown),
        ["void** ptr = 0x7ffe88ff3c60", "unsigned long size = 4194304"]
    );
}

fn sorted_lines(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap_or_else(|_| panic!("no {}", path.display()));
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    lines[1..].sort();
    lines
}

#[test]
fn reference_databases_convert_to_the_files_beside_them() {
    let Some(corpus) = corpus() else { return };
    for (name, files) in [(DATABASES[0], 14), (DATABASES[1], 4)] {
        let (path, output) = (corpus.join(name), Output(TempDir::new().unwrap()));
        convert(&open(&[&path]).unwrap(), &output.aim(csv_with_stats())).unwrap();
        let names = listing(path.parent().unwrap());
        let suffixes = names.iter().filter_map(|name| name.strip_prefix("tour_"));
        let suffixes = Vec::from_iter(suffixes.filter(|suffix| suffix.ends_with(".csv")));
        assert_eq!(suffixes.len(), files);
        for suffix in suffixes {
            let theirs = sorted_lines(&path.with_file_name(format!("tour_{suffix}")));
            let ours = sorted_lines(&output.file(suffix));
            assert_eq!(ours.len(), theirs.len(), "{suffix}");
            ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
        }
    }
}
