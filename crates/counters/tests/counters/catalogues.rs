use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;
use wavetap_counters::{Library, Source};
use wavetap_harness::corpus;

use crate::{ARCHITECTURES, gpu, value};

const ROCM: &str = "counter-definitions/counter_defs.yaml";

fn library(file: &Path) -> Library {
    let mut library = Library::default();
    library.add_file(file).unwrap();
    library
}

/// Each name in ROCm's list of counters with each of its architectures.
fn defined(corpus: &Path) -> BTreeSet<(String, String)> {
    let document: Value = serde_saphyr::from_slice(&fs::read(corpus.join(ROCM)).unwrap()).unwrap();
    let (list, mut all) = (|value: &Value| value.as_array().unwrap().clone(), BTreeSet::new());
    for counter in list(&document["rocprofiler-sdk"]["counters"]) {
        for architecture in
            list(&counter["definitions"]).iter().flat_map(|each| list(&each["architectures"]))
        {
            all.insert((
                architecture.as_str().unwrap().into(),
                counter["name"].as_str().unwrap().into(),
            ));
        }
    }
    all
}

#[test]
fn every_counter_in_rocms_gpu_counters_has_a_value() {
    let Some(corpus) = corpus() else { return };
    let (library, all) = (library(&corpus.join(ROCM)), Vec::from_iter(defined(&corpus)));
    assert!(all.len() > 3000);
    for same in all.chunk_by(|a, b| a.0 == b.0) {
        let gpu_counters = library.gpu_counters(&gpu(&same[0].0));
        for (architecture, name) in same {
            assert!(value(&gpu_counters, name).unwrap().is_some(), "{name} on {architecture}");
        }
    }
}

#[test]
fn what_is_built_in_agrees_with_rocms_gpu_counters() {
    let Some(corpus) = corpus() else { return };
    let (rocm, defined) = (library(&corpus.join(ROCM)), defined(&corpus));
    for architecture in ARCHITECTURES {
        let [ours, theirs] =
            [&Library::default(), &rocm].map(|each| each.gpu_counters(&gpu(architecture)));
        for counter in ours.definitions() {
            let (name, their_own) = (&counter.name, theirs.find(&counter.name).unwrap());
            // ROCm 7.0 misses these GPUs' widest reads, and later versions count them.
            if ["gfx950", "gfx1201"].contains(&architecture)
                && ["FETCH_SIZE", "FetchSize", "GL2C_EA_RDREQ_256B"].contains(&name.as_str())
            {
                continue;
            }
            // These have the numbers that rocprofiler-compute gives them in a file of its own.
            if name == "SQC_DCACHE_INFLIGHT_LEVEL"
                || name.starts_with("SQ_VMEM_") && architecture != "gfx950"
            {
                continue;
            }
            let is_theirs = defined.contains(&(architecture.into(), name.clone()));
            if let Source::Event(_) = counter.source {
                assert!(
                    is_theirs && counter.source == their_own.source,
                    "{name} on {architecture}"
                );
            }
            assert!(!is_theirs || counter.description != their_own.description, "{name}");
            // Programs take each line of a listing that has this for the head of an entry.
            assert!(!counter.description.contains("gfx"), "{name}");
            let [a, b] = [&ours, &theirs].map(|each| value(each, name).unwrap().unwrap());
            assert!((a - b).abs() <= 1e-12 * b.abs(), "{name} on {architecture}: {a} and {b}");
        }
    }
}

fn text_under(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text_under(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap() + "\n",
    }
}

#[test]
fn the_counters_that_people_ask_for_are_built_in() {
    let Some(corpus) = corpus() else { return };
    let text = text_under(&corpus.join("input-files")) + &text_under(&corpus.join("command-lines"));
    let words =
        BTreeSet::from_iter(text.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
    let (defined, mut checked) = (defined(&corpus), 0);
    for architecture in ARCHITECTURES {
        let gpu_counters = Library::default().gpu_counters(&gpu(architecture));
        for (_, name) in
            defined.iter().filter(|(a, name)| a == architecture && words.contains(&**name))
        {
            gpu_counters.find(name).unwrap();
            checked += 1;
        }
    }
    assert!(checked > 250, "{checked}");
}

#[test]
fn extra_counters_are_read_in_both_layouts_and_as_people_save_them() {
    let Some(corpus) = corpus() else { return };
    for (file, name, same) in [
        ("upstream-tests/extra_counters/extra_counters.yaml", "TEST_YAML_LOAD", "busy_cycles * 16"),
        (
            "rocprofiler-compute/accum_counters.yaml",
            "SQ_LEVEL_WAVES_ACCUM",
            "MeanOccupancyPerCU * busy_cycles * 16",
        ),
    ] {
        let text = fs::read_to_string(corpus.join("input-files").join(file)).unwrap();
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
        for bytes in [text.as_bytes(), windows.as_bytes(), &wide] {
            let mut library = Library::default();
            let names = match library.add(bytes) {
                Err(error) if bytes == wide => {
                    assert!(error.to_string().contains("UTF-8"), "{error}");
                    continue;
                }
                names => names.unwrap(),
            };
            library.add(own("SAME", same).as_bytes()).unwrap();
            let gpu_counters = library.gpu_counters(&gpu("gfx90a"));
            assert!(names.iter().all(|name| value(&gpu_counters, name).unwrap().is_some()));
            let [a, b] =
                [name, "SAME"].map(|name| value(&gpu_counters, name).unwrap().unwrap().round());
            assert_eq!(a, b);
        }
    }
}

fn own(name: &str, expression: &str) -> String {
    format!("{name}: {{architectures: {{gfx90a: {{expression: '{expression}'}}}}}}\n")
}

#[test]
fn faulty_definitions_are_named() {
    let chain = |length, uses| -> String {
        let link = |at| own(&format!("A{at}"), &vec![format!("A{}", at + 1); uses].join("+"));
        (0..length).map(link).chain([own(&format!("A{length}"), "1")]).collect()
    };
    let outcome = |text: &str| {
        let mut library = Library::default();
        library
            .add(text.as_bytes())
            .and_then(|_| value(&library.gpu_counters(&gpu("gfx90a")), "A0"))
    };
    // Each is worked out once, however often it is used.
    assert_eq!(outcome(&chain(60, 2)).unwrap(), Some(2_f64.powi(60)));
    for (text, words) in [
        (chain(500, 1), "A0 is derived through more than 64 other counters"),
        (own("A0", "1 + A0"), "A0 is derived from itself: A0 -> A0"),
        (
            own("A0", "SQ_WAVEZ"),
            "the expression of \"A0\": GPU 0 (gfx90a) has no counter \"SQ_WAVEZ\"",
        ),
        (own("A0", "accumulate(GPU_UTIL, HIGH_RES)"), "GPU_UTIL can't be accumulated"),
        ("A0: {architectures: {gfx90a: {block: SQ}}}".into(), "needs an expression, or a block"),
        ("jobs: [{pmc: [A0]}]".into(), "Check that this is a file of counters"),
        ("rocprofiler-sdk: {counters: [{name: A0}]}".into(), "has no list of definitions"),
        ("pmc SQ_WAVES".into(), "this defines no counters"),
    ] {
        let error = format!("{:#}", outcome(&text).unwrap_err());
        assert!(error.contains(words), "{error}");
    }
}
