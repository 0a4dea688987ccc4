//! NVIDIA's and RCCL's headers, the stand-ins that are built on them, and LLVM's OpenMP.

use std::path::PathBuf;

use crate::{Build, installed, testing_dir};

/// The oldest and the newest release of CUDA 12 and 13.
pub const CUPTI_RELEASES: [&str; 4] = ["12.0", "12.9", "13.0", "13.5"];

/// # Panics
/// If the headers are not installed.
fn headers(name: &str) -> PathBuf {
    installed("nvidia").join(name)
}

/// Lets `build` include `<nvtx3/nvToolsExt.h>`, which is all there is of NVTX in a program.
pub fn with_nvtx(build: Build) -> Build {
    build.arg(nvtx_flag()).arg("-ldl")
}

/// The compiler's flag for including NVTX's headers.
pub fn nvtx_flag() -> String {
    format!("-isystem{}", headers("cuda-13").display())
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

/// `standins/nvidia/script.cpp`: a CUDA program that does as its arguments say, on stand-ins for
/// the driver and for a CUPTI that calls back.
pub fn cuda_script() -> PathBuf {
    script_with("runtime.cpp", &[])
}

/// The same on a CUPTI that can't enable single functions.
pub fn cuda_script_of_whole_kinds() -> PathBuf {
    script_with("runtime.cpp", &["-DSTANDIN_WHOLE_KINDS"])
}

/// The same on a CUPTI that samples metrics. The recorder has to find [`script_driver`] too.
pub fn cuda_script_with_metrics() -> PathBuf {
    script_with("metrics.cpp", &[])
}

/// The `libcuda` of those scripts.
pub fn script_driver() -> PathBuf {
    library(build("faulting.c"), "libcuda.so.1")
}

fn build(source: &str) -> Build {
    Build::new(format!("standins/nvidia/{source}")).args(cupti_flags("13.0"))
}

fn library(build: Build, name: &str) -> PathBuf {
    build.arg(format!("-Wl,-soname={name}")).library_named(name)
}

fn script_with(cupti: &str, flags: &[&str]) -> PathBuf {
    let link = |library: &PathBuf| {
        let folder = library.with_file_name("");
        [library.display().to_string(), format!("-Wl,-rpath={}", folder.display())]
    };
    let cupti = build(cupti).args(flags.iter().copied()).args(link(&script_driver()));
    let cupti = library(cupti, "libcupti.so.13");
    build("script.cpp").args(link(&cupti)).program()
}

/// A `libnvidia-ml` whose one GPU is hot.
pub fn nvml_standin() -> PathBuf {
    let flag = format!("-isystem{}", installed("nvml").display());
    Build::new("standins/nvidia/nvml.c").arg(flag).library_named("libnvidia-ml.so.1")
}

/// Holds `rccl.h`, which declares NCCL's functions.
pub fn rccl_dir() -> PathBuf {
    installed("rccl")
}

/// The compiler's flags for including `<omp-tools.h>`, and the headers in `standins/libraries`.
pub fn library_flags() -> [String; 3] {
    let openmp = installed("/usr/lib/llvm-15/lib/clang/15.0.6/include");
    [
        format!("-I{}", testing_dir().join("standins/libraries").display()),
        format!("-isystem{}", rccl_dir().display()),
        format!("-idirafter{}", openmp.display()),
    ]
}

/// Has C source compiled with OpenMP, for LLVM's runtime. GCC's has no interface for tools.
pub fn with_openmp(build: Build) -> Build {
    build.compiler("clang-15").args(["-fopenmp", "-fopenmp-version=51"])
}
