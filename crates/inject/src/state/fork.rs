//! The library's one fork hook, and the state that a forked child keeps.

use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard};

use super::CURRENT;
use crate::{lock, markers};

/// Declares a module's `INHERITED`: the part of the process's state that a forked child keeps.
///
/// It is for what describes the program's own memory, which a fork copies: the hooks in a runtime's
/// tables, the handles that the program holds, and whether it has paused. Nothing that concerns a
/// recorder, a ring or a thread of ours belongs there.
macro_rules! inherited {
    ($($(#[$about:meta])* $field:ident: $type:ty = $value:expr,)*) => {
        /// The part of this module's state that a forked child keeps.
        pub struct Inherited {
            $($(#[$about])* pub $field: $type,)*
        }

        pub static INHERITED: Inherited = Inherited { $($field: $value,)* };
    };
}

pub(crate) use inherited;

/// Held across every `fork`, and by whoever is using any [`ForkSafe`].
static LOCK: Mutex<()> = Mutex::new(());

thread_local! {
    /// With no destructor, it needs no allocation and lasts while the thread exits.
    static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, ()>>>> = const { Cell::new(None) };
}

pub fn register_hook() {
    extern "C" fn before() {
        HELD.set(Some(ManuallyDrop::new(lock(&LOCK))));
    }
    extern "C" fn release() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
    extern "C" fn in_child() {
        release();
        // From Linux 4.14 they are cleared already.
        if CURRENT.process.get().is_some() {
            CURRENT.session.clear();
            CURRENT.process.clear();
        }
        markers::chosen::after_fork();
    }
    // SAFETY: the handlers are plain functions of a library that is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(release), Some(in_child)) };
}

/// A mutex for inherited state. A plain one may be held by another thread at a `fork`, and the
/// child, which lacks that thread, would wait for it for ever.
///
/// They all share one lock, so whoever holds one must not take another, or start a process.
pub struct ForkSafe<T>(UnsafeCell<T>);

// SAFETY: as for a mutex: the value is reached only under the lock.
unsafe impl<T: Send> Sync for ForkSafe<T> {}

/// Access to the value of a [`ForkSafe`], until this is dropped.
pub struct ForkSafeGuard<'a, T> {
    value: &'a UnsafeCell<T>,
    _held: MutexGuard<'static, ()>,
}

impl<T> ForkSafe<T> {
    pub const fn new(value: T) -> ForkSafe<T> {
        ForkSafe(UnsafeCell::new(value))
    }

    pub fn lock(&self) -> ForkSafeGuard<'_, T> {
        ForkSafeGuard { value: &self.0, _held: lock(&LOCK) }
    }
}

impl<T> Deref for ForkSafeGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock, so there is no other.
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for ForkSafeGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock, so there is no other, and it is borrowed mutably.
        unsafe { &mut *self.value.get() }
    }
}
