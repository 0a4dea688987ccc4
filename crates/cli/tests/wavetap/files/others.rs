//! Files that wavetap did not write.

use std::fs;

use super::{on_mount, ranges, shell};
use crate::support::*;

const THEIRS: &str = "{\"loss\": 0.1}\n";
const REFUSAL: &str = "wavetap did not write this file";

fn text(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

fn folder_with_database() -> Folder {
    let folder = Folder::new();
    succeed(&mut shell(&folder, r#"wavetap rocprofv3 --marker-trace -o x -- "$flood" 3"#));
    folder
}

#[test]
fn a_programs_own_results_are_kept_and_ours_take_another_name() {
    for errno in [None, Some(libc::ENOSYS)] {
        let folder = Folder::new();
        let record = |program: &str| {
            let line = format!("wavetap record -t markers --force -f json -o train {program}");
            stderr(&succeed(on_mount(&folder, errno, &line).env("theirs", THEIRS)))
        };
        assert_says(&record(r#""$flood" 1"#), "train_results.json");
        // This writes into the file that was ours.
        for count in [2, 3] {
            let program = r#"printf %s "$theirs" > train_results.json; exec "$flood""#;
            assert_says(
                &record(&format!("sh -c '{program} {count}'")),
                "train_wavetap_results.json",
            );
            assert_eq!(text(&folder, "train_results.json"), THEIRS);
            assert_eq!(ranges(&folder, errno, "train_wavetap_results.json").0, count);
        }
    }
}

#[test]
fn another_profilers_files_are_never_deleted() {
    let folder = folder_with_database();
    let theirs =
        ["x_kernel_stats.csv", "x_hip_api_stats.csv", "x_missing.txt", "x_results.2.pftrace"];
    theirs.iter().for_each(|name| fs::write(folder.join(name), THEIRS).unwrap());
    let files = folder.json("convert x_results.db -f csv")["files"].to_string();
    assert_says(&files, "x_wavetap_marker_api_trace.csv");
    succeed(&mut folder.wavetap("convert x_results.db -f csv,pftrace --split 1G -o x"));
    theirs.iter().for_each(|name| assert_eq!(text(&folder, name), THEIRS));
}

#[test]
fn a_name_that_is_given_replaces_a_trace_but_not_a_programs_file() {
    let folder = folder_with_database();
    let run = r#"wavetap rocprofv3 --marker-trace -f rocpd json -o y -- "$flood" 7"#;
    succeed(&mut shell(&folder, &format!("cat x_results.db > y_results.db; {run}")));
    assert_eq!(ranges(&folder, None, "y_results.db").0, 7);

    fs::write(folder.join("y_results.json"), THEIRS).unwrap();
    for line in [run, "wavetap convert x_results.db -f json -o y"] {
        let output = shell(&folder, line).output().unwrap();
        assert!(!output.status.success());
        assert_says(&stderr(&output), REFUSAL);
        assert_eq!(text(&folder, "y_results.json"), THEIRS);
    }
}

#[test]
fn a_default_name_replaces_only_our_own_file() {
    for (line, file, name) in [
        ("report x_results.db", "report.html", "-o report.html"),
        ("rocpd merge -i x_results.db -d .", "merged.db", "-o merged"),
        ("rocpd query -i x_results.db -d . --format csv --query 'SELECT 1'", "out.csv", "-o out"),
        ("rocpd summary -i x_results.db -d . --format csv", "out_files.csv", "-o out"),
        ("rocpd convert -i x_results.db -d . -f pftrace", "out_results.pftrace", "-o out"),
        ("rocprof --roctx-trace $name \"$flood\" 1 #", "results.json", "-o results.json"),
        ("rocpd package -i x_results.db", "index.yaml", ""),
    ] {
        let folder = folder_with_database();
        let run = |name: &str| {
            shell(&folder, &format!("wavetap {line} $name")).env("name", name).output().unwrap()
        };
        assert!(run("").status.success() && run("").status.success(), "{line}");
        fs::write(folder.join(file), THEIRS).unwrap();
        assert_says(&stderr(&run("")), REFUSAL);
        assert_eq!(text(&folder, file), THEIRS);
        if !name.is_empty() {
            assert!(run(name).status.success(), "{line}");
            assert_ne!(fs::read(folder.join(file)).unwrap(), THEIRS.as_bytes());
        }
    }
}
