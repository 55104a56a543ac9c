//! The locks without their values, for code that is generic over [`lock_api`]'s traits.
//!
//! ```
//! type Mutex<T> = lock_api::Mutex<hotthread::sync::raw::RawMutex, T>;
//!
//! let count = Mutex::new(0);
//! *count.lock() += 1;
//! assert_eq!(count.into_inner(), 1);
//! ```
//!
//! The traits have no way to report an interrupt, so their calls leave it pending.

use std::fmt;
use std::mem::forget;
use std::time::{Duration, Instant};

use lock_api::GuardNoSend;

use super::forms::{self, AT_ONCE};
use super::guards::{self, Entered};
use super::{Condvar, rwlock};
use crate::monitor::{RawMonitor, Refusal};
use crate::sys::Moment;
use crate::thread::Current;
use crate::thread::door::Patience;

/// A [`Mutex`](super::Mutex) without its value.
#[derive(Debug)]
pub struct RawMutex(RawMonitor);

/// An [`RwLock`](super::RwLock) without its value.
pub struct RawRwLock(rwlock::raw::RawRwLock);

/// A [`Condvar`] for a [`RawMutex`].
#[derive(Debug)]
pub struct RawCondvar(Condvar);

/// Leaves the unlocking to lock_api, which keeps its guard on this thread.
#[inline(always)]
fn keep<C>(claim: C) -> GuardNoSend {
    forget(claim);
    GuardNoSend::default()
}

fn within(timeout: Duration) -> Patience {
    Patience::uninterruptible(Moment::after(timeout))
}

fn until(deadline: Instant) -> Patience {
    Patience::uninterruptible(Moment::at(deadline))
}

impl RawMutex {
    #[inline(always)]
    fn attempt(&self, patience: impl FnOnce() -> Patience) -> Result<GuardNoSend, Refusal> {
        Entered::<false>::new::<Self>(&self.0, patience).map(keep)
    }
}

// SAFETY: a monitor has one owner, and is entered here in a way that refuses to nest.
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: Self = Self(RawMonitor::new());
    type Guard = GuardNoSend;

    #[inline]
    fn lock(&self) -> GuardNoSend {
        forms::granted(self.attempt(|| Patience::ENDLESS))
    }

    #[inline]
    fn try_lock(&self) -> Option<GuardNoSend> {
        self.attempt(|| AT_ONCE).ok()
    }

    #[inline]
    unsafe fn unlock(&self, _: GuardNoSend) {
        self.0.exit().expect("only its owner can unlock a Mutex");
    }

    fn is_locked(&self) -> bool {
        self.0.is_locked()
    }
}

// SAFETY: as for `RawMutex`.
unsafe impl lock_api::RawMutexFair for RawMutex {
    unsafe fn unlock_fair(&self, guard: GuardNoSend) {
        guards::favour_heir(&self.0);
        // SAFETY: the caller makes the same promise.
        unsafe { lock_api::RawMutex::unlock(self, guard) }
    }
}

// SAFETY: as for `RawMutex`.
unsafe impl lock_api::RawMutexTimed for RawMutex {
    type Duration = Duration;
    type Instant = Instant;

    fn try_lock_for(&self, timeout: Duration) -> Option<GuardNoSend> {
        self.attempt(|| within(timeout)).ok()
    }

    fn try_lock_until(&self, deadline: Instant) -> Option<GuardNoSend> {
        self.attempt(|| until(deadline)).ok()
    }
}

impl RawCondvar {
    /// Returns whether the time ran out.
    fn wait_with(&self, mutex: &RawMutex, guard: &mut GuardNoSend, patience: Patience) -> bool {
        // SAFETY: `lend` gives up the guard of this mutex, and gets a new one afterwards.
        let unlock = |guard| unsafe { lock_api::RawMutex::unlock(mutex, guard) };
        let wait = |guard| self.0.unlock_and_wait(patience, || unlock(guard));
        patience.check(Current::get()).is_err()
            || guards::lend(guard, wait, || mutex.attempt(|| Patience::ENDLESS)).is_err()
    }
}

// SAFETY: a waiter is queued before it unlocks, and has the mutex again on return or unwinding.
unsafe impl lock_api::RawCondvar for RawCondvar {
    const INIT: Self = Self(Condvar::new());
    type RawMutex = RawMutex;

    unsafe fn wait(&self, mutex: &RawMutex, guard: &mut GuardNoSend) {
        self.wait_with(mutex, guard, Patience::ENDLESS);
    }

    fn notify_one(&self) -> bool {
        self.0.notify_one()
    }

    fn notify_all(&self) -> usize {
        self.0.notify_all()
    }
}

// SAFETY: as for `RawCondvar`.
unsafe impl lock_api::RawCondvarTimed for RawCondvar {
    fn checked_duration_to_instant(timeout: &Duration) -> Option<Instant> {
        Instant::now().checked_add(*timeout)
    }

    unsafe fn wait_until(&self, mutex: &RawMutex, guard: &mut GuardNoSend, end: &Instant) -> bool {
        self.wait_with(mutex, guard, until(*end))
    }
}

impl RawRwLock {
    /// Trades an upgradable reader's guard for a writer's.
    fn upgrade_with(&self, patience: Patience) -> Result<GuardNoSend, Refusal> {
        self.0.upgrade::<Self>(patience).map(keep).inspect(|_| self.0.unlock_upgradable())
    }
}

// SAFETY: these are the calls that `RwLock` makes, and each guard stays on its thread.
unsafe impl lock_api::RawRwLock for RawRwLock {
    const INIT: Self = Self(rwlock::raw::RawRwLock::new());
    type SharedGuard = GuardNoSend;
    type ExclusiveGuard = GuardNoSend;

    #[inline]
    fn lock_shared(&self) -> GuardNoSend {
        keep(forms::granted(self.0.read::<Self>(|| Patience::ENDLESS)))
    }

    #[inline]
    fn try_lock_shared(&self) -> Option<GuardNoSend> {
        self.0.read::<Self>(|| AT_ONCE).ok().map(keep)
    }

    #[inline]
    unsafe fn unlock_shared(&self, _: GuardNoSend) {
        self.0.unlock_read();
    }

    #[inline]
    fn lock_exclusive(&self) -> GuardNoSend {
        keep(forms::granted(self.0.write::<Self>(Patience::ENDLESS)))
    }

    #[inline]
    fn try_lock_exclusive(&self) -> Option<GuardNoSend> {
        self.0.write::<Self>(AT_ONCE).ok().map(keep)
    }

    #[inline]
    unsafe fn unlock_exclusive(&self, _: GuardNoSend) {
        self.0.unlock_write();
    }

    fn is_locked(&self) -> bool {
        self.0.is_locked()
    }

    fn is_locked_exclusive(&self) -> bool {
        self.0.is_locked_exclusive()
    }
}

// SAFETY: as for `RawRwLock`.
unsafe impl lock_api::RawRwLockFair for RawRwLock {
    unsafe fn unlock_shared_fair(&self, _: GuardNoSend) {
        self.0.unlock_read();
    }

    unsafe fn unlock_exclusive_fair(&self, _: GuardNoSend) {
        guards::favour_heir(&self.0.gate);
        self.0.unlock_write();
    }
}

// SAFETY: as for `RawRwLock`.
unsafe impl lock_api::RawRwLockTimed for RawRwLock {
    type Duration = Duration;
    type Instant = Instant;

    fn try_lock_shared_for(&self, timeout: Duration) -> Option<GuardNoSend> {
        self.0.read::<Self>(|| within(timeout)).ok().map(keep)
    }

    fn try_lock_shared_until(&self, deadline: Instant) -> Option<GuardNoSend> {
        self.0.read::<Self>(|| until(deadline)).ok().map(keep)
    }

    fn try_lock_exclusive_for(&self, timeout: Duration) -> Option<GuardNoSend> {
        self.0.write::<Self>(within(timeout)).ok().map(keep)
    }

    fn try_lock_exclusive_until(&self, deadline: Instant) -> Option<GuardNoSend> {
        self.0.write::<Self>(until(deadline)).ok().map(keep)
    }
}

// SAFETY: the new right is taken before the old one is given up.
unsafe impl lock_api::RawRwLockDowngrade for RawRwLock {
    unsafe fn downgrade(&self, _: GuardNoSend) -> GuardNoSend {
        let guard = keep(self.0.read_as_writer());
        self.0.unlock_write();
        guard
    }
}

// SAFETY: the new right is taken before the old one is given up, which a panic does too.
unsafe impl lock_api::RawRwLockUpgrade for RawRwLock {
    type UpgradableGuard = GuardNoSend;

    fn lock_upgradable(&self) -> GuardNoSend {
        keep(forms::granted(self.0.upgradable_read::<Self>(Patience::ENDLESS)))
    }

    fn try_lock_upgradable(&self) -> Option<GuardNoSend> {
        self.0.upgradable_read::<Self>(AT_ONCE).ok().map(keep)
    }

    unsafe fn unlock_upgradable(&self, _: GuardNoSend) {
        self.0.unlock_upgradable();
    }

    unsafe fn upgrade(&self, _: GuardNoSend) -> GuardNoSend {
        let attempt = self.upgrade_with(Patience::ENDLESS);
        forms::granted(attempt.inspect_err(|_| self.0.unlock_upgradable()))
    }

    unsafe fn try_upgrade(&self, guard: GuardNoSend) -> Result<GuardNoSend, GuardNoSend> {
        self.upgrade_with(AT_ONCE).map_err(|_| guard)
    }
}

// SAFETY: as for `RawRwLock`.
unsafe impl lock_api::RawRwLockUpgradeFair for RawRwLock {
    unsafe fn unlock_upgradable_fair(&self, _: GuardNoSend) {
        guards::favour_heir(&self.0.upgrade);
        self.0.unlock_upgradable();
    }
}

// SAFETY: the new right is taken before the old one is given up.
unsafe impl lock_api::RawRwLockUpgradeDowngrade for RawRwLock {
    unsafe fn downgrade_upgradable(&self, _: GuardNoSend) -> GuardNoSend {
        let guard = lock_api::RawRwLock::lock_shared(self);
        self.0.unlock_upgradable();
        guard
    }

    unsafe fn downgrade_to_upgradable(&self, _: GuardNoSend) -> GuardNoSend {
        let guard = keep(self.0.upgradable_as_writer::<Self>());
        self.0.unlock_write();
        guard
    }
}

// SAFETY: as for `RawRwLockUpgrade`.
unsafe impl lock_api::RawRwLockUpgradeTimed for RawRwLock {
    fn try_lock_upgradable_for(&self, timeout: Duration) -> Option<GuardNoSend> {
        self.0.upgradable_read::<Self>(within(timeout)).ok().map(keep)
    }

    fn try_lock_upgradable_until(&self, deadline: Instant) -> Option<GuardNoSend> {
        self.0.upgradable_read::<Self>(until(deadline)).ok().map(keep)
    }

    unsafe fn try_upgrade_for(
        &self,
        guard: GuardNoSend,
        timeout: Duration,
    ) -> Result<GuardNoSend, GuardNoSend> {
        self.upgrade_with(within(timeout)).map_err(|_| guard)
    }

    unsafe fn try_upgrade_until(
        &self,
        guard: GuardNoSend,
        deadline: Instant,
    ) -> Result<GuardNoSend, GuardNoSend> {
        self.upgrade_with(until(deadline)).map_err(|_| guard)
    }
}

impl fmt::Debug for RawRwLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawRwLock").field("locked", &self.0.is_locked()).finish()
    }
}
