//! Time windows and diagnostics, as every reading command gives them.

use serde_json::{Value, json};
use wavetap_harness::corpus;

use super::job::Job;
use super::{folder_of, query, totals};
use crate::support::*;

#[test]
fn a_window_inside_one_long_kernel_is_busy() {
    let Some(corpus) = corpus() else { return };
    let folder = Folder::new();
    std::os::unix::fs::symlink(corpus.join("cases/window-cuts-work"), folder.join("case")).unwrap();
    let analysis = folder.json("analyze case --start 40% --end 60%");
    let time = &analysis["processes"][0]["gpus"][0]["time"];
    let span = time["end_ns"].as_u64().unwrap() - time["start_ns"].as_u64().unwrap();
    assert_eq!(json!([time["compute_ns"], time["idle_ns"]]), json!([span, 0]));
    assert_eq!(analysis["findings"], json!([]));
    let kernels = totals(&folder, "case --start 40% --end 60%", "kernels");
    assert_eq!(kernels[1], analysis["kernel_time"]["total_ns"]);
}

#[test]
fn a_window_has_the_same_answers_in_every_format() {
    let folder = folder_of(&Job { ranks: 2, steps: 40 });
    succeed(&mut folder.wavetap("convert run.wavetap -f parquet -d set -o run"));
    let answers = |input| {
        let analysis = folder.json(&format!("analyze {input} --start 31% --end 47%"));
        let times = [0, 1].map(|rank| analysis["processes"][rank]["gpus"][0]["time"].clone());
        json!([analysis["ranges"], analysis["kernels"], times])
    };
    let expected = answers(CAPTURE);
    assert_eq!(expected[0][0]["path"], json!(["step N"]));
    assert_eq!([answers("db"), answers("set")], [expected.clone(), expected]);
}

#[test]
fn conversions_write_whole_events() {
    let folder = folder_of(&Job { ranks: 1, steps: 5 });
    let third = query(&folder, "db", "SELECT start, end FROM kernels ORDER BY 1 LIMIT 1 OFFSET 2");
    let [start, end] = [0, 1].map(|column| third[0][column].as_u64().unwrap());
    let window = format!("--start {} --end {}", start + 1, end - 1);
    for (rule, expected) in [("true", json!([])), ("false", third)] {
        let arguments = format!("db {window} --inclusive={rule}");
        assert_eq!(query(&folder, &arguments, "SELECT start, end FROM kernels"), expected);
    }
}

#[test]
fn json_says_what_is_missing_by_code() {
    let folder = folder_of(&Job { ranks: 2, steps: 2 });
    for command in ["info", "summary", "analyze"] {
        let result = folder.json(&format!("{command} db/rank1_results.db"));
        let [diagnostic] = &result["diagnostics"].as_array().unwrap()[..] else {
            panic!("{result}")
        };
        let fields =
            Value::from_iter(["code", "severity", "process"].map(|key| diagnostic[key].clone()));
        assert_eq!(fields, json!(["ranks_missing", "warning", null]));
        assert_says(diagnostic["text"].as_str().unwrap(), "never seen: 0");
    }
}
