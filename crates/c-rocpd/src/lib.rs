//! rocpd's C interface, as ROCm 7.0 to 7.2 have it. The headers in `include/` document it.

mod schema;

use std::ffi::{CStr, c_char};
use std::ptr;

/// The interface's version, which the file's name carries too.
const VERSION: [u32; 3] = [1, 1, 0];

/// Defines `Status`, and the name and meaning of each in order.
macro_rules! statuses {
    ($($variant:ident, $name:literal, $meaning:literal;)*) => {
        #[repr(C)]
        enum Status { $($variant),* }

        const STATUSES: &[(&CStr, &CStr)] = &[$(($name, $meaning)),*];
    };
}

statuses! {
    Success, c"ROCPD_STATUS_SUCCESS", c"Success";
    Error, c"ROCPD_STATUS_ERROR", c"The library failed";
    InvalidArgument, c"ROCPD_STATUS_ERROR_INVALID_ARGUMENT", c"An argument can't be used";
    Sql, c"ROCPD_STATUS_ERROR_SQL_ERROR", c"The schema's file is not SQL text";
    InvalidEngine, c"ROCPD_STATUS_ERROR_SQL_INVALID_ENGINE", c"The only engine is SQLite 3";
    InvalidKind, c"ROCPD_STATUS_ERROR_SQL_INVALID_SCHEMA_KIND", c"The schema has no such part";
    NotFound, c"ROCPD_STATUS_ERROR_SQL_SCHEMA_NOT_FOUND",
        c"The schema's file was not found. Set ROCPD_SCHEMA_PATH to its folder";
    Denied, c"ROCPD_STATUS_ERROR_SQL_SCHEMA_PERMISSION_DENIED", c"The schema's file can't be read";
}

#[unsafe(no_mangle)]
extern "C" fn rocpd_get_status_name(status: u32) -> *const c_char {
    STATUSES.get(status as usize).map_or(ptr::null(), |(name, _)| name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn rocpd_get_status_string(status: u32) -> *const c_char {
    STATUSES.get(status as usize).map_or(ptr::null(), |(_, meaning)| meaning.as_ptr())
}

/// # Safety
/// Each pointer is null or writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocpd_get_version(
    major: *mut u32,
    minor: *mut u32,
    patch: *mut u32,
) -> Status {
    for (place, number) in [major, minor, patch].into_iter().zip(VERSION) {
        if !place.is_null() {
            // SAFETY: the caller's promise.
            unsafe { place.write(number) };
        }
    }
    Status::Success
}

#[unsafe(no_mangle)]
extern "C" fn rocpd_get_version_triplet(version: Option<&mut [u32; 3]>) -> Status {
    let Some(version) = version else { return Status::InvalidArgument };
    *version = VERSION;
    Status::Success
}
