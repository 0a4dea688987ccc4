//! rocprofv3's `results.json`: for each process, its tables and then arrays of records.

mod operations;
mod read;
pub(crate) mod stream;
mod write;

pub(crate) use read::open;
pub(crate) use write::write;

/// The one key of the file. It holds an array of processes.
const ROOT: &str = "rocprofiler-sdk-tool";
