//! Where the time in a GPU trace went, and what to do about it.
//!
//! Each process is reduced to a [`Profile`], which is small and can be sent between machines. An
//! [`Analysis`] combines those, and a [`Diff`] compares two of these. Times are nanoseconds, and
//! the names of fields are the keys of `wavetap analyze --json` and `wavetap diff --json`.
//!
//! ```
//! use wavetap_answers::Analysis;
//! use wavetap_model::{Naming, Result, Source};
//!
//! fn advise(trace: &dyn Source) -> Result<()> {
//!     for finding in Analysis::of(trace, Naming::default())?.findings {
//!         println!("{} {}", finding.title, finding.next_step);
//!     }
//!     Ok(())
//! }
//! ```

mod analysis;
mod autograd;
mod collectives;
mod diff;
mod enclosing;
mod findings;
mod gather;
mod graphs;
mod hangs;
mod idle;
mod labels;
mod matching;
mod memory;
mod notes;
mod pauses;
mod profile;
mod ranges;
mod ranks;
mod records;
mod stacks;
mod steps;
mod sweep;
mod symptoms;
mod thread;
mod threads;
mod times;
mod walk;
pub mod words;

pub use analysis::{Analysis, Combiner};
pub use diff::{Change, Diff, Verdict};
pub use enclosing::Enclosing;
pub use findings::{Fault, Finding};
pub use hangs::{Absentee, Hang};
pub use idle::{Cause, Idle, IdleGap, IdleShare};
pub use labels::{Class, class_of_kernel, without_counters};
pub use memory::PeakMemory;
pub use profile::{Gpu, KernelTime, ProcessTime, Profile, SteadyLoop};
pub use ranges::RangeTime;
pub use ranks::RankTime;
pub use stacks::{FrameKind, StackFrame, StackNode, Stacks};
pub use steps::{SlowStep, StepSource, Steps};
pub use sweep::Breakdown;
pub use times::Times;
