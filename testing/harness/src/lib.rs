//! Builds and runs the programs that wavetap's tests profile.

pub mod amd;
mod build;
pub mod nvidia;
mod paths;
pub mod readers;
mod skip;

pub use build::{Build, assert_in_cpp, offset_claim};
pub use paths::{cache_dir, corpus, installed, testing_dir};
pub use skip::is_root;
