//! Tasks and outcomes as bytes, for workers on other machines.
//!
//! The encoding goes by position, so both ends must be the same release. A task starts with the
//! version that made it, and that much never changes.

use std::fs;

use anyhow::{Context, Result, ensure};
use wavetap_formats::input::SourceCache;

use super::task::{Outcome, Task, Watch};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const OTHER_BUILD: &str = "wavetap is another build there than here. Install the same on both";

pub fn encode(task: &Task) -> Result<Vec<u8>> {
    let cause = "a path that is not UTF-8 can't be sent to a cluster. Rename it, or link to it";
    postcard::to_stdvec(&(VERSION, task)).context(cause)
}

/// Does a task that has come from a job on another machine, and gives its outcome.
pub fn perform(task: &[u8], watch: Watch) -> Result<Vec<u8>> {
    let (version, task) = postcard::take_from_bytes::<&str>(task).context(OTHER_BUILD)?;
    ensure!(
        version == VERSION,
        "it has wavetap {VERSION}, and the job is from {version}. Install the same on both"
    );
    let task: Task = postcard::from_bytes(task).context(OTHER_BUILD)?;
    // Or it would be taken for a damaged rank, and left out.
    for path in task.inputs() {
        fs::metadata(path).with_context(|| {
            format!("it can't see {}. Keep traces where every worker has them", path.display())
        })?;
    }
    Ok(postcard::to_stdvec(&task.perform(&SourceCache::new(usize::MAX), watch))?)
}

pub fn decode(outcome: &[u8]) -> Result<Outcome> {
    postcard::from_bytes(outcome).context(OTHER_BUILD)
}
