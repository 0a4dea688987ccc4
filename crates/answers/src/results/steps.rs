//! The passes of a program's main loop.

use serde::{Deserialize, Serialize};

use super::times::Times;

/// How long the steps took.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    pub source: StepSource,
    /// The range, or the kernel with which each step starts.
    pub name: String,
    pub count: u64,
    pub median_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    /// All but the first and the outliers that follow it, which warm up. `None` if there are too few
    /// to call a loop.
    pub steady: Option<Times>,
    /// From the end of each of those to the end of the next, and so with what lies between them.
    pub period: Option<Times>,
    pub outlier_count: u64,
    /// The slowest of them.
    pub outliers: Vec<SlowStep>,
}

/// What the steps were found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepSource {
    Ranges,
    Kernels,
}

/// A step that took far longer than most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlowStep {
    /// From 0.
    pub index: u64,
    pub start_ns: u64,
    pub duration_ns: u64,
}
