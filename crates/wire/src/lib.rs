//! The contract between the injected library and the recorder.
//!
//! The recorder passes [`Settings`] down through the environment. Each thread of a profiled
//! process then makes a [`ring`], [hands it over](handoff), and writes [`Record`]s into it.
//!
//! Captures store [`Step`]s, [`Detail`]s, [`Activity`]s and [`Fact`]s, with postcard where they
//! derive `Serialize`. Postcard goes by position, so these types are part of the capture format: a
//! new variant goes at the end, and any other change needs a new format version.

pub mod activity;
pub mod attach;
pub mod board;
pub mod clock;
pub mod control;
pub mod counters;
pub mod detail;
pub mod environment;
pub mod fact;
pub mod handoff;
mod record;
pub mod ring;
pub mod schedule;
mod settings;
pub mod sidecar;
pub mod slice;
pub mod spelling;
pub mod stat;
mod step;

pub use activity::Activity;
pub use detail::Detail;
pub use fact::Fact;
pub use record::{
    Class, Counts, MAX_NAME_BYTES, MAX_NAMES, NAME_TABLE_BYTES, Record, Records, words,
};
pub use settings::{AmdRoute, Hook, Settings, Subject, Subjects};
pub use step::{Api, NVTX_SCOPE, ROCTX_SCOPE, Step, StepKind};
