//! Makes pages, and has `testing/report` try them in Chromium.

mod job;

use std::fs;
use std::process::Command;

use wavetap_analysis::view::Filtered;
use wavetap_harness::{cache_dir, corpus, testing_dir};
use wavetap_model::*;
use wavetap_report::{Options, html};

use crate::job::{EVENTS_IN_STEP, Job};

const NAMES: [&str; 3] = [
    "std::enable_if<((8)>(4)), void>::type at::(anonymous namespace)::scale<4, c10::Half>(int)",
    "gemm",
    "reduce",
];
const HOSTILE: [&str; 4] = [
    "</script><script>window.injected = 1</script>",
    "<!--<script>",
    "<img src=x onerror=\"window.injected = 1\">",
    "`<b>{script}</b>` &amp; \u{2028}\0",
];

fn hostile() -> (Job, Options) {
    let (mut job, text) = (Job::new(2, 5, &HOSTILE), HOSTILE.concat());
    job.has_counters = true;
    job.catalog.warn(DiagnosticCode::FileDamaged, text.clone());
    for process in &mut job.catalog.processes {
        (process.command, process.host.name) = (vec![text.clone()], text.clone());
        process.thread_names.insert(Tid(1), text.clone());
        process.stream_names.insert(StreamId(7), text.clone());
    }
    (job, Options { title: text, ..Options::default() })
}

#[test]
fn pages_work_in_chromium() {
    let (folder, usual) = (tempfile::tempdir().unwrap(), Options::default());
    let write = |name: &str, source: &dyn Source, options: &Options| {
        let path = folder.path().join(format!("{name}.html"));
        fs::write(path, html(source, options).unwrap()).unwrap();
    };
    let (mut one, mut ranks) = (Job::new(1, 10, &NAMES), Job::new(70, 10, &NAMES));
    write("one", &one, &usual);
    write("merged", &one, &Options { most_slices: EVENTS_IN_STEP as usize * 4, ..usual.clone() });
    write("host", &Filtered::new(&one, |it| it.kind() == Kind::Call).counted().unwrap(), &usual);
    write("work", &Filtered::new(&one, |it| it.kind() == Kind::Kernel).counted().unwrap(), &usual);
    one.has_counters = true;
    write("counters", &one, &usual);
    ranks.catalog.processes[2].counts.insert(Kind::Kernel, Count { kept: 130, lost: 7 });
    write("ranks", &ranks, &usual);
    write("empty", &Job::new(0, 0, &[]), &usual);
    write("names", &Job::new(1, 2600, &[]), &usual);
    let (job, options) = hostile();
    write("hostile", &job, &options);
    if let Some(corpus) = corpus() {
        for set in ["pytorch/b200-eager", "rocprofv3-csv/matmul-sys-trace"] {
            let trace = wavetap_formats::open(&[corpus.join(set)]).unwrap();
            write(set.rsplit('/').next().unwrap(), &trace, &usual);
        }
    }

    let mut pytest = Command::new(cache_dir().join("python/bin/pytest"));
    pytest.args(["-q", "-p", "no:cacheprovider"]).arg(testing_dir().join("report"));
    let output = pytest.env("WAVETAP_PAGES", folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn a_trace_always_gives_the_same_page() {
    let (job, options) = hostile();
    assert!(html(&job, &options).unwrap() == html(&job, &options).unwrap());
}
