//! NVIDIA's headers, from its wheels, and a stand-in for CUPTI that is built on them.

use std::path::PathBuf;

use crate::{Build, cache_dir};

/// The oldest and the newest release of CUDA 12 and 13.
pub const CUPTI_RELEASES: [&str; 4] = ["12.0", "12.9", "13.0", "13.5"];

/// # Panics
/// If the headers are not installed.
fn headers(name: &str) -> PathBuf {
    let folder = cache_dir().join("nvidia").join(name);
    assert!(folder.is_dir(), "{} is missing: run testing/setup", folder.display());
    folder
}

/// Lets `build` include `<nvtx3/nvToolsExt.h>`, which is all there is of NVTX in a program.
pub fn with_nvtx(build: Build) -> Build {
    build.arg("-isystem").arg(headers("cuda-13")).arg("-ldl")
}

/// The compiler's flags for including `<cupti.h>` of one of [`CUPTI_RELEASES`].
pub fn cupti_flags(release: &str) -> [String; 2] {
    [format!("cupti-{release}"), format!("cuda-{}", &release[..2])]
        .map(|name| format!("-isystem{}", headers(&name).display()))
}

/// A `libcupti` that hands out records which were taken from a real GPU.
pub fn cupti_standin(release: &str) -> PathBuf {
    let name = format!("libcupti.so.{}", &release[..2]);
    Build::new("standins/nvidia/cupti.cpp").args(cupti_flags(release)).library_named(&name)
}
