//! The records of calls to HIP, HSA and ROCTx.
//!
//! A filter that has a callback is told as each call begins and ends. Any other gets one record in
//! its buffer, with both times.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::Arc;

use wavetap_wire::clock;

use super::abi::{
    self, ENTER, EXIT, HIP_API, HIP_OPS, HSA_API, NO_PHASE, ROCTX, Record, TracerRecord,
};
use super::filter::Filter;
use super::session::{self, Active};
use super::{IS_IN_CALLBACK, call_back, operations, work};
use crate::amd::hip::tracer::{self, Data, Phase};
use crate::amd::hip::{self, activity};
use crate::amd::hsa::{self, Tables};
use crate::amd::rocprofiler::print_warning;
use crate::guard;
use crate::state::thread;
use crate::sys::arch::{self, Arguments};
use crate::sys::library::{Library, loaded_paths};

/// A call that some filter wants.
struct Call {
    active: Arc<Active>,
    name: &'static CStr,
    record: TracerRecord,
}

impl Call {
    fn wanted(domain: u32, operation_id: u32) -> Option<Call> {
        let active = session::active().filter(|_| !IS_IN_CALLBACK.get())?;
        let name = operations::name(domain, operation_id).ok()?;
        active.filters.iter().find(|filter| filter.wants_call(domain, name))?;
        let record =
            TracerRecord { domain, operation_id, thread_id: thread::tid(), ..Default::default() };
        Some(Call { active, name, record })
    }

    fn begin(&mut self, correlation: Option<u64>) {
        self.record.correlation_id = correlation.unwrap_or(0);
        self.tell(ENTER, [clock::boottime(), 0]);
        self.record.timestamps[0] = clock::boottime();
    }

    /// A session that has ended meanwhile is not told.
    fn end(self) {
        let timestamps = [self.record.timestamps[0], clock::boottime()];
        if session::active().is_some_and(|active| Arc::ptr_eq(&active, &self.active)) {
            self.tell(EXIT, timestamps);
            self.write(timestamps, None);
        }
    }

    fn record(&self, phase: u32, timestamps: [u64; 2]) -> TracerRecord {
        TracerRecord { header: work::header(abi::TRACER_RECORD), phase, timestamps, ..self.record }
    }

    fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.active.filters.iter().filter(|filter| filter.wants_call(self.record.domain, self.name))
    }

    fn tell(&self, phase: u32, timestamps: [u64; 2]) {
        for callback in self.filters().filter_map(|filter| filter.callback) {
            call_back(|| callback(self.record(phase, timestamps), self.active.session));
        }
    }

    fn write(&self, timestamps: [u64; 2], text: Option<&CStr>) {
        let buffers = self.filters().filter(|it| it.callback.is_none()).flat_map(|it| &it.buffer);
        for buffer in buffers.filter(|buffer| buffer.make_room()) {
            let text = text.map(CString::from);
            let name = text.as_ref().map_or(0, |text| text.as_ptr() as usize);
            let tracer = TracerRecord { api_data: 0, name, ..self.record(NO_PHASE, timestamps) };
            buffer.push(Record { tracer }, text);
        }
    }
}

/// Follows those of HIP and ROCTx that are loaded, if the active session needs them.
pub fn hook_libraries() {
    let Some(active) = session::active() else { return };
    let any = |domain| active.filters.iter().any(|filter| filter.has(domain));
    let hip = tracer::readable_hip().filter(|_| any(HIP_API) || any(HIP_OPS));
    match hip {
        Some(_) if activity::is_recording() => {
            print_warning("HIP's calls are not traced while wavetap takes its activity records.")
        }
        Some(hip) => _ = tracer::register_around(hip, on_hip_call),
        None => {}
    }
    let roctx = loaded_paths("libroctx64").filter(|_| any(ROCTX));
    for roctx in roctx.filter_map(|path| Library::loaded(&path)) {
        type Register = extern "C" fn(unsafe extern "C" fn(u32, u32, *const Marker) -> c_int);
        // SAFETY: this is its signature in ROCTx's source.
        unsafe { roctx.function::<Register>(c"roctxRegisterTracerCallback") }
            .inspect(|it| it(on_marker));
    }
}

/// A HIP call that has begun.
struct HipCall {
    call: Option<Call>,
    /// What the recorder asked to have called at its end.
    on_exit: Option<Phase>,
    /// The client's own word.
    kept: u64,
}

thread_local! {
    /// What the recorder asked to have called, from HIP's question until the call begins.
    static ON_ENTER: Cell<Option<Phase>> = const { Cell::new(None) };
    /// The correlation of the innermost HSA call that is traced.
    static HSA_CALL: Cell<u64> = const { Cell::new(0) };
}

unsafe extern "C" fn on_hip_call(domain: u32, operation: u32, data: *mut Data) -> c_int {
    // SAFETY: these are HIP's own arguments. In this domain they point to fields that are to be
    // set.
    unsafe {
        let answer = tracer::callback(domain, operation, data);
        if domain != tracer::API_DOMAIN || !session::is_listening() {
            return answer;
        }
        ON_ENTER.set(if answer == 0 { (*data).on_enter } else { None });
        (*data).on_enter = Some(on_hip_enter);
        (*data).correlation = 0;
        (*data).on_exit = None;
    }
    0
}

unsafe extern "C" fn on_hip_enter(operation: u32, data: *mut Data) {
    // SAFETY: HIP keeps `data` until the call ends, and then calls the `on_exit` that is in it.
    guard(|| unsafe {
        ON_ENTER.take().inspect(|recorders| recorders(operation, data));
        let Some(mut call) = Call::wanted(HIP_API, operation) else { return };
        let correlation = hip::correlation_of(call.name.to_bytes());
        let open =
            Box::into_raw(Box::new(HipCall { call: None, on_exit: (*data).on_exit, kept: 0 }));
        (*data).correlation = correlation.unwrap_or(0);
        (*data).phase = 0;
        (*data).kept = &raw mut (*open).kept;
        (*data).scratch[0] = open as u64;
        (*data).on_exit = Some(on_hip_exit);
        call.record.api_data = data as usize;
        call.begin(correlation);
        (*open).call = Some(call);
    });
}

unsafe extern "C" fn on_hip_exit(operation: u32, data: *mut Data) {
    // SAFETY: `on_hip_enter` left its box in `data`, and this is called once.
    guard(|| unsafe {
        let open = (*data).scratch[0] as *mut HipCall;
        (*open).on_exit.inspect(|recorders| recorders(operation, data));
        (*data).phase = 1;
        (*open).call.take().into_iter().for_each(Call::end);
        drop(Box::from_raw(open));
    });
}

pub fn hsa_call() -> u64 {
    HSA_CALL.get()
}

/// # Safety
/// `root` is the runtime's root table, and no other thread is using the runtime yet.
pub unsafe fn hook_hsa(root: *mut hsa::Root) {
    // SAFETY: the caller's promise.
    let Ok(mut tables) = (unsafe { Tables::check(root) }) else { return };
    for (operation, &(api, index, _)) in operations::HSA_FUNCTIONS.iter().enumerate() {
        if let Some(slot) = tables.slots(api).get_mut(index).filter(|slot| **slot != 0) {
            // No other wrapper's key is so small.
            *slot = arch::wrap(*slot, on_hsa_call, operation).unwrap_or(*slot);
        }
    }
}

/// # Safety
/// `real` is the function of that number, and was called with `arguments`.
unsafe fn on_hsa_call(operation: usize, real: usize, arguments: &Arguments) -> u64 {
    let begin = || {
        let mut call = Call::wanted(HSA_API, operation as u32)?;
        call.begin(thread::with(thread::Thread::next_correlation));
        Some(call)
    };
    let call = guard(begin).flatten();
    let outer = HSA_CALL.replace(call.as_ref().map_or(0, |call| call.record.correlation_id));
    // SAFETY: the caller's promise.
    let result = unsafe { arguments.call(real) };
    HSA_CALL.set(outer);
    call.and_then(|call| guard(|| call.end()));
    result
}

#[repr(C)]
struct Marker {
    message: *const c_char,
    range: u64,
}

unsafe extern "C" fn on_marker(domain: u32, operation: u32, marker: *const Marker) -> c_int {
    const WITH_MESSAGE: [u32; 3] = [0, 1, 3];
    const WITH_RANGE: [u32; 2] = [3, 4];
    // SAFETY: ROCTx passes its data, in which it has set the fields that the operation has.
    guard(|| unsafe {
        let mut call = Call::wanted(domain, operation).filter(|_| domain == ROCTX)?;
        let message = WITH_MESSAGE.contains(&operation).then(|| (*marker).message);
        let message = message.filter(|text| !text.is_null()).map(|text| CStr::from_ptr(text));
        call.record.external_id = if WITH_RANGE.contains(&operation) { (*marker).range } else { 0 };
        call.record.api_data = marker as usize;
        call.record.name = message.map_or(0, |text| text.as_ptr() as usize);
        let now = [clock::boottime(); 2];
        call.tell(ENTER, now);
        call.write(now, message);
        Some(())
    });
    0
}
