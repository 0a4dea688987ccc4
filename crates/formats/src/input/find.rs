//! From the paths that a user gives to the files that are read.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use wavetap_model::{At, Error, Result};

use super::content::{Content, Input, is_of_capture};
use crate::csv;

/// How many levels of folders are searched. rocprofv3 makes two: the pass, and the host.
const DEPTH: usize = 4;

/// Inputs in the order given, each once, and with whether the user named it or only its folder.
#[derive(Default)]
pub struct Found {
    pub inputs: Vec<(Input, bool)>,
    seen: HashSet<PathBuf>,
    /// Where in `inputs` the CSV files of each run are.
    sets: BTreeMap<PathBuf, usize>,
}

impl Found {
    pub fn add_path(&mut self, path: &Path) -> Result<()> {
        let metadata = fs::metadata(path).at(path)?;
        if metadata.is_file() {
            return self.add(Content::of(path)?, path, true);
        } else if !metadata.is_dir() {
            let cause = "a trace is read more than once, so it can't be a pipe or a device. \
                Save it to a file";
            return Err(Error::new(path, cause));
        }
        let mut files = Vec::new();
        search(path, DEPTH, &mut files)?;
        if files.is_empty() {
            return Err(Error::new(path, "this folder holds no trace that wavetap reads"));
        }
        files.into_iter().try_for_each(|(content, file)| self.add(content, &file, false))
    }

    fn add(&mut self, content: Content, path: &Path, is_named: bool) -> Result<()> {
        if !self.seen.insert(path.canonicalize().at(path)?) {
            return Ok(());
        }
        let new = self.inputs.len();
        let place = match content {
            Content::Csv => *self.sets.entry(csv::run_of(path)).or_insert(new),
            _ => new,
        };
        if place == new {
            self.inputs.push((Input { content, paths: Vec::new() }, is_named));
        }
        self.inputs[place].0.paths.push(path.into());
        Ok(())
    }
}

/// Finds the traces in a folder. A run that is there in several formats is taken in its fullest.
fn search(folder: &Path, depth: usize, found: &mut Vec<(Content, PathBuf)>) -> Result<()> {
    let (folders, files) = listing(folder).at(folder)?;
    if files.iter().any(|file| is_of_capture(file)) {
        found.push((Content::Capture, folder.into()));
        return Ok(());
    }
    let mut here = Vec::new();
    for file in files {
        let content = Content::of(&file)?;
        // rocprofv3's settings have the same root key as its results.
        let is_settings = file.to_string_lossy().ends_with("_config.json");
        if content < Content::OtherJson && !is_settings {
            here.push((run_of(content, &file), content, file));
        }
    }
    let captures = folders.iter().filter(|folder| is_of_capture(folder));
    let mut fullest: BTreeMap<_, _> =
        captures.map(|capture| (capture.with_extension(""), Content::Capture)).collect();
    for (run, content, _) in &here {
        let best = fullest.entry(run.clone()).or_insert(*content);
        *best = (*best).min(*content);
    }
    here.retain(|(run, content, _)| fullest[run] == *content);
    found.extend(here.into_iter().map(|(_, content, file)| (content, file)));
    folders.iter().filter(|_| depth > 0).try_for_each(|inner| search(inner, depth - 1, found))
}

/// The folders and the files, in order of name, without hidden ones or links to folders.
fn listing(folder: &Path) -> io::Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let (mut folders, mut files) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.path() {
            _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
            path if entry.file_type()?.is_dir() => folders.push(path),
            path if path.is_file() => files.push(path),
            _ => {}
        }
    }
    folders.sort();
    files.sort();
    Ok((folders, files))
}

fn run_of(content: Content, file: &Path) -> PathBuf {
    match content {
        Content::Csv => csv::run_of(file),
        _ => run_name(file),
    }
}

/// `out/run` for `out/run_results.db.gz` and `out/run.wavetap`.
fn run_name(file: &Path) -> PathBuf {
    let is_packed = file.extension().is_some_and(|extension| extension == "gz");
    let bare = if is_packed { file.with_extension("") } else { file.into() }.with_extension("");
    bare.to_str().and_then(|path| path.strip_suffix("_results")).map_or(bare.clone(), Into::into)
}

impl Input {
    /// The path less all that tells its format.
    pub fn run(&self) -> PathBuf {
        run_of(self.content, &self.paths[0])
    }
}
