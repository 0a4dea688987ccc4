//! `record`, `info`, `summary` and `convert`, as users meet them.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use serde_json::json;
use wavetap_harness::readers::{self, listing};

use crate::support::*;

#[test]
fn the_programs_ending_is_the_commands() {
    let ending = |script: &str| {
        let status = Folder::new().record("", "sh").args(["-c", script]).output().unwrap().status;
        (status.code(), status.signal(), status.core_dumped())
    };
    assert_eq!(ending("exit 0"), (Some(0), None, false));
    assert_eq!(ending("exit 42"), (Some(42), None, false));
    for signal in [libc::SIGSEGV, libc::SIGKILL, libc::SIGTERM, libc::SIGPIPE] {
        assert_eq!(ending(&format!("ulimit -c 0; kill -{signal} $$")), (None, Some(signal), false));
    }
}

#[test]
fn the_programs_arguments_and_output_are_untouched() {
    let folder = Folder::new();
    let arguments =
        [b"%s|", &b"--help"[..], b"", b"a b\n", b"\xff\x01", b"--"].map(OsStr::from_bytes);
    assert_eq!(
        succeed(folder.record("", "printf").args(arguments)).stdout,
        b"--help||a b\n|\xff\x01|--|"
    );
}

#[test]
fn the_program_starts_with_the_signals_that_it_would_have_had() {
    let script = r#"grep ^Sig[BI] /proc/self/status; "$0" record --force -o a grep ^Sig[BI] /proc/self/status"#;
    for set_up in ["", "trap '' PIPE HUP;"] {
        let output = stdout(&succeed(Folder::new().command("sh").args([
            "-c",
            &format!("{set_up} {script}"),
            WAVETAP,
        ])));
        let (alone, recorded) = output.split_at(output.len() / 2);
        assert_eq!(recorded, alone);
    }
}

#[test]
fn mistakes_are_refused_before_the_program_runs() {
    for (arguments, cause) in [
        ("record -- ./missing", "can't run ./missing: there is no such program"),
        ("record -- ./data", "it is not an executable file"),
        ("record -- data", "write ./data"),
        (
            "record -o /proc/nowhere/x.wavetap -- touch ran",
            "can't record into /proc/nowhere/x.wavetap",
        ),
        ("record -o data -- touch ran", "can't record into data"),
        ("record --bogus -- touch ran", "'--bogus'"),
        ("record -t kernel -- touch ran", "'kernel'"),
        ("record", "<PROGRAM>"),
        ("record --pmc overview touch ran", "put the program last, after `--`"),
        ("record -f csv touch ran", "`--` before a program"),
        ("convert -f csv data", "Put traces before it"),
        ("./data", "wavetap record -- PROGRAM"),
        ("info missing.wavetap", "missing.wavetap: No such file"),
        ("summary data", "data: this is not a trace"),
        ("convert . -f csv", "this folder holds no trace"),
    ] {
        let folder = Folder::new();
        fs::write(folder.join("data"), "some text").unwrap();
        let output = folder.wavetap(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}");
        assert_says(&stderr(&output), cause);
        assert_eq!(listing(folder.path()), ["data"], "{arguments}");
    }
}

#[test]
fn an_earlier_run_is_replaced_only_when_asked_and_only_by_a_run() {
    let (folder, program) = (Folder::new(), marker_program("ranges.c"));
    succeed(&mut folder.record("", &program));
    assert_says(&stderr(&folder.record("", "true").output().unwrap()), "it holds an earlier run");
    assert!(!folder.record("--force", "./missing").output().unwrap().status.success());
    assert_eq!(folder.trace().markers.len(), 11);
    succeed(&mut folder.record("--force", marker_program("control.c")));
    assert_eq!(folder.trace().markers.len(), 4);

    (0..2).for_each(|_| drop(succeed(folder.wavetap("record").arg(&program))));
    assert_eq!(listing(folder.path()), ["ranges-2.wavetap", "ranges.wavetap", CAPTURE]);
}

#[test]
fn a_run_that_saw_no_gpu_says_so_everywhere() {
    let (folder, warning) = (Folder::new(), "No GPU work was recorded");
    assert_says(&stderr(&succeed(&mut folder.record("", marker_program("ranges.c")))), warning);
    assert_says(&stdout(&succeed(&mut folder.wavetap("info run.wavetap"))), warning);
    assert_says(&stderr(&succeed(&mut folder.wavetap("summary run.wavetap"))), warning);
    assert_says(&folder.json("summary run.wavetap")["missing"].to_string(), warning);
    assert_says(&stderr(&succeed(&mut folder.wavetap("convert run.wavetap -f csv"))), warning);
    assert_eq!(folder.record("--force --strict", "true").output().unwrap().status.code(), Some(2));
}

#[test]
fn info_summary_and_both_formats_agree() {
    let folder = Folder::new();
    succeed(&mut folder.record("-t markers", marker_program("ranges.c")));
    let process = &folder.json("info run.wavetap")["processes"][0];
    assert_eq!(process["counts"], json!({ "markers": { "kept": 11, "lost": 0 } }));
    assert_eq!(process["ending"], json!({ "how": "exit", "status": 0 }));

    let summary = folder.json("summary run.wavetap");
    let rows = summary["markers"].as_array().unwrap();
    let total: u64 = rows.iter().map(|row| row["total_ns"].as_u64().unwrap()).sum();
    assert_eq!(
        (rows.len(), &only(rows.iter().filter(|row| row["name"] == "mark"))["count"]),
        (9, &json!(3))
    );
    assert_says(
        &stdout(&succeed(&mut folder.wavetap("summary run.wavetap --top 2"))),
        "and 7 more",
    );

    let files = &folder.json("convert run.wavetap -f csv,rocpd --stats -d out")["files"];
    assert!(files.as_array().unwrap().contains(&json!("out/run_marker_api_stats.csv")));
    let query = "SELECT count(*), sum(duration) FROM regions_and_samples";
    assert_eq!(readers::rows(&folder.join("out/run_results.db"), query), json!([[11, total]]));
    let domain = only(readers::csv(&folder.join("out/run_domain_stats.csv")));
    assert_eq!([&domain["Calls"], &domain["TotalDurationNs"]], ["11", &total.to_string()]);
}

#[test]
fn an_output_never_takes_the_place_of_a_stream() {
    let folder = Folder::new();
    succeed(&mut folder.record("", marker_program("ranges.c")));
    succeed(folder.command("sh").args(["-c", "mkfifo pipe; ln -s /proc/self/fd/1 stdout"]));
    for name in ["pipe", "stdout"] {
        let mut command = folder.wavetap(&format!("report run.wavetap -o {name}"));
        let output =
            command.stdout(fs::File::create(folder.join("log")).unwrap()).output().unwrap();
        assert_says(&stderr(&output), "this is a device or a pipe");
        assert!(!fs::symlink_metadata(folder.join(name)).unwrap().is_file());
    }
}

#[test]
fn the_demo_needs_no_gpu() {
    let folder = Folder::new();
    let output = succeed(
        folder.wavetap("demo").env("CUDA_VISIBLE_DEVICES", "").env("ROCR_VISIBLE_DEVICES", ""),
    );
    assert_says(&stderr(&output), "No GPU was found");
    assert_says(&stderr(&output), "load batch");
}
