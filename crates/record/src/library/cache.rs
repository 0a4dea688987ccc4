//! Removes the libraries of other versions from the cache, once no job can need them.
//!
//! A job needs its library for as long as it may start processes, and may be on another host that
//! shares the folder, where no lock can be relied on. So a library's time stamp is a lease, which
//! every recorder renews while it runs. One that a process on this host has loaded stays too, for a
//! job that is suspended or has lost its recorder.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

pub const RENEWAL_PERIOD: Duration = Duration::from_hours(1);
const LEASE: Duration = Duration::from_hours(30 * 24);
/// A new time stamp makes each host of a network file system read the file again.
const RESOLUTION: Duration = Duration::from_hours(24);

const PREFIX: &str = "libwavetap-";

pub fn mark_as_used(library: &Path) {
    if let Ok(file) = File::open(library)
        && file.metadata().and_then(|about| about.modified()).is_ok_and(|it| age(it) > RESOLUTION)
    {
        let _ = file.set_modified(SystemTime::now());
    }
}

/// A cache that can't be pruned is no reason not to record, so this ignores errors.
pub fn prune(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    for name in &names {
        let Some(stem) = library_stem(name) else { continue };
        let library = folder.join(name);
        if !has_expired(&library) {
            continue;
        }
        if is_loaded(name) {
            mark_as_used(&library);
        } else if remove_unless_renewed(&library) {
            let is_its = |other: &&String| other.starts_with(stem) && other.ends_with(".openmpi");
            names.iter().filter(is_its).for_each(|other| _ = fs::remove_file(folder.join(other)));
        }
    }
}

/// The name without `.so`, if it is one that wavetap gives.
fn library_stem(name: &str) -> Option<&str> {
    let stem = name.strip_suffix(".so")?;
    let checksum = stem.strip_prefix(PREFIX)?;
    (checksum.len() == 8 && checksum.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(stem)
}

/// The first release renews no lease, but reads its library whenever it starts a job.
fn has_expired(library: &Path) -> bool {
    fs::symlink_metadata(library).is_ok_and(|about| {
        let times = [about.modified(), about.accessed()];
        about.is_file() && times.into_iter().all(|time| time.is_ok_and(|it| age(it) > LEASE))
    })
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

fn is_loaded(name: &str) -> bool {
    let Ok(processes) = fs::read_dir("/proc") else { return true };
    let mut maps = processes.flatten().flat_map(|process| fs::read(process.path().join("maps")));
    maps.any(|maps| String::from_utf8_lossy(&maps).contains(name))
}

/// A run that is starting has either renewed it before the move, or will find it gone.
fn remove_unless_renewed(library: &Path) -> bool {
    let aside = library.with_extension(format!("{}.expired", std::process::id()));
    if !has_expired(library) || fs::rename(library, &aside).is_err() {
        return false;
    }
    let is_removed = has_expired(&aside) && fs::remove_file(&aside).is_ok();
    if !is_removed {
        let _ = fs::rename(&aside, library);
    }
    is_removed
}
