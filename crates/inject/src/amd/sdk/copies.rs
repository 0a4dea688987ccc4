//! Copies by the DMA engines, from the SDK's callbacks.
//!
//! HIP tries one engine after another until the runtime takes its copy. The SDK announces each try,
//! and says no more of one that is refused. Only the result of HSA's call tells that from a copy
//! which is still running.

use std::cell::RefCell;

use super::abi::{self, PHASE_ENTER, Record, Timed, kind};
use super::{Client, Services, calls};
use crate::amd::hip;

thread_local! {
    /// The keys of the copies of the thread's latest call to HSA.
    static ANNOUNCED: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// This takes a context of its own, since the main one may have this kind already.
pub fn watch_for_refusals(services: &Services<'_>) -> Result<(), String> {
    let is_copy = |name: &str| name.starts_with("hsa_amd_memory_async_") && name.contains("copy");
    let functions = calls::functions(services, kind::HSA_AMD_EXT_API);
    let copying = Vec::from_iter(functions.filter_map(|(id, name)| is_copy(name).then_some(id)));
    services.trace(kind::HSA_AMD_EXT_API, &copying, on_call)
}

unsafe fn on_call(client: &Client, record: &Record, _: &mut u64) {
    const ERRORS: std::ops::Range<u32> = 0x1000..0x1100;
    let announced = ANNOUNCED.try_with(RefCell::take).unwrap_or_default();
    // SAFETY: the payload of a call to HSA starts with its own size, and ends with a word that
    // holds the result. The arguments between them grow from one version to the next.
    let status =
        || unsafe { *record.payload.byte_add(*record.payload::<usize>() - 8).cast::<u32>() };
    if record.phase != PHASE_ENTER && ERRORS.contains(&status()) {
        announced.into_iter().for_each(|key| client.work.copies.forget(key));
    }
}

pub unsafe fn on_copy(client: &Client, record: &Record, key: &mut u64) {
    // SAFETY: it is the payload of this kind.
    let timed: &Timed<abi::Copy> = unsafe { record.payload() };
    if record.phase != PHASE_ENTER {
        return client.work.copies.end(*key, timed);
    }
    *key = client.work.copy_keys.next();
    let copy = &timed.work;
    // An empty one may never end.
    let Some((origin, agents)) = hip::origin().zip(client.agents.get()).filter(|_| copy.bytes > 0)
    else {
        return;
    };
    let ends = [(copy.from, client.agent(copy.from_agent)), (copy.to, client.agent(copy.to_agent))];
    let [from, to] = calls::unrecorded(|| agents.endpoints(ends));
    let activity = origin.submit_copy(Some(from), to, copy.bytes);
    client.work.copies.begin(*key, activity, None);
    let _ = ANNOUNCED.try_with(|announced| announced.borrow_mut().push(*key));
}
