//! Readers and writers of GPU traces: one module for each format.

pub mod capture;
mod convert;
mod csv;
mod demangle;
pub mod output;
mod rocm;
pub mod rocpd;
pub mod summary;

pub use convert::{Format, Formats, Options, convert};
