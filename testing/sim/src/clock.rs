//! The GPUs' clocks.
//!
//! Each counts at 100 MHz from an origin of its own, and is an exact linear function of
//! `CLOCK_BOOTTIME`. The runtime's conversion back to host time therefore loses nothing.

const NANOS_PER_TICK: u64 = 10;
pub const TICKS_PER_MILLISECOND: u32 = (1_000_000 / NANOS_PER_TICK) as u32;

/// A reading of `CLOCK_BOOTTIME`, rounded down to a whole tick.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(u64);

impl Time {
    pub fn now() -> Self {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `now` is valid for writing.
        unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now) };
        Self((now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64) / NANOS_PER_TICK)
    }

    /// A time that is later by `nanos`, and by one tick at least.
    pub fn after(self, nanos: u64) -> Self {
        Self(self.0 + (nanos / NANOS_PER_TICK).max(1))
    }

    pub fn nanos(self) -> u64 {
        self.0 * NANOS_PER_TICK
    }

    /// What the counter of the GPU at `node` shows. Two GPUs differ by hours.
    pub fn ticks(self, node: u32) -> u64 {
        self.0 + u64::from(node) * 7_654_321_098_765
    }
}
