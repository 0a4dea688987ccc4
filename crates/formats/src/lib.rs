//! Readers and writers of GPU traces: one module for each format.
//!
//! [`open`] recognises files by their content, and gives a [`Source`](wavetap_model::Source).
//! [`convert`] writes any source, one of your own included, in any [`Format`]. Neither holds a trace
//! in memory. [`sql`] queries and merges rocpd databases, and [`table`] and [`summary`] print
//! results.
//!
//! ```no_run
#![doc = include_str!("../examples/longest_kernels.rs")]
//! ```

mod attributes;
mod convert;
mod csv;
pub mod input;
mod json;
pub mod legacy;
mod missing;
mod nsight;
mod otf2;
pub mod output;
pub mod parquet;
pub mod passes;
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
mod xplane;

pub use convert::{Annotation, Format, Formats, Layout, Options, Output, SummaryOptions, convert};
pub use input::{Trace, open};
pub use rocm::AgentIndex;
