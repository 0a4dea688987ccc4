//! Programs in namespaces of their own, made by `unshare` and by bubblewrap.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use wavetap_harness::amd::{Roctx, Sim, Stack};
use wavetap_harness::readers::{self, listing};
use wavetap_model::Ending;

use crate::support::*;

const UNSHARE: [&str; 4] = ["unshare", "-rpfn", "--mount-proc", "--kill-child"];
/// Covers the recorder's socket file, which is then as far away as one on another host.
const HIDE_SOCKET: &str =
    r#"mount -t tmpfs none "$WAVETAP_CAPTURE/wavetap-live-$WAVETAP_RECORDER""#;

/// A hang would otherwise be the test's too.
#[track_caller]
fn finish(command: &mut Command) -> Option<i32> {
    let mut job = Job::start(command);
    wait_until(|| job.0.try_wait().unwrap().is_some());
    job.0.wait().unwrap().code()
}

#[track_caller]
fn assert_family(folder: &Folder, processes: usize) {
    let trace = folder.trace();
    trace.assert_whole();
    assert!(trace.marker("parent").finished);
    assert_eq!(trace.count("child"), processes - 1);
    let endings: Vec<_> = trace.processes.iter().map(|process| process.ending).collect();
    assert_eq!(endings, vec![Ending::Exited(0); processes]);
    assert!(listing(&folder.join(CAPTURE)).iter().all(|name| name.ends_with(".chunks")));
}

/// A container that has only the system's programs, the `family` workload, and `shared`.
fn bubblewrap(shared: &[&Path]) -> Vec<PathBuf> {
    let flags = "bwrap --unshare-all --die-with-parent --proc /proc --dev /dev --ro-bind /usr /usr \
                 --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64";
    let mut words: Vec<PathBuf> = flags.split(' ').map(PathBuf::from).collect();
    let roctx = Roctx::Sdk.standin();
    for path in [&*life_program("family"), roctx.parent().unwrap()].iter().chain(shared) {
        words.extend(["--bind".as_ref(), *path, *path].map(PathBuf::from));
    }
    words
}

#[test]
fn pid_1_may_exit_at_once_or_reap_all_its_children() {
    for (how, processes) in [("return", 1), ("reap", 2), ("reap_first", 2)] {
        for before in ["true", HIDE_SOCKET] {
            let folder = Folder::new();
            let mut record = folder.record("-t markers --strict", UNSHARE[0]);
            record.args(&UNSHARE[1..]).args([
                "sh",
                "-ec",
                &format!(r#"{before}; exec "$0" {how}"#),
            ]);
            assert_eq!(finish(record.arg(life_program("family"))), Some(0), "{how} {before}");
            assert_family(&folder, processes);
            assert!(folder.trace().processes.iter().any(|process| process.pid == 1));
        }
    }
}

#[test]
fn a_pid_1_that_is_killed_loses_nothing_though_the_captures_path_is_long() {
    let folder = Folder::new();
    let capture = folder.join("long".repeat(40)).join(CAPTURE);
    let mut record = folder.wavetap("record -t markers -o");
    record.arg(&capture).arg("--").args(UNSHARE).arg(life_program("ending")).arg("SIGSEGV");
    finish(&mut record);
    let trace = Trace::read(&capture);
    trace.assert_whole();
    assert!(!trace.marker("open").finished);
}

#[test]
fn the_drop_in_writes_the_kernels_of_each_container() {
    let folder = Folder::new();
    let script = format!(r#"{0} "$0" return; {0} "$0" return"#, UNSHARE.join(" "));
    let sim = Sim::new();
    let mut command = folder.wavetap("rocprofv3 --kernel-trace -f csv -o a -- sh -ec");
    succeed(sim.apply(command.arg(script).arg(Stack::current().program("ending"))));
    let mut files = listing(folder.path());
    assert!(!files.iter().any(|name| name.ends_with(".wavetap")), "{files:?}");
    files.retain(|name| name.ends_with("kernel_trace.csv"));
    let rows: Vec<_> = files.iter().map(|name| readers::csv(&folder.join(name)).len()).collect();
    assert!(rows.len() == 2 && !rows.contains(&0), "{files:?}: {rows:?}");
}

#[test]
fn wavetap_can_be_outside_a_container_that_shares_only_the_capture() {
    let folder = Folder::new();
    let mut record = folder.wavetap("record -t markers --strict -o run.wavetap --");
    record.args(bubblewrap(&[&folder.join(CAPTURE)])).arg("--clearenv");
    let script = r#"test ! -e "$1"; "$0" posix_spawn"#;
    let output =
        succeed(record.args(["/bin/sh", "-ec", script]).arg(life_program("family")).arg(WAVETAP));
    assert!(!stderr(&output).contains("ld.so"), "{}", stderr(&output));
    assert_family(&folder, 2);
}

#[test]
fn wavetap_can_be_inside_a_container_and_be_its_pid_1() {
    for flags in [&[][..], &["--as-pid-1"]] {
        let folder = Folder::new();
        let words = bubblewrap(&[folder.path(), WAVETAP.as_ref()]);
        let mut command = folder.command(&words[0]);
        command.args(&words[1..]).args(flags).args(["--clearenv", WAVETAP]);
        command.args(["record", "-t", "markers", "--strict", "-o", CAPTURE]);
        assert_eq!(finish(command.arg(life_program("family")).arg("reap")), Some(0));
        assert_family(&folder, 2);
    }
}

#[test]
fn a_program_in_a_container_that_shares_no_folder_is_named() {
    let folder = Folder::new();
    let program = life_program("family");
    let name = program.file_name().unwrap().display();
    let record = |flags: &[&str]| {
        let mut record = folder.wavetap("record -t markers --strict --force -o run.wavetap --");
        record.args(bubblewrap(&[])).args(flags).arg(&program).arg("child");
        record
    };
    assert_fails(&mut record(&["--share-net"]), 2, &format!("{name} was not recorded"));
    // With no way to the recorder, only the program can say so.
    assert_says(&stderr(&record(&[]).output().unwrap()), &format!("{name} is not recorded"));
}

#[test]
fn a_container_whose_shell_can_not_load_the_library_is_not_given_it() {
    let folder = Folder::new();
    let shell = fs::canonicalize("/bin/sh").unwrap();
    let mut record = folder.wavetap("record -t markers --strict -o run.wavetap --");
    record.args(bubblewrap(&[folder.path()])).args(["--ro-bind", "/usr/bin/false"]).arg(shell);
    assert_fails(record.arg(life_program("family")).arg("child"), 2, "was not recorded");
    assert!(folder.trace().processes.is_empty());
}

#[test]
fn a_remote_recorders_write_error_reaches_the_user() {
    let folder = Folder::new();
    let script = format!(
        r#"mkdir small; mount -t tmpfs -o size=256k none small
        "$0" record -qt markers --strict -o small/run.wavetap -- {} sh -ec '{HIDE_SOCKET}; "$0" 3000000; true' "$1" || echo "status $?"
        cp -r small/run.wavetap ."#,
        UNSHARE.join(" ")
    );
    let mut command = folder.command("unshare");
    let output =
        succeed(command.args(["-rm", "sh", "-ec", &script, WAVETAP]).arg(life_program("flood")));
    assert_says(&stdout(&output), "status 2");
    let words = "could not be written, and lacks the rest of the run: No space left";
    let is_remote = |line: &str| line.contains("On ") && line.contains(words);
    assert!(stderr(&output).lines().any(is_remote), "{}", stderr(&output));
    let trace = folder.trace();
    assert!(trace.missing.iter().any(|line| is_remote(line)) && trace.count("step") > 1000);
}
