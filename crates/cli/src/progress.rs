//! Long work: a bar on the terminal, and a way for Ctrl-C to end it that leaves no half-written file.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use wavetap_analysis::view;
use wavetap_model::{Catalog, Error, Kinds, Process, ProcessId, Result, Sink, Source};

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

/// For as long as this lives, SIGINT and SIGTERM wait to be asked for. Threads that were started
/// before it must not be alive, or they would take the signal.
pub struct Interrupts {
    queue: Arc<SignalFd>,
    mask: SigSet,
}

impl Interrupts {
    pub fn hold() -> nix::Result<Interrupts> {
        let signals = Signal::SIGINT | Signal::SIGTERM;
        let mask = signals.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        Ok(Interrupts { queue: SignalFd::with_flags(&signals, flags)?.into(), mask })
    }

    /// Tells whether one has come since it was last called.
    pub fn poller(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let queue = self.queue.clone();
        move || {
            let Ok(Some(signal)) = queue.read_signal() else { return false };
            TAKEN.get_or_init(|| signal.ssi_signo);
            true
        }
    }

    /// An error about `path` if one has come.
    pub fn check(&self, path: &Path) -> Result<()> {
        if self.poller()() { Err(Error::new(path, "interrupted")) } else { Ok(()) }
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        let _ = self.mask.thread_set_mask();
    }
}

/// A trace whose reading moves a bar, and fails once the user has interrupted it.
pub struct Watched<'a> {
    trace: &'a dyn Source,
    bar: ProgressBar,
    /// How many events come before each process's.
    before: Vec<u64>,
    interrupts: Interrupts,
}

impl<'a> Watched<'a> {
    pub fn new(trace: &'a dyn Source, doing: &'static str) -> nix::Result<Watched<'a>> {
        let interrupts = Interrupts::hold()?;
        let (mut before, mut all) = (Vec::new(), 0);
        for process in &trace.catalog().processes {
            before.push(all);
            all += process.events();
        }
        Ok(Watched { trace, bar: bar(doing, all), before, interrupts })
    }
}

impl Source for Watched<'_> {
    fn catalog(&self) -> &Catalog {
        self.trace.catalog()
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        self.bar.set_position(self.before[process.0 as usize]);
        let watch = |process: &Process, events| {
            self.bar.inc(events);
            self.interrupts.check(&process.file)
        };
        view::Watched { source: self.trace, watch }.read(process, kinds, sink)
    }
}
