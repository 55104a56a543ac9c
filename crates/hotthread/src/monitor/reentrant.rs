//! The monitor that guards a value and that its owner can enter again.

use std::cell::{Ref, RefCell, RefMut};
use std::fmt;
use std::time::{Duration, Instant};

use super::faces::monitor_face;
use super::lock::{Entered, Face, Nesting};
use super::raw::{Ownership, RawMonitor};
use super::wait_set::Audience;
use crate::sys::Moment;
use crate::thread::{Interrupted, Waited};

/// A [`Monitor`](crate::Monitor) that nests, as Java's does. Since a thread can have several
/// guards, it borrows the value from one as from a `RefCell`.
///
/// ```
/// use hotthread::ReentrantMonitor;
///
/// fn count_down(log: &ReentrantMonitor<Vec<u32>>, from: u32) {
///     let guard = log.lock();
///     guard.borrow_mut().push(from);
///     if from > 0 {
///         count_down(log, from - 1);
///     }
/// }
///
/// let log = ReentrantMonitor::default();
/// count_down(&log, 2);
/// assert_eq!(log.into_inner(), [2, 1, 0]);
/// ```
///
/// # Panics
/// A wait leaves all levels of the monitor, so it panics if the value is borrowed.
pub struct ReentrantMonitor<T: ?Sized> {
    raw: RawMonitor,
    data: RefCell<T>,
}

// SAFETY: the cell is reached only through guards of the owning thread. No borrow outlives its
// guard, leaves the thread, or lasts into a wait.
unsafe impl<T: ?Sized + Send> Sync for ReentrantMonitor<T> {}

/// One entry of a [`ReentrantMonitor`], which is undone when this is dropped.
#[must_use = "the monitor is left as soon as the guard is dropped"]
#[clippy::has_significant_drop]
pub struct ReentrantMonitorGuard<'a, T: ?Sized> {
    monitor: &'a ReentrantMonitor<T>,
    entered: Entered,
}

monitor_face!(ReentrantMonitor, ReentrantMonitorGuard, RefCell, Nesting::Allowed);

impl<T: ?Sized> ReentrantMonitorGuard<'_, T> {
    /// Borrows the value.
    ///
    /// # Panics
    /// If it is borrowed mutably.
    #[inline]
    #[track_caller]
    pub fn borrow(&self) -> Ref<'_, T> {
        self.monitor.data.borrow()
    }

    /// Borrows the value mutably.
    ///
    /// # Panics
    /// If it is borrowed.
    #[inline]
    #[track_caller]
    pub fn borrow_mut(&self) -> RefMut<'_, T> {
        self.monitor.data.borrow_mut()
    }

    #[inline]
    #[track_caller]
    fn before_wait(data: &RefCell<T>) {
        let is_borrowed = data.try_borrow_mut().is_err();
        assert!(!is_borrowed, "can't wait on a ReentrantMonitor while its value is borrowed");
    }

    #[inline]
    fn test(&self, condition: impl FnOnce(&mut T) -> bool) -> bool {
        Self::before_wait(&self.monitor.data);
        condition(&mut self.borrow_mut())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for ReentrantMonitorGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.monitor.data.try_borrow() {
            Ok(value) => value.fmt(f),
            Err(_) => f.write_str("<borrowed>"),
        }
    }
}
