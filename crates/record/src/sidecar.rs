//! The recorder's side of its [`sidecar`]. Each function takes the path of the recorder's file.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use wavetap_capture::FILE_EXTENSION;
use wavetap_wire::sidecar::{self, ERROR, LIBRARY, PREFIX, SOCKET};

use crate::library;

const ERROR_BYTES: usize = 2048;

/// Gives the path of `name` in the folder, having made that. Others may read a flight recorder's
/// files there, but a process runs the library only if they can't write.
fn place_for(file: &Path, name: &str) -> io::Result<PathBuf> {
    let folder = sidecar::of(file);
    match DirBuilder::new().mode(0o755).create(&folder) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(folder.join(name)),
    }
}

pub fn socket(file: &Path) -> io::Result<PathBuf> {
    place_for(file, SOCKET)
}

pub fn copy_library(file: &Path) -> io::Result<()> {
    let path = place_for(file, LIBRARY)?;
    if !path.exists() {
        let mut copy = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        copy.write_all(library::LIBRARY)?;
        copy.as_file().set_permissions(Permissions::from_mode(0o500))?;
        copy.persist(path)?;
    }
    Ok(())
}

/// So that even a full disk can be told of.
pub fn keep_room_for_error(file: &Path) {
    tell_of_error(file, &" ".repeat(ERROR_BYTES));
}

/// Readers of the capture give it as a warning.
pub fn tell_of_error(file: &Path, sentence: &str) {
    let open = |path| File::options().write(true).create(true).truncate(false).open(path);
    let _ =
        place_for(file, ERROR).and_then(open).and_then(|mut it| it.write_all(sentence.as_bytes()));
}

/// For a file that has been written without an error.
pub fn clear_error(file: &Path) {
    let folder = sidecar::of(file);
    let _ = fs::remove_file(folder.join(ERROR));
    let _ = fs::remove_dir(folder);
}

/// Leaves only what readers need: an error, or a flight recorder's files that were not copied.
pub fn tidy(file: &Path) {
    let folder = sidecar::of(file);
    for name in [SOCKET, LIBRARY] {
        let _ = fs::remove_file(folder.join(name));
    }
    let _ = fs::remove_dir(folder);
}

/// Removes those that killed recorders have left in `capture`, whose files have been replaced.
pub fn remove_orphans(capture: &Path) {
    let names = fs::read_dir(capture).into_iter().flatten().flatten();
    let names: Vec<String> = names.filter_map(|it| it.file_name().into_string().ok()).collect();
    for name in &names {
        let Some(recorder) = name.strip_prefix(PREFIX) else { continue };
        let file = format!("{recorder}.{FILE_EXTENSION}");
        if !names.contains(&file) && capture.join(file).try_exists().is_ok_and(|exists| !exists) {
            let _ = fs::remove_dir_all(capture.join(name));
        }
    }
}
