//! Finds out what files are, by their content, and opens them as one trace.

mod archive;
mod bytes;
mod cache;
mod content;
mod find;
pub(crate) mod gather;
mod latest;
mod part;
pub(crate) mod protobuf;
mod repeats;
mod runs;
mod scratch;
mod sqlite;
pub(crate) mod store;
pub(crate) mod tables;
mod trace;
mod unread;

pub use bytes::uncompressed_name;
pub(crate) use bytes::{PlainFile, as_utf8, bytes};
pub use cache::{ProcessLocation, SourceCache};
pub(crate) use content::{Opened, is_a_profilers, is_of_capture};
pub(crate) use find::in_real_folder;
pub use part::{InputPart, PartListing, parts};
pub use scratch::{Scratch, SweptFolder};
pub use sqlite::Sqlite;
pub use trace::{ONLY_STATISTICS, Trace, open};
