//! The blocking calls of [`RawMonitor`], for monitors that a collector may move meanwhile.

use std::ptr::NonNull;
use std::time::Duration;

use super::lock::{Locker, Refusal};
use super::raw::RAW;
use super::word::Place;
use super::{RawMonitor, WaitError};
use crate::sys::Moment;
use crate::thread::Waited;
use crate::thread::door::Patience;

/// A reference would promise that the monitor stays put, so these take a pointer. Calls that never
/// block, such as [`exit`](Self::exit) and [`notify`](Self::notify), need no such form.
///
/// # Safety
/// For each of them, `this` points to a monitor. It stays valid until the call returns, unless it
/// is moved as [`Stopped::relocate`](crate::vm::Stopped::relocate) describes. The pointer may be
/// stale afterwards, so load it again from a root.
#[expect(clippy::missing_safety_doc, reason = "it stands once, above")]
impl RawMonitor {
    /// [`enter`](Self::enter).
    #[inline]
    pub unsafe fn enter_raw(this: *const Self) {
        // SAFETY: by the caller's promise.
        let entered = unsafe { Self::enter_with(this, || Patience::ENDLESS) };
        debug_assert!(entered.is_ok());
    }

    /// [`enter_timeout`](Self::enter_timeout).
    #[must_use]
    pub unsafe fn enter_timeout_raw(this: *const Self, timeout: Duration) -> bool {
        let patience = || Patience::uninterruptible(Moment::after(timeout));
        // SAFETY: by the caller's promise.
        unsafe { Self::enter_with(this, patience) }.is_ok()
    }

    /// [`wait`](Self::wait).
    pub unsafe fn wait_raw(this: *const Self) -> Result<(), WaitError> {
        // SAFETY: by the caller's promise.
        let place = unsafe { place(this) };
        Locker::wait(place, RAW.label, Moment::NEVER, || ()).map(drop)
    }

    /// [`wait_timeout`](Self::wait_timeout).
    pub unsafe fn wait_timeout_raw(
        this: *const Self,
        timeout: Duration,
    ) -> Result<Waited, WaitError> {
        // SAFETY: by the caller's promise.
        let place = unsafe { place(this) };
        Locker::wait(place, RAW.label, Moment::after(timeout), || ())
    }

    #[inline(always)]
    unsafe fn enter_with(
        this: *const Self,
        patience: impl FnOnce() -> Patience,
    ) -> Result<(), Refusal> {
        // SAFETY: by the caller's promise.
        let place = unsafe { place(this) };
        Locker::of(place).enter(place, RAW, patience).map(drop)
    }
}

#[inline(always)]
pub(super) unsafe fn place<'a>(monitor: *const RawMonitor) -> Place<'a> {
    // SAFETY: by the caller's promise, it points to a monitor.
    unsafe { Place::from_raw(NonNull::new_unchecked(monitor.cast_mut())) }
}
