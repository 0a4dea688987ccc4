//! Recording only while chosen ranges are open, such as the fifth to the seventh of one name.
//!
//! Each process counts its own. While one is open, all its threads are recorded: PyTorch launches a
//! step's backward kernels from a thread of its own.

use std::sync::atomic::Ordering::Relaxed;

use wavetap_wire::control::Ranges;

use super::INHERITED;
use crate::state::session::Session;
use crate::state::thread::{self, Thread};
use crate::tracing::pause;

/// Gives true if a range of this name is one of them, which then needs an [`end`].
#[inline(always)]
pub fn begin(name: &[u8]) -> bool {
    pause::may_choose_ranges()
        && pause::chosen_ranges()
            .is_some_and(|wanted| name == wanted.name.as_bytes() && begin_if_due(wanted))
}

#[inline(never)]
fn begin_if_due(wanted: &Ranges) -> bool {
    let begun = &Session::current().named_ranges;
    let is_chosen =
        !pause::is_switched_off() && wanted.numbers.contains(&(begun.fetch_add(1, Relaxed) + 1));
    if is_chosen {
        count(true);
    }
    is_chosen
}

#[cold]
pub fn end() {
    count(false);
}

/// CUPTI hears of it before the range's first launch, and keeps the kernels that are under way.
fn count(is_open: bool) {
    pause::count_chosen_range(is_open);
    pause::notify_change();
}

pub fn start(name: &[u8], id: u64) {
    if begin(name) {
        INHERITED.chosen_ids.lock().push(id);
    }
}

pub fn stop(id: u64) {
    let was_chosen = || INHERITED.chosen_ids.lock().extract_if(.., |open| *open == id).count() > 0;
    if pause::is_in_chosen_range() && was_chosen() {
        end();
    }
}

/// A child has only the thread that forked, so it could never pop the ranges of the others.
pub fn after_fork() {
    if pause::is_in_chosen_range() {
        let count = |thread: &Thread| thread.range_stacks.iter().map(|it| it.chosen.len()).sum();
        let pushed = thread::peek(count).unwrap_or(0);
        pause::set_chosen_ranges(pushed + INHERITED.chosen_ids.lock().len());
    }
}
