//! Taking turns at CUPTI with another profiler, such as `torch.profiler`.
//!
//! CUPTI has one subscriber to its callbacks, and one taker of its records. `torch.profiler` stays
//! the subscriber for good, but registers for the records anew each time that it starts. So between
//! its runs the records are free, and all but the callbacks can be had.

use wavetap_wire::clock;

use super::cupti::{Cupti, NOT_COMPATIBLE, SEVERAL_SUBSCRIBERS, SUCCESS};
use super::driver::Driver;
use super::layout::kind;
use super::{EVEN_UNFINISHED, tracer};
use crate::entry::other_profilers::watch_registrations;
use crate::nvidia::state::INHERITED;
use crate::state::thread;
use crate::{lock, settings};

watch_registrations! { "libcupti.so":
    cuptiSubscribe, 1 => give_up_callbacks;
    cuptiSubscribe_v2, 1 => give_up_callbacks;
    cuptiActivityRegisterCallbacks, 0 => give_up_records;
    cuptiActivityRegisterCallbacks_v2, 1 => give_up_records;
    cuptiActivityRegisterTimestampCallback, 0 => give_up_records;
}

pub fn check_that_no_other_profiler_was_first() -> Result<(), String> {
    let refusal = |profiler| format!("{profiler} had CUPTI first. Run the program without it");
    INHERITED.other_profiler.get().map(refusal).map_or(Ok(()), Err)
}

/// CUPTI can't be asked whether it is tracing kernels, but while it is, it refuses to trace them
/// serially. That is tried for one context: to try it for all deadlocks CUPTI 13.0 with a thread that is
/// loading a module. With no primary context to try, the records are taken to be the subscriber's.
pub fn check_that_records_are_free(
    cupti: &Cupti,
    driver: Option<&Driver>,
    is_subscriber: bool,
) -> Result<(), String> {
    // SAFETY: both take a live context and a plain number.
    let ask = |context| unsafe {
        match (cupti.enable_in_context)(context, kind::SERIAL_KERNEL) {
            SUCCESS => (cupti.disable_in_context)(context, kind::SERIAL_KERNEL),
            refusal => refusal,
        }
    };
    let untried = if is_subscriber { SUCCESS } else { SEVERAL_SUBSCRIBERS };
    match driver.and_then(|driver| driver.with_any_context(ask)).unwrap_or(untried) {
        NOT_COMPATIBLE => Err("another profiler, such as torch.profiler, is recording it through \
                               CUPTI. Attach when that has stopped"
            .into()),
        status => cupti.check(status),
    }
}

fn give_up_callbacks(_profiler: Option<String>) {
    if let Some(tracer) = tracer() {
        tracer.subscription.end(&tracer.cupti);
    }
}

/// Takes what CUPTI has for us, and leaves it as a first client would find it.
fn give_up_records(profiler: Option<String>) {
    let Some(profiler) = profiler else { return };
    // A later attach looks for itself.
    if !settings::is_attach_mode() {
        let _ = INHERITED.other_profiler.set(profiler.clone());
    }
    let Some(tracer) = tracer() else { return };
    let mut displaced_at = lock(&tracer.displaced_at);
    if tracer.has_left() {
        return;
    }
    let now = clock::boottime();
    tracer.stop_recording();
    tracer.flush(EVEN_UNFINISHED);
    tracer.report_graph_launches(u64::MAX);
    tracer.finaliser.give_up();
    tracer.leave();
    *displaced_at = Some(now);
    thread::warn(format!(
        "{profiler} took over CUPTI, so nothing more was recorded of CUDA. Use one profiler at a time."
    ));
}

#[test]
fn the_numbers_are_as_the_headers_of_each_release_say() {
    use wavetap_harness::nvidia::{CUPTI_RELEASES, cupti_flags};

    let claims = [
        format!("CUPTI_ACTIVITY_KIND_KERNEL == {}", kind::SERIAL_KERNEL),
        format!("CUPTI_ERROR_NOT_COMPATIBLE == {NOT_COMPATIBLE}"),
        format!("CUPTI_ERROR_INVALID_PARAMETER == {}", super::cupti::INVALID_PARAMETER),
    ];
    for release in CUPTI_RELEASES {
        wavetap_harness::assert_in_cpp(&["cupti.h"], &cupti_flags(release), claims.clone());
    }
}
