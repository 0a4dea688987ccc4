//! What a data set may take the place of. Replacing a folder removes all that is in it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use wavetap_model::{At, Error, Result};

use crate::output::IS_INPUT;
use crate::parquet::layout::{MANIFEST, is_table, rank_of};

/// Refuses one that holds any of `inputs`, or anything but a data set.
pub fn check_destination(
    destination: &Path,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let Ok(real) = destination.canonicalize() else { return Ok(()) };
    let is_inside = |path: &Path| path.canonicalize().is_ok_and(|it| it.starts_with(&real));
    if inputs.into_iter().any(|input| is_inside(input.as_ref())) {
        return Err(Error::new(destination, IS_INPUT));
    }
    check_replaceable(destination)
}

pub fn check_replaceable(destination: &Path) -> Result<()> {
    let stranger = match destination.is_dir() {
        true => stranger(destination, 0).at(destination)?,
        false => destination.exists().then(|| destination.into()),
    };
    let Some(stranger) = stranger else { return Ok(()) };
    let cause = format!(
        "{} is no part of a data set, so it is not replaced. Move it, or choose another name or \
         folder",
        stranger.display()
    );
    Err(Error::new(destination, cause))
}

/// Something below `folder`, which is `depth` levels into a data set, that has no place there.
fn stranger(folder: &Path, depth: usize) -> io::Result<Option<PathBuf>> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_folder = entry.file_type()?.is_dir();
        let found = match (depth, is_folder) {
            (0, false) if path.ends_with(MANIFEST) => None,
            (0, true) if is_table(&path) && folder.join(MANIFEST).exists() => stranger(&path, 1)?,
            (1, true) if rank_of(&path).is_some() => stranger(&path, 2)?,
            (2, false) if path.extension() == Some("parquet".as_ref()) => None,
            _ => Some(path),
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}
