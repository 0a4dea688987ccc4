//! Standing between the program and whoever sends signals, without being noticed.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

/// Rust's runtime ignores SIGPIPE before `main`, so what it was has to be read before that.
static WAS_PIPE_IGNORED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn read() {
        WAS_PIPE_IGNORED.store(is_ignored(SIGPIPE), Relaxed);
    }
    read
};

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: this changes nothing, and a zeroed `sigaction` is a valid one to fill in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// The signals that have come, and how the program's own should be set.
pub struct Signals {
    queue: SignalFd,
    /// The signals that were blocked when this process started.
    inherited: SigSet,
    were_children_ignored: bool,
}

impl Signals {
    /// From here on, signals that would end this process are queued, but for those of its own
    /// faults. To be called first before any thread is started. They stay blocked afterwards, so
    /// that a second SIGTERM does not cut short the writing of results.
    pub fn take_over() -> io::Result<Signals> {
        static AT_FIRST: OnceLock<(SigSet, bool)> = OnceLock::new();
        let mut queued = SigSet::all();
        let faults = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGABRT, SIGPIPE, SIGXFSZ];
        let harmless = [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH, SIGURG];
        faults.into_iter().chain(harmless).for_each(|signal| queued.remove(signal));
        // With SIGXFSZ blocked, to pass the file size limit is an error like any other.
        let mut blocked = queued;
        blocked.add(SIGXFSZ);
        let inherited = blocked.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: no handler is installed. While SIGCHLD is ignored, children leave no status.
        let were_children_ignored =
            unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) } == libc::SIG_IGN;
        let (inherited, were_children_ignored) =
            *AT_FIRST.get_or_init(|| (inherited, were_children_ignored));
        let queue = SignalFd::with_flags(&queued, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        Ok(Signals { queue, inherited, were_children_ignored })
    }

    /// Makes `command` start as it would have without this process in between.
    pub fn restore_in(&self, command: &mut Command) {
        let mask = self.inherited;
        let ignored = [
            (libc::SIGCHLD, self.were_children_ignored),
            (libc::SIGPIPE, WAS_PIPE_IGNORED.load(Relaxed)),
        ];
        // SAFETY: both calls are safe between `fork` and `exec`, and install no handler.
        unsafe {
            command.pre_exec(move || {
                for (signal, _) in ignored.into_iter().filter(|&(_, was_ignored)| was_ignored) {
                    libc::signal(signal, libc::SIG_IGN);
                }
                Ok(mask.thread_set_mask()?)
            });
        }
    }

    pub fn queue(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }

    /// The numbers of those that have come since the last time, but for SIGCHLD.
    pub fn take(&self) -> Vec<u8> {
        let queued = std::iter::from_fn(|| self.queue.read_signal().ok().flatten());
        queued.map(|info| info.ssi_signo as u8).filter(|&number| number != SIGCHLD as u8).collect()
    }
}

/// Whether any of `signals` is one by which a user or a scheduler ends a job.
pub fn any_asks_to_stop(signals: &[u8]) -> bool {
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM].iter().any(|&signal| signals.contains(&(signal as u8)))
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

/// Runs `start`, whose threads then never take the signals that a recording waits for.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> nix::Result<T> {
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let started = start();
    before.thread_set_mask()?;
    Ok(started)
}
