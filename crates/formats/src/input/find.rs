//! From the paths that a user gives to the files that are read.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use wavetap_model::{At, Error, Result};

use super::content::{Content, Input, is_of_capture};
use super::latest::Latest;
use crate::{csv, parquet};

/// How many levels of folders are searched. rocprofv3 makes two: the pass, and the host.
const DEPTH: usize = 4;

/// The inputs that paths stand for, each once, from the fullest format to the least. With them come
/// notes about runs that were left out, or that are read together.
pub fn find(paths: &[impl AsRef<Path>]) -> Result<(Vec<Input>, Vec<String>)> {
    let mut found = Found::default();
    let mut paths = paths.iter().map(|path| path.as_ref().into()).collect();
    found.latest.keep(&mut paths);
    paths.iter().try_for_each(|path| found.add_path(path))?;
    let mut inputs = found.inputs;
    inputs.sort_by_key(|input| input.content);
    // A pattern such as `out/*` also names a run's statistics and timelines.
    let count = inputs.partition_point(|input| input.content < Content::OtherJson);
    let (traces, others) = inputs.split_at_mut(count);
    let runs: Vec<_> = traces.iter().map(Input::run).collect();
    for other in others.iter_mut().filter(|other| other.content == Content::Unknown) {
        other.is_needed &= !is_by_product(&other.paths[0], &runs);
    }
    Ok((inputs, found.latest.notes()))
}

#[derive(Default)]
struct Found {
    inputs: Vec<Input>,
    seen: HashSet<PathBuf>,
    /// Where in `inputs` the CSV files of each run are.
    sets: BTreeMap<PathBuf, usize>,
    latest: Latest,
}

impl Found {
    fn add_path(&mut self, path: &Path) -> Result<()> {
        let metadata = fs::metadata(path).at(path)?;
        if let Some(data_set) = parquet::meant_by(path) {
            return self.add(Content::Parquet, &data_set, true);
        } else if metadata.is_file() {
            return self.add(Content::of(path), path, true);
        } else if !metadata.is_dir() {
            let cause = "a trace is read more than once, so it can't be a pipe or a device. \
                Save it to a file";
            return Err(Error::new(path, cause));
        }
        let mut files = Vec::new();
        search(path, DEPTH, &mut self.latest, &mut files)?;
        if files.is_empty() {
            return Err(Error::new(path, "this folder holds no trace that wavetap reads"));
        }
        files.into_iter().try_for_each(|(content, file)| {
            self.add(content, &file, Content::expected_in(&file).is_some())
        })
    }

    fn add(&mut self, content: Content, path: &Path, is_needed: bool) -> Result<()> {
        if !self.seen.insert(path.canonicalize().at(path)?) {
            return Ok(());
        }
        let new = self.inputs.len();
        let place = match content {
            Content::Csv => *self.sets.entry(in_real_folder(&csv::run_of(path))).or_insert(new),
            _ => new,
        };
        if place == new {
            self.inputs.push(Input { content, paths: Vec::new(), is_needed });
        }
        self.inputs[place].paths.push(path.into());
        Ok(())
    }
}

/// Finds the traces in a folder. A run that is there in several formats is taken in its fullest.
fn search(
    folder: &Path,
    depth: usize,
    latest: &mut Latest,
    found: &mut Vec<(Content, PathBuf)>,
) -> Result<()> {
    let mut all = listing(folder).at(folder)?;
    if all.iter().any(|path| is_of_capture(path) && path.is_file()) {
        latest.keep_in(folder, &mut vec![folder.into()]);
        found.push((Content::Capture, folder.into()));
        return Ok(());
    }
    latest.keep_in(folder, &mut all);
    let (folders, files): (Vec<_>, Vec<_>) = all.into_iter().partition(|path| path.is_dir());
    let mut fullest = BTreeMap::new();
    let (data_sets, folders): (Vec<_>, _) =
        folders.into_iter().partition(|it| parquet::is_data_set(it));
    let mut here = Vec::new();
    let data_sets = data_sets.into_iter().map(|folder| (Content::Parquet, folder));
    for (content, file) in data_sets.chain(files.into_iter().map(|it| (Content::of(&it), it))) {
        // What is damaged stands where it would if it were whole, so that it is not overlooked.
        let format = Some(content).filter(|&content| content < Content::OtherJson);
        if let Some(format) = format.or_else(|| Content::expected_in(&file)) {
            let run = run_of(format, &file);
            let best = fullest.entry(run.clone()).or_insert(format);
            *best = (*best).min(format);
            here.push((run, format, (content, file)));
        }
    }
    here.retain(|(run, format, _)| fullest[run] == *format);
    found.extend(here.into_iter().map(|(.., file)| file));
    folders
        .iter()
        .filter(|_| depth > 0)
        .try_for_each(|inner| search(inner, depth - 1, latest, found))
}

/// The folders and the files, in order of name, without hidden ones.
fn listing(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.path() {
            _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
            path if path.is_dir() || path.is_file() => all.push(path),
            _ => {}
        }
    }
    all.sort();
    Ok(all)
}

/// One spelling for `./out/run` and `out/run`, which need not exist.
pub(crate) fn in_real_folder(path: &Path) -> PathBuf {
    let folder = Path::new(".").join(path.parent().unwrap_or(path)).canonicalize();
    folder.map_or(path.into(), |folder| folder.join(path.file_name().unwrap_or_default()))
}

fn is_by_product(file: &Path, runs: &[PathBuf]) -> bool {
    let is_of = |run: &PathBuf| {
        let rest = file.as_os_str().as_bytes().strip_prefix(run.as_os_str().as_bytes());
        matches!(rest, Some([b'_' | b'.', ..]))
    };
    Content::expected_in(file).is_none() && runs.iter().any(is_of)
}

fn run_of(content: Content, file: &Path) -> PathBuf {
    match content {
        Content::Csv => csv::run_of(file),
        Content::Parquet => run_name(parquet::root_of(file)),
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
