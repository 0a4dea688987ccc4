//! The clocks that host records are stamped with. The only code here that is particular to x86-64.

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// The clock that a process stamps its records with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Clock {
    /// The processor's time-stamp counter, which the recorder converts. It costs half as much.
    Ticks,
    /// Nanoseconds of `CLOCK_BOOTTIME`.
    Boottime,
}

impl Clock {
    /// The cheapest clock that can be trusted here. Linux stops offering the time-stamp counter
    /// as a clock source if it drifts, stops, or differs between cores.
    pub fn best() -> Clock {
        let sources = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
        let sources = std::fs::read_to_string(sources).unwrap_or_default();
        let reliable = sources.split_whitespace().any(|source| source == "tsc");
        if reliable { Clock::Ticks } else { Clock::Boottime }
    }

    #[inline]
    pub fn read(self) -> u64 {
        match self {
            Clock::Ticks => ticks(),
            Clock::Boottime => boottime(),
        }
    }
}

pub fn boottime() -> u64 {
    let now = clock_gettime(ClockId::Boottime);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

#[inline]
pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has this instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// As [`ticks`], but not reordered with the instructions around it.
pub fn ordered_ticks() -> u64 {
    // SAFETY: every x86-64 processor has this instruction, and it touches no memory.
    let fence = || unsafe { std::arch::x86_64::_mm_lfence() };
    fence();
    let now = ticks();
    fence();
    now
}
