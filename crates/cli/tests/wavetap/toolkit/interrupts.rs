//! What a command leaves when a signal ends it.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use wavetap_harness::Build;
use wavetap_harness::readers::listing;

use super::*;
use crate::support::Job as Running;

const ENDLESS: &str = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";

fn hidden(folder: &Folder) -> Vec<String> {
    listing(folder.path()).into_iter().filter(|name| name.starts_with('.')).collect()
}

/// Sends the signal as soon as there is an unfinished file in `folder`, which is `TMPDIR` too.
fn interrupt(folder: &Folder, command: &mut Command, sent: i32) -> ExitStatus {
    command.env("LD_PRELOAD", Build::new("workloads/lives/slow_machine.c").library());
    let mut running = Running::start(command.env("TMPDIR", folder.path()));
    wait_until(|| !hidden(folder).is_empty());
    signal(running.pid(), sent);
    running.0.wait().unwrap()
}

/// With the signals at their defaults, whatever the tests were started under.
fn hearing_signals(folder: &Folder, line: &str) -> Command {
    let mut command = folder.command("env");
    command.args(["--default-signal=HUP,INT,TERM", WAVETAP]).args(line.split(' '));
    command
}

#[test]
fn an_interrupted_query_leaves_nothing_behind_and_ends_by_the_signal() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    for (line, sent) in [
        ("query run.wavetap", SIGINT),
        ("query run.wavetap", SIGHUP),
        ("rocpd query -i run.wavetap --query", SIGTERM),
    ] {
        let status = interrupt(&folder, hearing_signals(&folder, line).arg(ENDLESS), sent);
        assert_eq!(status.signal(), Some(sent), "{line}");
        assert_eq!(listing(folder.path()), ["db", CAPTURE], "{line}");
    }
}

#[test]
fn an_interrupted_writer_leaves_no_unfinished_file() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    for (line, sent) in [
        ("convert run.wavetap -f rocpd -d .", SIGINT),
        ("convert run.wavetap -f csv -d .", SIGHUP),
        ("convert run.wavetap -f parquet -d .", SIGTERM),
        ("report run.wavetap", SIGINT),
        ("rocpd summary -i db -f csv -d .", SIGTERM),
        ("rocpd merge -i db -d .", SIGHUP),
    ] {
        let status = interrupt(&folder, &mut hearing_signals(&folder, line), sent);
        assert_eq!((status.signal(), hidden(&folder)), (Some(sent), vec![]), "{line}");
    }
}

#[test]
fn a_conversion_under_nohup_outlasts_a_hang_up() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    let mut command = folder.command("nohup");
    command.args([WAVETAP, "convert", CAPTURE, "-f", "rocpd", "-d", ".", "-o", "whole"]);
    assert!(interrupt(&folder, &mut command, SIGHUP).success());
    assert!(folder.join("whole_results.db").exists());
}

#[test]
fn the_databases_of_a_killed_query_go_too() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    let mut command = folder.wavetap("query run.wavetap");
    let running = Running::start(command.arg(ENDLESS).env("TMPDIR", folder.path()));
    wait_until(|| hidden(&folder).iter().any(|name| !listing(&folder.join(name)).is_empty()));
    signal(running.pid(), SIGKILL);
    wait_until(|| listing(folder.path()) == ["db", CAPTURE]);
}
