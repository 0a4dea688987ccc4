//! The part of a ring's header for what can't go through the ring: that it had no room, or that the
//! program is ending. Any thread may write here, even in a signal handler. The [`Switch`] goes the
//! other way.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::{Class, Counts, clock};

/// A program image's last word. Only a process's parent learns its exit status, and nobody is told
/// of an `exec`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitNotice {
    Exit(u8),
    Exec,
    /// An attach has ended, and the program goes on.
    Detach,
}

const FIRST_CLASSES: usize = 12;

const EXIT: u64 = 1 << 8;
const EXEC: u64 = 2 << 8;
const DETACH: u64 = 3 << 8;

/// A ring's counts of lost events, the notice of its program's end, and its switch.
#[repr(C)]
pub struct RingStatus {
    /// By class. Those after the first twelve are at the end, which has room to grow.
    lost: [AtomicU64; FIRST_CLASSES],
    exit_notice: AtomicU64,
    exit_notice_time: AtomicU64,
    pub switch: Switch,
    more_lost: [AtomicU64; size_of::<Counts<u8>>() - FIRST_CLASSES],
}

/// Whether the recorder wants records now. Only a process that is steered looks.
#[repr(transparent)]
pub struct Switch(AtomicU64);

impl Switch {
    pub const fn untold() -> Switch {
        Switch(AtomicU64::new(0))
    }

    pub fn set(&self, on: bool) {
        self.0.store(1 + u64::from(on), Release);
    }

    /// `None` until the recorder has taken the ring.
    #[inline(always)]
    pub fn is_on(&self) -> Option<bool> {
        self.0.load(Relaxed).checked_sub(1).map(|word| word != 0)
    }
}

impl RingStatus {
    pub fn count_lost(&self, class: Class, events: u64) {
        self.lost_of(class as usize).fetch_add(events, Relaxed);
    }

    pub fn lost(&self) -> Counts<u64> {
        std::array::from_fn(|class| self.lost_of(class).load(Relaxed))
    }

    fn lost_of(&self, class: usize) -> &AtomicU64 {
        self.lost.get(class).unwrap_or_else(|| &self.more_lost[class - FIRST_CLASSES])
    }

    /// `None` takes it back, after an `exec` that failed.
    pub fn set_exit_notice(&self, exit_notice: Option<ExitNotice>) {
        self.exit_notice_time.store(clock::boottime(), Relaxed);
        let word = match exit_notice {
            Some(ExitNotice::Exit(status)) => EXIT | u64::from(status),
            Some(ExitNotice::Exec) => EXEC,
            Some(ExitNotice::Detach) => DETACH,
            None => 0,
        };
        self.exit_notice.store(word, Release);
    }

    /// With its time.
    pub fn exit_notice(&self) -> Option<(ExitNotice, u64)> {
        let word = self.exit_notice.load(Acquire);
        let exit_notice = match word & !0xff {
            EXIT => ExitNotice::Exit(word as u8),
            EXEC => ExitNotice::Exec,
            DETACH => ExitNotice::Detach,
            _ => return None,
        };
        Some((exit_notice, self.exit_notice_time.load(Relaxed)))
    }
}
