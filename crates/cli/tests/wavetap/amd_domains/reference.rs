//! A system trace, held to the files that rocprofv3 wrote for a program like ours.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use wavetap_harness::amd::{Log, Roctx, Stack};
use wavetap_harness::{Build, readers};

use crate::amd::Offer;
use crate::support::*;

const FLAGS: &str = "--sys-trace --stats -S -D --summary-output-file summary -f csv json rocpd";

/// Ours, and rocprofv3's.
struct Folders([PathBuf; 2]);

impl Folders {
    fn read<T>(&self, suffix: &str, read: impl Fn(&Path) -> T) -> [T; 2] {
        self.0.each_ref().map(|folder| read(&folder.join(format!("tour_{suffix}"))))
    }
}

fn column(path: &Path, name: &str) -> Vec<String> {
    readers::csv(path).iter().map(|row| row[name].as_str().unwrap().to_owned()).collect()
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn a_system_trace_has_the_references_files_and_true_rows() {
    let Some(corpus) = wavetap_harness::corpus() else { return };
    let program = Roctx::Sdk.link(Stack::current().hip(Build::new("workloads/hip/system.hip")));
    let (folder, sim) = (Folder::new(), Offer::Register.sim());
    let mut command = folder.wavetap(&format!("rocprofv3 {FLAGS} -d out -o tour --"));
    succeed(sim.apply(command.arg(program.program())));
    let folders = Folders([folder.join("out"), corpus.join("rocprofv3-reference/system-trace")]);
    assert_same_files_and_domains(&folders);
    assert_same_json_layout(&folders);
    assert_same_parameters(&folders);
    assert_true_rows(&folders.0[0], &sim.log());
}

fn assert_same_files_and_domains(folders: &Folders) {
    let [ours, theirs] = folders.0.each_ref().map(|folder| readers::listing(folder));
    assert_eq!(ours, theirs);
    for suffix in ours.iter().filter(|name| name.ends_with(".csv")).map(|name| &name[5..]) {
        let [ours, theirs] = folders.read(suffix, text);
        assert_eq!(ours.lines().next(), theirs.lines().next(), "{suffix}");
    }
    for (suffix, name) in [
        ("domain_stats.csv", "Name"),
        ("hip_api_trace.csv", "Domain"),
        ("hsa_api_trace.csv", "Domain"),
        ("marker_api_trace.csv", "Domain"),
    ] {
        let [mut ours, theirs] =
            folders.read(suffix, |path| BTreeSet::from_iter(column(path, name)));
        // The reference's runtime was not made to offer the table of the compiler's calls.
        ours.remove("HIP_COMPILER_API_EXT");
        assert_eq!(ours, theirs);
    }
    let [ours, theirs] = folders.read("summary.txt", text);
    let is_title = |line: &&str| line.contains("SUMMARY:");
    assert!(ours.lines().filter(is_title).eq(theirs.lines().filter(is_title)), "{ours}");
}

/// The paths of all the keys, with one for all the items of a list.
fn keys(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    found.insert(path.into());
    match value {
        Value::Array(items) => items.iter().for_each(|item| keys(item, path, found)),
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| keys(member, &format!("{path}/{key}"), found))
        }
        _ => {}
    }
}

fn json_of(path: &Path) -> Value {
    serde_json::from_str::<Value>(&text(path)).unwrap()["rocprofiler-sdk-tool"][0].take()
}

fn assert_same_json_layout(folders: &Folders) {
    let [ours, theirs] = folders.read("results.json", |path| {
        let mut found = BTreeSet::new();
        keys(&json_of(path), "", &mut found);
        found
    });
    // Our agents have these lists, with nothing in them.
    let lists = ["/agents/caches/", "/agents/io_links/", "/agents/mem_banks/"];
    let is_expected = |key: &&String| !lists.iter().any(|list| key.starts_with(list));
    assert_eq!(theirs.difference(&ours).filter(is_expected).collect::<Vec<_>>(), [""; 0]);
}

fn assert_same_parameters(folders: &Folders) {
    // rocprofv3 calls that buffer of characters a `void*`.
    let query = "SELECT DISTINCT r.name AS function, a.position, a.name, a.type FROM rocpd_arg a \
        JOIN regions r USING (event_id) WHERE r.name LIKE 'hip%' AND a.name != 'pLogBuffer' ORDER BY 1, 2";
    let [ours, theirs] = folders.read("results.db", |path| readers::rows(path, query));
    assert_eq!(ours, theirs);
}

fn assert_true_rows(folder: &Path, log: &Log) {
    let path = |suffix: &str| folder.join(format!("tour_{suffix}"));
    let ours = |suffix: &str, name: &str| column(&path(suffix), name);
    let starts = |suffix| -> BTreeSet<u64> {
        ours(suffix, "Start_Timestamp").iter().map(|time| time.parse().unwrap()).collect()
    };
    assert_eq!(starts("kernel_trace.csv"), log.dispatches.iter().map(|it| it.start).collect());
    assert_eq!(starts("memory_copy_trace.csv"), log.transfers.iter().map(|it| it.start).collect());

    let count = |suffix, name| ours(suffix, "Function").iter().filter(|it| *it == name).count();
    assert_eq!(count("marker_api_trace.csv", "step"), 5);
    assert_eq!(count("hip_api_trace.csv", "hipLaunchKernel"), 11);
    assert_eq!(count("hip_api_trace.csv", "__hipPushCallConfiguration"), 11);
    let allocations = ours("memory_allocation_trace.csv", "Correlation_Id");
    let hsa_calls = ours("hsa_api_trace.csv", "Correlation_Id");
    assert!(allocations.len() >= 2 && allocations.iter().all(|id| hsa_calls.contains(id)));

    let document = json_of(&path("results.json"));
    let query = "SELECT count(*) FROM regions WHERE category LIKE 'HSA%'";
    assert_eq!(readers::rows(&path("results.db"), query), json!([[hsa_calls.len()]]));
    for (key, suffix) in [
        ("kernel_dispatch", "kernel"),
        ("hip_api", "hip_api"),
        ("hsa_api", "hsa_api"),
        ("marker_api", "marker_api"),
        ("memory_copy", "memory_copy"),
        ("memory_allocation", "memory_allocation"),
    ] {
        let records = document["buffer_records"][key].as_array().unwrap().iter();
        let found = records.map(|record| record["start_timestamp"].as_u64().unwrap());
        let in_csv = ours(&format!("{suffix}_trace.csv"), "Start_Timestamp");
        let in_csv = in_csv.iter().map(|time| time.parse().unwrap());
        assert_eq!(found.collect::<BTreeSet<u64>>(), in_csv.collect(), "{key}");
    }
}
