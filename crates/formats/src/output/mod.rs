//! Where output files go, and how they come into being.

mod prefix;
mod staged;
mod template;
pub mod text;

pub use prefix::{Prefix, prefixes};
pub use staged::{Staged, check_not_input, write_text};
pub(crate) use staged::{remove_journals, remove_stale};
pub use template::{Launch, Template, UnsupportedKey};
