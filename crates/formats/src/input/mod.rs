//! Finds out what files are, by their content, and opens them as one trace.

mod bytes;
mod content;
mod find;
mod repeats;
mod sqlite;
pub(crate) mod tables;
mod trace;

pub(crate) use bytes::bytes;
pub(crate) use find::in_real_folder;
pub use sqlite::Sqlite;
pub use trace::{Trace, open};
