//! All that is kept for NVTX, by [how long it lives](crate::state).

use std::collections::HashMap;
use std::sync::Mutex;

use super::Registered;
use super::counters::Counter;
use super::registry::Registry;
use super::types::Type;
use crate::markers::Scope;
use crate::state::fork::inherited;
use crate::state::session::WarnOnce;
use crate::sys::sync::Sequence;

inherited! {
    domain_numbers: Sequence = Sequence::new(),
    category_names: Registry<Box<[u8]>> = Registry::new(),
    /// The schemas and enums of payloads.
    types: Registry<Type> = Registry::new(),
    /// The clock of each time domain.
    time_domains: Registry<u64> = Registry::new(),
    counters: Registry<Counter> = Registry::new(),
    /// Each series of a counter is a group to the recorder.
    counter_groups: Sequence = Sequence::new(),
    /// The whole path of each of NVTX's scopes, which say what a counter is of.
    counter_scopes: Registry<String> = Registry::new(),
}

/// The handles that have been given out. They last for good, as NVTX requires, so the same text
/// always gives the same one.
#[derive(Default)]
pub struct ProcessState {
    pub(super) domains: Mutex<HashMap<&'static [u8], &'static Scope>>,
    pub(super) strings: Mutex<HashMap<&'static [u8], &'static Registered>>,
}

/// The warnings of what was left out.
#[derive(Default)]
pub struct SessionState {
    pub(super) lost_fields: WarnOnce,
    pub(super) lost_samples: WarnOnce,
    pub(super) deferred_events: WarnOnce,
}
