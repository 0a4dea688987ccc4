//! A flight recorder's files, which are in its recorder's [`sidecar`].
//!
//! `segment-N` is only appended to. `past-N` stands for all the segments before N, and appears whole
//! before they are removed. So the highest past and the segments from there on are always a capture.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use wavetap_wire::sidecar;

use super::FilePrefix;

const PAST: &str = "past-";
const SEGMENT: &str = "segment-";
const UNFINISHED: &str = "unfinished";
/// How often a reader tries, while a recorder removes what it has listed.
const ATTEMPTS: usize = 16;

/// Names, makes and removes a flight recorder's files.
pub struct Parts {
    folder: PathBuf,
    /// The numbers of the oldest segment and of the next.
    first: u64,
    next: u64,
}

impl Parts {
    pub fn beside(recorders_file: &Path) -> Parts {
        Parts { folder: sidecar::of(recorders_file), first: 0, next: 0 }
    }

    pub fn new_segment(&mut self) -> io::Result<FilePrefix> {
        let segment = self.create(&self.path(SEGMENT, self.next))?;
        self.next += 1;
        Ok(segment)
    }

    /// Puts `chunks` in the place of all but the last `kept` segments.
    pub fn replace_past(&mut self, chunks: &[u8], kept: usize) -> io::Result<FilePrefix> {
        let first = self.next - kept as u64;
        let unfinished = self.folder.join(UNFINISHED);
        let mut past = self.create(&unfinished)?;
        let saved = past.append(chunks);
        let saved = saved.and_then(|()| fs::rename(&unfinished, self.path(PAST, first)));
        saved.inspect_err(|_| drop(fs::remove_file(&unfinished)))?;
        if first > self.first {
            self.remove_before(first);
        }
        Ok(past)
    }

    pub fn remove(mut self) {
        self.remove_before(self.next);
    }

    fn remove_before(&mut self, first: u64) {
        let segments = (self.first..first).map(|number| self.path(SEGMENT, number));
        // A job script may have cleared the folder.
        for path in [self.path(PAST, self.first)].into_iter().chain(segments) {
            let _ = fs::remove_file(path);
        }
        self.first = first;
    }

    fn create(&self, path: &Path) -> io::Result<FilePrefix> {
        let create = || File::options().read(true).write(true).create_new(true).open(path);
        let file =
            create().or_else(|_| fs::create_dir_all(&self.folder).and_then(|()| create()))?;
        Ok(FilePrefix { file: file.into(), bytes: 0 })
    }

    fn path(&self, kind: &str, number: u64) -> PathBuf {
        self.folder.join(format!("{kind}{number}"))
    }
}

/// The files that hold a recorder's chunks, in order: its flight recorder's, or else its own.
pub fn open(recorders_file: &Path) -> io::Result<Vec<(PathBuf, File)>> {
    let attempt = || {
        let paths = list(recorders_file).unwrap_or_else(|| vec![recorders_file.into()]);
        paths.into_iter().map(|path| File::open(&path).map(|file| (path, file))).collect()
    };
    (1..ATTEMPTS).map(|_| attempt()).find(io::Result::is_ok).unwrap_or_else(attempt)
}

fn list(recorders_file: &Path) -> Option<Vec<PathBuf>> {
    let parts = Parts::beside(recorders_file);
    let entries = fs::read_dir(&parts.folder).ok()?.flatten();
    let names: Vec<String> = entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    let numbers = |kind: &'static str| {
        names.iter().filter_map(move |name| name.strip_prefix(kind)?.parse::<u64>().ok())
    };
    let first = numbers(PAST).max()?;
    let mut segments: Vec<u64> = numbers(SEGMENT).filter(|&number| number >= first).collect();
    segments.sort_unstable();
    let segments = segments.into_iter().map(|number| parts.path(SEGMENT, number));
    Some([parts.path(PAST, first)].into_iter().chain(segments).collect())
}
