//! Reruns, other people's files, mounts that lack locks, and privacy.

mod others;
mod privacy;
mod reruns;

use std::process::Command;

use serde_json::Value;
use wavetap_harness::Build;
use wavetap_harness::readers;

use crate::support::*;

/// A shell script, in which `wavetap` is the command and `$flood N` makes N ranges.
fn shell(folder: &Folder, script: &str) -> Command {
    on_mount(folder, None, script)
}

/// With `errno`, there are no extended attributes, and every lock fails so.
fn on_mount(folder: &Folder, errno: Option<i32>, script: &str) -> Command {
    let mut command = folder.command("env");
    if let Some(errno) = errno {
        let wrapper = Build::new("workloads/lives/bare_mount.c").program();
        command.arg(wrapper).arg(errno.to_string());
    }
    let script = format!("umask 022; wavetap() {{ \"$0\" \"$@\"; }}; {script}");
    command.args(["sh", "-ec", &script, WAVETAP]).env("flood", life_program("flood"));
    command
}

/// How many ranges `summary` finds in `traces`, and what it says is missing.
fn ranges(folder: &Folder, errno: Option<i32>, traces: &str) -> (u64, String) {
    let output = succeed(&mut on_mount(folder, errno, &format!("wavetap summary --json {traces}")));
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    let counts = summary["markers"].as_array().unwrap().iter().map(|row| row["count"].as_u64());
    let missing = summary["missing"].as_array().unwrap().iter().filter_map(Value::as_str);
    (counts.map(Option::unwrap).sum(), Vec::from_iter(missing).join("\n"))
}

#[test]
fn databases_are_written_and_read_where_there_are_no_locks() {
    for errno in [libc::ENOLCK, libc::ENOSYS].map(Some) {
        let folder = Folder::new();
        let script = r#"
            wavetap rocprofv3 --marker-trace -d o -o a -- "$flood" 5
            wavetap record -q -t markers -f rocpd -o o/b "$flood" 7
            wavetap rocpd merge -i o/a_results.db o/b_results.db -d . -o both
            wavetap rocprof --roctx-trace -o old.csv "$flood" 3
            wavetap query -f csv both.db 'SELECT count(*) FROM regions'"#;
        let said = stdout(&succeed(&mut on_mount(&folder, errno, script)));
        assert_eq!(said.lines().last(), Some("12"));
        assert_eq!(ranges(&folder, errno, "both.db").0, 12);
        assert_eq!(ranges(&folder, errno, "old.db").0, 3);
        let counted = readers::rows(&folder.join("both.db"), "SELECT count(*) FROM regions");
        assert_eq!(counted, serde_json::json!([[12]]));
    }
}
