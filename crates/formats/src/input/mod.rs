//! Finds out what files are, by their content, and opens them as one trace.

mod bytes;
mod cache;
mod content;
mod find;
pub(crate) mod gather;
mod latest;
mod part;
mod repeats;
mod scratch;
mod sqlite;
pub(crate) mod store;
pub(crate) mod tables;
mod trace;

pub(crate) use bytes::bytes;
pub use cache::{ProcessLocation, SourceCache};
pub(crate) use content::{is_a_profilers, is_of_capture};
pub(crate) use find::in_real_folder;
pub use part::{InputPart, PartListing, parts};
pub use sqlite::Sqlite;
pub use trace::{Trace, open};
