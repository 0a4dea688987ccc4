//! Finds rocprofiler-sdk, which has to be the one that came with the runtime.

use std::env;
use std::ffi::{CStr, c_char, c_int};
use std::path::PathBuf;

use super::abi::{SUCCESS, Status};
use crate::sys::library::{self, Library};

const NAME: &str = "librocprofiler-sdk.so";
/// Version 1.0 broke the ABI of those before it.
const SONAME: &str = "librocprofiler-sdk.so.1";

/// A copy of rocprofiler-sdk that is loaded.
#[derive(Clone, Copy)]
pub struct Sdk(pub(super) Library);

impl Sdk {
    pub fn loaded() -> Option<Sdk> {
        Library::first_loaded(NAME).map(Sdk)
    }

    /// The one that is loaded, or else the one that rocprofiler-register is told to load, one
    /// beside the runtime, or one on the loader's path. A wheel's has no number in its name.
    pub fn find() -> Option<Sdk> {
        Sdk::loaded().or_else(|| {
            let named = env::var_os("ROCPROFILER_REGISTER_LIBRARY").filter(|path| !path.is_empty());
            let runtimes = ["libhsa-runtime64", "libamdhip64"].map(library::loaded_paths);
            let runtimes = runtimes.into_iter().flatten();
            let runtimes =
                runtimes.flat_map(|path| [path.canonicalize().ok(), Some(path)]).flatten();
            let beside = runtimes.flat_map(|path| [SONAME, NAME].map(|it| path.with_file_name(it)));
            let mut paths =
                named.map(PathBuf::from).into_iter().chain(beside).chain([SONAME.into()]);
            // Its tools are not all linked to it, and expect its functions in the global scope.
            paths.find_map(|path| Library::open_globally(&path)).map(Sdk)
        })
    }

    pub fn version(self) -> Option<[u32; 3]> {
        type Ask = unsafe extern "C" fn(*mut u32, *mut u32, *mut u32) -> Status;
        let mut version = [0; 3];
        let [major, minor, patch] = &mut version;
        // SAFETY: this is its signature in every version of the SDK's header.
        let status =
            unsafe { self.0.function::<Ask>(c"rocprofiler_get_version")?(major, minor, patch) };
        (status == SUCCESS).then_some(version)
    }

    /// # Safety
    /// The arguments are those of a call that rocprofiler-register could make.
    pub unsafe fn set_api_table(
        self,
        name: &CStr,
        version: u64,
        instance: u64,
        tables: &mut [usize],
    ) {
        type Set = unsafe extern "C" fn(*const c_char, u64, u64, *mut usize, u64) -> c_int;
        // SAFETY: the caller's promise, and this is the signature that the SDK has.
        unsafe {
            if let Some(set) = self.0.function::<Set>(c"rocprofiler_set_api_table") {
                set(name.as_ptr(), version, instance, tables.as_mut_ptr(), tables.len() as u64);
            }
        }
    }
}
