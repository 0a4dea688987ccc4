//! The ROCm versions that tests run on, and programs built for them.

use std::env;
use std::path::PathBuf;

use crate::{Build, cache_dir};

/// One version of AMD's HIP and HSA runtimes.
///
/// Debian 12's compiler and headers build every HIP source, which the newer runtimes accept. What
/// differs is the linking: a program finds its stack by itself, with nothing in the environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    /// ROCm 5.2.3, which is too old for wavetap.
    Debian12,
    /// ROCm 6.3.3, from conda-forge.
    Rocm633,
    /// The latest in Debian's experimental or unstable suite, with the C library that it needs.
    Newest,
}

impl Stack {
    /// Those that wavetap supports.
    pub const BOTH: [Stack; 2] = [Stack::Rocm633, Stack::Newest];

    /// ROCm 6.3.3, or the newest if `WAVETAP_TEST_ROCM` is `newest`.
    ///
    /// # Panics
    /// If that stack is not installed.
    pub fn current() -> Self {
        let stack = match env::var("WAVETAP_TEST_ROCM").unwrap_or_default().as_str() {
            "" | "6.3.3" => Self::Rocm633,
            "newest" => Self::Newest,
            other => panic!("WAVETAP_TEST_ROCM is {other:?}, but must be 6.3.3 or newest"),
        };
        let installed = stack.root().join(".complete").exists();
        assert!(installed, "{} is missing: run testing/setup", stack.root().display());
        stack
    }

    /// ROCm 5.2.3.
    ///
    /// # Panics
    /// If it is not installed.
    pub fn debian12() -> Self {
        let installed = Self::Debian12.find("libamdhip64.so").is_some();
        assert!(installed, "Debian's HIP is missing: run testing/setup");
        Self::Debian12
    }

    fn root(self) -> PathBuf {
        match self {
            Self::Debian12 => "/".into(),
            Self::Rocm633 => cache_dir().join("rocm-6.3.3"),
            Self::Newest => cache_dir().join("rocm-newest"),
        }
    }

    pub fn library_dir(self) -> PathBuf {
        self.root().join(if self == Self::Rocm633 { "lib" } else { "usr/lib/x86_64-linux-gnu" })
    }

    /// Holds `hsa/`, and except on 6.3.3 also `hip/`. The newest stack's has the headers of
    /// ROCTx, rocprofiler-register and aqlprofile too.
    pub fn include_dir(self) -> PathBuf {
        self.root().join(if self == Self::Debian12 { "usr/include" } else { "include" })
    }

    pub fn hip_runtime(self) -> PathBuf {
        self.find("libamdhip64.so").expect("every stack has HIP")
    }

    pub fn hsa_runtime(self) -> PathBuf {
        self.find("libhsa-runtime64.so.1").expect("every stack has HSA")
    }

    /// AMD's `libroctx64`, which only the newest stack has.
    pub fn roctx(self) -> Option<PathBuf> {
        self.find("libroctx64.so")
    }

    /// AMD's `librocprofiler-register`, which only the newest stack has.
    pub fn rocprofiler_register(self) -> Option<PathBuf> {
        self.find("librocprofiler-register.so")
    }

    /// AMD's aqlprofile, which only the newest stack has.
    pub fn aqlprofile(self) -> Option<PathBuf> {
        self.find("libhsa-amd-aqlprofile64.so.1")
    }

    /// The file behind a library's name. It carries the version, so an upgrade causes rebuilds.
    fn find(self, library: &str) -> Option<PathBuf> {
        self.library_dir().join(library).canonicalize().ok()
    }

    /// `workloads/hip/NAME.hip` as an executable.
    pub fn program(self, name: &str) -> PathBuf {
        self.workload(name).program()
    }

    /// `workloads/hip/NAME.hip` as a shared library, for [`Self::loader`] to run.
    pub fn library(self, name: &str) -> PathBuf {
        self.workload(name).library()
    }

    pub(super) fn workload(self, name: &str) -> Build {
        self.hip(Build::new(format!("workloads/hip/{name}.hip")))
    }

    /// `load LIBRARY [ARGUMENT…]`: a program that is not linked to HIP. It opens a library with
    /// `RTLD_LOCAL`, as Python does, and calls that library's `main`.
    pub fn loader(self) -> PathBuf {
        self.host(Build::new("workloads/hip/load.c")).program()
    }

    /// `workloads/hip/NAME.c`, which uses HSA and not HIP.
    pub fn hsa_program(self, name: &str) -> PathBuf {
        let build = Build::new(format!("workloads/hip/{name}.c")).arg("-isystem");
        self.host(build.arg(self.include_dir())).arg(self.hsa_runtime()).program()
    }

    /// Compiles HIP source, and returns the step that links it to this stack's runtime.
    pub fn hip(self, source: Build) -> Build {
        self.host(Build::new(for_gpu(source).object())).arg(self.hip_runtime())
    }

    /// The GPU's part of `workloads/hip/NAME.hip`, for `hipModuleLoad`.
    pub fn code_object(self, name: &str) -> PathBuf {
        let source = for_gpu(Build::new(format!("workloads/hip/{name}.hip")));
        source.args(["--cuda-device-only", "--no-gpu-bundle-output"]).object()
    }

    /// Makes a plain C or C++ program able to link or open this stack's libraries.
    pub fn host(self, build: Build) -> Build {
        build.args(self.linker_flags())
    }

    /// What [`Self::host`] adds.
    pub fn linker_flags(self) -> Vec<String> {
        let libraries = self.library_dir().display().to_string();
        // The old kind of search path also serves the libraries' own dependencies. Those have
        // symbols that the system's C and C++ libraries, which the linker sees, do not define.
        let flags =
            ["--disable-new-dtags", "--allow-shlib-undefined", &format!("-rpath={libraries}")];
        let loader = format!("--dynamic-linker={libraries}/ld-linux-x86-64.so.2");
        let all = flags.into_iter().chain((self == Self::Newest).then_some(&*loader));
        all.map(|flag| format!("-Wl,{flag}")).collect()
    }
}

fn for_gpu(source: Build) -> Build {
    source.compiler("clang++-15").args([
        "-std=c++17",
        "--offload-arch=gfx90a",
        "--rocm-path=/usr",
        "--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode",
    ])
}
