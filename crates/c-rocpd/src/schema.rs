//! Finds a part of the schema among the installed files, and fills in its variables.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::mem::{self, MaybeUninit};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io, panic, slice};

use crate::Status;

const SQLITE3: u32 = 1;
const PERSIST_STRINGS: u32 = 1;
const FOREIGN_KEYS: u32 = 2;

/// By kind, from 1.
const FILES: [&str; 6] = [
    "rocpd_tables.sql",
    "rocpd_indexes.sql",
    "rocpd_views.sql",
    "data_views.sql",
    "summary_views.sql",
    "marker_views.sql",
];

#[repr(C)]
struct Variables {
    size: u64,
    uuid: *const c_char,
    guid: *const c_char,
}

type Callback = unsafe extern "C" fn(
    u32,
    u32,
    u32,
    *const Variables,
    *const c_char,
    *const c_char,
    *mut c_void,
);

/// # Safety
/// Every string is null or a C string, and `hints` is null or has `hint_count` of them.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocpd_sql_load_schema(
    engine: u32,
    kind: u32,
    options: u32,
    variables: Option<&Variables>,
    callback: Option<Callback>,
    hints: *const *const c_char,
    hint_count: usize,
    user_data: *mut c_void,
) -> Status {
    let Some(callback) = callback else { return Status::InvalidArgument };
    if engine != SQLITE3 {
        return Status::InvalidEngine;
    }
    // SAFETY: the caller's promise.
    let loaded = panic::catch_unwind(|| unsafe {
        let hints = if hints.is_null() { &[] } else { slice::from_raw_parts(hints, hint_count) };
        let path = find(kind, hints.iter().filter_map(|&hint| c_str(hint)))?;
        let text = filled(read(&path, options)?, variables)?;
        let for_c = |bytes| CString::new(bytes).map_err(|_| Status::Sql);
        Ok((for_c(path.into_os_string().into_vec())?, for_c(text.into_bytes())?))
    });
    let (path, text) = match loaded.unwrap_or(Err(Status::Error)) {
        Ok(strings) => strings,
        Err(status) => return status,
    };
    let variables = variables.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: it has the signature in the header, and the strings outlive the call.
    unsafe { callback(engine, kind, options, variables, path.as_ptr(), text.as_ptr(), user_data) };
    if options & PERSIST_STRINGS != 0 {
        mem::forget((path, text));
    }
    Status::Success
}

fn find<'a>(kind: u32, hints: impl Iterator<Item = &'a CStr>) -> Result<PathBuf, Status> {
    let file = FILES.get((kind as usize).wrapping_sub(1)).ok_or(Status::InvalidKind)?;
    let lists = hints.map(|hint| OsStr::from_bytes(hint.to_bytes()).to_owned());
    let lists: Vec<_> = lists.chain(env::var_os("ROCPD_SCHEMA_PATH")).collect();
    // An empty item would mean the current folder.
    let folders = lists.iter().flat_map(env::split_paths).filter(|folder| folder != Path::new(""));
    let mut paths = folders.chain(installed_folder()).map(|folder| folder.join(file));
    paths.find(|path| path.is_file()).ok_or(Status::NotFound)
}

/// This library is in `PREFIX/lib`.
fn installed_folder() -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: any address may be asked about, and `info` is left zeroed or filled in.
    let library = unsafe {
        libc::dladdr(installed_folder as *const c_void, info.as_mut_ptr());
        c_str(info.assume_init().dli_fname)?
    };
    let library = fs::canonicalize(OsStr::from_bytes(library.to_bytes())).ok()?;
    Some(library.parent()?.with_file_name("share/rocprofiler-sdk-rocpd"))
}

fn read(path: &Path, options: u32) -> Result<String, Status> {
    let text = fs::read_to_string(path).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => Status::Sql,
        _ => Status::Denied,
    })?;
    Ok(if options & FOREIGN_KEYS == 0 {
        text
    } else {
        format!("PRAGMA foreign_keys = ON;\n{text}")
    })
}

/// # Safety
/// Each variable is null or a C string.
unsafe fn filled(mut text: String, variables: Option<&Variables>) -> Result<String, Status> {
    let Some(variables) = variables else { return Ok(text) };
    if variables.size < size_of::<Variables>() as u64 {
        return Err(Status::InvalidArgument);
    }
    // SAFETY: the caller's promise.
    let (uuid, guid) = unsafe { (c_str(variables.uuid), c_str(variables.guid)) };
    if let Some(uuid) = uuid {
        text = text.replace("{{uuid}}", &suffix(quotable(uuid)?));
    }
    if let Some(guid) = guid {
        text = text.replace("{{guid}}", quotable(guid)?);
    }
    Ok(text)
}

/// The schema has its variables inside quotes, which a value must not close.
fn quotable(value: &CStr) -> Result<&str, Status> {
    let text = value.to_str().ok().filter(|text| !text.contains(['"', '\'', '`']));
    text.ok_or(Status::InvalidArgument)
}

/// What the tables' names end in.
fn suffix(uuid: &str) -> String {
    let separator = if uuid.is_empty() || uuid.starts_with('_') { "" } else { "_" };
    format!("{separator}{}", uuid.replace('-', "_"))
}

/// # Safety
/// `text` is null, or a C string that lasts as long as the result.
unsafe fn c_str<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}
