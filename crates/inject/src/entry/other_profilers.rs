//! Other profilers in the same process.
//!
//! CUPTI has room for one client, and so has HIP's tracer: the last to register wins, and the other
//! is told nothing. A program that starts `torch.profiler` expects it to work. So the functions
//! that register are replaced here, to hand over in good order and to say from when, and to whom.

use std::ffi::{CStr, c_void};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::sys::arch::export_detour;
use crate::sys::elf;
use crate::sys::library::{self, Library};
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

                /// As the export, whose own address is the other library's if this one came later.
                pub unsafe extern "C" fn wrapper(a: usize, b: usize, c: usize, d: usize) -> u32 {
                    type Real = unsafe extern "C" fn(usize, usize, usize, usize) -> u32;
                    // SAFETY: the program's own call, to the function that it meant. None has more
                    // than four arguments, and each is a word or less.
                    unsafe { std::mem::transmute::<usize, Real>(before(a, b))(a, b, c, d) }
                }

                pub fn real() -> Option<usize> {
                    find($library, concat!(stringify!($name), "\0"))
                }
            }
        )*

        /// Ours, if `theirs` is the function that it leads to.
        pub fn replacement(name: &[u8], theirs: *mut c_void) -> Option<*mut c_void> {
            $(if name == stringify!($name).as_bytes() && $name::real() == Some(theirs as usize) {
                return Some($name::wrapper as *mut c_void);
            })*
            None
        }

        /// The name, the real address and the wrapper of each function of `library` that is loaded.
        fn hooks(library: &str) -> Vec<(&'static str, usize, usize)> {
            let mut all = Vec::new();
            $(if $library == library && let Some(real) = $name::real() {
                all.push((stringify!($name), real, $name::wrapper as *const () as usize));
            })*
            all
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

/// A library that an attach loaded replaces no function by exporting it. So the program's imports
/// are pointed at the wrappers, and back again.
pub fn watch_imports_of_cupti(on: bool) {
    let hooks = hooks("libcupti.so");
    for object in elf::objects() {
        let visit = |name: &[u8], slot: &AtomicUsize| {
            let Some(&(_, real, wrapper)) = hooks.iter().find(|it| it.0.as_bytes() == name) else {
                return;
            };
            let bound_to = slot.load(Relaxed);
            // A slot that is bound lazily points into its own object until the first call.
            if on && (bound_to == real || object.contains(bound_to)) {
                object.store(slot, wrapper);
            } else if !on && bound_to == wrapper {
                object.store(slot, real);
            }
        };
        // SAFETY: the object is held meanwhile.
        library::while_held(&object.path, object.base, || unsafe { object.imports(visit) });
    }
}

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
