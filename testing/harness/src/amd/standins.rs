//! Stand-ins for the parts of AMD's own ROCm builds that no package provides.

use std::path::PathBuf;

use super::Stack;
use crate::Build;

impl Stack {
    /// A library that, once [preloaded](super::Sim::preload), makes the runtimes offer their tables
    /// to rocprofiler-register: the real one if the stack has it, or else an imitation.
    pub fn bridge(self) -> PathBuf {
        let register = self.rocprofiler_register().map(|path| format!("-DREGISTER={path:?}"));
        Build::new("standins/amd/bridge.c").args(register).library()
    }

    /// A library that, once preloaded, makes HSA look like that of a later ROCm.
    pub fn later(self) -> PathBuf {
        self.shim("later")
    }

    /// A library that, once preloaded, has HSA give impossible times for three in four pieces of work.
    pub fn bad_times(self) -> PathBuf {
        self.shim("bad_times")
    }

    fn shim(self, name: &str) -> PathBuf {
        Build::new(format!("standins/amd/{name}.c"))
            .arg("-isystem")
            .arg(self.include_dir())
            .library()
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
