//! AMD's real runtimes, and the simulated driver that they run on.
//!
//! ```no_run
//! use wavetap_harness::amd::{Sim, Stack};
//!
//! let sim = Sim::new();
//! let status = sim.command(Stack::current().program("storm")).arg("10").status().unwrap();
//! assert!(status.success());
//! assert_eq!(sim.log().dispatches.len(), 10);
//! ```

mod log;
pub mod sdk;
mod sim;
mod stack;
mod standins;
mod topology;
pub mod tour;

pub use log::{Dispatch, Log, Paging, Scratch, Transfer};
pub use sim::Sim;
pub use stack::Stack;
pub use standins::{Roctx, life_program};
