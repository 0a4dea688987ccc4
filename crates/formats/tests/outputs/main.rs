//! The files that `convert` writes, as other programs read them.

mod csv;
mod csv_reference;
mod naming;

mod rocpd;
mod rocpd_reference;
mod rocpd_views;
mod summary;
mod trace;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
