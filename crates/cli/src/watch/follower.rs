//! Analyses what the flight recorder has, and keeps that whenever it shows a new stall.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, panic};

use anyhow::Result;
use wavetap_answers::{Analysis, Fault, Finding, Stall};
use wavetap_engine::{Job, Keep, Workers};
use wavetap_frontend::text;
use wavetap_model::Naming;

use super::figures::Figures;
use super::snapshots::Snapshots;
use crate::ctl::take_snapshot;

const PERIOD: Duration = Duration::from_secs(1);
/// It rests at least this many times as long as it works.
const REST: u32 = 70;
/// Samples are stored a little after their ranges are, and a sleeping thread's later still.
const SETTLING: Duration = Duration::from_millis(600);

/// Follows one capture.
pub struct Follower {
    capture: PathBuf,
    session: String,
    hang: Duration,
    snapshots: Snapshots,
    figures: Figures,
    /// The end of the latest stall that has been told of. Ranks stall together, and are told of once.
    told_until: u64,
    /// The processes whose deaths have been told of, and the other things that have.
    told: BTreeSet<String>,
}

/// A follower that is at work on a thread of its own.
pub struct Following(Sender<()>, JoinHandle<Follower>);

impl Following {
    pub fn stop(self) -> Follower {
        drop(self.0);
        self.1.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}

fn analyse(capture: &Path) -> Result<Analysis> {
    Job::open(&[capture.into()], Keep::Few, Workers::default())?.analysis(Naming::default())
}

impl Follower {
    pub fn new(
        capture: PathBuf,
        session: String,
        hang: Duration,
        snapshots: Snapshots,
        figures: Figures,
    ) -> Follower {
        Follower {
            capture,
            session,
            hang,
            snapshots,
            figures,
            told_until: 0,
            told: BTreeSet::new(),
        }
    }

    pub fn start(mut self) -> Following {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut rest = PERIOD;
            while stopped.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
                let began = Instant::now();
                // The recorder may have dropped a part just as that was read.
                let analysis = analyse(&self.capture).ok();
                rest = (began.elapsed() * REST).max(PERIOD);
                if analysis.is_some_and(|it| self.has_news(&it))
                    && stopped.recv_timeout(SETTLING) == Err(RecvTimeoutError::Timeout)
                {
                    let session = self.session.clone();
                    self.keep(|folder| {
                        take_snapshot(&session, folder, tempfile::tempdir_in).map(drop)
                    });
                }
            }
            self
        });
        Following(stop, thread)
    }

    /// For when the recording has ended.
    pub fn finish(&mut self) {
        if analyse(&self.capture).is_ok_and(|it| self.has_news(&it)) {
            let capture = self.capture.clone();
            self.keep(|folder| Ok(fs::rename(capture, folder)?));
        }
    }

    fn has_news(&mut self, analysis: &Analysis) -> bool {
        self.figures.update(analysis);
        for lack in analysis.diagnostics.iter().filter(|it| it.is_of_machine()) {
            if self.told.insert(lack.text.clone()) {
                text::warn(lack);
            }
        }
        !self.new_stalls(analysis).is_empty() || self.new_death(analysis).is_some()
    }

    /// In order of their starts, each with the name of its process.
    fn new_stalls<'a>(&self, analysis: &'a Analysis) -> Vec<(&'a str, &'a Stall)> {
        let all = analysis
            .processes
            .iter()
            .flat_map(|it| it.stalls.iter().map(|stall| (&*it.label, stall)));
        let is_new = |(_, it): &(&str, &Stall)| {
            it.start_ns >= self.told_until
                && (!it.is_unfinished || u128::from(it.duration_ns) >= self.hang.as_nanos())
        };
        let mut stalls = Vec::from_iter(all.filter(is_new));
        stalls.sort_by_key(|it| it.1.start_ns);
        stalls
    }

    fn new_death<'a>(&self, analysis: &'a Analysis) -> Option<&'a Finding> {
        analysis
            .findings
            .iter()
            .find(|it| it.fault == Fault::Crash && !self.told.contains(&it.title))
    }

    /// The lines are made from the snapshot, so that `analyze` says the same of it.
    fn keep(&mut self, write: impl FnOnce(&Path) -> Result<()>) {
        let kept = self.snapshots.add(write).and_then(|folder| Ok((analyse(&folder)?, folder)));
        let (analysis, folder) = match kept {
            Ok(kept) => kept,
            Err(error) if self.told.insert(error.to_string()) => {
                return text::tell(format_args!("warning: {error:#}"));
            }
            Err(_) => return,
        };
        let name = text::quoted(&folder);
        let tell = |process: &str, finding: &Finding| {
            self.figures.count(finding.fault);
            let line = format!("{name}: {process}{} {}", finding.title, finding.evidence);
            text::tell(text::printable(&line));
        };
        let has_several = analysis.processes.iter().filter(|it| it.steps.is_some()).count() > 1;
        let stalls = self.new_stalls(&analysis);
        let mut rest = &stalls[..];
        while let Some((_, first)) = rest.first() {
            let end = first.start_ns + first.duration_ns;
            let (together, later) = rest.split_at(rest.partition_point(|it| it.1.start_ns < end));
            // The other ranks only waited for the one that has a cause of its own.
            let has_cause = |it: &&(&str, &Stall)| it.1.finding.fault != Fault::HostStall;
            let (process, stall) = together.iter().find(has_cause).unwrap_or(&together[0]);
            tell(&if has_several { format!("{process}: ") } else { String::new() }, &stall.finding);
            self.told_until = end;
            rest = later;
        }
        if let Some(death) = self.new_death(&analysis) {
            tell("", death);
            self.told.insert(death.title.clone());
        }
    }
}
