//! NVTX's extensions for payloads and counters. As with the core, each library that uses one has
//! its table filled in on its first call.
//!
//! # Safety
//! As for the parent module.

use std::ffi::c_int;

use wavetap_wire::Class;

use super::abi::{self, EventBatch, Module, PayloadData};
use super::payload::Payload;
use super::types::{self, Type};
use super::{Domain, array, counters, is_wanted, scope, semantics};
use crate::guard;
use crate::markers::{self, Arguments};
use crate::state::session::Session;
use crate::state::thread;

/// The copy of NVTX inside NCCL has this earlier revision, whose first eight functions are the
/// same. NCCL ends some of its ranges only through one of them.
const NCCLS_PAYLOAD_REVISION: u16 = 0x103;

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(module: Option<&Module>) -> c_int {
    let payloads = numbered![
        0 types::register_schema, 1 types::register_enum,
        2 mark, 3 push, 4 pop, 5 start, 6 stop, 7 is_enabled,
        8 semantics::timestamp, 9 semantics::register_time_domain, 12 counters::register_scope,
        16 submit_event, 17 submit_batch,
    ];
    let counters = numbered![
        0 counters::register, 1 counters::sample_integer, 2 counters::sample_real,
        3 counters::sample, 4 counters::sample_nothing, 5 counters::submit_batch,
    ];
    let Some(module) = module else { return 0 };
    let functions = match (module.id, module.revision) {
        (abi::PAYLOAD_MODULE, abi::PAYLOAD_REVISION) => &payloads[..],
        (abi::PAYLOAD_MODULE, NCCLS_PAYLOAD_REVISION) => &payloads[..8],
        (abi::COUNTER_MODULE, abi::COUNTER_REVISION) => &counters,
        (abi::PAYLOAD_MODULE | abi::COUNTER_MODULE, revision) if markers::is_recorded() => {
            thread::warn(format!(
                "A library has revision {revision:#x} of NVTX's payloads or counters, which wavetap \
                 does not know. Those of that library were not recorded."
            ));
            &[]
        }
        // To fail would have NVTX take this for no tool at all.
        _ => &[],
    };
    // SAFETY: the module's contract. The numbers and signatures are those of NVTX's headers.
    unsafe {
        for segment in array(module.segments, module.segment_count.min(1)) {
            let fitting = functions.iter().filter(|(number, _)| *number < segment.slot_count);
            fitting.for_each(|&(number, function)| segment.slots.add(number).write(function));
        }
    }
    1
}

/// Gives `body` the marker's name and arguments. Even in a pause a range needs its name.
///
/// # Safety
/// The module's contract.
unsafe fn with<T>(
    mut payload: Payload,
    domain: Domain,
    (all, count): (*const PayloadData, usize),
    body: impl FnOnce(&[u8], Arguments<'_>) -> T,
) -> T {
    if markers::is_recorded() {
        // SAFETY: the caller's promise.
        guard(|| unsafe { payload.add_extended(scope(domain), array(all, count)) });
    }
    body(payload.message().unwrap_or_default(), payload.arguments())
}

unsafe extern "C" fn mark(domain: Domain, all: *const PayloadData, count: usize) {
    let mark = |name: &[u8], it: Arguments<'_>| markers::mark_with(scope(domain), name, it);
    // SAFETY: the module's contract.
    unsafe { with(Payload::default(), domain, (all, count), mark) }
}

unsafe extern "C" fn push(domain: Domain, all: *const PayloadData, count: usize) -> c_int {
    let push = |name: &[u8], it: Arguments<'_>| markers::push_with(scope(domain), name, it);
    // SAFETY: the module's contract.
    unsafe { with(Payload::default(), domain, (all, count), push) }
}

unsafe extern "C" fn pop(domain: Domain, all: *const PayloadData, count: usize) -> c_int {
    let pop = |_: &[u8], it: Arguments<'_>| markers::pop_with(scope(domain), it);
    // SAFETY: the module's contract.
    unsafe { with(Payload::of_end(), domain, (all, count), pop) }
}

unsafe extern "C" fn start(domain: Domain, all: *const PayloadData, count: usize) -> u64 {
    let start = |name: &[u8], it: Arguments<'_>| markers::start_with(scope(domain), name, it);
    // SAFETY: the module's contract.
    unsafe { with(Payload::default(), domain, (all, count), start) }
}

unsafe extern "C" fn stop(domain: Domain, id: u64, all: *const PayloadData, count: usize) {
    let stop = |_: &[u8], it: Arguments<'_>| markers::stop_with(id, it);
    // SAFETY: the module's contract.
    unsafe { with(Payload::of_end(), domain, (all, count), stop) }
}

/// Programs ask once, and skip their annotations for good if the answer is no.
extern "C" fn is_enabled(_: Domain) -> u8 {
    markers::is_recorded().into()
}

extern "C" fn submit_event(_: Domain, _: *const PayloadData, _: usize) {
    lose_deferred(1);
}

extern "C" fn submit_batch(domain: Domain, batch: Option<&EventBatch>) {
    let Some(batch) = batch.filter(|batch| batch.size > 0) else { return };
    let size = Type::of(scope(domain), batch.type_id).and_then(Type::size);
    lose_deferred(size.and_then(|size| batch.size.checked_div(size)).unwrap_or(1) as u64);
}

/// A ring holds a thread's markers in the order of their times, and these come later.
fn lose_deferred(events: u64) {
    if is_wanted() {
        thread::count_lost(Class::Marker, events);
        Session::current()
            .nvtx
            .deferred_events
            .warn("Events that are given to nvtxEventSubmit after their time are not recorded.");
    }
}
