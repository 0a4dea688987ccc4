//! What Linux lets the recorder see of another process, and how to get what it does not.

use std::io;

use wavetap_cpython::{CopiedMemory, Memory};

use super::USUAL_PERIOD;
use super::perf::StackSampler;
use super::procfs::{self, ProcFile};

/// The three things that sampling needs.
pub struct Access {
    /// How long each thread has run, and has waited for a processor.
    pub scheduling: Result<(), Lack>,
    /// Its memory and system calls, for Python's stacks and those of threads that are blocked.
    pub memory: Result<(), Lack>,
    /// Perf events, for the native stacks of threads that are running.
    pub perf: Result<(), Lack>,
}

impl Access {
    /// For the programs that this process would start.
    pub fn of_children() -> Access {
        let pid = std::process::id();
        let scope = procfs::text("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        let is_allowed =
            scope.as_str() < "2" || scope == "2" && rustix::process::geteuid().is_root();
        let is_readable = CopiedMemory::new(pid).word((&raw const pid).addr() & !7, 0).is_some();
        let counts = ProcFile::open("/proc/self/schedstat");
        Access {
            scheduling: counts.map(drop).ok_or_else(lack_of_scheduling),
            memory: (is_allowed && is_readable).then_some(()).ok_or_else(lack_of_memory),
            perf: StackSampler::open(pid, USUAL_PERIOD)
                .map(drop)
                .map_err(|error| lack_of_perf(&error)),
        }
    }
}

/// Something that can't be seen, and how to get it. Both are whole sentences.
pub struct Lack {
    pub what: String,
    pub remedy: &'static str,
}

impl From<Lack> for String {
    fn from(lack: Lack) -> String {
        format!("{} {}", lack.what, lack.remedy)
    }
}

pub fn lack_of_scheduling() -> Lack {
    Lack {
        what: "This kernel does not say how long threads wait for a processor, so that counts as running."
            .into(),
        remedy: "It needs CONFIG_SCHED_INFO, which gVisor lacks.",
    }
}

pub fn lack_of_memory() -> Lack {
    Lack {
        what: "Python's stacks, and what threads are blocked in, can't be sampled: the recorder may not \
               read the program's memory."
            .into(),
        remedy: "Start each rank with its own `wavetap record`, set kernel.yama.ptrace_scope to 0, or \
                 give a container --cap-add SYS_PTRACE.",
    }
}

pub fn lack_of_perf(error: &io::Error) -> Lack {
    if error.kind() == io::ErrorKind::OutOfMemory {
        let what = "Some running threads have no native frames, for want of locked memory.".into();
        return Lack { what, remedy: "Raise `ulimit -l`." };
    }
    Lack {
        what: format!(
            "Perf events can't be opened ({}), so threads are sampled from /proc alone, and running \
             ones have no native frames.",
            error.kind()
        ),
        remedy: "Set kernel.perf_event_paranoid to 2, or give a container --cap-add PERFMON.",
    }
}

pub fn lack_of_python(name: &str) -> Lack {
    let what = format!("The stacks of {name} can't be sampled.");
    Lack { what, remedy: "Use CPython 3.9 to 3.15, with the GIL." }
}
