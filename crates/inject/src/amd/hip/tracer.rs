//! HIP's calls through its tracer callback, for builds without rocprofiler-register.
//!
//! HIP initialises HSA before it reports its first call, so that call is recorded too, less the
//! time that initialising took.

use std::ffi::{c_char, c_int};
use std::path::Path;
use std::sync::{Once, OnceLock};

use wavetap_wire::{Fact, clock};

use super::functions::{COMPILER_FUNCTIONS, FUNCTIONS, Function};
use super::last_error::LastError;
use crate::amd::faults;
use crate::library::{self, Library};
use crate::{c_bytes, image, lossy, thread};

/// The major versions in which [`Data`] is as it is declared.
const SONAMES: [&str; 2] = ["libamdhip64.so.6", "libamdhip64.so.7"];
const API_DOMAIN: u32 = 3;
const OPERATIONS: u32 = 1024;

/// By the tracer's own numbers for them.
static FOLLOWED: OnceLock<Vec<Option<&'static Function>>> = OnceLock::new();

static LAST_ERROR: OnceLock<Option<LastError>> = OnceLock::new();

/// The other client of the tracer.
static RIVAL: OnceLock<String> = OnceLock::new();
static WARNED: Once = Once::new();

/// What HIP keeps on its stack for the tracer during a call. Most of it is not initialised.
#[repr(C)]
pub struct Data {
    correlation: u64,
    phase_and_arguments: [u64; 189],
    scratch: [u64; 2],
    on_enter: Option<Phase>,
    on_exit: Option<Phase>,
}

type Phase = unsafe extern "C" fn(u32, *mut Data);
type Callback = unsafe extern "C" fn(u32, u32, *mut Data) -> c_int;

/// Does nothing if HIP is not loaded, or is followed already.
pub fn register() {
    if super::table::is_taken() || FOLLOWED.get().is_some() {
        return;
    }
    let Some(path) = library::loaded_paths("libamdhip64").next() else { return };
    if let Some(rival) = RIVAL.get() {
        return WARNED.call_once(|| warn_of(rival, "from the start"));
    }
    let hip = SONAMES.iter().find_map(|soname| Library::loaded(Path::new(soname)));
    if hip.and_then(register_with).is_none() {
        thread::warn(format!(
            "{} is not a version of HIP that wavetap can read, so its calls were not recorded, and \
             kernels have no stream. Use ROCm 6.3 to 7.2.",
            path.display()
        ));
    }
}

/// The other client is about to take the callback's place, or with `None`, to leave it empty.
pub fn give_up(rival: Option<String>) {
    if rival.is_some_and(|rival| RIVAL.set(rival).is_ok())
        && let (Some(rival), Some(_)) = (RIVAL.get(), FOLLOWED.get())
    {
        warn_of(rival, &format!("after {} ns", clock::boottime()));
    }
}

fn warn_of(rival: &str, since: &str) {
    thread::warn(format!(
        "{rival} took HIP's tracer callback, so HIP calls are missing {since}, and so are the \
         streams of kernels and copies. Use one profiler at a time."
    ));
}

fn register_with(hip: Library) -> Option<()> {
    // SAFETY: these are their signatures in HIP's source.
    let (name_of, register) = unsafe {
        let name_of: unsafe extern "C" fn(u32) -> *const c_char = hip.function(c"hipApiName")?;
        (name_of, hip.function::<unsafe extern "C" fn(Callback)>(c"hipRegisterTracerCallback")?)
    };
    let function = |operation| {
        // SAFETY: it gives a static string for any number, and initialises nothing.
        let name = lossy(unsafe { c_bytes(name_of(operation)) });
        let unlisted =
            |name: String| &*Box::leak(Box::new(Function::parse(name.leak(), image::subjects())));
        let listed =
            FUNCTIONS.iter().chain(&*COMPILER_FUNCTIONS).find(|function| function.name == name);
        // The rest are "unknown".
        let function = listed.or_else(|| name.starts_with("hip").then(|| unlisted(name)))?;
        function.is_followed.then_some(function)
    };
    LAST_ERROR.get_or_init(|| LastError::of(hip));
    FOLLOWED.get_or_init(|| (0..OPERATIONS).map(function).collect());
    // SAFETY: the callback has the signature that HIP calls it with.
    unsafe { register(callback) };
    thread::tell(Fact::Runtime("HIP (tracer callback)".into()));
    Some(())
}

#[inline]
fn followed(operation: u32) -> Option<&'static Function> {
    *FOLLOWED.get()?.get(operation as usize)?
}

/// Gives 0 for a call that is wanted.
unsafe extern "C" fn callback(domain: u32, operation: u32, data: *mut Data) -> c_int {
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
    if function.name == "hipGraphExecDestroy" {
        faults::let_event_thread_catch_up();
    }
    let parameters = function.parameters.as_ref().filter(|all| all.are_given_to_tracer);
    // SAFETY: HIP has just copied the call's arguments into `data`, at the offsets that are listed.
    unsafe {
        let read = |at: super::Argument| data.byte_add(at.offset).cast::<u64>().read_unaligned();
        if super::enter(function, parameters, read) {
            (*data).on_exit = Some(on_exit);
        }
    }
}

unsafe extern "C" fn on_exit(operation: u32, _: *mut Data) {
    let function = followed(operation).filter(|function| function.wants_status);
    let result = function.and_then(|function| LAST_ERROR.get()?.as_ref()?.after(function.name));
    // SAFETY: HIP calls this as the call returns, if `on_enter` asked it to.
    unsafe { super::leave(result.map(u64::from)) }
}
