//! Builds and runs the programs that wavetap's tests profile.

mod paths;

pub use paths::{cache_dir, corpus, testing_dir};
