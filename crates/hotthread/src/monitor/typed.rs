//! The monitor that guards a value and gives `&mut` access to it.

use std::cell::UnsafeCell;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use super::faces::monitor_face;
use super::lock::{Entered, Face, Nesting};
use super::raw::{Ownership, RawMonitor};
use super::wait_set::Audience;
use crate::sys::Moment;
use crate::thread::{Interrupted, Waited};

/// A value behind a lock and its wait set: a mutex and a condition variable in four bytes.
///
/// A panic unlocks it, and nothing is poisoned. Newcomers may overtake those who are blocked, but
/// about once a millisecond it goes to the one that has waited longest.
///
/// ```
/// use hotthread::Monitor;
///
/// static MAILBOX: Monitor<Option<&str>> = Monitor::new(None);
///
/// hotthread::spawn(|| {
///     let mut mailbox = MAILBOX.lock();
///     *mailbox = Some("hello");
///     mailbox.notify();
/// });
/// let mut mailbox = MAILBOX.lock();
/// mailbox.wait_while(|letter| letter.is_none())?;
/// assert_eq!(mailbox.take(), Some("hello"));
/// # Ok::<(), hotthread::Interrupted>(())
/// ```
///
/// # Panics
/// The guard gives `&mut T`, so a thread can't have two. If the owner locks the monitor again,
/// `try_lock` fails and the other forms panic. [`ReentrantMonitor`](crate::ReentrantMonitor) nests.
pub struct Monitor<T: ?Sized> {
    raw: RawMonitor,
    data: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, so by one thread at a time.
unsafe impl<T: ?Sized + Send> Sync for Monitor<T> {}

/// Access to the value of a [`Monitor`], which is unlocked when this is dropped.
#[must_use = "the monitor is unlocked as soon as the guard is dropped"]
#[clippy::has_significant_drop]
pub struct MonitorGuard<'a, T: ?Sized> {
    monitor: &'a Monitor<T>,
    entered: Entered,
}

monitor_face!(Monitor, MonitorGuard, UnsafeCell, Nesting::Refused);

impl<T: ?Sized> MonitorGuard<'_, T> {
    /// `&mut self` already shows that the value isn't borrowed.
    #[inline(always)]
    fn before_wait(_: &UnsafeCell<T>) {}

    #[inline(always)]
    fn test(&mut self, condition: impl FnOnce(&mut T) -> bool) -> bool {
        condition(self)
    }
}

impl<T: ?Sized> Deref for MonitorGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: we hold the monitor, which doesn't nest, and a wait borrows the guard mutably.
        unsafe { &*self.monitor.data.get() }
    }
}

impl<T: ?Sized> DerefMut for MonitorGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.monitor.data.get() }
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for MonitorGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: ?Sized + fmt::Display> fmt::Display for MonitorGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
