//! rocpd, the SQLite database that is rocprofv3's default output.

mod extdata;
mod identity;
mod kfd;
mod read;
mod write;

use wavetap_model::{DeviceKind, Direction};

use wavetap_model::Severity;

pub use self::identity::guid;
pub(crate) use self::read::open;
pub(crate) use self::write::write;
pub use wavetap_schema::{SchemaPart, schema};

/// The kinds of the devices that a copy is from and to, for when its rows do not name them.
pub(crate) fn ends(direction: Direction) -> (DeviceKind, DeviceKind) {
    use DeviceKind::{Cpu, Gpu};
    match direction {
        Direction::HostToHost => (Cpu, Cpu),
        Direction::HostToDevice => (Cpu, Gpu),
        Direction::DeviceToHost => (Gpu, Cpu),
        Direction::DeviceToDevice | Direction::Fill | Direction::Unknown => (Gpu, Gpu),
    }
}

/// The rows of `rocpd_metadata` that keep a trace's diagnostics.
const DIAGNOSTIC_TAGS: [(Severity, &str); 2] =
    [(Severity::Warning, "wavetap_warning"), (Severity::Note, "wavetap_note")];
