//! Standing in for functions of the C library.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::sys::library;

/// The version of `posix_spawn` that programs are linked to, where there are two.
const SPAWN_VERSION: &CStr = c"GLIBC_2.15";

/// The C library's own function.
pub struct RealFunction {
    /// With a NUL at its end.
    name: &'static str,
    address: AtomicUsize,
}

impl RealFunction {
    pub const fn new(name: &'static str) -> RealFunction {
        RealFunction { name, address: AtomicUsize::new(0) }
    }

    /// Only the first call is not safe in a signal handler.
    pub fn get(&self) -> usize {
        if let (0, Ok(name)) =
            (self.address.load(Relaxed), CStr::from_bytes_with_nul(self.name.as_bytes()))
        {
            // SAFETY: both are C strings.
            let address = unsafe {
                // Before glibc 2.36, `dlsym` gives the oldest of several versions.
                let is_spawn = self.name.starts_with("posix_spawn");
                let newest =
                    || libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), SPAWN_VERSION.as_ptr());
                let newest = is_spawn.then(newest).filter(|address| !address.is_null());
                newest.unwrap_or_else(|| library::real_dlsym()(libc::RTLD_NEXT, name.as_ptr()))
            };
            self.address.store(address as usize, Relaxed);
        }
        self.address.load(Relaxed)
    }
}

/// Gives each function a module with its `REAL`, in which the macro `$how` exports ours. `ALL`
/// lists them.
macro_rules! replace {
    ($($how:ident: $($name:ident)*;)*) => {
        $($(
            #[allow(non_snake_case)]
            mod $name {
                use $crate::sys::interposed::RealFunction;

                use super::*;

                pub static REAL: RealFunction = RealFunction::new(concat!(stringify!($name), "\0"));
                $how!($name);
            }
        )*)*

        #[allow(dead_code, reason = "only those that signal handlers may call are prepared")]
        static ALL: &[&$crate::sys::interposed::RealFunction] = &[$($(&$name::REAL,)*)*];
    };
}

pub(crate) use replace;
