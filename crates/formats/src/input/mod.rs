//! Finds out what files are, by their content, and opens them as one trace.

mod bytes;
mod content;
mod find;
pub(crate) mod gather;
mod latest;
mod piece;
mod repeats;
mod scratch;
mod shelf;
mod sqlite;
pub(crate) mod tables;
mod trace;

pub(crate) use bytes::bytes;
pub(crate) use content::{is_a_profilers, is_of_capture};
pub(crate) use find::in_real_folder;
pub use piece::{Piece, Survey, pieces};
pub(crate) use scratch::Scratch;
pub use shelf::{Place, Shelf};
pub use sqlite::Sqlite;
pub use trace::{Trace, open};
