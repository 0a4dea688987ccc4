//! rocprof's databases.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use tempfile::NamedTempFile;
use wavetap_analysis::{Domain, Statistics};
use wavetap_harness::corpus;
use wavetap_harness::readers::{csv, sql};
use wavetap_model::*;

use crate::rocpd::read::{Read, copy, made, refusal, totals};

const RUNS: [(&str, &[&str]); 3] = [
    ("matmul-trace/result", &["stats", "hip_stats", "hsa_stats", "copy_stats"]),
    ("wave2d-trace/wave2d_sync", &["stats", "hip_stats", "hsa_stats", "copy_stats"]),
    ("laplacian-counters/results", &["stats"]),
];

/// A copy of a run's database, with an empty table for each that it lacks.
fn database(corpus: &Path, run: &str) -> NamedTempFile {
    let file = copy(&corpus.join(format!("rocprof-v1/{run}.db")));
    let create = |name| format!("CREATE TABLE IF NOT EXISTS {name} (BeginNs, EndNs, Name);");
    sql(file.path(), &["HIP", "HSA", "COPY"].map(create).concat());
    file
}

#[test]
fn every_database_has_the_events_of_its_tables() {
    let Some(corpus) = corpus() else { return };
    for (run, _) in RUNS {
        let file = database(&corpus, run);
        let read = Read::of(file.path());
        let times = |table| format!("SELECT BeginNs AS start, EndNs AS end FROM {table}");
        for (kind, rows) in [
            (Kind::Call, format!("{} UNION ALL {}", times("HIP"), times("HSA"))),
            (Kind::Kernel, times("KERN")),
            (Kind::Transfer, times("COPY")),
        ] {
            assert_eq!(read.totals(kind), totals(file.path(), &format!("({rows})")), "{run}");
        }
        let ids: HashSet<_> = read.calls().map(|call| call.correlation).collect();
        assert_eq!(ids.len() as u64, read.process().kept(Kind::Call), "ids clash in {run}");
    }
}

#[test]
fn statistics_agree_with_the_files_beside_each_database() {
    let Some(corpus) = corpus() else { return };
    for (run, files) in RUNS {
        let file = database(&corpus, run);
        let trace = wavetap_formats::open(&[file.path()]).unwrap();
        let statistics = Statistics::of_trace(&trace, Spelling::Mangled.into()).unwrap();
        let domains = [Domain::Kernel, Domain::Runtime, Domain::Driver, Domain::Transfer];
        for (file, domain) in files.iter().zip(domains) {
            let ours = statistics.rows(domain.into()).into_iter().map(|row| {
                let name = if domain == Domain::Transfer { "async-copy" } else { row.name() };
                format!("{name} {} {}", row.durations.count(), row.durations.total())
            });
            let theirs = csv(&corpus.join(format!("rocprof-v1/{run}.{file}.csv")));
            let theirs = theirs.iter().map(|row| {
                ["Name", "Calls", "TotalDurationNs"].map(|key| row[key].as_str().unwrap()).join(" ")
            });
            assert_eq!(BTreeSet::from_iter(ours), BTreeSet::from_iter(theirs), "{run}.{file}");
        }
    }
}

#[test]
fn rows_keep_their_details() {
    let Some(corpus) = corpus() else { return };
    let read = Read::of(&corpus.join("rocprof-v1/wave2d-trace/wave2d_sync.db"));
    assert_eq!(read.process().pid, 873552);
    let kernel = read.kernels().find(|kernel| kernel.dispatch == 4).unwrap();
    assert_eq!(kernel.symbol.truncated.as_str(), "wave2d_4o");
    assert!(kernel.symbol.demangled.ends_with("unsigned long, float)"));
    assert_eq!((kernel.grid, kernel.symbol.code.vector_registers), (Some([65536, 1, 1]), Some(24)));
    assert_eq!(read.process().device(kernel.device).unwrap().kind, DeviceKind::Gpu);
    let call =
        read.calls().find(|call| Some(call.correlation) == kernel.origin.correlation).unwrap();
    assert_eq!((call.name.as_str(), call.span.start), ("hsa_dispatch", Time(255850423764731)));

    let copy = read.transfers().next().unwrap();
    assert_eq!((copy.bytes, copy.to.address), (Some(262144), Some(0x788abc600000)));
    let call = read.calls().find(|call| Some(call.correlation) == copy.origin.correlation).unwrap();
    assert_eq!((call.api, call.name.as_str()), (Api::HsaAmd, "hsa_amd_memory_async_copy"));
    let launch = read.calls().find(|call| call.name.as_str() == "hipLaunchKernel").unwrap();
    let names = launch.detail.as_ref().unwrap().arguments.iter().map(|a| a.name.as_str());
    let expected = "kernel function_address numBlocks dimBlocks args sharedMemBytes stream";
    assert_eq!(Vec::from_iter(names).join(" "), expected);

    let older = Read::of(&corpus.join("rocprof-v1/matmul-trace/result.db"));
    assert!(
        older.transfers().all(|copy| copy.origin.correlation.is_none() && copy.bytes.is_none())
    );
}

const HIP_TRACE: &str = r#"
    CREATE TABLE HIP (BeginNs, EndNs, pid, tid, Name, args, "Index", Data, __section);
    INSERT INTO HIP VALUES (1, 2, 7, 8, 'hipLaunchKernel', '', 1, '', 2),
        (1, 2, 9, 9, 'hipInit', '', 1, '', 2);
    CREATE TABLE OPS (BeginNs, EndNs, "dev-id", "queue-id", Name, pid, tid, "roctx-range",
        "stream-id", "Index", Data, __section);
    INSERT INTO OPS VALUES (10, 20, 2, 0, '"CopyKernel(int)"', 7, 8, 'step', 3, 1, '', 8),
        (20, 21, 2, 0, '"<barrier packet>"', 7, 8, '', 3, 2, '', 520);
    CREATE TABLE COPY AS SELECT * FROM OPS WHERE 0;
    INSERT INTO COPY VALUES (30, 40, 2, 0, 'CopyDeviceToHost', 7, 8, '', 3, 3, '4096', 1);
    CREATE TABLE rocTX (BeginNs, EndNs, pid, tid, Name, "Index", __section);
    INSERT INTO rocTX VALUES (0, 50, 7, 8, '"step"', 0, 0), (5, 6, 7, 8, 'tick', 1, 0);"#;

#[test]
fn a_hip_trace_has_kernels_copies_barriers_and_markers_for_each_process() {
    let read = Read::of(made(HIP_TRACE).path());
    let pids = read.catalog.processes.iter().map(|process| process.pid);
    assert_eq!((Vec::from_iter(pids), read.events[1].len()), (vec![7, 9], 1));
    let kernel = read.kernels().next().unwrap();
    assert_eq!(
        (&*kernel.symbol.demangled, kernel.range.as_deref()),
        ("CopyKernel(int)", Some("step"))
    );
    assert_eq!(
        (kernel.origin.correlation, kernel.stream),
        (Some(Correlation(1)), Some(StreamId(3)))
    );
    let copy = read.transfers().next().unwrap();
    assert_eq!((copy.direction, copy.bytes), (Direction::DeviceToHost, Some(4096)));
    assert_eq!((copy.from.device, copy.to.device), (DeviceId(2), DeviceId(0)));
    assert_eq!(read.totals(Kind::Barrier), [1, 1]);
    let markers =
        read.markers().map(|m| (m.name.as_str(), m.shape, m.span.nanos(), m.correlation.0));
    let expected = [("step", MarkerShape::ThreadRange, 50, 2), ("tick", MarkerShape::Mark, 0, 3)];
    assert_eq!(Vec::from_iter(markers), expected);
}

#[test]
fn a_kernel_in_two_tables_counts_once_and_has_its_counters() {
    let kernels = r#"
        CREATE TABLE A ("Index", KernelName, "gpu-id", pid, SQ_WAVES, "TCC_HIT[0]");
        INSERT INTO A VALUES (0, '"CopyKernel(int)"', 2, 7, 64, 'None')"#;
    let read = Read::of(made(&[HIP_TRACE, kernels].concat()).path());
    let [kernel] = Vec::from_iter(read.kernels())[..] else { panic!("{:?}", read.events) };
    let values = kernel.counter_totals().map(|(counter, value)| (counter.name.as_str(), value));
    assert_eq!(Vec::from_iter(values), [("SQ_WAVES", Some(64.0)), ("TCC_HIT[0]", None)]);
    assert!(!kernel.timed);
}

#[test]
fn the_oldest_tables_have_no_real_pids() {
    let drop = |table| format!("ALTER TABLE {table} DROP COLUMN __section;");
    let read = Read::of(made(&[HIP_TRACE, &drop("HIP"), &drop("OPS")].concat()).path());
    assert_eq!((read.process().pid, read.events[0].len()), (0, 7));
}

#[test]
fn another_program_s_table_of_the_same_name_is_refused() {
    let cause = refusal(made("CREATE TABLE A (x)").path());
    assert_eq!(cause, "cannot read this rocprof database: A has no column KernelName");
}
