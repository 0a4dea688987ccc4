//! Tells the files of one run from those of the next that has the same name.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wavetap_model::{Catalog, Process, Result};

use super::prefix::{Prefix, had_events, prefixes};
use super::stamp::{Stamp, remove_if_ours};
use crate::input::{in_real_folder, is_of_capture};
use crate::{Layout, Options};

/// What an output was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    /// What the names of its files start with: `run_` for `run_rank1_results.db`.
    pub name: String,
    /// The name of a file of its capture.
    pub recording: Option<String>,
    pub rank: Option<u32>,
    /// By the clocks of its hosts, and by the calendar if that is known.
    span: [i128; 2],
    wall: Option<[i128; 2]>,
}

impl Run {
    fn of(processes: &[&Process]) -> Option<Run> {
        let first = processes.first()?;
        let extent = |offset: fn(&Process) -> Option<i64>| {
            processes.iter().try_fold([i128::MAX, i128::MIN], |[start, end], process| {
                let offset = i128::from(offset(process)?);
                let times = [process.span.start, process.span.end];
                let [from, to] = times.map(|time| i128::from(time.0) + offset);
                Some([start.min(from), end.max(to)])
            })
        };
        Some(Run {
            name: String::new(),
            recording: is_of_capture(&first.file).then(|| name_of(&first.file)),
            rank: first.rank.map(|rank| rank.index),
            span: extent(|_| Some(0))?,
            wall: extent(|process| process.host.wall_offset),
        })
    }

    pub fn job(&self) -> Option<&str> {
        job_of(self.recording.as_deref()?)
    }

    /// Ranks need not overlap. But some launchers give every launch the same job, so one rank is
    /// known by its time.
    pub fn is_same(&self, other: &Run) -> bool {
        let (ours, theirs) = self.wall.zip(other.wall).unwrap_or((self.span, other.span));
        let overlaps = ours[0] <= theirs[1] && theirs[0] <= ours[1];
        match self.job().zip(other.job()) {
            Some((job, other_job)) => job == other_job && (self.rank != other.rank || overlaps),
            None => overlaps || self.rank.zip(other.rank).is_some_and(|(one, other)| one != other),
        }
    }
}

/// The key of a job, with which a recorder starts its file's name.
pub(crate) fn job_of(recording: &str) -> Option<&str> {
    recording.split_once('-').map(|(key, _)| key).filter(|key| key.len() == 16)
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Marks files as those of a run, which has the name of `base`.
pub(crate) fn mark(catalog: &Catalog, base: &Path, written: &[PathBuf]) {
    let run = Run::of(&Vec::from_iter(&catalog.processes));
    let run = run.map(|run| Run { name: name_of(base), ..run });
    written.iter().for_each(|path| Stamp::put(path, path, run.clone()));
}

/// Marks what a conversion has written as its run's, and removes the files of the same kinds that
/// an earlier run left under its name. They need not have been written over, since names hold pids.
pub fn settle(catalog: &Catalog, options: &Options, written: &[PathBuf]) -> Result<()> {
    let processes = Vec::from_iter(catalog.processes.iter().filter(|process| had_events(process)));
    let Some(run) = Run::of(&processes) else { return Ok(()) };
    let start = |prefix: &Prefix| name_of(&prefix.file(""));
    let plain = processes.iter().map(|process| start(&Prefix::plain(process, options)));
    let plain = HashSet::from_iter(plain);
    let own = HashSet::from_iter(prefixes(catalog, options).iter().map(|(_, its)| start(its)));

    let mut endings = BTreeMap::<PathBuf, BTreeSet<String>>::new();
    for path in written {
        let file = name_of(path);
        let name = longest_start(&file, &plain).unwrap_or_default().into();
        Stamp::put(path, path, Some(Run { name, ..run.clone() }));
        // Scripts run rocprofv3 several times under one name, and expect the files of every run.
        let ending = match path.extension().and_then(OsStr::to_str) {
            Some(extension) if options.layout != Layout::Rocprofv3 => format!(".{extension}"),
            _ => file[longest_start(&file, &own).map_or(0, str::len)..].into(),
        };
        endings.entry(path.with_file_name("")).or_default().insert(ending);
    }

    // Each rank removes its own, and the first also those that no rank will write.
    let size = processes[0].rank.and_then(|rank| rank.size);
    let looks_at_all = !options.has_other_ranks || run.rank == Some(0);
    let may_be_ours = |file: &str| {
        let has_no_rank = |start: &str| !file[start.len()..].starts_with("rank");
        longest_start(file, &own).is_some()
            || longest_start(file, &plain).is_some_and(|start| looks_at_all || has_no_rank(start))
    };
    let is_for_us = |rank: Option<u32>| {
        let is_gone = rank.is_none_or(|rank| size.is_some_and(|size| rank >= size));
        !options.has_other_ranks || rank == run.rank || is_gone
    };
    let is_earlier =
        |other: Run| plain.contains(&other.name) && !other.is_same(&run) && is_for_us(other.rank);
    let inputs = Vec::from_iter(catalog.processes.iter().map(|one| in_real_folder(&one.file)));
    let hold_inputs = HashSet::<&Path>::from_iter(inputs.iter().flat_map(|file| file.ancestors()));
    for (folder, endings) in endings {
        for entry in fs::read_dir(Path::new(".").join(&folder)).into_iter().flatten().flatten() {
            let path = folder.join(entry.file_name());
            let file = name_of(&path);
            if may_be_ours(&file)
                && endings.iter().any(|ending| file.ends_with(ending))
                && Stamp::of(&path).and_then(|stamp| stamp.run).is_some_and(is_earlier)
                && !hold_inputs.contains(&*in_real_folder(&path))
            {
                remove_if_ours(&path)?;
            }
        }
    }
    Ok(())
}

/// Each of `starts` ends in `_`.
fn longest_start<'a>(file: &'a str, starts: &HashSet<String>) -> Option<&'a str> {
    file.rmatch_indices('_').map(|(at, _)| &file[..=at]).find(|start| starts.contains(*start))
}
