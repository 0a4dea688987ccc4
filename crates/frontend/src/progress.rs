//! Long work: a bar on the terminal, and a way for Ctrl-C to end it that leaves no half-written file.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use wavetap_engine::{Monitor, Stage};
use wavetap_model::{Error, Interrupted, Result};

/// It is drawn only on a terminal, and is gone once it is dropped. A length of 0 is unknown.
pub fn bar(doing: &'static str, length: u64) -> ProgressBar {
    let template = match length {
        0 => "{spinner} {msg} {elapsed}",
        _ => "{spinner} {msg} {elapsed} {bar:30} {percent}%",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = ProgressBar::new(length).with_style(style).with_message(doing);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar.with_finish(ProgressFinish::AndClear)
}

/// The first signal that any [`Interrupts`] was asked for.
static TAKEN: OnceLock<u32> = OnceLock::new();

/// For when the work has been cleared away. A shell goes on with its loop or script unless Ctrl-C
/// ends the command by the signal.
pub fn end_if_interrupted() {
    if let Some(&signal) = TAKEN.get() {
        wavetap_record::exit_as(ExitStatus::from_raw(signal as i32));
    }
}

/// A hang-up is among them only if it would have ended this process. It does not under `nohup`, or
/// after a recording, whose files are written though the terminal has gone.
static ENDING: LazyLock<SigSet> = LazyLock::new(|| {
    let mut signals = Signal::SIGINT | Signal::SIGTERM;
    let is_blocked = SigSet::thread_get_mask().is_ok_and(|mask| mask.contains(Signal::SIGHUP));
    if !is_blocked && !wavetap_record::is_ignored(Signal::SIGHUP) {
        signals.add(Signal::SIGHUP);
    }
    signals
});

/// For as long as this lives, the signals that end a command wait to be asked for. Threads that were
/// started before it must not be alive, or they would take the signal. One that nobody asks for ends
/// the command when this is dropped.
pub struct Interrupts {
    queue: SignalFd,
    mask: SigSet,
}

impl Interrupts {
    pub fn hold() -> nix::Result<Interrupts> {
        let mask = ENDING.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        Ok(Interrupts { queue: SignalFd::with_flags(&ENDING, flags)?, mask })
    }

    /// Whether one has come, now or earlier.
    pub fn has_come(&self) -> bool {
        if let Ok(Some(signal)) = self.queue.read_signal() {
            TAKEN.get_or_init(|| signal.ssi_signo);
        }
        TAKEN.get().is_some()
    }

    /// An error about `path` if one has come.
    pub fn check(&self, path: &Path) -> Result<()> {
        if self.has_come() { Err(Error::new(path, Interrupted)) } else { Ok(()) }
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        let _ = self.mask.thread_set_mask();
    }
}

/// Draws a bar for each stage of a job, and has Ctrl-C stop it.
pub fn monitor() -> Monitor {
    Arc::new(|stage, length| {
        let interrupts = (stage != Stage::Opening).then(Interrupts::hold).transpose()?;
        let bar = match stage {
            // A query's rows go to the same terminal, and so do the bars of the stages within these.
            Stage::Querying | Stage::Writing => ProgressBar::hidden(),
            Stage::Opening => bar("Opening", length),
            Stage::PlacingWindow => bar("Placing the window", length),
            Stage::Counting => bar("Counting", length),
            Stage::Summarising => bar("Summarising", length),
            Stage::Analysing => bar("Analysing", length),
            Stage::Reading => bar("Reading", length),
            Stage::Converting => bar("Converting", length),
            Stage::Reporting => bar("Reporting", length),
        };
        Ok(Arc::new(move |progress| {
            bar.inc(progress);
            !interrupts.as_ref().is_some_and(Interrupts::has_come)
        }))
    })
}
