//! The read-write lock and its guards. [`raw`] orders writers and upgrades, and [`readers`] keeps
//! track of who reads.

pub(super) mod raw;
pub(super) mod readers;

use std::cell::UnsafeCell;
use std::time::{Duration, Instant};

use self::raw::{RawRwLock, Reading, Upgradable, Writing};
use super::{forms, guards};
use crate::monitor::Refusal;
use crate::sys::Moment;
use crate::thread::Interrupted;
use crate::thread::door::Patience;

/// A value that many threads can read at once, or one can write, with parking_lot's calls.
///
/// New readers queue behind a writer that waits for readers, so neither kind starves. A thread that
/// is reading already can always read again. A panic unlocks, and nothing is poisoned.
///
/// ```
/// use hotthread::sync::{RwLock, RwLockUpgradableReadGuard};
///
/// let names = RwLock::new(vec!["ada"]);
/// assert_eq!(names.read().len(), names.read().len());
///
/// let seen = names.upgradable_read();
/// if !seen.contains(&"grace") {
///     RwLockUpgradableReadGuard::upgrade(seen).push("grace");
/// }
/// assert_eq!(*names.read(), ["ada", "grace"]);
/// ```
#[repr(C)]
pub struct RwLock<T: ?Sized> {
    raw: RawRwLock,
    data: UnsafeCell<T>,
}

// SAFETY: guards give `&T` to many threads at once, or `&mut T` to one.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLock<T> {}

forms::lock_basics!(RwLock, RawRwLock, try_read);

impl<T: ?Sized> RwLock<T> {
    forms::lock_forms! {
        /// Locks for reading, blocking while a writer has the lock or waits for its readers. An
        /// interrupt stays pending.
        ///
        /// # Panics
        /// If the caller is the writer.
        attempt_read -> RwLockReadGuard: read, try_read, try_read_for, try_read_until,
        read_interruptibly, read_interruptibly_timeout, read_interruptibly_until
    }

    forms::lock_forms! {
        /// Locks for writing, blocking while any other thread has the lock. An interrupt stays
        /// pending.
        ///
        /// # Panics
        /// If the caller holds the lock in any way.
        attempt_write -> RwLockWriteGuard: write, try_write, try_write_for, try_write_until,
        write_interruptibly, write_interruptibly_timeout, write_interruptibly_until
    }

    forms::lock_forms! {
        /// Locks for reading, with the right to go on to writing. That admits plain readers, but
        /// no writer and no other upgradable reader. An interrupt stays pending. It queues behind a
        /// writer, so a caller that is reading already may deadlock.
        ///
        /// # Panics
        /// If the caller is the writer or the upgradable reader.
        attempt_upgradable -> RwLockUpgradableReadGuard: upgradable_read, try_upgradable_read,
        try_upgradable_read_for, try_upgradable_read_until, upgradable_read_interruptibly,
        upgradable_read_interruptibly_timeout, upgradable_read_interruptibly_until
    }

    /// The same as [`read`](Self::read), which nests.
    #[inline]
    #[track_caller]
    pub fn read_recursive(&self) -> RwLockReadGuard<'_, T> {
        self.read()
    }

    /// The same as [`try_read`](Self::try_read), which nests.
    #[inline]
    pub fn try_read_recursive(&self) -> Option<RwLockReadGuard<'_, T>> {
        self.try_read()
    }

    /// Whether a writer had the lock just now, or was waiting for its readers.
    pub fn is_locked_exclusive(&self) -> bool {
        self.raw.is_locked_exclusive()
    }

    /// Unlocks in place of a read guard that was forgotten.
    ///
    /// # Safety
    /// The calling thread forgot such a guard, and never again uses a reference that came from it.
    pub unsafe fn force_unlock_read(&self) {
        self.raw.unlock_read();
    }

    /// Unlocks in place of a write guard that was forgotten.
    ///
    /// # Safety
    /// That guard, and every reference that came from it, is never used again.
    ///
    /// # Panics
    /// If the caller isn't the writer.
    #[track_caller]
    pub unsafe fn force_unlock_write(&self) {
        self.raw.unlock_write();
    }

    #[inline(always)]
    fn attempt_read(
        &self,
        patience: impl FnOnce() -> Patience,
    ) -> Result<RwLockReadGuard<'_, T>, Refusal> {
        Ok(RwLockReadGuard { lock: self, claim: self.raw.read::<Self>(patience)? })
    }

    #[inline(always)]
    fn attempt_write(
        &self,
        patience: impl FnOnce() -> Patience,
    ) -> Result<RwLockWriteGuard<'_, T>, Refusal> {
        Ok(RwLockWriteGuard { lock: self, claim: self.raw.write::<Self>(patience())? })
    }

    #[inline]
    fn attempt_upgradable(
        &self,
        patience: impl FnOnce() -> Patience,
    ) -> Result<RwLockUpgradableReadGuard<'_, T>, Refusal> {
        let claim = self.raw.upgradable_read::<Self>(patience())?;
        Ok(RwLockUpgradableReadGuard { lock: self, claim })
    }
}

guards::whole_guard! {
    /// Shared access to the value of an [`RwLock`], which ends when this is dropped.
    RwLockReadGuard: Reading<'a>, from RwLock::attempt_read, rwlock
}

guards::whole_guard! {
    /// Sole access to the value of an [`RwLock`], which ends when this is dropped.
    RwLockWriteGuard, mut: Writing<'a>, from RwLock::attempt_write, rwlock
}

guards::whole_guard! {
    /// Shared access to the value of an [`RwLock`] that can become sole access, with no writer in
    /// between. Upgrading panics if the caller also has a read guard.
    RwLockUpgradableReadGuard: Upgradable<'a>, from RwLock::attempt_upgradable, rwlock
}

guards::mapped_guard! {
    /// An [`RwLockReadGuard`] narrowed to a part of the value.
    MappedRwLockReadGuard: Reading<'a>, from RwLockReadGuard
}

guards::mapped_guard! {
    /// An [`RwLockWriteGuard`] narrowed to a part of the value.
    MappedRwLockWriteGuard, mut: Writing<'a>, from RwLockWriteGuard
}

impl<'a, T: ?Sized> RwLockWriteGuard<'a, T> {
    /// Goes on to reading, with no writer in between.
    pub fn downgrade(guard: Self) -> RwLockReadGuard<'a, T> {
        RwLockReadGuard { lock: guard.lock, claim: guard.lock.raw.read_as_writer() }
    }

    /// Goes on to upgradable reading, with no writer in between.
    pub fn downgrade_to_upgradable(guard: Self) -> RwLockUpgradableReadGuard<'a, T> {
        let claim = guard.lock.raw.upgradable_as_writer::<RwLock<T>>();
        RwLockUpgradableReadGuard { lock: guard.lock, claim }
    }
}

impl<'a, T: ?Sized> RwLockUpgradableReadGuard<'a, T> {
    /// Goes on to writing, once the readers have left. An interrupt stays pending.
    #[track_caller]
    pub fn upgrade(guard: Self) -> RwLockWriteGuard<'a, T> {
        forms::granted(guard.writer(Patience::ENDLESS))
    }

    /// [`upgrade`](Self::upgrade) if there are no readers.
    ///
    /// # Errors
    /// Gives the guard back if there are.
    pub fn try_upgrade(guard: Self) -> Result<RwLockWriteGuard<'a, T>, Self> {
        Self::try_upgrade_for(guard, Duration::ZERO)
    }

    /// [`upgrade`](Self::upgrade) for at most `timeout`.
    ///
    /// # Errors
    /// Gives the guard back if the time runs out.
    pub fn try_upgrade_for(
        guard: Self,
        timeout: Duration,
    ) -> Result<RwLockWriteGuard<'a, T>, Self> {
        guard.writer(Patience::uninterruptible(Moment::after(timeout))).map_err(|_| guard)
    }

    /// [`upgrade`](Self::upgrade) until `deadline` at the latest.
    ///
    /// # Errors
    /// Gives the guard back if the time runs out.
    pub fn try_upgrade_until(
        guard: Self,
        deadline: Instant,
    ) -> Result<RwLockWriteGuard<'a, T>, Self> {
        guard.writer(Patience::uninterruptible(Moment::at(deadline))).map_err(|_| guard)
    }

    /// [`upgrade`](Self::upgrade), unless the caller is interrupted.
    ///
    /// # Errors
    /// If the caller is interrupted, before or meanwhile. It has then unlocked.
    #[track_caller]
    pub fn upgrade_interruptibly(guard: Self) -> Result<RwLockWriteGuard<'a, T>, Interrupted> {
        forms::interruptibly(|| guard.writer(Patience::interruptible(Moment::NEVER)))
            .map(forms::untimed)
    }

    /// [`try_upgrade_for`](Self::try_upgrade_for), unless the caller is interrupted.
    ///
    /// # Errors
    /// As for [`upgrade_interruptibly`](Self::upgrade_interruptibly).
    #[track_caller]
    pub fn upgrade_interruptibly_timeout(
        guard: Self,
        timeout: Duration,
    ) -> Result<Result<RwLockWriteGuard<'a, T>, Self>, Interrupted> {
        let patience = Patience::interruptible(Moment::after(timeout));
        Ok(forms::interruptibly(|| guard.writer(patience))?.ok_or(guard))
    }

    /// Goes on to plain reading, with no writer in between.
    pub fn downgrade(guard: Self) -> RwLockReadGuard<'a, T> {
        guard.lock.read()
    }

    /// Upgrades for the length of `work`.
    #[track_caller]
    pub fn with_upgraded<Ret, F: FnOnce(&mut T) -> Ret>(&mut self, work: F) -> Ret {
        work(&mut *forms::granted(self.writer(Patience::ENDLESS)))
    }

    /// [`with_upgraded`](Self::with_upgraded) if there are no readers.
    pub fn try_with_upgraded<Ret, F: FnOnce(&mut T) -> Ret>(&mut self, work: F) -> Option<Ret> {
        self.try_with_upgraded_for(Duration::ZERO, work)
    }

    /// [`with_upgraded`](Self::with_upgraded), waiting for at most `timeout`.
    pub fn try_with_upgraded_for<Ret, F: FnOnce(&mut T) -> Ret>(
        &mut self,
        timeout: Duration,
        work: F,
    ) -> Option<Ret> {
        Some(work(&mut *self.writer(Patience::uninterruptible(Moment::after(timeout))).ok()?))
    }

    /// [`with_upgraded`](Self::with_upgraded), waiting until `deadline` at the latest.
    pub fn try_with_upgraded_until<Ret, F: FnOnce(&mut T) -> Ret>(
        &mut self,
        deadline: Instant,
        work: F,
    ) -> Option<Ret> {
        Some(work(&mut *self.writer(Patience::uninterruptible(Moment::at(deadline))).ok()?))
    }

    /// A write guard beside this one, which the caller must keep from being read meanwhile.
    fn writer(&self, patience: Patience) -> Result<RwLockWriteGuard<'a, T>, Refusal> {
        let claim = self.lock.raw.upgrade::<RwLock<T>>(patience)?;
        Ok(RwLockWriteGuard { lock: self.lock, claim })
    }
}
