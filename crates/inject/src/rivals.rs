//! Other profilers in the same process.
//!
//! CUPTI has room for one client, and so has HIP's tracer: the last to register wins, and the other
//! is told nothing. A program that starts `torch.profiler` expects it to work. So the functions
//! that register are replaced here, to hand over in good order and to say from when, and to whom.

use std::ffi::{CStr, c_void};
use std::path::Path;

use crate::arch::export_detour;
use crate::library::{self, Library};
use crate::{amd, c_bytes, guard, lossy, nvidia};

/// Replaces functions of `$library`. Each first gives `$notice` the argument at `$callback`.
macro_rules! watch {
    ($($name:ident in $library:literal, $callback:literal => $notice:path;)*) => {
        $(
            #[allow(non_snake_case)]
            mod $name {
                use super::*;

                export_detour!($name, before);

                extern "C" fn before(first: usize, second: usize) -> usize {
                    guard(|| $notice(owner([first, second][$callback])));
                    real().unwrap_or(missing as *const () as usize)
                }

                pub fn real() -> Option<usize> {
                    find($library, concat!(stringify!($name), "\0"))
                }

                pub fn ours() -> *mut c_void {
                    $name as *mut c_void
                }
            }
        )*

        /// Ours, if `theirs` is the function that it leads to.
        pub fn replacement(name: &[u8], theirs: *mut c_void) -> Option<*mut c_void> {
            $(if name == stringify!($name).as_bytes() && $name::real() == Some(theirs as usize) {
                return Some($name::ours());
            })*
            None
        }
    };
}

watch! {
    cuptiSubscribe in "libcupti.so", 1 => nvidia::give_up_callbacks;
    cuptiSubscribe_v2 in "libcupti.so", 1 => nvidia::give_up_callbacks;
    cuptiActivityRegisterCallbacks in "libcupti.so", 0 => nvidia::give_up_records;
    cuptiActivityRegisterCallbacks_v2 in "libcupti.so", 1 => nvidia::give_up_records;
    cuptiActivityRegisterTimestampCallback in "libcupti.so", 0 => nvidia::give_up_records;
    hipRegisterTracerCallback in "libamdhip64", 0 => amd::hip::tracer::give_up;
}

/// What the names of those functions start with.
pub const PREFIXES: [&[u8]; 3] =
    [b"cuptiSubscribe", b"cuptiActivityRegister", b"hipRegisterTracer"];

fn find(library: &str, name: &str) -> Option<usize> {
    let name = CStr::from_bytes_with_nul(name.as_bytes()).ok()?;
    library::loaded_paths(library).find_map(|path| Library::loaded(&path)?.address(name))
}

/// For a program that found one of these functions only because this library exports it.
extern "C" fn missing() -> u32 {
    const CUPTI_NOT_INITIALISED: u32 = 15;
    CUPTI_NOT_INITIALISED
}

/// Whose function this is, or `None` for a null one.
fn owner(callback: usize) -> Option<String> {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: any address may be asked about, and `info` is left zeroed or filled in.
    let path = unsafe {
        libc::dladdr(callback as *const c_void, info.as_mut_ptr());
        lossy(c_bytes(info.assume_init().dli_fname))
    };
    let name = match Path::new(&path).file_name().map(|name| name.to_string_lossy()) {
        Some(file) if file.starts_with("libtorch") => format!("torch.profiler ({file})"),
        Some(file) => format!("Another profiler ({file})"),
        None => "Another profiler".into(),
    };
    (callback != 0).then_some(name)
}
