//! Standing between the program and whoever sends signals, without being noticed.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

/// What people and schedulers send to a job. All of them would end this process.
const PASSED_ON: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

pub struct Signals {
    queue: SignalFd,
    /// The signals that were blocked when this process started.
    inherited: SigSet,
    children_were_ignored: bool,
}

pub struct Received {
    pub signal: Signal,
    /// The terminal sends Ctrl-C and Ctrl-\ to the whole group, so the program has it already.
    pub is_from_keyboard: bool,
}

impl Signals {
    /// From here on they are queued. To be called before any thread is started. They stay blocked
    /// afterwards, so that a second SIGTERM does not cut short the writing of results.
    pub fn take_over() -> io::Result<Signals> {
        let queued: SigSet = PASSED_ON.into_iter().chain([Signal::SIGCHLD]).collect();
        // With SIGXFSZ blocked, to pass the file size limit is an error like any other.
        let inherited = (queued | Signal::SIGXFSZ).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: no handler is installed. While SIGCHLD is ignored, children leave no status.
        let children_were_ignored =
            unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) } == libc::SIG_IGN;
        let queue = SignalFd::with_flags(&queued, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        Ok(Signals { queue, inherited, children_were_ignored })
    }

    /// Makes `command` start as it would have without this process in between.
    pub fn restore_in(&self, command: &mut Command) {
        let (mask, ignore_children) = (self.inherited, self.children_were_ignored);
        // SAFETY: both calls are safe between `fork` and `exec`, and install no handler.
        unsafe {
            command.pre_exec(move || {
                if ignore_children {
                    libc::signal(libc::SIGCHLD, libc::SIG_IGN);
                }
                Ok(mask.thread_set_mask()?)
            });
        }
    }

    pub fn queue(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }

    /// The next that is meant for the program.
    pub fn next(&self) -> Option<Received> {
        let mut queued = std::iter::from_fn(|| self.queue.read_signal().ok().flatten());
        let info = queued.find(|info| info.ssi_signo != libc::SIGCHLD as u32)?;
        let signal = Signal::try_from(info.ssi_signo as i32).ok()?;
        let is_from_keyboard =
            info.ssi_code == libc::SI_KERNEL && matches!(signal, Signal::SIGINT | Signal::SIGQUIT);
        Some(Received { signal, is_from_keyboard })
    }
}

/// Ends this process in the way that the program ended.
pub fn exit_as(status: ExitStatus) -> ! {
    let Some(signal) = status.signal() else { process::exit(status.code().unwrap_or(1)) };
    // A core dump of this process would take the place of the program's.
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    // SAFETY: no handler is installed, and the set is initialised before it is read.
    unsafe {
        let mut only = std::mem::zeroed();
        libc::sigaddset(&mut only, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &only, std::ptr::null_mut());
    }
    // The first process of a container is immune to its own signals.
    process::exit(128 + signal)
}
