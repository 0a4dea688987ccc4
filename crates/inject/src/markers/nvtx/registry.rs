//! What a program has registered with NVTX, by domain and id.
//!
//! Events look things up with no lock, so entries are only ever added, and a later one hides an
//! earlier one of the same id. A forked child keeps them, as it keeps the ids.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::abi::{FIRST_DYNAMIC_ID, FIRST_STATIC_ID};
use crate::markers::Scope;
use crate::state::thread;

const BUCKETS: usize = 256;
/// A program may register anew for every event.
const MOST_ENTRIES: u64 = 100_000;

/// A hash table that is only added to, and is read with no lock.
pub struct Registry<T: 'static> {
    buckets: [AtomicPtr<Registration<T>>; BUCKETS],
    added: AtomicU64,
}

struct Registration<T> {
    key: (u16, u64),
    value: T,
    older: *const Registration<T>,
}

impl<T: Sync> Registry<T> {
    pub const fn new() -> Registry<T> {
        Registry {
            buckets: [const { AtomicPtr::new(ptr::null_mut()) }; BUCKETS],
            added: AtomicU64::new(0),
        }
    }

    pub fn get(&self, domain: &Scope, id: u64) -> Option<&'static T> {
        let mut next = self.bucket(domain, id).load(Acquire).cast_const();
        // SAFETY: each pointer is null, or to an entry that was leaked and is never changed again.
        while let Some(entry) = unsafe { next.as_ref() } {
            if entry.key == (domain.number, id) {
                return Some(&entry.value);
            }
            next = entry.older;
        }
        None
    }

    /// Gives the id, which is `wanted` if that is one that programs may choose, or 0 for failure.
    pub fn register(&self, domain: &Scope, wanted: u64, value: T) -> u64 {
        let chosen = (FIRST_STATIC_ID..FIRST_DYNAMIC_ID).contains(&wanted).then_some(wanted);
        self.insert(domain, chosen, value).unwrap_or(0)
    }

    /// With no `id`, it makes one up.
    pub fn insert(&self, domain: &Scope, id: Option<u64>, value: T) -> Option<u64> {
        let count = self.added.fetch_add(1, Relaxed);
        if count == MOST_ENTRIES {
            thread::warn(
                "The program registered too much with NVTX, so some payloads or counters were not \
                 recorded. Register each schema and counter once.",
            );
        }
        let id = Some(id.unwrap_or(FIRST_DYNAMIC_ID + count)).filter(|_| count < MOST_ENTRIES)?;
        let key = (domain.number, id);
        let entry = Box::into_raw(Box::new(Registration { key, value, older: ptr::null() }));
        let link = |older: *mut Registration<T>| {
            // SAFETY: no other thread sees the entry until the exchange succeeds.
            unsafe { (*entry).older = older };
            Some(entry)
        };
        self.bucket(domain, id).fetch_update(Release, Acquire, link).ok().map(|_| id)
    }

    fn bucket(&self, domain: &Scope, id: u64) -> &AtomicPtr<Registration<T>> {
        &self.buckets[(id as usize).wrapping_add(usize::from(domain.number) * 31) % BUCKETS]
    }
}
