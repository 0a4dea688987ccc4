//! Stand-ins for the parts of AMD's own ROCm builds that no package provides.

use std::path::PathBuf;

use super::Stack;
use crate::Build;

const SDK_NAME: &str = "librocprofiler-sdk.so.1";

impl Stack {
    /// A library that, once [preloaded](super::Sim::preload), makes the runtimes offer their tables
    /// to rocprofiler-register: the real one if the stack has it, or else an imitation.
    pub fn bridge(self) -> PathBuf {
        let register = self.rocprofiler_register().map(|path| format!("-DREGISTER={path:?}"));
        Build::new("standins/amd/bridge.c").args(register).library()
    }

    /// A rival profiler that takes the tables as rocprofiler-sdk does, and prints [`SdkCounts`].
    pub fn sdk(self) -> PathBuf {
        Build::new("standins/amd/sdk.cpp")
            .args(["-DAMD_INTERNAL_BUILD", "-isystem"])
            .arg(self.include_dir().join("hsa"))
            .arg(format!("-Wl,-soname={SDK_NAME}"))
            .library_named(SDK_NAME)
    }

    /// Like [`Self::library`], but it depends on the [SDK](Self::sdk), as PyTorch's libraries do.
    pub fn library_with_sdk(self, name: &str) -> PathBuf {
        let sdk = self.sdk();
        let search_path = format!("-Wl,-rpath={}", sdk.with_file_name("").display());
        self.workload(name).args(["-Wl,--no-as-needed", &search_path]).arg(sdk).library()
    }
}

/// What the SDK's stand-in saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SdkCounts {
    /// Calls of `hipLaunchKernel`, those that a graph captured included.
    pub launches: usize,
    /// Dispatch packets on the queues that it made.
    pub dispatches: usize,
}

impl SdkCounts {
    /// Finds the counts in a program's standard error.
    pub fn parse(stderr: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(stderr);
        let line = text.lines().find_map(|line| line.strip_prefix("sdk: launches="))?;
        let (launches, dispatches) = line.split_once(" dispatches=")?;
        Some(Self { launches: launches.parse().ok()?, dispatches: dispatches.parse().ok()? })
    }
}

/// One of AMD's two ROCTx libraries.
#[derive(Clone, Copy, Debug)]
pub enum Roctx {
    /// `libroctx64`. Programs are linked to the real one if the stack has it.
    Old,
    /// `librocprofiler-sdk-roctx`, which no package provides.
    Sdk,
}

impl Roctx {
    /// A library of that name which does nothing.
    pub fn standin(self) -> PathBuf {
        let (name, flag) = match self {
            Roctx::Old => ("libroctx64.so.4", None),
            Roctx::Sdk => ("librocprofiler-sdk-roctx.so.1", Some("-DSDK")),
        };
        Build::new("standins/amd/roctx.c")
            .args(flag)
            .arg(format!("-Wl,-soname={name}"))
            .library_named(name)
    }

    pub fn link(self, build: Build) -> Build {
        let stack = Stack::current();
        if let (Roctx::Old, Some(real)) = (self, stack.roctx()) {
            return stack.host(build).arg(real);
        }
        let library = self.standin();
        build.arg(format!("-Wl,-rpath={}", library.with_file_name("").display())).arg(library)
    }
}

/// `workloads/lives/NAME.c`, linked to a ROCTx library.
pub fn life_program(name: &str) -> PathBuf {
    Roctx::Sdk.link(Build::new(format!("workloads/lives/{name}.c"))).program()
}
