//! The mutex that its owner can lock again.

use std::cell::UnsafeCell;
use std::time::{Duration, Instant};

use super::forms;
use super::guards::{self, Entered};
use crate::monitor::{RawMonitor, Refusal};
use crate::sys::Moment;
use crate::thread::Interrupted;
use crate::thread::door::Patience;

/// A [`Mutex`](super::Mutex) that nests. Since a thread can have several guards, they give only
/// `&T`: put the value in a `Cell` or `RefCell` to change it.
///
/// ```
/// use std::cell::Cell;
/// use hotthread::sync::ReentrantMutex;
///
/// let depth = ReentrantMutex::new(Cell::new(0));
/// let outer = depth.lock();
/// depth.lock().set(2);
/// assert_eq!(outer.get(), 2);
/// ```
#[repr(C)]
pub struct ReentrantMutex<T: ?Sized> {
    raw: RawMonitor,
    data: UnsafeCell<T>,
}

// SAFETY: the value is reached only through guards of one thread at a time.
unsafe impl<T: ?Sized + Send> Sync for ReentrantMutex<T> {}

forms::lock_basics!(ReentrantMutex, RawMonitor, try_lock);

impl<T: ?Sized> ReentrantMutex<T> {
    forms::lock_forms! {
        /// Locks, blocking for as long as another thread holds the lock. An interrupt stays
        /// pending.
        attempt -> ReentrantMutexGuard: lock, try_lock, try_lock_for, try_lock_until,
        lock_interruptibly, lock_interruptibly_timeout, lock_interruptibly_until
    }

    /// Whether the caller holds the lock.
    #[inline]
    pub fn is_owned_by_current_thread(&self) -> bool {
        self.raw.holds_lock()
    }

    /// Undoes one entry, in place of a guard that was forgotten.
    ///
    /// # Safety
    /// That guard, and every reference that came from it, is never used again.
    ///
    /// # Panics
    /// If the caller doesn't hold the lock.
    #[track_caller]
    pub unsafe fn force_unlock(&self) {
        self.raw.exit().expect("only its owner can unlock a ReentrantMutex");
    }

    #[inline(always)]
    fn attempt(
        &self,
        patience: impl FnOnce() -> Patience,
    ) -> Result<ReentrantMutexGuard<'_, T>, Refusal> {
        Ok(ReentrantMutexGuard { lock: self, claim: Entered::new::<Self>(&self.raw, patience)? })
    }
}

guards::whole_guard! {
    /// One entry of a [`ReentrantMutex`], which is undone when this is dropped.
    ReentrantMutexGuard: Entered<'a, true>, from ReentrantMutex::attempt, remutex
}

guards::mapped_guard! {
    /// A [`ReentrantMutexGuard`] narrowed to a part of the value.
    MappedReentrantMutexGuard: Entered<'a, true>, from ReentrantMutexGuard
}
