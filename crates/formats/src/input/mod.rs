//! Finds out what files are, by their content, and opens them as one trace.

mod bytes;
mod content;
mod find;
mod sqlite;
mod trace;

pub(crate) use bytes::bytes;
pub use sqlite::Sqlite;
pub use trace::{Trace, open};
