//! Calls that the SDK reports: all of HSA's, and those of HIP's that are newer than our lists.

use std::cell::Cell;
use std::ffi::c_int;

use foldhash::HashMap;
use wavetap_wire::{Api, TraceDomains};

use super::abi::{Data, PHASE_ENTER, Record, kind};
use super::{Client, Services, name};
use crate::amd::hip::newer::NewerFunction;
use crate::amd::hsa_calls;
use crate::tracing::calls::{self, Call};

thread_local!(static IS_OURS: Cell<bool> = const { Cell::new(false) });

/// The functions whose calls the SDK reports to us, by the SDK's numbers for the functions.
pub struct Calls {
    hsa: HashMap<(u32, i32), (Api, &'static str)>,
    hip: HashMap<i32, NewerFunction>,
}

/// Leaves the calls that `body` makes to HSA out of the trace.
pub fn unrecorded<T>(body: impl FnOnce() -> T) -> T {
    IS_OURS.set(true);
    let result = body();
    IS_OURS.set(false);
    result
}

impl Calls {
    pub fn subscribe(
        services: &Services<'_>,
        trace_domains: TraceDomains,
    ) -> Result<Calls, String> {
        let mut hsa = HashMap::default();
        for (api, _) in hsa_calls::TABLES.into_iter().filter(|(_, of)| trace_domains.contains(*of))
        {
            let kind = match api {
                Api::HsaCore => kind::HSA_CORE_API,
                Api::HsaAmd => kind::HSA_AMD_EXT_API,
                Api::HsaFinalizer => kind::HSA_FINALIZE_EXT_API,
                _ => kind::HSA_IMAGE_EXT_API,
            };
            hsa.extend(functions(services, kind).map(|(id, name)| ((kind, id), (api, name))));
            services.trace(kind, &[], on_hsa_call)?;
        }
        let hip = functions(services, kind::HIP_RUNTIME_API);
        let hip = HashMap::from_iter(
            hip.filter_map(|(id, name)| Some((id, NewerFunction::named(name)?))),
        );
        if !hip.is_empty() {
            let operations = Vec::from_iter(hip.keys().copied());
            services.trace(kind::HIP_RUNTIME_API, &operations, on_hip_call)?;
        }
        Ok(Calls { hsa, hip })
    }
}

/// The SDK's number and name for each function of one API.
pub fn functions(services: &Services<'_>, kind: u32) -> impl Iterator<Item = (i32, &'static str)> {
    unsafe extern "C" fn note(_: u32, operation: i32, all: Data) -> c_int {
        // SAFETY: it is the vector below.
        unsafe { &mut *all.cast::<Vec<i32>>() }.push(operation);
        0
    }
    let mut all = Vec::<i32>::new();
    let iterate = services.api.iterate_callback_tracing_kind_operations;
    // SAFETY: `note` takes its data for what it is.
    unsafe { iterate(kind, note, (&raw mut all).cast()) };
    let query = services.api.query_callback_tracing_kind_operation_name;
    // SAFETY: the SDK has listed the operation.
    all.into_iter().map(move |id| (id, name(|out, length| unsafe { query(kind, id, out, length) })))
}

unsafe fn on_hsa_call(client: &Client, record: &Record, kept: &mut u64) {
    if record.phase == PHASE_ENTER {
        let function = client.calls.hsa.get(&(record.kind, record.operation));
        let call =
            function.filter(|_| !IS_OURS.get()).and_then(|&(api, name)| calls::enter(api, name));
        *kept = call.map_or(0, |call| Box::into_raw(Box::new(call)) as u64);
    } else if *kept != 0 {
        // SAFETY: the word is what the enter phase of this call left in it.
        unsafe { Box::from_raw(*kept as *mut Call) }.leave();
    }
}

unsafe fn on_hip_call(client: &Client, record: &Record, is_entered: &mut u64) {
    let Some(function) = client.calls.hip.get(&record.operation) else { return };
    if record.phase == PHASE_ENTER {
        *is_entered = function.enter().into();
    } else if *is_entered != 0 {
        function.leave();
    }
}
