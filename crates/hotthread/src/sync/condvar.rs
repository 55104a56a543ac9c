//! The condition variable.

use std::any::type_name;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::MutexGuard;
use crate::sys::Moment;
use crate::sys::shim::AtomicU32;
use crate::thread::door::{Door, GaveUp, Patience};
use crate::thread::queue::{self, Key, Queue};
use crate::thread::reason::Reason;
use crate::thread::status::Activity;
use crate::thread::{Current, Interrupted, Waited};

/// parking_lot's name for [`Waited`].
pub type WaitTimeoutResult = Waited;

/// Lets threads wait, with a [`Mutex`](super::Mutex) unlocked, until another thread notifies them.
/// A wait never ends for no reason, and the longest waiter is notified first.
///
/// ```
/// use hotthread::sync::{Condvar, Mutex};
///
/// static READY: Mutex<bool> = Mutex::new(false);
/// static CHANGED: Condvar = Condvar::new();
///
/// hotthread::spawn(|| {
///     *READY.lock() = true;
///     CHANGED.notify_one();
/// });
/// CHANGED.wait_while_interruptibly(&mut READY.lock(), |ready| !*ready)?;
/// # Ok::<(), hotthread::Interrupted>(())
/// ```
#[derive(Default)]
pub struct Condvar {
    /// Written under the queue's lock, and set before the waiter unlocks its mutex. Set needlessly,
    /// it costs one slow notify.
    has_waiters: AtomicU32,
}

impl Condvar {
    /// A condition variable with no waiters.
    #[must_use]
    pub const fn new() -> Self {
        Self { has_waiters: AtomicU32::new(0) }
    }

    /// Ends the wait of the thread that has waited longest. Returns whether there was one.
    #[inline]
    pub fn notify_one(&self) -> bool {
        self.has_waiters.load(Relaxed) != 0 && self.release_one()
    }

    /// Ends every wait, and returns their number.
    #[inline]
    pub fn notify_all(&self) -> usize {
        if self.has_waiters.load(Relaxed) == 0 { 0 } else { self.release_all() }
    }

    /// Unlocks the mutex, waits to be notified, and locks it again. An interrupt stays pending.
    #[inline]
    pub fn wait<T: ?Sized>(&self, guard: &mut MutexGuard<'_, T>) {
        let _ = self.wait_with(guard, Patience::ENDLESS);
    }

    /// [`wait`](Self::wait) for at most `timeout`, plus the time to get the mutex back.
    pub fn wait_for<T: ?Sized>(&self, guard: &mut MutexGuard<'_, T>, timeout: Duration) -> Waited {
        waited(self.wait_with(guard, Patience::uninterruptible(Moment::after(timeout))))
    }

    /// [`wait_for`](Self::wait_for) with a deadline.
    pub fn wait_until<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        deadline: Instant,
    ) -> Waited {
        waited(self.wait_with(guard, Patience::uninterruptible(Moment::at(deadline))))
    }

    /// [`wait`](Self::wait)s for as long as `condition` holds.
    #[inline]
    pub fn wait_while<T: ?Sized, F: FnMut(&mut T) -> bool>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        condition: F,
    ) {
        let _ = self.wait_while_with(guard, condition, Patience::ENDLESS);
    }

    /// [`wait_while`](Self::wait_while) for at most `timeout` in all. It has timed out only if
    /// `condition` still holds.
    pub fn wait_while_for<T: ?Sized, F: FnMut(&mut T) -> bool>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        condition: F,
        timeout: Duration,
    ) -> Waited {
        let patience = Patience::uninterruptible(Moment::after(timeout));
        waited(self.wait_while_with(guard, condition, patience))
    }

    /// [`wait_while_for`](Self::wait_while_for) with a deadline.
    pub fn wait_while_until<T: ?Sized, F: FnMut(&mut T) -> bool>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        condition: F,
        deadline: Instant,
    ) -> Waited {
        let patience = Patience::uninterruptible(Moment::at(deadline));
        waited(self.wait_while_with(guard, condition, patience))
    }

    /// [`wait`](Self::wait), unless the caller is interrupted.
    ///
    /// If a notify and an interrupt come together, it either returns `Ok` and leaves the flag set,
    /// or fails and leaves the notify to the next waiter.
    ///
    /// # Errors
    /// If the caller is interrupted, before or meanwhile. It holds the mutex as before.
    pub fn wait_interruptibly<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
    ) -> Result<(), Interrupted> {
        report(self.wait_with(guard, Patience::interruptible(Moment::NEVER))).map(drop)
    }

    /// [`wait_for`](Self::wait_for), unless the caller is interrupted.
    ///
    /// # Errors
    /// As for [`wait_interruptibly`](Self::wait_interruptibly).
    pub fn wait_interruptibly_timeout<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        timeout: Duration,
    ) -> Result<Waited, Interrupted> {
        report(self.wait_with(guard, Patience::interruptible(Moment::after(timeout))))
    }

    /// [`wait_until`](Self::wait_until), unless the caller is interrupted.
    ///
    /// # Errors
    /// As for [`wait_interruptibly`](Self::wait_interruptibly).
    pub fn wait_interruptibly_until<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        deadline: Instant,
    ) -> Result<Waited, Interrupted> {
        report(self.wait_with(guard, Patience::interruptible(Moment::at(deadline))))
    }

    /// [`wait_while`](Self::wait_while), unless the caller is interrupted.
    ///
    /// # Errors
    /// As for [`wait_interruptibly`](Self::wait_interruptibly), if it has to wait.
    pub fn wait_while_interruptibly<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        condition: impl FnMut(&mut T) -> bool,
    ) -> Result<(), Interrupted> {
        let patience = Patience::interruptible(Moment::NEVER);
        report(self.wait_while_with(guard, condition, patience)).map(drop)
    }

    /// [`wait_while_for`](Self::wait_while_for), unless the caller is interrupted.
    ///
    /// # Errors
    /// As for [`wait_interruptibly`](Self::wait_interruptibly), if it has to wait.
    pub fn wait_while_interruptibly_timeout<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        condition: impl FnMut(&mut T) -> bool,
        timeout: Duration,
    ) -> Result<Waited, Interrupted> {
        let patience = Patience::interruptible(Moment::after(timeout));
        report(self.wait_while_with(guard, condition, patience))
    }

    /// [`wait_while_until`](Self::wait_while_until), unless the caller is interrupted.
    ///
    /// # Errors
    /// As for [`wait_interruptibly`](Self::wait_interruptibly), if it has to wait.
    pub fn wait_while_interruptibly_until<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        condition: impl FnMut(&mut T) -> bool,
        deadline: Instant,
    ) -> Result<Waited, Interrupted> {
        let patience = Patience::interruptible(Moment::at(deadline));
        report(self.wait_while_with(guard, condition, patience))
    }

    #[inline]
    fn wait_while_with<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut condition: impl FnMut(&mut T) -> bool,
        patience: Patience,
    ) -> Result<(), GaveUp> {
        let mut outcome = Ok(());
        while condition(guard) {
            outcome?;
            outcome = self.wait_with(guard, patience);
            if outcome == Err(GaveUp::Interrupted) {
                return outcome;
            }
        }
        Ok(())
    }

    fn wait_with<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        patience: Patience,
    ) -> Result<(), GaveUp> {
        patience.check(Current::get())?;
        MutexGuard::lend(guard, |claim| self.unlock_and_wait(patience, || drop(claim)))
    }

    /// Joins the queue before it calls `unlock`, so that the next owner's notify finds the caller.
    pub(super) fn unlock_and_wait(
        &self,
        patience: Patience,
        unlock: impl FnOnce(),
    ) -> Result<(), GaveUp> {
        let (me, key) = (Current::get(), Key::of(self));
        let door = Door::open(me, Reason::on(Activity::Awaiting, key, type_name::<Self>), patience);
        let mut queue = Queue::lock(key);
        queue.push_back(me.record());
        self.has_waiters.store(1, Relaxed);
        drop(queue);
        unlock();
        queue::await_removal(&door, key)
    }

    fn release_one(&self) -> bool {
        let mut queue = Queue::lock(Key::of(self));
        let waiter = queue.pop_front();
        self.has_waiters.store(queue.front().is_some().into(), Relaxed);
        waiter.map(|waiter| queue.release(waiter)).is_some()
    }

    fn release_all(&self) -> usize {
        let queue = Queue::lock(Key::of(self));
        self.has_waiters.store(0, Relaxed);
        queue.release_all(|_| {})
    }
}

fn waited(outcome: Result<(), GaveUp>) -> Waited {
    if outcome.is_ok() { Waited::IN_TIME } else { Waited::TIMED_OUT }
}

fn report(outcome: Result<(), GaveUp>) -> Result<Waited, Interrupted> {
    Current::get().report(outcome)
}

impl fmt::Debug for Condvar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Condvar").finish_non_exhaustive()
    }
}
