//! Where a recorder writes.
//!
//! Under `mpirun wavetap record -o NAME`, every rank has a recorder, and they share one capture. A
//! second run must not be mixed into it. So each file's name starts with its [`Job`], and a folder
//! is joined only if all that is in it is this job's.

use std::fs::{self, File, TryLockError::WouldBlock};
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, Result, bail};
use wavetap_capture::{Capture, FILE_EXTENSION};
use wavetap_model::Rank;
use wavetap_wire::handoff::wake;

use crate::signals::Signals;

const REMOTE_WAIT: Duration = Duration::from_secs(2);

/// Between them, these tell one launch of a job from the next.
const JOB_VARIABLES: [&str; 10] = [
    "PMIX_NAMESPACE",
    "OMPI_MCA_orte_precondition_transports",
    "PMI_KVSNAME",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "PBS_JOBID",
    "TORCHELASTIC_RUN_ID",
    "TORCHELASTIC_RESTART_COUNT",
    "MASTER_ADDR",
    "MASTER_PORT",
];

/// The run that this command is part of.
#[derive(Clone, Debug)]
pub struct Job {
    /// The same for all the ranks that a launcher started, and otherwise unique.
    key: String,
    /// This command's own, if a launcher started it.
    rank: Option<Rank>,
}

impl Job {
    pub fn current() -> Job {
        Job::of(Rank::from_environment(|name| env::var(name).ok()))
    }

    /// For a command that has its own way to know its rank.
    pub fn of(rank: Option<Rank>) -> Job {
        let mut shared = DefaultHasher::new();
        (JOB_VARIABLES.map(env::var_os), rank.and_then(|rank| rank.size)).hash(&mut shared);
        Job {
            key: format!("{:016x}", if rank.is_some() { shared.finish() } else { random() }),
            rank,
        }
    }

    /// A word that all the job's ranks agree on if they give the same `parts`.
    pub fn word_for(&self, parts: impl Hash) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.key, parts).hash(&mut hasher);
        format!("{:08x}", hasher.finish() as u32)
    }

    /// This command's part of a capture that is still being recorded, and whether other ranks
    /// record into that folder.
    pub fn recorded_so_far(&self, folder: &Path) -> Result<(Capture, bool)> {
        let mut files = listing(folder)?;
        let has_other_ranks = files.iter().any(|file| self.is_another_ranks(file));
        files.retain(|file| starts_with(file, &self.owner()));
        Ok((Capture::open_unchecked(&files, false)?, has_other_ranks))
    }

    fn is_another_ranks(&self, file: &Path) -> bool {
        starts_with(file, &self.key) && !starts_with(file, &self.owner())
    }

    /// What the names of this command's files start with.
    fn owner(&self) -> String {
        format!(
            "{}-{}",
            self.key,
            self.rank.map_or(String::new(), |rank| format!("rank{}-", rank.index))
        )
    }

    /// A name for this command's recorder to listen on. Recorders that are started for it on other
    /// hosts name their files after that.
    pub(crate) fn recorder_name(&self) -> String {
        format!("{}{:016x}", self.owner(), random())
    }
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// A capture's folder, with a new file in it.
pub struct Destination {
    job: Job,
    pub(crate) folder: PathBuf,
    pub(crate) path: PathBuf,
    pub(crate) file: File,
    pub(crate) recorder: String,
    earlier: Vec<PathBuf>,
    made_folder: bool,
    /// Those of this command's earlier runs of the program.
    passes: Vec<PathBuf>,
}

impl Destination {
    /// With `replace`, an earlier run's capture there is removed once the program has started.
    pub fn create(folder: &Path, job: &Job, replace: bool) -> Result<Destination> {
        let create = || {
            let earlier = earlier_files(folder, job)?;
            if !replace && !earlier.is_empty() {
                bail!("it holds an earlier run. Choose another name, or replace it with --force");
            } else if are_being_written(&earlier) {
                bail!("another run is recording into it. Choose another name, or end that run");
            }
            Ok(Destination { earlier, ..Destination::open(folder, job)? })
        };
        create().with_context(|| format!("can't record into {}", folder.display()))
    }

    /// For another run of the program, which adds to the capture that `files` are of.
    pub fn after(files: &Files) -> Result<Destination> {
        let next = Destination::open(&files.folder, &files.job);
        let next = next.with_context(|| format!("can't record into {}", files.folder.display()))?;
        Ok(Destination { passes: files.paths.clone(), ..next })
    }

    fn open(folder: &Path, job: &Job) -> io::Result<Destination> {
        let made_folder = !folder.exists();
        fs::create_dir_all(folder)?;
        let folder = path::absolute(folder)?;
        let recorder = job.recorder_name();
        let path = folder.join(format!("{recorder}.{FILE_EXTENSION}"));
        let (file, job, [earlier, passes]) = (create_file(&path)?, job.clone(), Default::default());
        Ok(Destination { job, folder, path, file, recorder, earlier, made_folder, passes })
    }

    /// Whether [`Destination::create`] would find no earlier run there.
    pub fn is_free(folder: &Path, job: &Job) -> bool {
        earlier_files(folder, job).is_ok_and(|files| files.is_empty())
    }

    /// The program has started.
    pub(crate) fn commit(&self) {
        // Another rank may have removed them first.
        self.earlier.iter().for_each(|file| drop(fs::remove_file(file)));
    }

    /// The program could not be started.
    pub(crate) fn abandon(&self) {
        let _ = fs::remove_file(&self.path);
        if self.made_folder {
            let _ = fs::remove_dir(&self.folder);
        }
    }

    /// What has been recorded. Recorders on other hosts are given a moment to finish.
    pub(crate) fn files(self) -> Files {
        let all = listing(&self.folder).unwrap_or_default();
        let (own, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|file| starts_with(file, &self.recorder));
        let deadline = Instant::now() + REMOTE_WAIT;
        while own.iter().filter(|file| **file != self.path).any(|file| is_locked(file))
            && Instant::now() < deadline
        {
            thread::sleep(Duration::from_millis(10));
        }
        Files {
            folder: self.folder.clone(),
            paths: [self.passes, own].concat(),
            job: self.job.clone(),
            has_other_ranks: others.iter().any(|file| self.job.is_another_ranks(file)),
            _lock: self.file,
        }
    }
}

/// A file for a recorder, which is locked for as long as it is being written.
pub(crate) fn create_file(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create_new(true).open(path)?;
    // Some file systems have no locks. Then nobody waits for this one.
    let _ = file.try_lock();
    Ok(file)
}

fn is_locked(file: &Path) -> bool {
    File::open(file).is_ok_and(|file| matches!(file.try_lock_shared(), Err(WouldBlock)))
}

/// Whether a recorder still has one of these. One that is just ending is waited for.
fn are_being_written(files: &[PathBuf]) -> bool {
    // Where there are no locks, a recorder on this host still answers to its file's name.
    let is_live = |file: &PathBuf| match File::open(file).map(|file| file.try_lock_shared()) {
        Ok(Err(WouldBlock)) => true,
        Ok(Err(_)) => file.file_stem().is_some_and(|name| wake(&name.to_string_lossy()).is_ok()),
        _ => false,
    };
    let deadline = Instant::now() + REMOTE_WAIT;
    while files.iter().any(is_live) {
        if Instant::now() > deadline {
            return true;
        }
        thread::sleep(Duration::from_millis(20));
    }
    false
}

/// One command's part of a capture.
pub struct Files {
    folder: PathBuf,
    paths: Vec<PathBuf>,
    job: Job,
    /// Whether other ranks of the job record into the same folder.
    pub has_other_ranks: bool,
    /// By this they know that this command is still at work.
    _lock: File,
}

impl Files {
    pub fn open(&self) -> Result<Capture> {
        Ok(Capture::open_unchecked(&self.paths, self.job.rank.is_none())?)
    }

    /// Removes them, and the folder once no rank has anything in it. Until then each leaves an
    /// empty file, by which the ranks that end later know that they are not alone.
    pub fn remove(&self) {
        for path in &self.paths {
            let _ = File::create(path.with_extension("done")).and_then(|_| fs::remove_file(path));
        }
        let left = listing(&self.folder).unwrap_or_default();
        if left.iter().all(|file| file.extension().is_some_and(|end| end == "done")) {
            left.iter().for_each(|file| drop(fs::remove_file(file)));
            let _ = fs::remove_dir(&self.folder);
        }
    }

    /// Waits until the other ranks that record into this folder are done with their files, or dead.
    /// A signal ends the wait. Gives false if `patience` ran out.
    pub fn wait_for_other_ranks(self, patience: Duration) -> io::Result<bool> {
        drop(self._lock);
        let signals = Signals::take_over()?;
        let deadline = Instant::now() + patience;
        while listing(&self.folder)?.iter().any(|file| is_locked(file)) && signals.take().is_empty()
        {
            if Instant::now() > deadline {
                return Ok(false);
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(true)
    }
}

/// Those of another job, or of this rank in an earlier launch that can't be told from this one.
fn earlier_files(folder: &Path, job: &Job) -> io::Result<Vec<PathBuf>> {
    let mut files = listing(folder)?;
    files.retain(|file| file.extension().is_some_and(|end| end == FILE_EXTENSION));
    files.retain(|file| !starts_with(file, &job.key) || starts_with(file, &job.owner()));
    Ok(files)
}

fn listing(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}

fn starts_with(file: &Path, prefix: &str) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}
