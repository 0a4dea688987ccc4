//! Writes files into a folder that may hold other people's.
//!
//! A receipt there has a fingerprint of each file that was installed. One that still matches is
//! wavetap's to replace or remove. Any other is not, whether it was there first or came since.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};

const RECEIPT: &str = "share/wavetap/installed.json";

/// Fingerprints by path.
type Receipt = BTreeMap<String, String>;

/// One file or link that is to be installed.
pub struct InstalledFile {
    /// From the prefix.
    path: String,
    content: Content,
}

enum Content {
    File { bytes: Vec<u8>, mode: u32 },
    Link(String),
}

impl InstalledFile {
    pub fn file(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> InstalledFile {
        InstalledFile {
            path: path.into(),
            content: Content::File { bytes: bytes.into(), mode: 0o644 },
        }
    }

    pub fn program(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> InstalledFile {
        InstalledFile {
            path: path.into(),
            content: Content::File { bytes: bytes.into(), mode: 0o755 },
        }
    }

    pub fn link(path: impl Into<String>, target: &str) -> InstalledFile {
        InstalledFile { path: path.into(), content: Content::Link(target.into()) }
    }

    fn fingerprint(&self) -> String {
        match &self.content {
            Content::File { bytes, .. } => of_file(bytes),
            Content::Link(target) => of_link(target.as_ref()),
        }
    }

    /// By a rename, so that it appears whole, a running program keeps its file, and a link that was
    /// there is replaced, not followed.
    fn write(&self, prefix: &Path) -> Result<()> {
        let path = prefix.join(&self.path);
        let folder = path.with_file_name("");
        let mut hidden = tempfile::Builder::new();
        hidden.prefix(".wavetap-");
        let mut write = || -> io::Result<()> {
            fs::create_dir_all(&folder)?;
            let staged = match &self.content {
                Content::Link(target) => {
                    hidden.make_in(&folder, |link| symlink(target, link))?.into_temp_path()
                }
                Content::File { bytes, mode } => {
                    hidden.permissions(Permissions::from_mode(*mode));
                    let mut file = hidden.tempfile_in(&folder)?;
                    file.write_all(bytes)?;
                    file.into_temp_path()
                }
            };
            Ok(staged.persist(&path)?)
        };
        write().with_context(|| format!("{} can't be written", self.path))
    }
}

/// Gives how many entries had to be written. If any is in another's way, none is.
pub fn fill(prefix: &Path, entries: &[InstalledFile], force: bool) -> Result<usize> {
    let earlier = read_receipt(prefix).or_else(|error| force.then(Receipt::new).ok_or(error))?;
    let wanted: Receipt = entries.iter().map(|new| (new.path.clone(), new.fingerprint())).collect();
    let (mut due, mut foreign) = (Vec::new(), Vec::new());
    for entry in entries {
        let there = fingerprint(prefix, &entry.path)?;
        if there.as_ref() != wanted.get(&entry.path) {
            due.push(entry);
            if there.is_some() && there.as_ref() != earlier.get(&entry.path) {
                foreign.push(entry.path.as_str());
            }
        }
    }
    ensure!(
        force || foreign.is_empty(),
        "these files are not wavetap's, or have been changed:\n  {}\n\
         Nothing was written. Choose another prefix, or replace them with --force",
        foreign.join("\n  ")
    );
    due.iter().try_for_each(|entry| entry.write(prefix))?;
    if earlier != wanted {
        remove_leftovers(prefix, &earlier, &wanted)?;
        InstalledFile::file(RECEIPT, serde_json::to_string_pretty(&wanted)? + "\n")
            .write(prefix)?;
    }
    Ok(due.len())
}

/// Removes what an earlier version installed and this one does not.
fn remove_leftovers(prefix: &Path, earlier: &Receipt, wanted: &Receipt) -> Result<()> {
    for (path, installed) in earlier.iter().filter(|(path, _)| !wanted.contains_key(*path)) {
        let is_inside =
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        if is_inside && fingerprint(prefix, path).ok().flatten().as_ref() == Some(installed) {
            fs::remove_file(prefix.join(path))
                .with_context(|| format!("{path} can't be removed"))?;
        }
    }
    Ok(())
}

fn read_receipt(prefix: &Path) -> Result<Receipt> {
    let path = prefix.join(RECEIPT);
    if !path.is_file() {
        return Ok(Receipt::new());
    }
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
    read().with_context(|| format!("{RECEIPT} can't be read (--force replaces it)"))
}

/// Of what is at `path`, if anything is.
fn fingerprint(prefix: &Path, path: &str) -> Result<Option<String>> {
    let place = prefix.join(path);
    let failed = || format!("{path} can't be read");
    let kind = match fs::symlink_metadata(&place) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        found => found.with_context(failed)?.file_type(),
    };
    if kind.is_symlink() {
        return Ok(Some(of_link(&fs::read_link(&place).with_context(failed)?)));
    }
    ensure!(kind.is_file(), "{path} is not a file. Move it away, or choose another prefix");
    Ok(Some(of_file(&fs::read(&place).with_context(failed)?)))
}

fn of_file(bytes: &[u8]) -> String {
    format!("{} bytes, CRC-32 {:08x}", bytes.len(), crc32fast::hash(bytes))
}

fn of_link(target: &Path) -> String {
    format!("link to {}", target.display())
}
