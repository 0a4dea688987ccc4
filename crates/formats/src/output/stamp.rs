//! How wavetap knows the files that it wrote, and which run each is of.
//!
//! A stamp is an extended attribute. Where the file system has none, it is a hidden file beside.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crc32fast::Hasher;
use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde::{Deserialize, Serialize};
use wavetap_model::{At, Error, Result};

use super::runs::Run;
use crate::input::is_a_profilers;

const ATTRIBUTE: &str = "user.wavetap";
const MOST_BYTES: usize = 2048;

/// How much of each end of a file is in its fingerprint.
const END_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// An attribute outlives a renaming or a rewriting, after which the file is someone else's.
    fingerprint: u32,
    pub run: Option<Run>,
}

impl Stamp {
    /// `None` unless wavetap wrote this file or folder, under this name, and it has not changed.
    pub fn of(path: &Path) -> Option<Stamp> {
        let holding = |text: &[u8]| {
            let stamp: Stamp = serde_json::from_slice(text).ok()?;
            (stamp.fingerprint == fingerprint(path, path).ok()?).then_some(stamp)
        };
        let mut text = [0; MOST_BYTES];
        let attribute = getxattr(path, ATTRIBUTE, &mut text).ok();
        attribute
            .and_then(|length| holding(&text[..length]))
            .or_else(|| holding(&fs::read(beside(path)).ok()?))
    }

    /// Stamps what is at `path`, and will be at `destination`. If that fails, the file is taken for
    /// someone else's, which does no harm.
    pub fn put(path: &Path, destination: &Path, run: Option<Run>) {
        let put = || {
            let stamp = Stamp { fingerprint: fingerprint(path, destination)?, run };
            let text = serde_json::to_vec(&stamp)?;
            setxattr(path, ATTRIBUTE, &text, XattrFlags::empty()).or_else(|_| {
                // A new file, so that no link of that name is followed.
                let _ = fs::remove_file(beside(destination));
                File::create_new(beside(destination))?.write_all_at(&text, 0)
            })
        };
        let _ = put();
    }
}

fn beside(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    path.with_file_name(format!(".wavetap-{:08x}.stamp", crc32fast::hash(name)))
}

/// Of the name, the size and both ends. Times are left out, since NFS sets them late.
fn fingerprint(path: &Path, named: &Path) -> io::Result<u32> {
    let mut hasher = Hasher::new();
    hasher.update(named.file_name().unwrap_or_default().as_encoded_bytes());
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Ok(hasher.finalize().wrapping_add(of_names_in(path)?));
    }
    hasher.update(&metadata.len().to_le_bytes());
    if metadata.is_file() {
        let file = File::open(path)?;
        let mut end = vec![0; metadata.len().min(END_BYTES) as usize];
        for at in [0, metadata.len().saturating_sub(END_BYTES)] {
            file.read_exact_at(&mut end, at)?;
            hasher.update(&end);
        }
    }
    Ok(hasher.finalize())
}

/// The same in any order.
fn of_names_in(folder: &Path) -> io::Result<u32> {
    fs::read_dir(folder)?.try_fold(0, |sum: u32, entry| {
        let entry = entry?;
        let below = if entry.file_type()?.is_dir() { of_names_in(&entry.path())? } else { 0 };
        let name = crc32fast::hash(entry.file_name().as_encoded_bytes());
        Ok(sum.wrapping_add(name).wrapping_add(below))
    })
}

/// Refuses to replace a file that wavetap did not write.
pub fn check_ours(path: &Path) -> Result<()> {
    if path.is_file() && Stamp::of(path).is_none() {
        let cause = "wavetap did not write this file, or it has been changed since, so it is not \
            replaced. Move it, or choose another name with -o";
        return Err(Error::new(path, cause));
    }
    Ok(())
}

/// As [`check_ours`]. But if the user gave what its name starts with, a profiler's file may go too.
/// Names such as `train_results.json` and `run.db` are as often a program's own.
pub fn check_replaceable(path: &Path, is_named: bool) -> Result<()> {
    let is_common = path.extension().is_some_and(|end| end == "json" || end == "db");
    check_ours(path).or_else(|refusal| {
        (is_named && (!is_common || is_a_profilers(path))).then_some(()).ok_or(refusal)
    })
}

/// Removes what wavetap wrote earlier, and would be mistaken for part of what it writes now.
pub(crate) fn remove_if_ours(path: &Path) -> Result<()> {
    if Stamp::of(path).is_none() {
        return Ok(());
    }
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    let _ = fs::remove_file(beside(path));
    match removed {
        // Another rank may have been first.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.at(path),
    }
}
