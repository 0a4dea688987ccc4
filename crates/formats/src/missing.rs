//! What a trace lacks, in a text file beside those of a format that has no place for diagnostics.

use std::fs;
use std::path::{Path, PathBuf};

use wavetap_model::{Diagnostic, Result, Severity};

use crate::output::{remove_if_ours, write_text};

/// What the file's name ends with.
pub const NAME: &str = "missing.txt";

/// The file exists only if there is something to say.
pub fn write(path: PathBuf, sentences: &[String]) -> Result<Option<PathBuf>> {
    match sentences {
        [] => remove_if_ours(&path).map(|()| None),
        _ => write_text(path, sentences.join("\n") + "\n").map(Some),
    }
}

pub fn read(path: &Path) -> Vec<Diagnostic> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.lines().map(|line| Diagnostic::stored(Severity::Warning, line.into())).collect()
}
