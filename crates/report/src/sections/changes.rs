//! What changed since an earlier run.

use serde_json::{Value, json};
use wavetap_answers::{Analysis, Change, Diff, Finding, Verdict};

use crate::dictionary::{Sort, clipped};
use crate::index::Index;
use crate::options::Baseline;
use crate::page::listed;
use crate::queries::joined;

const MOST_ROWS: usize = 500;
const MOST_WARNINGS: usize = 5;

pub fn of(before: &Baseline, after: &Analysis, index: &Index) -> Value {
    let mut dictionary = index.dictionary.lock();
    let mut table = |all: &[Change], sort: fn(&str) -> Sort| {
        let row = |it: &Change| {
            let name = dictionary.name(&it.name.as_str().into(), sort(&it.name));
            joined(json!(it), json!({ "name": name, "added": it.added_ns() }))
        };
        let changed = all.iter().filter(|it| it.verdict != Verdict::WithinNoise).count();
        let rows = listed(all.iter().take(MOST_ROWS).map(row), all.len());
        joined(rows, json!({ "changed": changed }))
    };
    let diff = Diff::of(&before.analysis, after, None).map(|diff| {
        let other = |it: &Change| Change { name: clipped(&it.name), ..it.clone() };
        json!({
            "step": diff.wall_time().map(other),
            "other_steps": Vec::from_iter(diff.other_steps.iter().map(other)),
            "step_kernel_time": diff.step_kernel_time.as_ref().map(other),
            "kernel_time": diff.kernel_time,
            "is_gpu_shared": diff.is_gpu_shared,
            "operators": table(&diff.operators, |_| Sort::Operator),
            "kernels": table(&diff.kernels, Sort::of_kernel),
            "ranges": table(&diff.ranges, |_| Sort::Range),
        })
    });
    let is_gone = |it: &&Finding| after.findings.iter().all(|now| now.fault != it.fault);
    json!({
        "title": clipped(&before.title),
        "warnings": Vec::from_iter(before.analysis.missing.iter().take(MOST_WARNINGS)),
        "gone": Vec::from_iter(before.analysis.findings.iter().filter(is_gone).map(|it| &it.title)),
        "faults": Vec::from_iter(before.analysis.findings.iter().map(|it| it.fault)),
        "diff": diff,
    })
}
