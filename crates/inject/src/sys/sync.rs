//! Small types that threads share without a lock.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

/// An atomic `Option<&'static T>`. All zeroes is `None`.
pub struct AtomicRef<T>(AtomicPtr<T>);

impl<T: Sync> AtomicRef<T> {
    pub const fn none() -> AtomicRef<T> {
        AtomicRef(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or was made from a static reference.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// For hot paths on which it nearly always does. The compiler would guess that pointers differ.
    #[inline(always)]
    pub fn points_to(&self, value: &T) -> bool {
        #[cold]
        fn differs() -> bool {
            false
        }
        ptr::eq(self.0.load(Acquire), value) || differs()
    }

    pub fn set(&self, value: &'static T) {
        self.0.store(ptr::from_ref(value).cast_mut(), Release);
    }

    /// Gives true if it was `None`, and so has been set.
    pub fn set_if_none(&self, value: &'static T) -> bool {
        let value = ptr::from_ref(value).cast_mut();
        self.0.compare_exchange(ptr::null_mut(), value, AcqRel, Acquire).is_ok()
    }

    pub fn clear(&self) {
        self.0.store(ptr::null_mut(), Release);
    }
}

impl<T: Sync> Default for AtomicRef<T> {
    fn default() -> AtomicRef<T> {
        AtomicRef::none()
    }
}

/// Gives out numbers from 1.
#[derive(Default)]
pub struct Sequence(AtomicU64);

impl Sequence {
    pub const fn new() -> Sequence {
        Sequence(AtomicU64::new(0))
    }

    #[inline]
    pub fn next(&self) -> u64 {
        self.0.fetch_add(1, Relaxed) + 1
    }
}
