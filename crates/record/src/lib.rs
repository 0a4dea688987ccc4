//! Runs a program with the injected library, and drains its rings into a capture.

mod attach;
mod background;
mod bypass;
mod daemon;
mod destination;
mod launch;
mod library;
mod recorder;
pub mod session;
mod sidecar;
mod signals;
mod standalone;
mod witness;

pub use attach::{Attach, Attachment, Until};
pub use destination::{Destination, Files, Job};
pub use launch::{Options, Outcome, environment, record};
pub use library::{LIBRARY, user_cache};
pub use signals::{exit_as, is_ignored, without_signals};
pub use standalone::serve;
pub use wavetap_attach::{Cause, Error as AttachError};
pub use wavetap_host::Access;
pub use wavetap_wire::control::{Control, Last, Ranges};
pub use wavetap_wire::schedule::{Period, Schedule};
pub use wavetap_wire::{TraceDomain, TraceDomains};
pub use witness::bear_witness;
