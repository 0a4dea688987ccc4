//! The loader, the C library and the processor. Nothing here knows of recording.

pub mod arch;
pub mod elf;
pub mod interposed;
pub mod library;
pub mod slow_path;
