//! Who does a job's tasks: threads here, or a Dask cluster.

mod dask;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use wavetap_cluster::{Job, Take, Tasks, Threads, WHOLE, Workers};

use self::dask::Dask;
use crate::progress::{self, Interrupts};

#[derive(Args, Default)]
pub struct Cluster {
    /// Have a Dask cluster read the ranks, such as tcp://node1:8786
    #[arg(long, value_name = "ADDRESS", value_parser = NonEmptyStringValueParser::new())]
    scheduler: Option<String>,
    /// The socket on which `wavetap.cluster` lends a Client of its own
    #[arg(long, hide = true, conflicts_with = "scheduler")]
    client: Option<PathBuf>,
}

impl Cluster {
    pub fn workers(&self) -> Result<Box<dyn Workers>> {
        Ok(match (&self.scheduler, &self.client) {
            (Some(address), _) => Box::new(Dask::start(address)?),
            (_, Some(socket)) => Box::new(Dask::join(socket)?),
            _ => Box::new(Local(Threads::default())),
        })
    }
}

/// Threads that move a bar, and that Ctrl-C stops.
struct Local(Threads);

impl Workers for Local {
    fn run(&mut self, doing: &'static str, tasks: Tasks, take: Take) -> Result<()> {
        let interrupts = (doing != Job::OPENING).then(Interrupts::hold).transpose()?;
        let poll = interrupts.as_ref().map(Interrupts::poller);
        let bar = progress::bar(doing, tasks.len() as u64 * WHOLE);
        let has_come = AtomicBool::new(false);
        let watch = |progress| {
            bar.inc(progress);
            has_come.fetch_or(poll.as_ref().is_some_and(|poll| poll()), Relaxed);
            !has_come.load(Relaxed)
        };
        self.0.run_watched(tasks, &watch, take)
    }
}
