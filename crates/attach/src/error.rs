//! Why a process can't be attached to, and what to do about it.

use std::io;

use crate::process::{self, IGNORE_SECCOMP};

/// An attach that failed, and the process that it was for.
#[derive(Debug, thiserror::Error)]
#[error("can't attach to process {pid}: {cause}")]
pub struct Error {
    pub pid: u32,
    pub cause: Cause,
}

impl Error {
    /// A process that ends on the way makes any step fail, each in its own words.
    pub(crate) fn new(pid: u32, cause: Cause) -> Error {
        let was_a_program = !matches!(cause, Cause::NoSuchProcess | Cause::KernelThread);
        let has_ended = was_a_program && !process::is_alive(pid);
        Error { pid, cause: if has_ended { Cause::Ended } else { cause } }
    }
}

/// The reasons why an attach fails. Each says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error(
        "there is no such process. Look its id up with ps: inside a container it has another than outside"
    )]
    NoSuchProcess,
    #[error("it has ended. Start it again with `wavetap record`")]
    Ended,
    #[error("it is the process that is attaching. Attach from another")]
    Itself,
    #[error("it is a thread of the kernel. Give the id of a program")]
    KernelThread,
    #[error("it is stopped. Continue it with `kill -CONT`, and attach again")]
    Stopped,
    #[error("process {0} is tracing it. Detach that debugger or tracer first")]
    Traced(u32),
    #[error("another attach to it is under way and not getting on. End that one first")]
    Contended,
    #[error("it belongs to user {0}. Attach as that user, or with sudo")]
    OtherUser(u32),
    #[error(
        "it has privileges that you lack, or has made itself undumpable. Attach with sudo, or start it with `wavetap record`"
    )]
    Privileged,
    #[error(
        "Yama forbids it (kernel.yama.ptrace_scope is {0}). Attach with sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0`; in a container, add --cap-add=SYS_PTRACE"
    )]
    Yama(u8),
    #[error(
        "Yama forbids all attaching until the next boot (kernel.yama.ptrace_scope is 3). Start it with `wavetap record`"
    )]
    YamaLocked,
    #[error(
        "ptrace is forbidden here, as in a container without CAP_SYS_PTRACE. Start the container with --cap-add=SYS_PTRACE, or attach from the host with sudo"
    )]
    Confined,
    #[error(
        "it has a seccomp filter, which might kill it for starting a thread or loading a library. If the filter allows those, set {IGNORE_SECCOMP}=1; or start it with `wavetap record`"
    )]
    Seccomp,
    #[error(
        "it runs with a shadow stack. Start it with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK, or with `wavetap record`"
    )]
    ShadowStack,
    #[error("it is not a 64-bit program. Build it for x86-64")]
    Not64Bit,
    #[error("it is statically linked, so it can't load a library. Link it dynamically")]
    Static,
    #[error("its C library is musl, or another that is not glibc. Build it with glibc")]
    NotGlibc,
    #[error(
        "it has not loaded {0}, so it is not using a GPU yet. Attach once it is, or start it with `wavetap record`"
    )]
    Lacks(&'static str),
    #[error("its libraries are still being loaded and initialised. Attach when it has started")]
    Starting,
    #[error(
        "its code has no padding to hold the few instructions that start a thread. Start it with `wavetap record`"
    )]
    NoRoom,
    #[error(
        "none of its threads came to a point where it is safe to interrupt. Try again, or start it with `wavetap record`"
    )]
    NoSafePoint,
    #[error("it did not start a thread. See whether it is at its limit of threads or memory")]
    NoThread,
    #[error("it can't open another file ({0}). Raise its limit with prlimit")]
    NoFile(io::Error),
    #[error("it can't load the library ({0}). It needs /proc, and leave to run code from a memfd")]
    Load(String),
    #[error("it has loaded the library of another version of wavetap. Attach with that version")]
    OtherVersion,
    #[error(
        "it has not answered for a minute. One of its threads may be stuck in dlopen; try again later"
    )]
    NoAnswer,
    #[error("{0}. It may have just started or become another program; try again")]
    Io(#[from] io::Error),
}
