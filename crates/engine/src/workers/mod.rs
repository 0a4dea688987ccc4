//! Who does a job's tasks, and who is told how they are getting on.

mod dask;
pub mod remote;
pub mod task;
pub mod threads;

use std::sync::Arc;

use anyhow::Result;
use wavetap_formats::input::SourceCache;

pub use self::dask::Dask;
use self::task::{Outcome, Task, WHOLE};

/// What a job is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// This writes nothing, and can't be stopped part of the way through a file.
    Opening,
    PlacingWindow,
    Counting,
    Summarising,
    Analysing,
    Reading,
    Converting,
    Querying,
    Reporting,
    /// There are unfinished files. Other stages may come and go within this one.
    Writing,
}

/// Is told of further progress, many times a second and from any thread, and says whether to go on.
pub type Progress = Arc<dyn Fn(u64) -> bool + Send + Sync>;

/// Is told when a stage begins, and what its progress will add up to, or 0 if that is unknown. The
/// stage's threads start after this call, and its [`Progress`] is dropped on the caller's thread.
pub type Monitor = Arc<dyn Fn(Stage, u64) -> Result<Progress> + Send + Sync>;

/// By default, this machine's cores, with nobody watching.
pub struct Workers {
    pub monitor: Monitor,
    pub cluster: Option<Dask>,
}

impl Default for Workers {
    fn default() -> Workers {
        Workers { monitor: Arc::new(|_, _| Ok(Arc::new(|_| true))), cluster: None }
    }
}

impl Workers {
    /// This machine's cores, with the same monitor.
    pub fn here(&self) -> Workers {
        Workers { monitor: self.monitor.clone(), cluster: None }
    }

    /// Hands `take` each task's outcome, in the order of the tasks. A cluster may do a task twice.
    pub(crate) fn run(
        &mut self,
        stage: Stage,
        cache: &SourceCache,
        tasks: impl ExactSizeIterator<Item = Task>,
        take: impl FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        // A cluster's tasks have to be told to stop, even those that open files.
        let stage =
            if stage == Stage::Opening && self.cluster.is_some() { Stage::Reading } else { stage };
        let progress = (self.monitor)(stage, tasks.len() as u64 * WHOLE)?;
        match &mut self.cluster {
            Some(cluster) => cluster.run(tasks, &*progress, take),
            None => {
                threads::in_order(tasks, &*progress, |task, watch| task.perform(cache, watch), take)
            }
        }
    }
}
