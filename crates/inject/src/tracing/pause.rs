//! Which threads are paused: by the program, the [`Schedule`], the recorder's [`switch`], or for
//! want of a chosen range. A paused thread begins no markers or calls, and the GPU work that it
//! submits is not recorded; what it began before the pause still ends.
//!
//! Periods need no timer: whoever asks reads the clock. So they are exact, and survive a `fork`.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use wavetap_wire::control::{Control, Ranges};
use wavetap_wire::ring_status::Switch;
use wavetap_wire::schedule::{Phase, Schedule};
use wavetap_wire::{Metadata, clock};

use crate::state::fork::inherited;
use crate::state::session::Session;
use crate::state::thread::{self, Thread};
use crate::sys::sync::AtomicRef;
use crate::tracing::switch;
use crate::{backends, guard, settings};

/// Linux gives out no thread id of 2^22 or more.
const TIDS: usize = 1 << 22;

inherited! {
    /// The flags below, and above them the count of resumes that have yet to be undone.
    flags: AtomicU64 = AtomicU64::new(CONSULT_PLAN),
    /// How many chosen ranges are open.
    chosen_ranges: AtomicU64 = AtomicU64::new(0),
}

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

/// A bit for each thread that differs from `ALL`. It is inherited too, and is apart so that its
/// untouched pages cost nothing.
static BITS: [AtomicU64; TIDS / 64] = [const { AtomicU64::new(0) }; TIDS / 64];

/// What one session knows of pauses.
#[derive(Default)]
pub struct SessionState {
    /// The recorder's switch, once it has been looked for.
    pub(super) switch: AtomicRef<Switch>,
    /// Whether a back end needs every call, paused or not, since a graph is being captured.
    pub is_capturing_graph: AtomicBool,
    /// What the recorder was last told.
    is_reported_paused: AtomicBool,
    /// At the last [`follow_schedule`]: 1 between periods, and 2 in one. It is 0 before that.
    followed_phase: AtomicU8,
}

/// When the recorder asked to have the process recorded.
struct Plan {
    schedule: Schedule,
    ranges: Option<Ranges>,
    ignores_pauses: bool,
    began: u64,
}

static PLAN: LazyLock<Plan> = LazyLock::new(|| {
    let settings = settings::get().cloned();
    let (schedule, control) = settings.map(|all| (all.schedule, all.control)).unwrap_or_default();
    let state = match schedule {
        Schedule::Always => 0,
        Schedule::Regions { .. } => ALL,
        Schedule::Periods(_) => CONSULT_PLAN,
    };
    let steered = if control.has_switch() { STEERED } else { 0 };
    let by_ranges = if control.ranges.is_some() { BY_RANGES } else { 0 };
    INHERITED.flags.store(state | steered | by_ranges, Relaxed);
    let Control { ranges, ignores_pauses, .. } = control;
    Plan { schedule, ranges, ignores_pauses, began: clock::boottime() }
});

/// Periods count from here, unless another library's constructor has asked already.
pub fn read_plan() {
    LazyLock::force(&PLAN);
}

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
    INHERITED.flags.load(Relaxed) & flags != 0
}

pub fn is_steered() -> bool {
    has(STEERED)
}

/// Whether the recorder has asked for anything that pauses the whole process.
pub fn is_planned() -> bool {
    PLAN.schedule != Schedule::Always || has(STEERED | BY_RANGES)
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
pub fn is_paused_fast(session: &Session) -> Option<bool> {
    match INHERITED.flags.load(Relaxed) % ONE_RESUME {
        0 => Some(false),
        ALL => Some(true),
        STEERED => Some(!session.pause.switch.get()?.is_on()?),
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
    INHERITED.chosen_ranges.load(Relaxed) != 0
}

pub fn count_chosen_range(is_open: bool) {
    let change = if is_open { 1 } else { -1 };
    INHERITED.chosen_ranges.update(Relaxed, Relaxed, |open| open.saturating_add_signed(change));
}

pub fn set_chosen_ranges(open: usize) {
    INHERITED.chosen_ranges.store(open as u64, Relaxed);
}

/// Whether ROCTx's pauses and resumes are to do nothing.
pub fn ignores_pauses() -> bool {
    PLAN.ignores_pauses
}

/// Whether `cudaProfilerStart` and its like choose what is recorded.
pub fn follows_profiler_calls() -> bool {
    PLAN.schedule == Schedule::Regions { counted: false }
}

impl Thread {
    /// Whether a call that begins now goes unrecorded. While a graph is captured none does, since
    /// only those calls tie its kernels to their ranges.
    #[inline(always)]
    pub fn skips_call(&mut self) -> bool {
        let is_capturing = self.session.pause.is_capturing_graph.load(Relaxed);
        if is_capturing {
            self.reveal_ranges();
        }
        !is_capturing && self.is_paused()
    }
}

pub fn set_all(paused: bool) {
    let is_counted = PLAN.schedule == Schedule::Regions { counted: true };
    let before = INHERITED.flags.update(Relaxed, Relaxed, |state| {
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
    if paused == (INHERITED.flags.load(Relaxed) & ALL != 0) {
        word.fetch_and(!mask, Relaxed);
    } else {
        word.fetch_or(mask, Relaxed);
        INHERITED.flags.fetch_or(EXCEPTIONS, Relaxed);
    }
}

/// For when the program has just changed what [`is_process_paused`] gives.
pub fn notify_change() {
    report_change();
    for backend in backends::ALL {
        guard(|| backend.pause_changed());
    }
}

/// So that a reader does not take a pause for an idle GPU.
fn report_change() {
    let session = Session::current();
    let is_paused = is_process_paused();
    if session.collector.is_running()
        && session.pause.is_reported_paused.swap(is_paused, Relaxed) != is_paused
    {
        let now = clock::boottime();
        thread::write_metadata(if is_paused {
            Metadata::Paused(now)
        } else {
            Metadata::Resumed(now)
        });
    }
}

/// For the collector, whose sources are about to follow [`is_process_paused`].
pub fn follow_schedule() {
    let followed = &Session::current().pause.followed_phase;
    phase().inspect(|phase| followed.store(1 + u8::from(phase.is_recording), Relaxed));
    report_change();
}

/// How soon [`follow_schedule`] will have a change to follow. Never so soon that its caller would
/// spin.
pub fn until_next_change() -> Duration {
    let Some(phase) = phase() else { return Duration::MAX };
    let followed = Session::current().pause.followed_phase.load(Relaxed);
    let is_followed = followed == 1 + u8::from(phase.is_recording);
    Duration::from_nanos(if is_followed { phase.left } else { 0 }).max(Duration::from_millis(1))
}
