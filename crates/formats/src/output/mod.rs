//! Where output files go, and how they come into being.

mod prefix;
mod staged;
mod template;
pub mod text;

pub(crate) use prefix::had_events;
pub use prefix::{Prefix, prefixes};
pub(crate) use staged::{IS_INPUT, hidden_name, remove_journals, remove_stale};
pub use staged::{Staged, check_not_input, remove_litter, write_text};
pub use template::{Launch, Template};
