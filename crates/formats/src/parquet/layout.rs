//! What the folders and files of a data set are called.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use wavetap_model::{At, Error, Result};

use super::Table;

pub const VERSION: u32 = 1;

pub const MANIFEST: &str = "_wavetap.json";

/// What a file says that it was made by, before the version.
pub const CREATOR: &str = "wavetap version ";

/// The key, in a file's footer, of the length and the CRC-32 of its pages.
pub const CHECKSUM: &str = "wavetap.crc32";

/// The file at the root of a data set, which has its version and what its trace lacked.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(default)]
    pub notes: Vec<String>,
}

impl Manifest {
    pub fn read(root: &Path) -> Result<Manifest> {
        let path = root.join(MANIFEST);
        let read = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        let cause = match read {
            Ok(manifest @ Manifest { version: VERSION, .. }) => return Ok(manifest),
            Ok(Manifest { version, .. }) => format!(
                "this data set is of version {version}, and this wavetap reads {VERSION}. \
                 Use a newer wavetap"
            ),
            Err(error) => format!(
                "the data set's version can't be read ({error}). Copy this file from the original"
            ),
        };
        Err(Error::new(&path, cause))
    }
}

/// No rank is -1, since pyarrow and pandas fail on Hive's word for null.
pub fn partition(root: &Path, table: Table, rank: Option<u32>) -> PathBuf {
    root.join(table.name()).join(format!("rank={}", rank.map_or(-1, i64::from)))
}

/// What [`partition`] was given, if the folder is named as one.
pub fn rank_of(folder: &Path) -> Option<Option<u32>> {
    match folder.file_name()?.to_str()?.strip_prefix("rank=")? {
        "-1" => Some(None),
        rank => rank.parse().ok().map(Some),
    }
}

/// What `path` is opened as: the data set's own folder, which gives its warnings, and a folder for
/// each rank. If `path` is one of those, the others are not looked at.
pub fn pieces(path: &Path) -> Result<Vec<PathBuf>> {
    if root_of(path) != path {
        return Ok(vec![root_of(path).into(), path.into()]);
    }
    Manifest::read(path)?;
    let processes = path.join(Table::Processes.name());
    let mut folders = listing(&processes)?;
    folders.retain(|folder| rank_of(folder).is_some());
    if folders.is_empty() {
        let cause = "there is no folder such as rank=0 here. Save the table partitioned by rank";
        return Err(Error::new(&processes, cause));
    }
    // A rank that has lost its processes is opened too, to say so.
    let counted = listing(&path.join(Table::Counts.name()))?;
    folders.extend(counted.into_iter().filter(|folder| rank_of(folder).is_some()));
    folders.sort_by_key(|folder| rank_of(folder));
    folders.dedup_by_key(|folder| rank_of(folder));
    folders.insert(0, path.into());
    Ok(folders)
}

/// The data set that `path` is, or is one of the ranks of.
pub fn root_of(path: &Path) -> &Path {
    let is_rank = rank_of(path).is_some() && path.parent().is_some_and(is_table);
    path.ancestors().nth(2).filter(|_| is_rank).unwrap_or(path)
}

pub fn is_data_set(folder: &Path) -> bool {
    let processes = || fs::read_dir(folder.join(Table::Processes.name())).into_iter().flatten();
    folder.join(MANIFEST).exists() || processes().flatten().any(|it| rank_of(&it.path()).is_some())
}

/// The data set, or the one of its ranks, that a user means by any of its folders or files.
pub fn meant_by(path: &Path) -> Option<PathBuf> {
    if is_data_set(path) {
        return Some(path.into());
    }
    let real = path.canonicalize().ok()?;
    let folder = if real.is_file() { real.parent()? } else { &real };
    let root = root_of(folder);
    if root != folder && is_data_set(root) {
        return Some(partition(root, Table::Processes, rank_of(folder)?));
    }
    let is_part = is_table(&real) || real.file_name() == Some(MANIFEST.as_ref());
    real.parent().filter(|root| is_part && is_data_set(root)).map(Path::to_owned)
}

pub fn is_table(path: &Path) -> bool {
    path.file_name().and_then(OsStr::to_str).and_then(Table::named).is_some()
}

/// What is in a folder, if there is one, less the names that engines pass over.
pub fn listing(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).at(folder)?,
    };
    let is_shown =
        |it: &&fs::DirEntry| !matches!(it.file_name().as_encoded_bytes(), [b'.' | b'_', ..]);
    let mut paths = Vec::from_iter(entries.iter().filter(is_shown).map(fs::DirEntry::path));
    paths.sort();
    Ok(paths)
}
