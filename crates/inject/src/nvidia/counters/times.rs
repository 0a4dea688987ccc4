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

/// By correlation. `None` while the kernel is being counted.
static TIMES: Mutex<BTreeMap<u32, Option<[u64; 2]>>> = Mutex::new(BTreeMap::new());
static SETTLED: Condvar = Condvar::new();

pub fn expect(correlation: u32) {
    lock(&TIMES).insert(correlation, None);
}

pub fn settle(correlation: u32, times: Option<[u64; 2]>) {
    match times {
        Some(_) => lock(&TIMES).insert(correlation, times),
        None => lock(&TIMES).remove(&correlation),
    };
    SETTLED.notify_all();
}

pub fn take_times(correlation: u32) -> Option<[u64; 2]> {
    let is_open = |times: &mut BTreeMap<_, _>| times.get(&correlation) == Some(&None);
    let waited = SETTLED.wait_timeout_while(lock(&TIMES), TIMEOUT, is_open);
    waited.unwrap_or_else(PoisonError::into_inner).0.remove(&correlation)?
}
