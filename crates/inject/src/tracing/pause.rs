//! Which threads are paused: by the program, the [`Schedule`], the recorder's [`switch`], or for
//! want of a chosen range. A paused thread begins no markers or calls, and the GPU work that it
//! submits is not recorded; what it began before the pause still ends.
//!
//! Periods need no timer: whoever asks reads the clock. So they are exact, and survive a `fork`.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use wavetap_wire::control::Ranges;
use wavetap_wire::schedule::{Phase, Schedule};
use wavetap_wire::{Fact, clock};

use crate::state::fork::held_across_forks;
use crate::state::image::Image;
use crate::state::thread::{self, Thread};
use crate::tracing::switch;
use crate::{guard, lock, nvidia};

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
/// The recorder has a switch.
const STEERED: u64 = 8;
/// Only chosen ranges are recorded.
const BY_RANGES: u64 = 16;
const ONE_RESUME: u64 = 32;

/// How many chosen ranges are open.
static CHOSEN_RANGES: AtomicU64 = AtomicU64::new(0);

held_across_forks! {
    /// The numbers of HIP's streams that are being captured.
    static CAPTURED_STREAMS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
}
static IS_CAPTURING: AtomicBool = AtomicBool::new(false);

/// A bit for each thread that differs from `ALL`. Untouched pages cost nothing.
static BITS: [AtomicU64; TIDS / 64] = [const { AtomicU64::new(0) }; TIDS / 64];

struct Plan {
    schedule: Schedule,
    ranges: Option<Ranges>,
    began: u64,
}

static PLAN: LazyLock<Plan> = LazyLock::new(|| {
    let settings = crate::state::image::settings().cloned();
    let (schedule, control) = settings.map(|all| (all.schedule, all.control)).unwrap_or_default();
    let state = match schedule {
        Schedule::Always => 0,
        Schedule::Regions { .. } => ALL,
        Schedule::Periods(_) => CONSULT_PLAN,
    };
    let steered = if control.has_switch() { STEERED } else { 0 };
    let by_ranges = if control.ranges.is_some() { BY_RANGES } else { 0 };
    STATE.store(state | steered | by_ranges, Relaxed);
    Plan { schedule, ranges: control.ranges, began: clock::boottime() }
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
    let Plan { schedule: Schedule::Periods(periods), began, .. } = &*PLAN else { return None };
    Some(Phase::at(periods, clock::boottime().saturating_sub(*began)))
}

#[inline(never)]
fn is_between_periods() -> bool {
    phase().is_some_and(|phase| !phase.is_recording)
}

#[inline(always)]
fn has(flags: u64) -> bool {
    STATE.load(Relaxed) & flags != 0
}

pub fn is_steered() -> bool {
    has(STEERED)
}

#[inline(always)]
pub fn is_switched_off() -> bool {
    has(STEERED) && switch::is_off()
}

/// Whether all threads are paused, whatever the program asks.
#[inline(always)]
fn is_paused_by_plan() -> bool {
    has(CONSULT_PLAN) && is_between_periods()
        || is_switched_off()
        || has(BY_RANGES) && !is_in_chosen_range()
}

fn bit(tid: u32) -> (&'static AtomicU64, u64) {
    (&BITS[tid as usize % TIDS / 64], 1 << (tid % 64))
}

#[inline(always)]
pub fn is_thread_paused(tid: u32) -> bool {
    has(ONE_RESUME - 1)
        && (is_paused_by_plan() || has(ALL) != (has(EXCEPTIONS) && is_exception(tid)))
}

/// Whether all threads are paused or none is, if a glance can tell.
#[inline(always)]
pub fn is_paused_fast() -> Option<bool> {
    match STATE.load(Relaxed) % ONE_RESUME {
        0 => Some(false),
        ALL => Some(true),
        STEERED => Some(!switch::found()?.is_on()?),
        _ => None,
    }
}

#[cold]
fn is_exception(tid: u32) -> bool {
    let (word, mask) = bit(tid);
    word.load(Relaxed) & mask != 0
}

pub fn is_process_paused() -> bool {
    is_paused_by_plan() || has(ALL)
}

/// A quick test, before [`chosen_ranges`].
#[inline(always)]
pub fn may_choose_ranges() -> bool {
    has(BY_RANGES | CONSULT_PLAN)
}

#[inline(always)]
pub fn chosen_ranges() -> Option<&'static Ranges> {
    PLAN.ranges.as_ref()
}

#[inline(always)]
pub fn is_in_chosen_range() -> bool {
    CHOSEN_RANGES.load(Relaxed) != 0
}

pub fn count_chosen_range(is_open: bool) {
    let change = if is_open { 1 } else { -1 };
    CHOSEN_RANGES.update(Relaxed, Relaxed, |open| open.saturating_add_signed(change));
}

/// For when a call has begun or ended the capture of a stream, and not merely tried to.
pub fn set_captured(stream: u32, is_captured: bool) {
    let mut streams = lock(&CAPTURED_STREAMS);
    if is_captured {
        streams.insert(stream);
    } else {
        streams.remove(&stream);
    }
    IS_CAPTURING.store(!streams.is_empty(), Relaxed);
}

/// Whether `cudaProfilerStart` and its like choose what is recorded.
pub fn follows_profiler_calls() -> bool {
    PLAN.schedule == Schedule::Regions { counted: false }
}

impl Thread {
    /// Whether a call that begins now goes unrecorded. While HIP captures a graph none does, since
    /// only those calls tie its kernels to their ranges.
    #[inline(always)]
    pub fn skips_call(&mut self, function: &str) -> bool {
        let was_capturing = IS_CAPTURING.load(Relaxed);
        let is_capturing = match function {
            "hipStreamBeginCapture"
            | "hipStreamBeginCapture_spt"
            | "hipStreamBeginCaptureToGraph" => true,
            "hipProfilerStart" | "hipProfilerStop" if follows_profiler_calls() => {
                set_all(function == "hipProfilerStop");
                was_capturing
            }
            _ => was_capturing,
        };
        if is_capturing {
            self.reveal_ranges();
        }
        !is_capturing && self.is_paused()
    }
}

pub fn set_all(paused: bool) {
    let is_counted = PLAN.schedule == Schedule::Regions { counted: true };
    let before = STATE.update(Relaxed, Relaxed, |state| {
        let resumes = match paused {
            true if is_counted => (state / ONE_RESUME).saturating_sub(1),
            false if is_counted => state / ONE_RESUME + 1,
            _ => u64::from(!paused),
        };
        (resumes * ONE_RESUME)
            | (state & (CONSULT_PLAN | STEERED | BY_RANGES))
            | if resumes == 0 { ALL } else { 0 }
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

/// For when the program has just changed what [`is_process_paused`] gives.
pub fn notify_change() {
    report_change();
    guard(nvidia::follow_pauses);
}

/// So that a reader does not take a pause for an idle GPU.
fn report_change() {
    static IS_PAUSED: AtomicBool = AtomicBool::new(false);
    let is_paused = is_process_paused();
    if Image::current().collector.is_running() && IS_PAUSED.swap(is_paused, Relaxed) != is_paused {
        let now = clock::boottime();
        thread::write_fact(if is_paused { Fact::Paused(now) } else { Fact::Resumed(now) });
    }
}

/// Whether a period was on at the last [`follow_schedule`], or neither before that.
static TOLD: AtomicU8 = AtomicU8::new(u8::MAX);

/// For the collector, whose back ends are about to follow [`is_process_paused`].
pub fn follow_schedule() {
    phase().inspect(|phase| TOLD.store(phase.is_recording.into(), Relaxed));
    report_change();
}

/// How soon there will be news to take. Never so soon that its caller would spin.
pub fn until_next_change() -> Duration {
    let Some(phase) = phase() else { return Duration::MAX };
    let is_told = TOLD.load(Relaxed) == u8::from(phase.is_recording);
    Duration::from_nanos(if is_told { phase.left } else { 0 }).max(Duration::from_millis(1))
}
