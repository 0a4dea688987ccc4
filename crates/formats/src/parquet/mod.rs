//! A Parquet data set: a folder for each [`Table`], and in that one for each rank.
//!
//! [`convert`](crate::convert) writes a whole trace. With a [`Draft`], many writers share the work:
//!
//! ```no_run
//! use wavetap_formats::parquet::{Draft, NO_OPERATORS, Tables, Writer};
//! use wavetap_model::{Catalog, Naming, Source};
//!
//! let ranks = ["rank0.db", "rank1.db"];
//! let draft = Draft::begin("job.parquet".as_ref(), ranks)?;
//! for (part, rank) in (0..).zip(ranks) {
//!     // On any thread or machine, and as often as it takes.
//!     let trace = wavetap_formats::open(&[rank])?;
//!     let (tables, naming) = (Tables::all(), Naming::default());
//!     let writer = Writer { draft: draft.path(), tables, naming, operators: NO_OPERATORS };
//!     writer.write(part, &trace, &trace.catalog().processes)?;
//! }
//! draft.finish(&Catalog::default())?;
//! # Ok::<(), wavetap_model::Error>(())
//! ```

mod columns;
mod layout;
mod packer;
mod read;
mod rows;
mod table;
mod write;

pub(crate) use layout::{is_data_set, meant_by, pieces, root_of};
pub(crate) use read::open;
pub use rows::{NO_OPERATORS, OperatorRow, OperatorRows};
pub use table::{Table, Tables};
pub use write::{Draft, Writer, write};
pub(crate) use write::{check_destination, write_as};
