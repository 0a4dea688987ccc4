//! Readers and writers of GPU traces: one module for each format.

pub mod capture;
mod convert;
mod csv;
mod demangle;
pub mod input;
mod json;
mod otf2;
pub mod output;
mod perfetto;
mod pytorch;
pub mod rocm;
pub mod rocpd;
mod rocprof;
mod rpd;
pub mod sql;
pub mod summary;
pub mod table;
mod timeline;

pub use convert::{Annotation, Format, Formats, Layout, Options, convert};
pub use input::{Trace, open};
pub use rocm::AgentIndex;
