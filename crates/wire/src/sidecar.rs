//! The folder beside a recorder's file, for what it needs only while it runs.
//!
//! It is in the capture because that is what a container or another host shares with the recorder.
//! A recorder that ends well removes it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// What such a folder's name starts with. The rest is that of the file, less its extension.
pub const PREFIX: &str = "wavetap-live-";

/// Takes rings from other network namespaces.
pub const SOCKET: &str = "socket";
/// A copy of the injected library, made when a process can't see the usual one.
pub const LIBRARY: &str = "libwavetap.so";
/// Why the file could not be written, or else blanks that keep room for that.
pub const ERROR: &str = "error";

pub fn of(recorders_file: &Path) -> PathBuf {
    let mut name = OsString::from(PREFIX);
    name.push(recorders_file.file_stem().unwrap_or_default());
    recorders_file.with_file_name(name)
}
