//! The tools that wavetap replaces. Each only turns its own flags into the native options.

pub mod rocprofv3;
