//! The one lock over all slow-changing facts about threads: names, groups, starts and ends.
//!
//! With a single lock a listing of threads is consistent, and a fork can't tear anything.

use std::cell::UnsafeCell;

use crate::sys::shim::{Lock, LockGuard, global};

global! {
    static LOCK: Lock<()> = Lock::new(());
}

/// Proof that the registry lock is held. Users' values must not be dropped meanwhile.
pub(crate) struct Registry {
    _guard: LockGuard<'static, ()>,
}

pub(crate) fn lock() -> Registry {
    Registry { _guard: LOCK.lock() }
}

/// A value that the registry lock protects.
pub(crate) struct Guarded<T>(UnsafeCell<T>);

// SAFETY: the value is reached only through the one `Registry`, so by one thread at a time.
unsafe impl<T: Send> Sync for Guarded<T> {}

// A panic can't leave the value half changed, as no users' code runs under the lock.
impl<T> std::panic::RefUnwindSafe for Guarded<T> {}

impl<T> Guarded<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    pub(crate) fn get<'a>(&'a self, _: &'a Registry) -> &'a T {
        // SAFETY: a `&mut T` would borrow the only `Registry` mutably.
        unsafe { &*self.0.get() }
    }

    pub(crate) fn get_mut<'a>(&'a self, _: &'a mut Registry) -> &'a mut T {
        // SAFETY: any other reference would borrow the only `Registry`.
        unsafe { &mut *self.0.get() }
    }
}
