//! Sources that show another source differently. None holds its events.

mod filtered;
mod renamed;

pub use filtered::Filtered;
pub use renamed::Renamed;
