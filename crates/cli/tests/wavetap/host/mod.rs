//! What `record` sees from outside: the host's threads, MPI's waits, and the GPUs' sensors.

mod causes;
mod metrics;
mod mpi;
mod sensors;
mod threads;
mod watch;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::{Build, testing_dir};

use crate::support::*;

const STACK: Stack = Stack::Rocm633;

fn script() -> PathBuf {
    testing_dir().join("workloads/python/causes.py")
}

fn sim() -> Sim {
    Sim::new().kernel_duration(Duration::from_millis(2))
}

/// Runs wavetap ahead of other tests' programs, so that those do not starve it. Root becomes an
/// ordinary user who can still reach the tests' files.
fn as_ordinary_user(folder: &Folder, has_perf: bool) -> Command {
    let mut command = folder.command("nice");
    // SAFETY: it only asks for the caller's own id.
    if unsafe { libc::geteuid() } == 0 {
        let user = "-n-20 setpriv --reuid=65534 --regid=65534 --clear-groups";
        command
            .args(user.split(' '))
            .args(["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]);
        command.env("WAVETAP_CACHE", folder.join("cache"));
    } else {
        command.arg("-n0");
    }
    command.args((!has_perf).then(|| Build::new("workloads/lives/without_perf.c").program()));
    command.arg(WAVETAP);
    command
}

/// Tries again, twice at most, where other work on the machine hid a program's planted cause.
fn unless_crowded<T>(run: impl Fn() -> T, is_crowded: impl Fn(&T) -> bool) -> T {
    std::iter::repeat_with(&run).take(2).find(|it| !is_crowded(it)).unwrap_or_else(run)
}

fn faults(analysis: &Value) -> Vec<&str> {
    analysis["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["fault"].as_str().unwrap())
        .collect()
}
