//! The ways in that belong to no back end.

pub mod attach;
pub mod children;
pub mod dlsym;
pub mod endings;
pub mod exit_hold;
mod loading;
pub mod other_profilers;

use wavetap_wire::{handoff, sidecar};

use crate::state::fork;
use crate::tracing::pause;
use crate::{backends, guard, settings};

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

/// Reads the settings before the program can change its environment, and does what would not be
/// safe in a signal handler later.
extern "C" fn at_load() {
    if let Some(settings) = settings::get() {
        handoff::fall_back_on(settings.sidecar().join(sidecar::SOCKET));
    }
    pause::read_plan();
    endings::prepare();
    children::prepare(settings::get());
    fork::register_hook();
    for backend in backends::ALL {
        guard(|| backend.at_load());
    }
    guard(loading::at_load);
}
