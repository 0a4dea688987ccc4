//! The capture: wavetap's own format, which is written as a program runs.
//!
//! A capture is a folder with one file for each recorder that took part. A file is a run of
//! checksummed chunks, only ever appended to, with no index and no trailer. So it opens while it is
//! being written, or cut at any byte, and damage costs only the chunks that it touches.
//! `docs/capture.md` describes the format.

#![forbid(unsafe_code)]

mod chunk;
mod columns;
mod counts;
pub mod flight;
mod header;
pub mod ledger;
mod read;
mod slices;
mod symbol;
mod unpaired;
mod write;

pub use counts::Counts;
pub use read::{Capture, FileDiagnostics, files_of, order};
pub use symbol::symbol;
pub use write::Writer;

/// The version of the format that is written, and the newest that is read.
pub const VERSION: u16 = 2;

/// The extension of the files in a capture's folder.
pub const FILE_EXTENSION: &str = "chunks";
