//! Steering a live recording, and choosing what it keeps.

mod choosing;
mod flight;
mod sessions;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use wavetap_harness::Build;
use wavetap_harness::amd::{Roctx, Stack};

use crate::support::*;

fn program(name: &str) -> PathBuf {
    Roctx::Sdk.link(Build::new(format!("workloads/control/{name}.c"))).program()
}

fn hip_program(name: &str) -> PathBuf {
    Stack::current().hip(Build::new(format!("workloads/control/{name}.hip"))).program()
}

impl Folder {
    /// A name that no other test has.
    fn session(&self) -> String {
        self.path().file_name().unwrap().to_str().unwrap().trim_start_matches('.').into()
    }

    fn ctl(&self, arguments: &str) -> Value {
        self.json(&format!("ctl {} {arguments}", self.session()))
    }

    /// Lets the workloads take a turn, and waits until those that are named have.
    fn take_turn(&self, turn: u32, who: &[&str]) {
        fs::write(self.join(format!("go-{turn}")), "").unwrap();
        wait_until(|| who.iter().all(|who| self.join(format!("done-{turn}-{who}")).exists()));
    }

    fn end(&self, mut job: Job) {
        fs::write(self.join("end"), "").unwrap();
        assert!(job.0.wait().unwrap().success());
    }
}

fn widths(trace: &Trace) -> Vec<u64> {
    trace.kernels.iter().map(|kernel| kernel.grid.unwrap()[0]).collect()
}
