//! Calls to CUDA's driver and to HIP, whose functions all give a status.

use std::ffi::{CStr, OsStr, c_char};
use std::mem::ManuallyDrop;

use anyhow::{Context, Result, bail};
use libloading::Library;

/// A vendor's library. It is never unloaded, since it may have started threads.
pub struct Api(ManuallyDrop<Library>);

/// `call!(api, "name", argument => type, ...)` fails if the function is missing or does.
///
/// It has to be in an `unsafe` block: the types are the caller's word for the signature.
#[macro_export]
macro_rules! call {
    ($api:expr, $name:expr $(, $argument:expr => $type:ty)*) => {
        $api.function::<unsafe extern "C" fn($($type),*) -> i32>($name)
            .and_then(|function| $api.check($name, function($($argument),*)))
    };
}

impl Api {
    pub fn open(path: impl AsRef<OsStr>) -> Result<Api> {
        // SAFETY: a vendor's runtime is made to be loaded by any program.
        Ok(Api(ManuallyDrop::new(unsafe { Library::new(path.as_ref()) }?)))
    }

    /// # Safety
    /// `F` is a function pointer type with the symbol's true signature.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise, and the library stays.
        let symbol = unsafe { self.0.get::<F>(name) };
        Ok(*symbol.ok().with_context(|| format!("the library has no {name}"))?)
    }

    pub fn check(&self, function: &str, status: i32) -> Result<()> {
        match (status != 0).then(|| self.name_of(status)) {
            None => Ok(()),
            Some(Some(name)) => bail!("{function} failed with {name} ({status})"),
            Some(None) => bail!("{function} failed with error {status}"),
        }
    }

    fn name_of(&self, status: i32) -> Option<String> {
        type Describe = unsafe extern "C" fn(i32, *mut *const c_char) -> i32;
        let mut name = std::ptr::null();
        // SAFETY: both have that signature, and leave `name` null or point it at a static string.
        unsafe {
            let names = ["cuGetErrorName", "hipDrvGetErrorName"];
            names.iter().find_map(|name| self.function::<Describe>(name).ok())?(status, &mut name);
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into())
        }
    }
}
