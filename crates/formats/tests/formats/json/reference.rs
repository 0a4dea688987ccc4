//! Against the files that rocprofv3 wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use wavetap_formats::{Options, convert, open};
use wavetap_harness::corpus;
use wavetap_harness::readers::listing;
use wavetap_model::{Event, Kind, Kinds, Source};

use super::{events, json_with_stats, python, totals};
use crate::trace::{Output, csv_with_stats};

const PROCESS: &str = "trace['rocprofiler-sdk-tool'][0]";

fn references() -> Vec<PathBuf> {
    let file =
        |corpus: &Path, set| corpus.join(format!("rocprofv3-reference/{set}/tour_results.json"));
    corpus()
        .iter()
        .flat_map(|corpus| ["system-trace", "counters"].map(|set| file(corpus, set)))
        .collect()
}

fn converted(path: &Path, options: Options) -> Output {
    let output = Output(TempDir::new().unwrap());
    convert(&open(&[path]).unwrap(), &output.aim(options)).unwrap();
    output
}

#[test]
fn real_files_have_their_counts_and_durations() {
    const TOTALS: &str = "{
        kind: [len(all), sum(one['end_timestamp'] - one['start_timestamp'] for one in all)]
        for kind, keys in dict(
            markers=['marker_api'], calls=['hip_api', 'hsa_api'], kernels=['kernel_dispatch'],
            copies=['memory_copy'], allocations=['memory_allocation']).items()
        for all in [[one for key in keys for one in PROCESS['buffer_records'][key]]] if all}";
    let Some(corpus) = corpus() else { return };
    let training = corpus.join("rocprofv3-json/mi350x-training/908_results.json.gz");
    for path in references().into_iter().chain([training]) {
        let trace = open(&[&path]).unwrap();
        assert_eq!(totals(&trace), python(&path, &TOTALS.replace("PROCESS", PROCESS)));
        assert_eq!(trace.catalog().processes[0].file, path);
        assert_eq!(trace.catalog().missing(), [""; 0]);
    }
}

#[test]
fn each_file_converts_to_the_csv_beside_it() {
    let lines = |path: PathBuf| {
        let text = fs::read_to_string(path).unwrap();
        let mut lines = Vec::from_iter(text.lines().map(String::from));
        lines[1..].sort();
        lines
    };
    let mut compared = 0;
    for path in references() {
        let output = converted(&path, csv_with_stats());
        for name in listing(path.parent().unwrap()).iter().filter(|name| name.ends_with(".csv")) {
            let ours = output.file(name.strip_prefix("tour_").unwrap());
            assert_eq!(lines(ours), lines(path.with_file_name(name)), "{name}");
            compared += 1;
        }
    }
    assert!(compared == 18 || corpus().is_none(), "{compared}");
}

#[test]
fn arguments_have_readable_types_and_counters_their_kernels() {
    let [system, counters] = &references()[..] else { return };
    let calls = events(&open(&[system]).unwrap(), Kind::Call | Kind::Detail);
    let detail = calls.iter().find_map(|event| match event {
        Event::Call(call) if &*call.name == "hipMalloc" => call.detail.as_ref(),
        _ => None,
    });
    let arguments = detail.unwrap().arguments.iter();
    let arguments = arguments.map(|one| format!("{} {} = {}", one.type_name, one.name, one.value));
    let expected = ["void** ptr = 0x7ffe88ff3c60", "unsigned long size = 4194304"];
    assert_eq!(
        (Vec::from_iter(arguments), detail.unwrap().result),
        (expected.map(String::from).into(), Some(0))
    );

    let trace = open(&[counters]).unwrap();
    let process = &trace.catalog().processes[0];
    assert_eq!((process.kept(Kind::Kernel), process.kept(Kind::Counter)), (18, 18 * 4));
}

/// The type of what is at each path, and for an object its keys in their order.
fn layout(value: &Value, path: &str, found: &mut BTreeMap<String, BTreeSet<String>>) {
    let shape = match value {
        Value::Object(object) => {
            object.iter().for_each(|(key, inner)| layout(inner, &format!("{path}.{key}"), found));
            // The keys of agents are shared with the databases, and have an order of their own.
            let mut keys = Vec::from_iter(object.keys().filter(|key| *key != "unique_id"));
            if path == ".agents[]" {
                keys.sort();
            }
            format!("{keys:?}")
        }
        Value::Array(items) => {
            items.iter().for_each(|item| layout(item, &format!("{path}[]"), found));
            "array".into()
        }
        Value::Number(number) => if number.is_f64() { "float" } else { "integer" }.into(),
        other => if other.is_string() { "text" } else { "flag" }.into(),
    };
    found.entry(path.into()).or_default().insert(shape);
}

#[test]
fn our_file_has_the_layout_the_summary_and_the_events_of_theirs() {
    for path in references() {
        let stats = path.with_file_name("tour_domain_stats.csv").exists();
        let output = converted(&path, Options { stats, ..json_with_stats() });
        let written = output.file("results.json");
        let [ours, theirs] = [&written, &path].map(|path| python(path, PROCESS));
        let [our_layout, their_layout] = [&ours, &theirs].map(|process| {
            let mut found = BTreeMap::new();
            layout(process, "", &mut found);
            let unkept = ["mem_banks[]", "caches[]", "io_links[]", "unique_id"];
            found.retain(|path, _| !unkept.iter().any(|list| path.contains(list)));
            found
        });
        assert_eq!(Vec::from_iter(our_layout.keys()), Vec::from_iter(their_layout.keys()));
        for (path, shapes) in &our_layout {
            assert_eq!(shapes, &their_layout[path], "{path}");
        }

        for table in ["callback_records", "buffer_records"] {
            let kinds = |process: &Value| {
                let all = process["strings"][table].as_array().unwrap();
                Vec::from_iter(all.iter().map(|kind| kind["kind"].clone()))
            };
            assert!(kinds(&ours).starts_with(&kinds(&theirs)), "{table}");
        }
        for (index, symbol) in ours["kernel_symbols"].as_array().unwrap().iter().enumerate() {
            let name = &theirs["kernel_symbols"][index]["kernel_name"];
            assert!(symbol["size"] == 0 || symbol["kernel_name"] == *name, "{symbol}");
        }
        let figures = format!(
            "[figure for _, figure in sorted(((domain['domain'], row['key'], key), figure)
                for domain in {PROCESS}['summary'] for row in domain['stats']['operations']
                for key, figure in row['value'].items() if key != 'cereal_class_version')]"
        );
        let [ours, theirs] = [&written, &path]
            .map(|path| serde_json::from_value::<Vec<f64>>(python(path, &figures)).unwrap());
        assert_eq!((ours.len(), ours.is_empty()), (theirs.len(), !stats));
        for (ours, theirs) in ours.iter().zip(theirs) {
            assert!((ours - theirs).abs() <= theirs * 1e-11, "{ours} is not {theirs}");
        }

        let [ours, theirs] = [&written, &path].map(|path| open(&[path]).unwrap());
        assert_eq!(events(&ours, Kinds::all()), events(&theirs, Kinds::all()));
        let [ours, theirs] = [&ours, &theirs].map(|trace| &trace.catalog().processes[0]);
        assert_eq!((&ours.devices, &ours.host), (&theirs.devices, &theirs.host));
        assert_eq!((&ours.code_objects, ours.span), (&theirs.code_objects, theirs.span));
    }
}
