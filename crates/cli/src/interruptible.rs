//! Lets Ctrl-C stop a conversion as an error does, so that no half-written file is left.

use std::path::Path;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use wavetap_model::{Catalog, Error, Kinds, ProcessId, Result, Sink, Source};

/// A trace whose reading fails once SIGINT has come.
pub struct Interruptible<'a> {
    trace: &'a dyn Source,
    path: &'a Path,
    interrupts: SignalFd,
}

impl<'a> Interruptible<'a> {
    pub fn new(trace: &'a dyn Source, path: &'a Path) -> nix::Result<Interruptible<'a>> {
        let interrupt = SigSet::from(Signal::SIGINT);
        interrupt.thread_block()?;
        Ok(Interruptible {
            trace,
            path,
            interrupts: SignalFd::with_flags(&interrupt, SfdFlags::SFD_NONBLOCK)?,
        })
    }
}

impl Source for Interruptible<'_> {
    fn catalog(&self) -> &Catalog {
        self.trace.catalog()
    }

    fn read(&self, process: ProcessId, kinds: Kinds, sink: &mut Sink<'_>) -> Result<()> {
        self.trace.read(process, kinds, &mut |events| match self.interrupts.read_signal() {
            Ok(Some(_)) => Err(Error::new(self.path, "interrupted before it was converted")),
            _ => sink(events),
        })
    }
}
