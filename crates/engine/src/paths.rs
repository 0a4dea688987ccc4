//! The `index.yaml` that lists a package's databases, and the paths that stand for several files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use glob::MatchOptions;
use serde::{Deserialize, Serialize};
use wavetap_model::{At, Diagnostic, DiagnosticCode};

pub const INDEX_NAME: &str = "index.yaml";
const VERSION: &str = "1.0";

#[derive(Deserialize, Serialize)]
struct Root {
    #[serde(rename = "rocprofiler-sdk")]
    sdk: Sdk,
}

#[derive(Deserialize, Serialize)]
struct Sdk {
    rocpd: Index,
}

#[derive(Deserialize, Serialize)]
struct Index {
    #[serde(default)]
    rocpd_package_version: serde_json::Value,
    #[serde(default)]
    path: PathBuf,
    files: Files,
}

#[derive(Deserialize, Serialize)]
#[serde(untagged, expecting = "`files` is a path, or a list of paths")]
enum Files {
    Many(Vec<PathBuf>),
    One(PathBuf),
}

/// The text of an index. Relative paths are from the index's own folder.
pub fn index_text(files: Vec<PathBuf>) -> Result<String> {
    let rocpd_package_version = VERSION.into();
    let files = Files::Many(files);
    let rocpd = Index { rocpd_package_version, path: ".".into(), files };
    Ok(serde_saphyr::to_string(&Root { sdk: Sdk { rocpd } })?)
}

pub fn is_index(path: &Path) -> bool {
    fs::File::open(path).is_ok_and(|file| serde_saphyr::from_reader::<_, Root>(file).is_ok())
}

/// The files that an index lists, all of which exist.
fn read(path: &Path, warnings: &mut Vec<Diagnostic>) -> Result<Vec<PathBuf>> {
    let mut read = || {
        let index = serde_saphyr::from_reader::<_, Root>(fs::File::open(path)?)?.sdk.rocpd;
        let version = index.rocpd_package_version.to_string();
        if !version.trim_matches('"').parse().is_ok_and(|version: f64| version >= 1.0) {
            let text = format!("{} is older than package version {VERSION}.", path.display());
            warnings.push(Diagnostic::warning(DiagnosticCode::OldPackage, text));
        }
        let files = match index.files {
            Files::Many(files) => files,
            Files::One(file) => vec![file],
        };
        let folder = path.with_file_name("").join(index.path);
        let matches = files.iter().map(|file| matching(&folder, file));
        let files = matches.collect::<Result<Vec<_>>>()?.concat();
        ensure!(!files.is_empty(), "it lists no files");
        Ok(files)
    };
    read().with_context(|| path.display().to_string())
}

/// The path itself if there is such a file, and otherwise what it matches as a pattern.
pub fn matching(folder: &Path, pattern: &Path) -> Result<Vec<PathBuf>> {
    let plain: PathBuf = folder.join(pattern).components().collect();
    let Err(absent) = fs::metadata(&plain) else { return Ok(vec![plain]) };
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    // As in a shell. A copy made on a Mac has a hidden `._x.db` beside each `x.db`.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches = glob::glob_with(&pattern.to_string_lossy(), options);
    let files = matches.into_iter().flatten().collect::<Result<Vec<_>, _>>()?;
    Ok(Some(files).filter(|files| !files.is_empty()).ok_or(absent).at(&plain)?)
}

/// The files that are directly in a folder and are not hidden, in order of name.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<_> = shown.map(|entry| entry.path()).filter(|path| !path.is_dir()).collect();
    files.sort();
    files
}

/// Replaces patterns, indexes and folders that have an index by the files that they stand for.
pub fn expand(paths: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<Diagnostic>)> {
    let mut files = Vec::new();
    let mut warnings = Vec::new();
    for pattern in paths {
        for path in matching(Path::new(""), pattern)? {
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            let is_index = extension == "yaml" || extension == "yml";
            match path.join(INDEX_NAME) {
                _ if is_index => files.extend(read(&path, &mut warnings)?),
                index if index.is_file() => files.extend(read(&index, &mut warnings)?),
                _ => files.push(path),
            }
        }
    }
    Ok((files, warnings))
}
