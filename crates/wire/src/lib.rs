//! The contract between the injected library and the recorder.
//!
//! The recorder passes [`Settings`] down through the environment. Each thread of a profiled
//! process then makes a [`ring`], [hands it over](handoff), and writes [`Record`]s into it.
//!
//! Captures store [`Step`]s, [`Detail`]s, [`Activity`]s and [`Metadata`], with postcard where they
//! derive `Serialize`. Postcard goes by position, so these types are part of the capture format: a
//! new variant goes at the end, and any other change needs a new format version.

pub mod activity;
pub mod attach;
pub mod clock;
pub mod control;
pub mod counters;
pub mod detail;
pub mod environment;
pub mod handoff;
pub mod metadata;
mod record;
pub mod ring;
pub mod ring_status;
pub mod schedule;
mod settings;
pub mod sidecar;
pub mod slice;
pub mod spelling;
pub mod stat;
mod step;

pub use activity::Activity;
pub use detail::Detail;
pub use metadata::Metadata;
pub use record::{
    Class, Counts, MAX_NAME_BYTES, MAX_NAMES, NAME_TABLE_BYTES, Record, Records, words,
};
pub use settings::{AmdRoute, Hook, Settings, TraceDomain, TraceDomains};
pub use step::{Api, NVTX_SCOPE, ROCTX_SCOPE, Step, StepKind, TORCH_SCOPE};
