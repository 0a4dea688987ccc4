//! Where output files go, and how they come into being.

mod prefix;
mod staged;
mod template;

pub use prefix::{Prefix, prefixes};
pub(crate) use staged::remove_stale;
pub use staged::{Staged, write_text};
pub use template::{Template, UnsupportedKey};
