//! Recording only while chosen ranges are open, such as the fifth to the seventh of one name.
//!
//! Each process counts its own. While one is open, all its threads are recorded: PyTorch launches a
//! step's backward kernels from a thread of its own.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use wavetap_wire::control::Ranges;

use crate::lock;
use crate::state::fork::held_across_forks;
use crate::state::image::Image;
use crate::tracing::pause;

held_across_forks! {
    /// The ids of those that were started, and not pushed.
    static STARTED: Mutex<Vec<u64>> = Mutex::new(Vec::new());
}

/// Gives true if a range of this name is one of them, which then needs an [`end`].
#[inline(always)]
pub fn begin(name: &[u8]) -> bool {
    pause::may_choose_ranges()
        && pause::chosen_ranges()
            .is_some_and(|wanted| name == wanted.name.as_bytes() && begin_if_due(wanted))
}

#[inline(never)]
fn begin_if_due(wanted: &Ranges) -> bool {
    let begun = &Image::current().named_ranges;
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
        lock(&STARTED).push(id);
    }
}

pub fn stop(id: u64) {
    let was_chosen = || lock(&STARTED).extract_if(.., |open| *open == id).count() > 0;
    if pause::is_in_chosen_range() && was_chosen() {
        end();
    }
}
