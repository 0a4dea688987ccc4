//! Where state lives.

pub mod fork;
pub mod image;
pub mod thread;
