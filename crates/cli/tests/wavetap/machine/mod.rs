//! The commands that are about the machine and not a trace.

mod avail;
mod doctor;
mod install;
mod rocprofiler;
mod sdk;

use std::process::Command;

use wavetap_harness::nvidia::cupti_flags;
use wavetap_harness::{Build, testing_dir};

/// Gives a command a stand-in for NVIDIA's driver, and a stand-in for CUPTI its records.
fn with_cuda(command: &mut Command) -> &mut Command {
    let build = Build::new("standins/nvidia/cuda.c").args(cupti_flags("12.9"));
    let driver = build.library_named("libcuda.so.1");
    command.env("LD_LIBRARY_PATH", driver.with_file_name(""));
    command.env("STANDIN_RECORDS", testing_dir().join("standins/nvidia/tour.records"))
}
