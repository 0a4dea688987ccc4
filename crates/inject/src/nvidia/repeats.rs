//! Finds the calls that CUPTI reports twice.
//!
//! A function of the runtime that was switched off during a call, in spite of the [gate](super::gate),
//! has two records of each later call, one inside the other. They can be in different buffers, or have
//! other threads' calls between them.

use wavetap_wire::{Activity, Api};

/// A call is remembered until one comes whose correlation differs by a multiple of this.
const REMEMBERED: usize = 1024;

/// The latest calls, by their correlations.
pub struct Repeats(Box<[Option<Call>; REMEMBERED]>);

#[derive(Clone, Copy)]
struct Call {
    /// Its thread, API and correlation.
    identity: (Option<u32>, Api, u64),
    start: u64,
    end: u64,
}

impl Default for Repeats {
    fn default() -> Repeats {
        Repeats(Box::new([None; REMEMBERED]))
    }
}

impl Repeats {
    /// Whether the other record of this call has come already.
    pub fn is_repeat(&mut self, api: Api, call: &Activity) -> bool {
        let &Activity { thread, correlation, start, end, .. } = call;
        let identity = (thread, api, correlation);
        let earlier =
            self.0[correlation as usize % REMEMBERED].replace(Call { identity, start, end });
        earlier.is_some_and(|it| it.identity == identity && it.start < end && start < it.end)
    }
}
