//! Migrations and faults of managed memory, from CUPTI's counters of unified memory.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavetap_wire::activity::{Paging, PagingAction, Work};
use wavetap_wire::{Activity, Class, TraceDomain, clock};

use super::Tracer;
use super::cupti::Cupti;
use super::layout::{self, kind};
use super::records::{HOST, gpu};
use crate::lock;
use crate::output::Writer;
use crate::state::thread;

const TO_GPU: u32 = 1;
const TO_HOST: u32 = 2;
const HOST_FAULT: u32 = 3;
const GPU_FAULT: u32 = 4;
const BETWEEN_GPUS: u32 = 8;
const ALL_DEVICES: u32 = 2;

/// Far more than can pass between an event and its record.
const PAUSES_KEPT: usize = 256;

/// By CUPTI's numbers, from 1.
const MIGRATION_CAUSES: &[&str] = &["USER", "COHERENCE", "PREFETCH", "EVICTION", "ACCESS_COUNTERS"];
const FAULT_CAUSES: &[&str] = &["READ", "WRITE", "ATOMIC", "PREFETCH"];

/// `CUpti_ActivityUnifiedMemoryCounterConfig`.
#[repr(C, align(8))]
pub struct CounterConfig {
    scope: u32,
    kind: u32,
    device: u32,
    is_on: u32,
}

/// The counters of unified memory. They can be chosen only once the driver has initialised, which
/// is after it has loaded us.
#[derive(Default)]
pub struct Counters {
    have_begun: AtomicBool,
    was_last_try: AtomicBool,
    /// To disable these counters takes CUPTI two seconds, in which nothing else can be switched.
    /// So they run through a pause, and what they tell of it is dropped.
    pauses: Mutex<VecDeque<Range<u64>>>,
}

impl Counters {
    pub fn begin(&self, tracer: &Tracer) -> Result<(), String> {
        let kinds = [
            (TraceDomain::PageMigrations, &[TO_GPU, TO_HOST, BETWEEN_GPUS][..]),
            (TraceDomain::PageMappings, &[HOST_FAULT, GPU_FAULT]),
        ];
        let mut counters: Vec<CounterConfig> = (kinds.into_iter())
            .filter(|&(trace_domain, _)| tracer.trace_domains.contains(trace_domain))
            .flat_map(|(_, kinds)| kinds)
            .map(|&kind| CounterConfig { scope: ALL_DEVICES, kind, device: 0, is_on: 1 })
            .collect();
        if counters.is_empty() || self.have_begun.load(Relaxed) {
            return Ok(());
        }
        let cupti = &tracer.cupti;
        let count = counters.len() as u32;
        // SAFETY: there are that many.
        cupti.check(unsafe { (cupti.configure_paging)(counters.as_mut_ptr(), count) })?;
        cupti.set_kind(kind::PAGING, true)?;
        self.have_begun.store(true, Relaxed);
        Ok(())
    }

    /// CUPTI refuses under MPS, and where two GPUs have no path between them. All else goes on.
    pub fn begin_or_warn(&self, tracer: &Tracer) {
        if !self.was_last_try.swap(true, Relaxed)
            && let Err(why) = self.begin(tracer)
        {
            thread::warn(format!(
                "Migrations and faults of managed memory were not recorded: {why}."
            ));
        }
    }

    pub fn set_recording(&self, on: bool) {
        let mut pauses = lock(&self.pauses);
        let now = clock::boottime();
        match pauses.back_mut().filter(|last| last.end == u64::MAX) {
            Some(open) if on => open.end = now,
            None if !on => pauses.push_back(now..u64::MAX),
            _ => {}
        }
        if pauses.len() > PAUSES_KEPT {
            pauses.pop_front();
        }
    }

    pub fn end(&self, cupti: &Cupti) {
        if self.have_begun.load(Relaxed) {
            let _ = cupti.set_kind(kind::PAGING, false);
        }
    }

    pub fn write(&self, record: layout::Paging, writer: &mut Writer) {
        if !lock(&self.pauses).iter().any(|pause| pause.contains(&record.start())) {
            write(record, writer);
        }
    }
}

fn write(record: layout::Paging, writer: &mut Writer) {
    let source = gpu(record.source());
    let target = gpu(record.target());
    let (from, device) = match record.counter() {
        TO_GPU => (Some(HOST), target),
        TO_HOST => (Some(source), HOST),
        BETWEEN_GPUS => (Some(source), target),
        HOST_FAULT => (None, HOST),
        GPU_FAULT => (None, source),
        _ => return,
    };
    let (action, causes) = match from {
        Some(_) => (PagingAction::Migration, MIGRATION_CAUSES),
        None => (PagingAction::Fault, FAULT_CAUSES),
    };
    let cause = causes.get((record.cause() as usize).wrapping_sub(1));
    let work = Work::Paging(Paging {
        action,
        cause: cause.map(|_| 0),
        device: Some(device),
        from,
        address: Some(record.address()),
        bytes: from.map(|_| record.bytes()),
    });
    let start = record.start();
    let end = if record.counter() == HOST_FAULT { start } else { record.end().max(start) };
    if start == 0 {
        return writer.count_lost(Class::Paging, 1);
    }
    let activity = Activity { start, end, correlation: 0, thread: None, work };
    writer.activity(activity, cause.unwrap_or(&"").as_bytes());
}

#[test]
fn counters_are_as_the_headers_of_each_release_say() {
    use std::mem::offset_of;

    use wavetap_harness::nvidia::{CUPTI_RELEASES, cupti_flags};

    let numbers = [
        ("COUNTER_KIND_BYTES_TRANSFER_HTOD", TO_GPU),
        ("COUNTER_KIND_BYTES_TRANSFER_DTOH", TO_HOST),
        ("COUNTER_KIND_BYTES_TRANSFER_DTOD", BETWEEN_GPUS),
        ("COUNTER_KIND_CPU_PAGE_FAULT_COUNT", HOST_FAULT),
        ("COUNTER_KIND_GPU_PAGE_FAULT", GPU_FAULT),
        ("COUNTER_SCOPE_PROCESS_ALL_DEVICES", ALL_DEVICES),
    ];
    let fields = [
        ("scope", offset_of!(CounterConfig, scope)),
        ("kind", offset_of!(CounterConfig, kind)),
        ("deviceId", offset_of!(CounterConfig, device)),
        ("enable", offset_of!(CounterConfig, is_on)),
    ];
    let prefix = "CUPTI_ACTIVITY_UNIFIED_MEMORY";
    let config = "CUpti_ActivityUnifiedMemoryCounterConfig";
    let mut claims = vec![
        format!("sizeof({config}) == {}", size_of::<CounterConfig>()),
        format!("CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER == {}", kind::PAGING),
        format!("CUPTI_CBID_RESOURCE_CU_INIT_FINISHED == {}", super::callbacks::INITIALISED),
    ];
    claims.extend(numbers.map(|(name, number)| format!("{prefix}_{name} == {number}")));
    claims.extend(fields.map(|(name, offset)| format!("offsetof({config}, {name}) == {offset}")));
    for (family, causes) in [("MIGRATION_CAUSE", MIGRATION_CAUSES), ("ACCESS_TYPE", FAULT_CAUSES)] {
        claims.extend(
            (1..).zip(causes).map(|(at, name)| format!("{prefix}_{family}_{name} == {at}")),
        );
    }
    for release in CUPTI_RELEASES {
        wavetap_harness::assert_in_cpp(&["cupti.h"], &cupti_flags(release), claims.clone());
    }
}
