//! AMD's rocprofiler-sdk: our stand-in for it, or a real one, and a client of it beside wavetap.

use std::env;
use std::path::PathBuf;

use super::Stack;
use crate::{Build, cache_dir};

const NAME: &str = "librocprofiler-sdk.so.1";

/// The prefix of a real SDK, if `WAVETAP_TEST_SDK` names one.
fn real() -> Option<PathBuf> {
    env::var_os("WAVETAP_TEST_SDK").map(PathBuf::from)
}

/// What a compiler needs for the SDK's headers. Without a real SDK, they are those of Triton's wheel.
pub fn flags() -> Vec<String> {
    let own =
        real().map_or_else(|| cache_dir().join("sdk-headers"), |prefix| prefix.join("include"));
    let rocm = Stack::Newest.include_dir();
    let folders =
        [own, rocm.join("hsa"), rocm].map(|folder| format!("-isystem{}", folder.display()));
    ["-DAMD_INTERNAL_BUILD".into(), "-D__HIP_PLATFORM_AMD__".into()]
        .into_iter()
        .chain(folders)
        .collect()
}

pub fn library() -> PathBuf {
    let standin = || {
        let build = Build::new("standins/amd/sdk/sdk.cpp").args(flags());
        build.args(["-Wl,-Bsymbolic", &format!("-Wl,-soname={NAME}")]).library_named(NAME)
    };
    real().map_or_else(standin, |prefix| prefix.join("lib").join(NAME))
}

/// Another client of the SDK, which prints [`ClientCounts`].
#[derive(Clone, Copy, Debug)]
pub enum Client {
    /// It exports `rocprofiler_configure`, as the tools in `ROCP_TOOL_LIBRARIES` do.
    Exports,
    /// It registers itself as it is loaded, as Kineto, Proton and JAX do.
    Forces,
}

impl Client {
    pub fn library(self) -> PathBuf {
        let forces = matches!(self, Client::Forces).then_some("-DFORCES");
        link(Build::new("standins/amd/client.cpp").args(flags()).args(forces), library()).library()
    }

    /// `workloads/hip/NAME.hip` as a library that depends on this client, as PyTorch's do on Kineto.
    pub fn with_workload(self, stack: Stack, name: &str) -> PathBuf {
        link(stack.workload(name), self.library()).library()
    }
}

fn link(build: Build, library: PathBuf) -> Build {
    let search_path = format!("-Wl,-rpath={}", library.with_file_name("").display());
    build.args(["-Wl,--no-as-needed", "-Wl,--allow-shlib-undefined", &search_path]).arg(library)
}

/// What a [`Client`] saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientCounts {
    /// Calls of `hipLaunchKernel`, those that a graph captured included.
    pub launches: usize,
    pub dispatches: usize,
}

impl ClientCounts {
    /// Finds the counts in a program's standard error.
    pub fn parse(stderr: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(stderr);
        let line = text.lines().find_map(|line| line.strip_prefix("client: launches="))?;
        let (launches, dispatches) = line.split_once(" dispatches=")?;
        Some(Self { launches: launches.parse().ok()?, dispatches: dispatches.parse().ok()? })
    }
}
