//! Summaries, analyses and conversions, as a task for each rank.
//!
//! A [`Job`] lists a trace's files, has [`Workers`] read them, and merges their small results as
//! they come. The workers are [`Threads`], or whatever can carry the bytes of [`remote`] to other
//! machines. Results are merged in one order, so where they were made can't change an answer.
//!
//! ```no_run
//! use wavetap_cluster::{Job, Threads};
//!
//! let mut job = Job::plan(&["run.wavetap".into()], Box::new(Threads::default()))?;
//! for finding in job.analysis(Default::default())?.findings {
//!     println!("{}", finding.title);
//! }
//! # anyhow::Ok(())
//! ```

mod job;
pub mod remote;
mod task;
mod threads;

pub use job::Job;
pub use task::{Outcome, Task, WHOLE, Watch};
pub use threads::Threads;

pub type Tasks<'a> = &'a mut dyn ExactSizeIterator<Item = Task>;
pub type Take<'a> = &'a mut dyn FnMut(Outcome) -> anyhow::Result<()>;

pub trait Workers {
    /// Hands `take` each task's outcome, in the order of the tasks. A task may be done twice.
    /// `doing` is a word for a progress bar.
    fn run(&mut self, doing: &'static str, tasks: Tasks, take: Take) -> anyhow::Result<()>;

    /// Whether they have other working folders than ours, and may die in the middle of a task.
    fn is_remote(&self) -> bool {
        false
    }
}
