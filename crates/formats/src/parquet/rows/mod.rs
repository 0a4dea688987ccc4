//! The columns of every table, declared once for writing and reading.
//!
//! Names and words are the format. One may be added, but a change needs a new version.

mod catalog;
mod events;
mod operators;
mod values;

pub use catalog::{CountRow, Named, ProcessRow};
pub use events::KernelRow;
pub use operators::{NO_OPERATORS, OperatorRow, OperatorRows};
