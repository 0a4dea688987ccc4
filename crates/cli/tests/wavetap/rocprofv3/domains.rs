//! Each domain that has a flag of its own, through that flag into every format.

use wavetap_harness::nvidia::with_openmp;
use wavetap_harness::{cache_dir, testing_dir};

use super::*;
use crate::libraries::{decoder, kokkos, launcher, workload};

/// A flag; the name of its CSV file; its key in JSON; and a name, with how often the program has it.
type Domain = (&'static str, &'static str, &'static str, (&'static str, usize));

const KEYS: [&str; 3] = ["start", "start_timestamp", "timestamp"];

fn starts_of<'a>(records: impl IntoIterator<Item = &'a Value>) -> Vec<u64> {
    let start = |record: &Value| KEYS.iter().find_map(|&key| record[key].as_u64()).unwrap();
    sorted(records.into_iter().map(start))
}

fn assert_in_every_format(program: &Path, arguments: &[&str], domains: &[Domain]) {
    for &(flag, file, key, (name, count)) in domains {
        let (folder, sim) = (Folder::new(), Sim::new().paging_kernel(1, 0));
        let flags = format!("rocprofv3 {flag} --stats -f csv json rocpd pftrace otf2 -o a --");
        succeed(sim.apply(folder.wavetap(&flags).arg(program).args(arguments)));

        let (trace, stats) = (format!("a_{file}_trace.csv"), format!("a_{file}_stats.csv"));
        let traces = listing(folder.path()).into_iter().filter(|it| it.ends_with("_trace.csv"));
        assert_eq!(only(traces), trace);
        let row =
            only(readers::csv(&folder.join(stats)).into_iter().filter(|it| it["Name"] == name));
        assert_eq!(row["Calls"], count.to_string(), "{flag}");
        let starts = column(&folder, &trace, "Start_Timestamp");
        let starts: Vec<u64> = sorted(starts.iter().map(|start| start.parse().unwrap()));

        let json: Value =
            serde_json::from_slice(&fs::read(folder.join("a_results.json")).unwrap()).unwrap();
        let records = &json["rocprofiler-sdk-tool"][0]["buffer_records"][key];
        assert_eq!(starts_of(records.as_array().unwrap()), starts, "{flag}");

        let query = "SELECT start FROM regions_and_samples UNION ALL SELECT start FROM \
            rocpd_memory_allocate UNION ALL SELECT start FROM rocpd_graph_launch";
        let rows = readers::sql(&folder.join("a_results.db"), query);
        assert_eq!(starts_of(Value::from(rows).as_array().unwrap()), starts, "{flag}");

        let mut python = folder.command(cache_dir().join("python/bin/python"));
        python.arg(testing_dir().join("perfetto/read.py")).arg("a_results.pftrace");
        let timeline: Value = serde_json::from_slice(&succeed(&mut python).stdout).unwrap();
        let slices = timeline["slices"].as_array().unwrap().iter();
        assert_eq!(starts_of(slices.filter(|it| it["category"] != "wavetap")), starts, "{flag}");

        let otf2 =
            stdout(&succeed(folder.command("otf2-print").args(["-Werror", "a_results.otf2"])));
        let entries = otf2.lines().filter(|line| line.starts_with("ENTER"));
        let times =
            entries.map(|line| line.split_whitespace().nth(2).unwrap().parse::<u64>().unwrap());
        let marks =
            readers::sql(&folder.join("a_results.db"), "SELECT timestamp AS start FROM samples");
        let marks = starts_of(Value::from(marks).as_array().unwrap());
        let marks = marks.into_iter().filter(|_| flag == "--kokkos-trace");
        assert_eq!(sorted(times.chain(marks)), starts, "{flag}");
    }
}

#[test]
fn libraries_reach_every_format() {
    let rccl = ("--rccl-trace", "rccl_api", "rccl_api", ("ncclAllReduce", 2));
    assert_in_every_format(&launcher(), &[], &[rccl]);
    let decoders = [
        ("--rocdecode-trace", "rocdecode_api", "rocdecode_api", ("rocDecDecodeFrame", 1)),
        ("--rocjpeg-trace", "rocjpeg_api", "rocjpeg_api", ("rocJpegDecodeBatched", 1)),
    ];
    assert_in_every_format(&decoder(), &[], &decoders);
    let ranges = ("--kokkos-trace", "marker_api", "marker_api", ("fill", 1));
    assert_in_every_format(&kokkos(), &[], &[ranges]);
    let openmp = ("--ompt-trace", "ompt", "ompt", ("omp_task_create", 3));
    assert_in_every_format(&with_openmp(workload("openmp.c")).program(), &[], &[openmp]);
}

#[test]
fn the_runtimes_rarer_records_reach_every_format() {
    let program = |name| Stack::current().program(name);
    let graphs = [
        ("--hip-graph-trace", "graph_launch", "hip_graph", ("Graph Execution", 4)),
        ("--hip-compiler-trace", "hip_api", "hip_api", ("__hipPushCallConfiguration", 6)),
    ];
    assert_in_every_format(&program("graphs"), &["2"], &graphs);
    let scratch =
        ("--scratch-memory-trace", "scratch_memory", "scratch_memory", ("SCRATCH_MEMORY_ALLOC", 3));
    assert_in_every_format(&program("scratch"), &[], &[scratch]);
    let hsa = [
        ("--hsa-amd-trace", "hsa_amd_signal_create"),
        ("--hsa-image-trace", "hsa_ext_image_get_capability"),
        ("--hsa-finalizer-trace", "hsa_ext_program_finalize"),
    ];
    let hsa = hsa.map(|(flag, name)| (flag, "hsa_api", "hsa_api", (name, 1)));
    assert_in_every_format(&Stack::current().hsa_program("hsa_calls"), &[], &hsa);
}

#[test]
fn paging_reaches_every_format() {
    let paging = [
        ("--kfd-trace", "KFD_EVENT_UNMAP_FROM_GPU"),
        ("--kfd-page-migration-trace", "KFD_PAGE_MIGRATE"),
        ("--kfd-page-mapping-trace", "KFD_PAGE_FAULT"),
        ("--kfd-queue-trace", "KFD_QUEUE"),
    ];
    let paging = paging.map(|(flag, name)| (flag, "kfd", "kfd", (name, 2)));
    assert_in_every_format(&Stack::current().program("storm"), &["2"], &paging);
}
