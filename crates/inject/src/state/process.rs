//! The state that lasts as long as the process image.

use std::mem;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use wavetap_wire::TraceDomains;

use super::session::Session;
use super::{CURRENT, thread};
use crate::entry::exit_hold::ExitHold;
use crate::markers::nvtx;
use crate::output::Writer;
use crate::sys::sync::Sequence;
use crate::{backends, lock};

/// The state of one process image. A forked child makes its own, since the rings are still its
/// parent's, and the locks may be held by threads that it does not have.
#[derive(Default)]
pub struct Process {
    /// If a recorder started the process, this is its only session. Otherwise it records nothing,
    /// and is current between attaches.
    pub(super) first_session: Session,
    /// From when an attach is accepted until its detach is over.
    pub is_attached: AtomicBool,
    /// The first ring of the last attach, whose header another thread may have been about to use.
    retired_ring: Mutex<Option<Writer>>,
    /// Whether the collector's is registered. It can't be taken back, so attaches share one.
    pub has_exit_handler: AtomicBool,
    pub exit_hold: ExitHold,
    pub(super) correlation_blocks: Sequence,
    pub nvtx: nvtx::ProcessState,
    pub backends: backends::ProcessState,
}

impl Process {
    #[inline]
    pub fn current() -> &'static Process {
        CURRENT.process.get().unwrap_or_else(super::begin)
    }

    /// False in a child that was forked after this was made.
    #[inline]
    pub fn is_current(&self) -> bool {
        CURRENT.process.points_to(self)
    }

    /// Begins a new session. No hook is in place yet, so the calling thread gets its first ring,
    /// and has to be the one to detach.
    pub fn attach(&self, recorder: &str, trace_domains: TraceDomains) {
        CURRENT.session.set(Box::leak(Box::new(Session::of_attach(recorder, trace_domains))));
    }

    /// Ends the session of an attach, if there is one, and frees its rings.
    pub fn detach(&'static self) {
        let session = Session::current();
        if self.first_session.is_current() {
            return;
        }
        let first_ring = thread::with(|thread| thread.writer.take()).flatten();
        CURRENT.session.set(&self.first_session);
        session.rings.close();
        if let Some(retired) = mem::replace(&mut *lock(&self.retired_ring), first_ring) {
            // SAFETY: its session was closed at the last detach, and its header has been out of
            // reach for a whole attach.
            unsafe { retired.unmap() };
        }
    }
}
