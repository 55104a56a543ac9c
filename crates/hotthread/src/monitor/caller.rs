//! Entering and leaving with no look-up of a thread-local.

use std::fmt;

use super::lock::Locker;
use super::moving::place;
use super::raw::RAW;
use super::word::Place;
use super::{NotOwner, RawMonitor};
use crate::thread::door::Patience;
use crate::thread::{Current, Local};

/// The calling thread, as one pointer that is good until the thread ends. It is neither `Send` nor
/// `Sync`.
///
/// In a shared library, finding a thread-local is a call into the loader, which costs more than a
/// biased entry. A runtime that has its own thread block at hand can keep this there instead.
///
/// ```
/// use hotthread::{RawMonitor, vm::Caller};
///
/// let (caller, monitor) = (Caller::current(), RawMonitor::new());
/// // SAFETY: the monitor stays where it is.
/// unsafe { caller.enter(&monitor) };
/// assert!(monitor.holds_lock());
/// caller.exit(&monitor)?;
/// # Ok::<(), hotthread::NotOwner>(())
/// ```
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Caller(&'static Local);

impl Caller {
    /// The calling thread.
    #[must_use]
    pub fn current() -> Self {
        Self(Current::get().local())
    }

    /// [`RawMonitor::enter_raw`].
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub unsafe fn enter(self, monitor: *const RawMonitor) {
        // SAFETY: by the caller's promise.
        let place = unsafe { place(monitor) };
        let me = Current::existing_in(self.0);
        if !me.is_some_and(|me| Locker::by(me, place).enter_if_biased(place)) {
            self.enter_otherwise(place);
        }
    }

    /// [`RawMonitor::exit`].
    ///
    /// # Errors
    /// If the caller doesn't hold the monitor.
    #[inline(always)]
    pub fn exit(self, monitor: &RawMonitor) -> Result<(), NotOwner> {
        // SAFETY: the reference keeps it valid.
        let place = unsafe { place(monitor) };
        let me = Current::existing_in(self.0);
        let has_left = me.is_some_and(|me| Locker::by(me, place).exit_if_biased(place));
        if has_left || self.exit_otherwise(place) { Ok(()) } else { Err(NotOwner) }
    }

    // These two are not rare, but an atomic instruction in them outweighs being out of line.
    #[cold]
    #[inline(never)]
    fn enter_otherwise(self, place: Place<'_>) {
        let entered = self.locker(place).enter(place, RAW, || Patience::ENDLESS);
        debug_assert!(entered.is_ok());
    }

    #[cold]
    #[inline(never)]
    fn exit_otherwise(self, place: Place<'_>) -> bool {
        self.locker(place).exit(place)
    }

    #[inline(always)]
    fn locker(self, place: Place<'_>) -> Locker {
        Locker::by(Current::existing_in(self.0).unwrap_or_else(Current::get), place)
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller").finish_non_exhaustive()
    }
}
