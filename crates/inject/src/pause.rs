//! Which threads are paused, by the program or by the [`Schedule`]. A paused thread begins no
//! markers or calls, and the GPU work that it submits is not recorded; what it began before the
//! pause still ends.
//!
//! Periods need no timer: whoever asks reads the clock. So they are exact, and survive a `fork`.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::Duration;

use wavetap_wire::schedule::{Phase, Schedule};
use wavetap_wire::{Settings, clock};

/// Linux gives out no thread id of 2^22 or more.
const TIDS: usize = 1 << 22;

/// The flags below, and above them the count of resumes that have yet to be undone.
static STATE: AtomicU64 = AtomicU64::new(CONSULT_PLAN);
/// The program has paused all threads.
const ALL: u64 = 1;
/// Some thread may differ from `ALL`.
const EXCEPTIONS: u64 = 2;
/// The plan has periods, or has yet to be read.
const CONSULT_PLAN: u64 = 4;
const ONE_RESUME: u64 = 8;

/// A bit for each thread that differs from `ALL`. Untouched pages cost nothing.
static BITS: [AtomicU64; TIDS / 64] = [const { AtomicU64::new(0) }; TIDS / 64];

struct Plan {
    schedule: Schedule,
    began: u64,
}

static PLAN: LazyLock<Plan> = LazyLock::new(|| {
    let schedule = Settings::from_environment().map(|all| all.schedule).unwrap_or_default();
    let state = match schedule {
        Schedule::Always => 0,
        Schedule::Regions { .. } => ALL,
        Schedule::Periods(_) => CONSULT_PLAN,
    };
    STATE.store(state, Relaxed);
    Plan { schedule, began: clock::boottime() }
});

/// Periods count from here, unless another library's constructor has asked already.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        LazyLock::force(&PLAN);
    }
    at_load
};

fn phase() -> Option<Phase> {
    let Plan { schedule: Schedule::Periods(periods), began } = &*PLAN else { return None };
    Some(Phase::at(periods, clock::boottime().saturating_sub(*began)))
}

fn is_between_periods() -> bool {
    phase().is_some_and(|phase| !phase.is_recording)
}

fn bit(tid: u32) -> (&'static AtomicU64, u64) {
    (&BITS[tid as usize % TIDS / 64], 1 << (tid % 64))
}

#[inline(always)]
pub fn covers(tid: u32) -> bool {
    STATE.load(Relaxed) % ONE_RESUME != 0 && covers_when_flagged(tid)
}

#[inline(never)]
fn covers_when_flagged(tid: u32) -> bool {
    let (word, mask) = bit(tid);
    let has = |flag| STATE.load(Relaxed) & flag != 0;
    is_between_periods() || has(ALL) != (has(EXCEPTIONS) && word.load(Relaxed) & mask != 0)
}

pub fn covers_all() -> bool {
    is_between_periods() || STATE.load(Relaxed) & ALL != 0
}

pub fn set_all(paused: bool) {
    let is_counted = PLAN.schedule == Schedule::Regions { counted: true };
    let before = STATE.update(Relaxed, Relaxed, |state| {
        let resumes = match paused {
            true if is_counted => (state / ONE_RESUME).saturating_sub(1),
            false if is_counted => state / ONE_RESUME + 1,
            _ => u64::from(!paused),
        };
        (resumes * ONE_RESUME) | (state & CONSULT_PLAN) | if resumes == 0 { ALL } else { 0 }
    });
    if before & EXCEPTIONS != 0 {
        BITS.iter().filter(|word| word.load(Relaxed) != 0).for_each(|word| word.store(0, Relaxed));
    }
}

pub fn set_thread(tid: u32, paused: bool) {
    LazyLock::force(&PLAN);
    let (word, mask) = bit(tid);
    if paused == (STATE.load(Relaxed) & ALL != 0) {
        word.fetch_and(!mask, Relaxed);
    } else {
        word.fetch_or(mask, Relaxed);
        STATE.fetch_or(EXCEPTIONS, Relaxed);
    }
}

/// Gives [`covers_all`] to a back end that can't ask, and again if it has changed meanwhile.
pub fn tell(set_paused: fn(bool)) {
    // Periods may be shorter than a telling, so this can't go on until the two agree.
    for _ in 0..3 {
        let paused = covers_all();
        set_paused(paused);
        if paused == covers_all() {
            return;
        }
    }
}

/// Whether a period was on when [`tell_of_periods`] last told, or neither before that.
static TOLD: AtomicU8 = AtomicU8::new(u8::MAX);

/// As [`tell`], if a period has begun or ended since the last time.
pub fn tell_of_periods(set_paused: fn(bool)) {
    let now = phase().map(|phase| u8::from(phase.is_recording));
    if now.is_some_and(|now| TOLD.swap(now, Relaxed) != now) {
        tell(set_paused);
    }
}

/// How soon [`tell_of_periods`] will have news. Never so soon that its caller would spin.
pub fn until_news() -> Duration {
    let Some(phase) = phase() else { return Duration::MAX };
    let is_told = TOLD.load(Relaxed) == u8::from(phase.is_recording);
    Duration::from_nanos(if is_told { phase.left } else { 0 }).max(Duration::from_millis(1))
}
