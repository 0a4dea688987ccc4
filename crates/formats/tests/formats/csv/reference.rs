//! Reads rocprofv3's own CSV files, writes them again, and compares.

use std::fs;
use std::path::{Path, PathBuf};

use wavetap_analysis::{Domains, Statistics};
use wavetap_formats::summary::{Medium, Scope, Summary};
use wavetap_harness::corpus;
use wavetap_harness::readers::listing;
use wavetap_model::Naming;

use super::load;
use crate::trace::*;

/// The files of one run, by their common prefix.
pub struct Run(PathBuf);

impl Run {
    pub fn tour(corpus: &Path) -> Run {
        Run(corpus.join("rocprofv3-reference/system-trace/tour"))
    }

    pub fn file(&self, suffix: &str) -> PathBuf {
        format!("{}_{suffix}", self.0.display()).into()
    }

    fn text(&self, suffix: &str) -> String {
        fs::read_to_string(self.file(suffix)).unwrap()
    }

    /// Those of its CSV files.
    fn suffixes(&self) -> Vec<String> {
        let prefix = format!("{}_", self.0.file_name().unwrap().display());
        let names = listing(self.0.parent().unwrap());
        let suffixes = names.iter().filter_map(|name| name.strip_prefix(&prefix));
        suffixes.filter(|suffix| suffix.ends_with(".csv")).map(String::from).collect()
    }

    pub fn trace(&self) -> Trace {
        let events = self.suffixes().into_iter().filter(|suffix| !suffix.ends_with("stats.csv"));
        load(&Vec::from_iter(events.map(|suffix| self.file(&suffix))))
    }
}

/// Lines may differ in order only where totals tie, which rocprofv3 leaves unspecified.
fn assert_same_table(ours: &str, theirs: &str, total: impl Fn(&str) -> Option<&str>) {
    let totals = |text| Vec::from_iter(str::lines(text).map(&total));
    assert_eq!(totals(ours), totals(theirs));
    let [mut ours, mut theirs] = [ours, theirs].map(|text| Vec::from_iter(text.split('\n')));
    ours.sort();
    theirs.sort();
    assert_eq!(ours.len(), theirs.len());
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
}

fn assert_rewritten(run: &Run, files: usize) {
    let (output, suffixes) = (run.trace().write(csv_with_stats()), run.suffixes());
    assert_eq!(suffixes.len(), files);
    for suffix in suffixes {
        let (ours, theirs) = (output.text(&suffix), run.text(&suffix));
        if suffix.ends_with("stats.csv") {
            assert_same_table(&ours, &theirs, |line| line.rsplit(',').nth(5));
        } else {
            assert!(ours == theirs, "{} differs", run.file(&suffix).display());
        }
    }
}

#[test]
fn every_file_of_a_system_trace_is_reproduced() {
    let Some(corpus) = corpus() else { return };
    assert_rewritten(&Run::tour(&corpus), 14);
    assert_rewritten(&Run(corpus.join("rocprofv3-reference/counters/tour")), 4);
}

#[test]
fn files_from_real_gpus_are_reproduced() {
    let Some(corpus) = corpus() else { return };
    for (run, files) in [
        ("gfx950-flash-attn/discover", 4),
        ("gfx950-mqa-logits/discover", 4),
        ("gfx1201-counters/gl2c_714_profstd/derived/r", 2),
        ("gfx1201-counters/gl2c_724/ea_rd/r", 2),
        ("gfx1201-pc-sampling/pcs_100000/r", 2),
    ] {
        assert_rewritten(&Run(corpus.join("rocprofv3-csv").join(run)), files);
    }
}

#[test]
fn stochastic_samples_are_reproduced() {
    let Some(corpus) = corpus() else { return };
    let theirs = "rocprofv3-csv/upstream-doc-samples-2025/pc_sampling_stochastic_debug.csv";
    let output = load(&[corpus.join(theirs)]).write(csv_with_stats());
    let theirs = fs::read_to_string(corpus.join(theirs)).unwrap();
    assert_eq!(output.text("pc_sampling_stochastic.csv"), theirs);
}

#[test]
fn the_summary_text_is_reproduced() {
    let Some(corpus) = corpus() else { return };
    let run = Run::tour(&corpus);
    let statistics = &Statistics::of_trace(&run.trace(), Naming::default()).unwrap();
    let scopes = Domains::all().iter().map(|domain| Scope::Only(domain.into()));
    let table = |scope| Summary { statistics, scope, medium: Medium::File }.to_string();
    let ours: String = scopes.chain([Scope::Overall]).map(table).collect();
    assert_same_table(&ours, &run.text("summary.txt"), |line| {
        line.rsplit('|').nth(6).or(Some(line))
    });
}
