//! OpenMP's events, from a runtime that has OMPT. They have the names that AMD's tool gives them.

use std::cell::RefCell;
use std::env;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::mem::{ManuallyDrop, transmute};

use wavetap_wire::{Api, TraceDomain};

use crate::guard;
use crate::state::{session, thread};
use crate::sys::library;
use crate::tracing::calls::{self, Call};

type Callback = extern "C" fn(u32, u32);

struct Event {
    number: u32,
    #[cfg(test)]
    callback_name: &'static str,
    #[cfg(test)]
    edge: &'static [usize],
    trace_domain: TraceDomain,
    callback: Callback,
}

/// After `at` comes the position of the argument that tells a beginning from an end.
macro_rules! events {
    ($($trace_domain:ident { $($number:literal $name:ident $(at $edge:literal)?,)* })*) => {
        const EVENTS: &[Event] = &[$($({
            #[allow(unused_variables)]
            extern "C" fn callback(first: u32, second: u32) {
                let edges = [$([first, second][$edge],)? BEGIN | END];
                let is_single = ($number, first) == SINGLE;
                guard(|| record($number, concat!("omp_", stringify!($name)), edges[0], is_single));
            }
            Event {
                number: $number,
                #[cfg(test)]
                callback_name: concat!("ompt_callback_", stringify!($name)),
                #[cfg(test)]
                edge: &[$($edge)?],
                trace_domain: TraceDomain::$trace_domain,
                callback,
            }
        },)*)*];
    };
}

events! {
    OpenMpThreads { 1 thread_begin, 2 thread_end, }
    OpenMpParallel {
        3 parallel_begin, 4 parallel_end, 7 implicit_task at 0, 20 work at 1, 21 masked at 0,
        31 reduction at 1, 32 dispatch,
    }
    OpenMpTasks { 5 task_create, 6 task_schedule, 18 dependences, 19 task_dependence, }
    OpenMpSync { 16 sync_region_wait at 1, 23 sync_region at 1, 29 flush, 30 cancel, }
    OpenMpMutexes {
        17 mutex_released, 24 lock_init, 25 lock_destroy, 26 mutex_acquire, 27 mutex_acquired,
        28 nest_lock,
    }
    OpenMpTargets { 33 target_emi at 1, 34 target_data_op_emi at 0, 35 target_submit_emi at 0, }
    OpenMpDevices { 12 device_initialize, 13 device_finalize, 14 device_load, }
    OpenMpErrors { 37 error, }
}

const BEGIN: u32 = 1;
const END: u32 = 2;

/// The event `work`, and its first argument for the thread that runs a `single`.
const SINGLE: (u32, u32) = (20, 3);

/// An event's number, its call if that is being recorded, and whether it is a `single`.
type Begun = (u32, Option<Call>, bool);

thread_local! {
    /// The events that have begun and not ended. A runtime ends the last of them after Rust's
    /// destructors have run, so this has none.
    static OPEN: RefCell<ManuallyDrop<Vec<Begun>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

fn record(event: u32, name: &str, edges: u32, is_single: bool) {
    OPEN.with_borrow_mut(|open| {
        if edges & BEGIN != 0 {
            // One can't be directly inside another, so the last has ended without a word.
            if let Some((_, Some(call), _)) = open.pop_if(|last| is_single && last.2) {
                call.leave();
            }
            open.push((event, calls::enter(Api::OpenMp, name), is_single));
        }
        // Not always the last: a `single` that GCC compiled has no end.
        if edges & END != 0
            && let Some(at) = open.iter().rposition(|&(begun, ..)| begun == event)
        {
            if let Some(call) = open[at].1 {
                call.leave();
            }
            open.truncate(at);
        }
    });
}

fn wanted() -> impl Iterator<Item = &'static Event> {
    EVENTS.iter().filter(|event| session::trace_domains().contains(event.trace_domain))
}

type Lookup = unsafe extern "C" fn(*const c_char) -> *mut c_void;

#[repr(C)]
struct Tool {
    initialise: unsafe extern "C" fn(Lookup) -> c_int,
    finalise: extern "C" fn(),
    data: u64,
}

/// A runtime takes one tool. Being preloaded, this hides any that the program is linked to, so to
/// decline is to ask that one. If it gives null, the runtime goes on to `OMP_TOOL_LIBRARIES`.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: c_uint, runtime: *const c_char) -> *mut Tool {
    type Start = unsafe extern "C" fn(c_uint, *const c_char) -> *mut Tool;
    if wanted().next().is_some() {
        return Box::into_raw(Box::new(Tool { initialise, finalise, data: 0 }));
    }
    // SAFETY: the same call, to the function that would have had it.
    unsafe {
        let next = library::real_dlsym()(libc::RTLD_NEXT, c"ompt_start_tool".as_ptr());
        let next = transmute::<*mut c_void, Option<Start>>(next);
        next.map_or(std::ptr::null_mut(), |next| next(version, runtime))
    }
}

unsafe extern "C" fn initialise(lookup: Lookup) -> c_int {
    type Set = unsafe extern "C" fn(u32, Callback) -> c_int;
    // SAFETY: OMPT gives it this signature.
    let set =
        unsafe { transmute::<*mut c_void, Option<Set>>(lookup(c"ompt_set_callback".as_ptr())) };
    let Some(set) = set else { return 0 };
    for event in wanted() {
        // SAFETY: a callback ignores the arguments that it does not take.
        unsafe { set(event.number, event.callback) };
    }
    if env::var_os("OMP_TOOL_LIBRARIES").is_some_and(|tools| !tools.is_empty()) {
        thread::warn(
            "The tools in OMP_TOOL_LIBRARIES were not loaded, since OpenMP takes only one.",
        );
    }
    1
}

extern "C" fn finalise() {}

#[test]
fn events_are_as_the_header_says() {
    let mut claims = vec![
        format!("ompt_scope_begin == {BEGIN} && ompt_scope_end == {END}"),
        format!("ompt_scope_beginend == {}", BEGIN | END),
        format!("sizeof(ompt_start_tool_result_t) == {}", size_of::<Tool>()),
    ];
    for &Event { number, callback_name: name, edge, .. } in EVENTS {
        claims.push(format!("{name} == {number}"));
        let signature = name.replace("reduction", "sync_region").replace("_wait", "");
        let takes_edge = |at| format!("takes<{at}, ompt_scope_endpoint_t>({signature}_t())");
        claims.extend(edge.iter().map(takes_edge));
    }
    let flags = wavetap_harness::nvidia::library_flags();
    wavetap_harness::assert_in_cpp(&["omp-tools.h", "signatures.h"], &flags, claims);
}
