//! Checks the times that the runtime gives to finished work.
//!
//! A runtime that has no times for some work may still report success, and give zeroes or those of
//! other work. One such record would stretch a trace over the machine's whole uptime.

use std::sync::atomic::Ordering::Relaxed;

use wavetap_wire::{Activity, Metadata, clock};

use super::hsa::Times;
use crate::amd::state::SessionState;
use crate::state::thread;
use crate::tracing::thread_names;

/// How far the GPU's clock, as the runtime converts it, may be from the host's.
const DRIFT: u64 = 5_000_000;

/// Writes work that has finished, and whose `start` is still the time of its submission. Without
/// `times` that could be true, it is written as untimed.
pub fn write(submitted: Activity, times: Option<Times>, name: &[u8]) {
    let times = times.filter(|&times| are_possible(times, submitted.start));
    let activity = match times {
        Some(Times { start, end }) => Activity { start, end, ..submitted },
        None => {
            SessionState::get().untimed.fetch_add(1, Relaxed);
            submitted.untimed()
        }
    };
    thread::write(|writer| {
        activity.thread.inspect(|&thread| thread_names::name(thread, writer));
        writer.activity(activity, name);
    });
}

/// Gives up on work that will never have its times.
pub fn count_lost<'a>(submitted: impl IntoIterator<Item = &'a Activity>) {
    for class in submitted.into_iter().filter_map(|activity| activity.work.class()) {
        thread::count_lost(class, 1);
    }
}

/// Has the recorder count what was written as untimed since the last time.
pub fn report_untimed() {
    if let more @ 1.. = SessionState::get().untimed.swap(0, Relaxed) {
        thread::write_metadata(Metadata::Untimed(more));
    }
}

/// AMD's SDK moves an interval to lie after its submission, so there zeroes come as an empty one.
pub fn are_possible(Times { start, end }: Times, submitted: u64) -> bool {
    submitted.saturating_sub(DRIFT) < start && start < end && end < clock::boottime() + DRIFT
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_times_between_the_submission_and_the_present_are_believed() {
        let now = clock::boottime();
        let submitted = now - 100_000_000;
        let is_believed = |start, end| are_possible(Times { start, end }, submitted);
        assert!(is_believed(submitted + 10, submitted + 20));
        assert!(is_believed(submitted - DRIFT / 2, now + DRIFT / 2));
        assert!(!is_believed(0, 0) && !is_believed(0, now) && !is_believed(now, now));
        assert!(!is_believed(submitted + 20, submitted + 10));
        assert!(!is_believed(submitted - 2 * DRIFT, now));
        assert!(!is_believed(submitted, now + 60_000_000_000));
    }
}
