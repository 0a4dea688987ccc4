//! Makes reports and viewers, and has `testing/report` try them in Chromium and in Firefox.

mod job;
mod training;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, thread};

use tempfile::TempDir;
use wavetap_analysis::view::Filtered;
use wavetap_answers::Analysis;
use wavetap_harness::{cache_dir, corpus, testing_dir};
use wavetap_model::*;
use wavetap_report::viewer::{Input, Server};
use wavetap_report::{Baseline, Options, html};

use crate::job::{EVENTS_IN_STEP, Job};
use crate::training::Training;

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
    let mut job = Job::new(2, 5, &HOSTILE).with_counters();
    let text = HOSTILE.concat();
    job.catalog.warn(DiagnosticCode::FileDamaged, text.clone());
    for process in &mut job.catalog.processes {
        (process.command, process.host.name) = (vec![text.clone()], text.clone());
        process.thread_names.insert(Tid(1), text.clone());
        process.stream_names.insert(StreamId(7), text.clone());
    }
    (job, Options { title: text, ..Options::default() })
}

/// Writes each trace's report, and the address of a viewer of it.
struct Pages(TempDir);

impl Pages {
    fn write(&self, name: &str, source: &dyn Source, options: &Options) {
        fs::write(self.0.path().join(format!("{name}.html")), html(source, options).unwrap())
            .unwrap();
    }

    /// Its segments are short, so that many events cross from one into the next.
    fn serve(&self, name: &str, input: Input, options: &Options) {
        let options = Options { segment_events: 70, ..options.clone() };
        let server = Server::start(input, options, 0).unwrap();
        fs::write(self.0.path().join(format!("{name}.address")), server.address()).unwrap();
        thread::spawn(move || server.run());
    }

    fn both(&self, name: &str, source: impl Source + 'static, options: &Options) {
        self.write(name, &source, options);
        let source: Arc<dyn Source> = Arc::new(source);
        self.serve(name, input(Vec::new(), move || Ok(source.clone())), options);
    }

    /// A job that is being recorded, and has as many steps as the file `NAME.steps` says.
    fn serve_growing(&self, name: &str) {
        let file = self.0.path().join(format!("{name}.steps"));
        fs::write(&file, "5").unwrap();
        let paths = vec![file.clone()];
        let open = move || {
            let mut job = Job::new(1, fs::read_to_string(&file)?.parse()?, &NAMES);
            job.catalog.warn(DiagnosticCode::RecordingUnfinished, "It has no end.");
            job.catalog.processes[0].file = file.clone();
            job.catalog.processes[0].ending = Ending::NotSeen;
            Ok(Arc::new(job) as Arc<dyn Source>)
        };
        self.serve(name, input(paths, open), &Options::default());
    }
}

fn input(
    paths: Vec<PathBuf>,
    open: impl Fn() -> anyhow::Result<Arc<dyn Source>> + Send + Sync + 'static,
) -> Input {
    Input { paths, open: Box::new(open), tell: Box::new(|_| {}), cache: None }
}

fn pages() -> Pages {
    let pages = Pages(TempDir::new().unwrap());
    let usual = Options::default();
    let one = || Job::new(1, 10, &NAMES);
    pages.both("one", one(), &usual);
    pages.write(
        "merged",
        &one(),
        &Options { most_slices: EVENTS_IN_STEP as usize * 4, ..usual.clone() },
    );
    for (name, kind) in [("host", Kind::Call), ("work", Kind::Kernel)] {
        pages.write(
            name,
            &Filtered::new(&one(), |it| it.kind() == kind).counted().unwrap(),
            &usual,
        );
    }
    pages.both("counters", one().with_counters(), &usual);
    pages.write("metrics", &one().with_metrics(), &usual);
    let mut bursts = Job::new(1, 9, &NAMES).with_metrics();
    bursts.has_bursts = true;
    pages.both("bursts", bursts, &Options { most_slices: 300, ..usual.clone() });
    let mut uncounted = one();
    uncounted
        .catalog
        .warn(DiagnosticCode::RecordingFault, "CUDA device 0 could not be counted: no leave.");
    pages.write("uncounted", &uncounted, &usual);
    let mut ranks = Job::new(70, 10, &NAMES);
    ranks.numbers_collectives = true;
    ranks.catalog.processes[2].counts.insert(Kind::Kernel, Count { kept: 130, lost: 7 });
    pages.both("ranks", ranks, &usual);
    pages.both("empty", Job::new(0, 0, &[]), &usual);
    pages.write("names", &Job::new(1, 2600, &[]), &usual);
    let (job, options) = hostile();
    pages.both("hostile", job, &options);
    pages.both("training", Training::new(4_000_000), &usual);
    let analysis = Analysis::of(&Training::new(4_000_000), Naming::default()).unwrap();
    let against = Some(Baseline { title: HOSTILE[2].into(), analysis });
    pages.write("changes", &Training::new(3_000_000), &Options { against, ..usual.clone() });
    ["chromium", "firefox"].iter().for_each(|it| pages.serve_growing(&format!("growing-{it}")));
    let sets = [
        "pytorch/b200-eager",
        "rocprofv3-csv/matmul-sys-trace",
        "real-runs/illegal-address.wavetap",
    ];
    for path in corpus().iter().flat_map(|corpus| sets.map(|set| corpus.join(set))) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        pages.write(name, &wavetap_formats::open(&[&path]).unwrap(), &usual);
    }
    pages
}

/// `WAVETAP_PYTEST` has more arguments for pytest, such as `-k firefox`.
#[test]
fn pages_work_in_browsers() {
    let pages = pages();
    let mut pytest = Command::new(cache_dir().join("python/bin/pytest"));
    pytest.args(["-q", "-p", "no:cacheprovider"]).arg(testing_dir().join("report"));
    pytest.args(env::var("WAVETAP_PYTEST").unwrap_or_default().split_whitespace());
    let output = pytest.env("WAVETAP_PAGES", pages.0.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn a_trace_always_gives_the_same_page() {
    let (job, options) = hostile();
    assert!(html(&job, &options).unwrap() == html(&job, &options).unwrap());
}
