//! `--flush-interval`: the files are written again and again while the program runs.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use wavetap_model::{Process, Source};
use wavetap_record::without_signals;

use crate::legacy::{self, Scratch};

/// The capture grows no more often than this.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
/// Each flush converts the whole trace, so a rest of so many times its length follows it.
const REST: u32 = 9;

/// The thread that writes the files at each interval.
pub struct Flusher<'scope> {
    stop: mpsc::Sender<()>,
    thread: ScopedJoinHandle<'scope, Vec<PathBuf>>,
}

impl<'scope> Flusher<'scope> {
    /// `write` is as for [`Scratch::profile`], and gives its files.
    pub fn start(
        scope: &'scope Scope<'scope, '_>,
        scratch: &'scope Scratch,
        interval: Duration,
        write: impl Fn(&dyn Source, bool) -> Result<Vec<PathBuf>> + Send + 'scope,
    ) -> Result<Flusher<'scope>> {
        let (stop, stopped) = mpsc::channel();
        let run = move || {
            let mut files = Vec::new();
            let mut written = 0;
            let mut rest = Duration::ZERO;
            while stopped.recv_timeout(interval.max(SHORTEST_INTERVAL).max(rest)) == Err(Timeout) {
                let began = Instant::now();
                // Until the program has started, there is no capture.
                let Ok((trace, has_other_ranks)) = scratch.so_far() else { continue };
                let events: u64 = trace.catalog().processes.iter().map(Process::events).sum();
                if std::mem::replace(&mut written, events) != events {
                    match write(&trace, has_other_ranks) {
                        Ok(new) => remove_renamed(&std::mem::replace(&mut files, new), &files),
                        Err(error) => {
                            legacy::warn(&format!("{error:#}. The next try is at the end."));
                            break;
                        }
                    }
                }
                rest = began.elapsed() * REST;
            }
            files
        };
        let thread = without_signals(|| std::thread::Builder::new().spawn_scoped(scope, run))??;
        Ok(Flusher { stop, thread })
    }

    /// Gives the files of the last flush.
    pub fn finish(self) -> Vec<PathBuf> {
        drop(self.stop);
        self.thread.join().unwrap_or_default()
    }
}

/// A file's name gains a rank or a pid once another process turns up.
pub fn remove_renamed(old: &[PathBuf], new: &[PathBuf]) {
    old.iter().filter(|file| !new.contains(file)).for_each(|file| drop(fs::remove_file(file)));
}
