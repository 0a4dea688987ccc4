//! The times of counted kernels, which CUPTI leaves out of their records.
//!
//! A kernel's length is measured with its counters. Its place is not: it ran somewhere within its
//! launch, and is put at the end of that.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::lock;

/// For a record that came while its counters were being read.
const TIMEOUT: Duration = Duration::from_millis(200);

/// Passes each counted kernel's start and end from its launch to its record.
#[derive(Default)]
pub struct KernelTimes {
    /// By correlation. `None` while the kernel is being counted.
    times: Mutex<BTreeMap<u32, Option<[u64; 2]>>>,
    settled: Condvar,
}

impl KernelTimes {
    pub fn expect(&self, correlation: u32) {
        lock(&self.times).insert(correlation, None);
    }

    pub fn settle(&self, correlation: u32, times: Option<[u64; 2]>) {
        match times {
            Some(_) => lock(&self.times).insert(correlation, times),
            None => lock(&self.times).remove(&correlation),
        };
        self.settled.notify_all();
    }

    pub fn take(&self, correlation: u32) -> Option<[u64; 2]> {
        let is_open = |times: &mut BTreeMap<_, _>| times.get(&correlation) == Some(&None);
        let waited = self.settled.wait_timeout_while(lock(&self.times), TIMEOUT, is_open);
        waited.unwrap_or_else(PoisonError::into_inner).0.remove(&correlation)?
    }
}
