//! Which threads the program has paused. A paused thread begins no markers or calls, and the GPU
//! work that it submits is not recorded; what it began before the pause still ends.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Linux gives out no thread id of 2^22 or more.
const TIDS: usize = 1 << 22;

static ALL: AtomicBool = AtomicBool::new(false);
/// Whether any thread may differ from `ALL`, and a bit for each. Untouched pages cost nothing.
static EXCEPTIONS: AtomicBool = AtomicBool::new(false);
static BITS: [AtomicU64; TIDS / 64] = [const { AtomicU64::new(0) }; TIDS / 64];

fn bit(tid: u32) -> (&'static AtomicU64, u64) {
    (&BITS[tid as usize % TIDS / 64], 1 << (tid % 64))
}

#[inline(always)]
pub fn covers(tid: u32) -> bool {
    let is_exception = || {
        let (word, mask) = bit(tid);
        word.load(Relaxed) & mask != 0
    };
    ALL.load(Relaxed) != (EXCEPTIONS.load(Relaxed) && is_exception())
}

pub fn set_all(paused: bool) {
    if EXCEPTIONS.swap(false, Relaxed) {
        BITS.iter().filter(|word| word.load(Relaxed) != 0).for_each(|word| word.store(0, Relaxed));
    }
    ALL.store(paused, Relaxed);
}

pub fn set_thread(tid: u32, paused: bool) {
    let (word, mask) = bit(tid);
    if paused == ALL.load(Relaxed) {
        word.fetch_and(!mask, Relaxed);
    } else {
        word.fetch_or(mask, Relaxed);
        EXCEPTIONS.store(true, Relaxed);
    }
}

pub fn covers_all() -> bool {
    ALL.load(Relaxed)
}
