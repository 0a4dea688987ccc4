//! Readers and writers of GPU traces: one module for each format.

mod convert;
mod csv;
pub mod output;
mod rocm;
pub mod rocpd;
pub mod summary;

pub use convert::{Format, Formats, Options, convert};
