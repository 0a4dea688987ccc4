//! Where output files go, and how they come into being.

mod prefix;
mod privacy;
mod runs;
mod staged;
mod stamp;
mod template;
pub mod text;

pub(crate) use prefix::had_events;
pub use prefix::{Prefix, prefixes};
pub use privacy::permitted;
pub use runs::settle;
pub(crate) use runs::{Run, job_of, mark, name_of};
pub(crate) use staged::{IS_INPUT, hidden_name, remove_journals, remove_replaced};
pub use staged::{Staged, check_not_input, remove_litter, write_text};
pub(crate) use stamp::{Stamp, remove_if_ours};
pub use stamp::{check_ours, check_replaceable};
pub use template::{Launch, Template};
