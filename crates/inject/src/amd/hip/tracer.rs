//! HIP's calls through its tracer callback, for builds without rocprofiler-register.
//!
//! HIP initialises HSA before it reports its first call, so that call is recorded too, less the
//! time that initialising took.

use std::ffi::{c_char, c_int};
use std::path::Path;
use std::sync::OnceLock;

use foldhash::HashMap;
use wavetap_wire::{Metadata, TraceDomains, clock};

use super::activity;
use super::functions::{Function, LISTS};
use super::last_error::LastError;
use crate::amd::faults;
use crate::amd::state::{INHERITED, ProcessState, SessionState};
use crate::entry::other_profilers::watch_registrations;
use crate::state::{session, thread};
use crate::sys::library::{self, Library};
use crate::{c_bytes, guard, lock};

/// The major versions in which [`Data`] is as it is declared.
const SONAMES: [&str; 2] = ["libamdhip64.so.6", "libamdhip64.so.7"];
pub const API_DOMAIN: u32 = 3;
pub const OPERATIONS: u32 = 1024;

/// The functions whose calls are followed, by the tracer's own numbers for them.
pub type Followed = Vec<Option<Box<Function>>>;

static LAST_ERROR: OnceLock<Option<LastError>> = OnceLock::new();

watch_registrations! { "libamdhip64":
    hipRegisterTracerCallback, 0 => give_up;
}

/// What HIP keeps on its stack for the tracer during a call. Most of it is not initialised.
#[repr(C)]
pub struct Data {
    pub correlation: u64,
    pub phase: u32,
    arguments: [u64; 187],
    /// For a word that the tracer may keep from a call's beginning to its end.
    pub kept: *mut u64,
    pub scratch: [u64; 2],
    pub on_enter: Option<Phase>,
    pub on_exit: Option<Phase>,
}

/// What HIP calls as one call begins, or as it ends.
pub type Phase = unsafe extern "C" fn(u32, *mut Data);
/// The tracer callback. It takes a domain, an operation and its data, and gives 0 if it wants them.
pub type Callback = unsafe extern "C" fn(u32, u32, *mut Data) -> c_int;

/// Does nothing if HIP is not loaded, or is followed already.
pub fn register() {
    if super::table::is_taken() || all_followed().is_some() {
        return;
    }
    let Some(path) = library::loaded_paths("libamdhip64").next() else { return };
    if let Some(profiler) = INHERITED.other_profiler.get() {
        return SessionState::get().tracer_taken.warn(taken_by(profiler, "from the start"));
    }
    if readable_hip().and_then(register_with).is_none() {
        SessionState::get().unreadable_hip.warn(format!(
            "{} is not a version of HIP that wavetap can read, so its calls were not recorded, and \
             kernels have no stream. It reads HIP 6 and 7.",
            path.display()
        ));
    }
}

/// The other client is about to take the callback's place, or with `None`, to leave it empty.
fn give_up(profiler: Option<String>) {
    if profiler.is_some_and(|profiler| INHERITED.other_profiler.set(profiler).is_ok())
        && let (Some(profiler), Some(_)) = (INHERITED.other_profiler.get(), all_followed())
        && !super::table::is_taken()
    {
        thread::warn(taken_by(profiler, &format!("after {} ns", clock::boottime())));
    }
}

fn taken_by(profiler: &str, since: &str) -> String {
    format!(
        "{profiler} took HIP's tracer callback, so HIP calls are missing {since}, and so are the \
         streams of kernels and copies. Use one profiler at a time."
    )
}

pub fn readable_hip() -> Option<Library> {
    SONAMES.iter().find_map(|soname| Library::loaded(Path::new(soname)))
}

fn register_with(hip: Library) -> Option<()> {
    follow(hip, session::trace_domains())?;
    set_callback(hip, callback)?;
    thread::write_metadata(Metadata::Runtime("HIP (tracer callback)".into()));
    Some(())
}

/// Puts `outer`, which calls [`callback`] in turn, in that one's place.
pub fn register_around(hip: Library, outer: Callback) -> Option<()> {
    if !super::table::is_taken() && all_followed().is_none() {
        follow(hip, session::trace_domains())?;
    }
    set_callback(hip, outer)
}

fn set_callback(hip: Library, callback: Callback) -> Option<()> {
    // SAFETY: this is its signature in HIP's source, and the callback has the one that it expects.
    unsafe {
        hip.function::<unsafe extern "C" fn(Callback)>(c"hipRegisterTracerCallback")?(callback)
    };
    Some(())
}

/// In the order of the tracer's numbers for them.
pub(super) fn operation_names(hip: Library) -> Option<impl Iterator<Item = &'static str>> {
    // SAFETY: this is its signature in HIP's source.
    let name_of: unsafe extern "C" fn(u32) -> *const c_char =
        unsafe { hip.function(c"hipApiName") }?;
    // SAFETY: it gives a static string for any number, and initialises nothing.
    let name = move |operation| str::from_utf8(unsafe { c_bytes(name_of(operation)) });
    Some((0..OPERATIONS).map(move |operation| name(operation).unwrap_or_default()))
}

/// Has [`callback`] follow the calls that `trace_domains` need.
pub(super) fn follow(hip: Library, trace_domains: TraceDomains) -> Option<()> {
    let names = operation_names(hip)?;
    let make = || {
        let lines = LISTS.iter().flat_map(|list| list.lines());
        let lines: HashMap<_, _> =
            lines.map(|line| (line.split([' ', '\t']).next(), line)).collect();
        let function = |name: &'static str| {
            // The rest are "unknown".
            let line =
                lines.get(&Some(name)).copied().or(name.starts_with("hip").then_some(name))?;
            Some(Function::parse(line, trace_domains)).filter(|it| it.is_followed).map(Box::new)
        };
        &*Box::leak(Box::new(names.map(function).collect::<Followed>()))
    };
    LAST_ERROR.get_or_init(|| LastError::of(hip));
    let mut made = lock(&ProcessState::get().call_tables);
    let known = made.iter().find(|(made_for, _)| *made_for == trace_domains).map(|&(_, it)| it);
    let followed = known.unwrap_or_else(|| made.push_mut((trace_domains, make())).1);
    INHERITED.followed_calls.set(followed);
    Some(())
}

#[inline]
fn all_followed() -> Option<&'static Followed> {
    INHERITED.followed_calls.get()
}

#[inline]
fn followed(operation: u32) -> Option<&'static Function> {
    all_followed()?.get(operation as usize)?.as_deref()
}

/// Gives 0 for a call that is wanted.
pub unsafe extern "C" fn callback(domain: u32, operation: u32, data: *mut Data) -> c_int {
    if domain != API_DOMAIN || followed(operation).is_none() {
        return 1;
    }
    // SAFETY: in this domain HIP passes its `Data`, for these fields to be set.
    unsafe {
        (*data).correlation = 0;
        (*data).on_enter = Some(on_enter);
        (*data).on_exit = None;
    }
    0
}

unsafe extern "C" fn on_enter(operation: u32, data: *mut Data) {
    let Some(function) = followed(operation) else { return };
    let ends_what_records_need =
        || matches!(function.name, "hipStreamDestroy" | "hipModuleUnload" | "hipDeviceReset");
    if function.name == "hipGraphExecDestroy" || activity::is_on() && ends_what_records_need() {
        faults::let_event_thread_catch_up();
    }
    let parameters = function.parameters.as_ref().filter(|all| all.are_given_to_tracer);
    // SAFETY: HIP has just copied the call's arguments into `data`, at the offsets that are listed.
    unsafe {
        let read =
            move |at: super::Argument| data.byte_add(at.offset).cast::<u64>().read_unaligned();
        if super::enter(function, parameters, read) {
            (*data).on_exit = Some(on_exit);
        }
        if activity::is_on() {
            guard(|| activity::note_call(function, read));
        }
    }
}

unsafe extern "C" fn on_exit(operation: u32, _: *mut Data) {
    let function = followed(operation).filter(|function| function.wants_status);
    let result = function.and_then(|function| LAST_ERROR.get()?.as_ref()?.after(function.name));
    // SAFETY: HIP calls this as the call returns, if `on_enter` asked it to.
    unsafe { super::leave(result.map(u64::from)) }
}
