//! The mutex: a monitor without its wait set.

use std::cell::UnsafeCell;
use std::time::{Duration, Instant};

use super::forms;
use super::guards::{self, Entered};
use crate::monitor::{RawMonitor, Refusal};
use crate::sys::Moment;
use crate::thread::Interrupted;
use crate::thread::door::Patience;

/// A value behind a four-byte lock, with parking_lot's calls and the speed and fairness of a
/// [`Monitor`](crate::Monitor). A panic unlocks it, and nothing is poisoned.
///
/// ```
/// use hotthread::sync::Mutex;
///
/// let total = Mutex::new(0);
/// hotthread::scope(|scope| {
///     for _ in 0..4 {
///         scope.spawn(|| *total.lock() += 1);
///     }
/// });
/// assert_eq!(total.into_inner(), 4);
/// ```
///
/// Only its owner can unlock it, so a guard stays on its thread:
///
/// ```compile_fail,E0277
/// static LOCK: hotthread::sync::Mutex<()> = hotthread::sync::Mutex::new(());
/// let guard = LOCK.lock();
/// hotthread::spawn(move || drop(guard));
/// ```
#[repr(C)]
pub struct Mutex<T: ?Sized> {
    raw: RawMonitor,
    data: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, so by one thread at a time.
unsafe impl<T: ?Sized + Send> Sync for Mutex<T> {}

forms::lock_basics!(Mutex, RawMonitor, try_lock);

impl<T: ?Sized> Mutex<T> {
    forms::lock_forms! {
        /// Locks, blocking for as long as another thread holds the lock. An interrupt stays
        /// pending.
        ///
        /// # Panics
        /// If the caller holds it already.
        attempt -> MutexGuard: lock, try_lock, try_lock_for, try_lock_until,
        lock_interruptibly, lock_interruptibly_timeout, lock_interruptibly_until
    }

    /// Whether the caller holds the lock.
    #[inline]
    pub fn is_owned_by_current_thread(&self) -> bool {
        self.raw.holds_lock()
    }

    /// Unlocks in place of a guard that was forgotten.
    ///
    /// # Safety
    /// That guard, and every reference that came from it, is never used again.
    ///
    /// # Panics
    /// If the caller doesn't hold the lock.
    #[track_caller]
    pub unsafe fn force_unlock(&self) {
        self.raw.exit().expect("only its owner can unlock a Mutex");
    }

    #[inline(always)]
    fn attempt(&self, patience: impl FnOnce() -> Patience) -> Result<MutexGuard<'_, T>, Refusal> {
        Ok(MutexGuard { lock: self, claim: Entered::new::<Self>(&self.raw, patience)? })
    }
}

guards::whole_guard! {
    /// Access to the value of a [`Mutex`], which is unlocked when this is dropped.
    MutexGuard, mut: Entered<'a>, from Mutex::attempt, mutex
}

guards::mapped_guard! {
    /// A [`MutexGuard`] narrowed to a part of the value.
    MappedMutexGuard, mut: Entered<'a>, from MutexGuard
}

impl<'a, T: ?Sized> MutexGuard<'a, T> {
    /// Keeps the mutex locked for good, and gives its value.
    pub fn leak(guard: Self) -> &'a mut T {
        std::mem::forget(guard.claim);
        // SAFETY: no other guard can be made while the mutex stays locked.
        unsafe { &mut *guard.lock.data_ptr() }
    }
}
