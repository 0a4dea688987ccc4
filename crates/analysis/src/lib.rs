//! Statistics, time windows and attribution over GPU traces.
//!
//! ```
//! use wavetap_analysis::{Domain, Statistics};
//! use wavetap_model::{Naming, Result, Source};
//!
//! fn print_top_kernels(trace: &dyn Source) -> Result<()> {
//!     let statistics = Statistics::of_trace(trace, Naming::default())?;
//!     for row in statistics.rows(Domain::Kernel.into()).iter().take(10) {
//!         println!("{} ns in {}", row.durations.total(), row.name());
//!     }
//!     Ok(())
//! }
//! ```

#![forbid(unsafe_code)]

mod activity;
pub mod attribution;
mod checks;
mod clocks;
mod durations;
mod recursion;
mod statistics;
pub mod view;
mod window;

pub use activity::{Activity, Domain, Domains};
pub use checks::{Screen, Screened, checked};
pub use clocks::{Clocks, Shift};
pub use durations::Durations;
pub use recursion::NestedTime;
pub use statistics::{Row, Statistics};
pub use window::{Bound, Edges, Extent, Window, WindowError, widen};
