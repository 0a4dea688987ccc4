//! What is refused before the program starts, and what happens without aqlprofile.

use std::fs;

use serde_json::Value;
use wavetap_harness::amd::{Sim, Stack};

use super::{REPORT, rows};
use crate::support::*;

#[test]
fn what_cannot_be_counted_is_refused_before_the_run() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let counter =
        |name, text| format!("{name}: {{architectures: {{gfx90a: {{expression: '{text}'}}}}}}\n");
    fs::write(folder.join("cycle.yaml"), counter("A", "B + 1") + &counter("B", "2 * A")).unwrap();
    fs::write(folder.join("syntax.yaml"), counter("A", "SQ_WAVES +* 2")).unwrap();
    for (arguments, words) in [
        ("record --pmc sq_wave", "no counter \"sq_wave\". Near matches: SQ_WAVES"),
        ("record --pmc TCC_HIT[32]", "give 0 to 31"),
        ("record --pmc SQ_WAVES:device=2", "there is no GPU 2"),
        ("record --pmc A -E cycle.yaml", "A is derived from itself: A -> B -> A"),
        (
            "record --pmc A -E syntax.yaml",
            "syntax.yaml: the expression of \"A\": expected a number",
        ),
        ("record --pmc A -E absent.yaml", "absent.yaml: No such file"),
        ("record --pmc SQ_WAVES --kernel-include-regex (", "is not a regular expression"),
        ("record --pmc SQ_WAVES --kernel-iteration-range 5-2", "runs backwards"),
        ("record --pmc SQ_WAVES --pmc-period 10us", "from 1ms to 24h"),
        ("record -E cycle.yaml", "--pmc"),
        ("record --pmc ,", "names no counter"),
        ("record --kernel-include-regex a", "--pmc"),
        ("record --pc-sampling", "only on NVIDIA's GPUs"),
        ("rocprofv3 --pmc FETCH_SIZ", "Near matches: FETCH_SIZE"),
        ("rocprofv3 --pmc SQ_WAVES --pmc NONE_SUCH", "no counter \"NONE_SUCH\""),
        (
            "rocprofv3 --pmc FETCH_SIZE WRITE_SIZE SQ_WAVES L2CacheHit",
            "6 counters of the TCC block, which has 4. These passes would fit: \
             --pmc FETCH_SIZE WRITE_SIZE SQ_WAVES --pmc L2CacheHit",
        ),
    ] {
        let output =
            sim.apply(&mut folder.wavetap(&format!("{arguments} -- touch ran"))).output().unwrap();
        assert!(!output.status.success(), "{arguments}");
        assert_says(&stderr(&output), words);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2, "{arguments}");
    }
}

#[test]
fn a_filter_that_leaves_no_kernel_is_named() {
    let (sim, storm) = (Sim::new(), Stack::current().program("storm"));
    for command in ["record", "rocprofv3"] {
        for (pattern, is_empty) in [("none_such", true), (".", false)] {
            let folder = Folder::new();
            let line = format!("{command} --pmc SQ_WAVES --kernel-include-regex {pattern} --");
            let said = stderr(&succeed(sim.apply(folder.wavetap(&line).arg(&storm).arg("2"))));
            assert_eq!(said.contains("none was measured"), is_empty, "{line}: {said}");
        }
    }
}

#[test]
fn a_pass_that_fails_is_the_last() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let mut record = folder.record("--pmc overview", "sh");
    let output = sim.apply(record.args(["-c", "echo $WAVETAP_PASS; exit 3"])).output().unwrap();
    assert_eq!((output.status.code(), stdout(&output).as_str()), (Some(3), "1\n"));
    assert_says(&stderr(&output), "pass 2 and any after it were not run");
}

#[test]
fn without_aqlprofile_values_are_null_and_the_remedy_is_given() {
    let (folder, sim, stack) = (Folder::new(), Sim::new(), Stack::current());
    if stack != Stack::Rocm633 {
        return;
    }
    let flags = "--pmc SQ_WAVES GPU_UTIL CU_NUM --kernel-iteration-range 2,4-5";
    let output = succeed(sim.apply(folder.record(flags, stack.program("storm")).arg("9")));
    assert_says(&stderr(&output), "Install that ROCm's package hsa-amd-aqlprofile");
    let report = folder.json(REPORT);
    let found = rows(&report, "dispatches").iter().map(|row| {
        assert_eq!([&row["SQ_WAVES"], &row["GPU_UTIL"]], [&Value::Null; 2]);
        (row["dispatch"].as_u64().unwrap(), row["CU_NUM"].as_f64().unwrap())
    });
    assert_eq!(Vec::from_iter(found), [(2, 32.0), (4, 32.0), (5, 32.0)]);
}
