//! Files that appear whole or not at all.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use tempfile::NamedTempFile;
use wavetap_model::{At, Error, Result};

use super::{Stamp, permitted};
use crate::input::Sqlite;

/// A hidden file beside its destination. Unless it is published, dropping it removes it.
#[derive(Debug)]
pub struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Staged {
    /// Also makes the folders that lead to `destination`.
    pub fn create(destination: PathBuf) -> Result<Staged> {
        Staged::as_private_as(&[] as &[&Path], destination)
    }

    /// A file that only those can read who can read all of `inputs`.
    pub fn as_private_as(inputs: &[impl AsRef<Path>], destination: PathBuf) -> Result<Staged> {
        if is_stream(&destination) {
            return Err(Error::new(&destination, "this is a device or a pipe. Name a file"));
        }
        let folder = destination.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder).at(folder)?;
        let mode = 0o666 & permitted(folder, inputs)?; // Less the umask, as for any new file.
        let file = tempfile::Builder::new()
            .prefix(&hidden_name(&destination))
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)
            .at(&destination)?;
        Ok(Staged { file, destination })
    }

    /// Where the file is until it is published.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn destination(&self) -> &Path {
        &self.destination
    }

    /// Opens it as a database. Nobody else has it, so it needs no locks, which some mounts lack.
    pub(crate) fn connect(&self) -> rusqlite::Result<Connection> {
        Connection::open(Sqlite::uri_of(self.path(), "nolock=1"))
    }

    /// Moves the file to its destination, in place of any that is there. Unless the user named that
    /// very file, see [`check_ours`](super::check_ours) first.
    pub fn publish(self) -> Result<PathBuf> {
        Stamp::put(self.path(), &self.destination, None);
        self.file.persist(&self.destination).map_err(io::Error::from).at(&self.destination)?;
        Ok(self.destination)
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Publishing would put a file in the place of `/dev/null` itself, or of the link `/dev/stdout`.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
        || fs::read_link(path).is_ok_and(|target| target.starts_with("/proc/self/fd"))
}

/// What the name of anything that is staged for `destination` starts with.
pub(crate) fn hidden_name(destination: &Path) -> String {
    let name = destination.file_name().unwrap_or_default();
    format!(".wavetap-{:08x}-", crc32fast::hash(name.as_encoded_bytes()))
}

/// Removes what writers that were killed had staged for these files, and nothing of other files.
pub fn remove_litter(published: &[PathBuf]) -> Result<()> {
    let in_folder = |file: &PathBuf| Path::new(".").join(file.with_file_name(hidden_name(file)));
    let starts = HashSet::<PathBuf>::from_iter(published.iter().map(in_folder));
    for folder in BTreeSet::from_iter(starts.iter().filter_map(|start| start.parent())) {
        for entry in fs::read_dir(folder).into_iter().flatten() {
            let path = entry.at(folder)?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.rfind('-').is_some_and(|end| starts.contains(&folder.join(&name[..=end]))) {
                if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) }
                    .at(&path)?;
            }
        }
    }
    Ok(())
}

/// Writes a text file through a [`Staged`] one.
pub fn write_text(destination: PathBuf, text: impl Display) -> Result<PathBuf> {
    let mut staged = Staged::create(destination)?;
    let mut buffered = BufWriter::new(&mut staged);
    let written = write!(buffered, "{text}").and_then(|()| buffered.flush());
    drop(buffered);
    written.at(staged.destination())?;
    staged.publish()
}

/// Removes a file that is about to be replaced, or that belongs to one.
pub(crate) fn remove_replaced(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.at(path),
    }
}

/// SQLite would play the journal of a replaced database into the new one.
pub(crate) fn remove_journals(database: &Path) -> Result<()> {
    ["-journal", "-wal", "-shm"].into_iter().try_for_each(|suffix| {
        let mut path = database.as_os_str().to_owned();
        path.push(suffix);
        remove_replaced(path.as_ref())
    })
}

pub(crate) const IS_INPUT: &str = "this is an input. Choose another name or folder";

/// Refuses an output that would replace one of the inputs.
pub fn check_not_input(output: &Path, inputs: &[impl AsRef<Path>]) -> Result<()> {
    let Ok(real) = output.canonicalize() else { return Ok(()) };
    if inputs.iter().any(|input| input.as_ref().canonicalize().is_ok_and(|input| input == real)) {
        return Err(Error::new(output, IS_INPUT));
    }
    Ok(())
}
