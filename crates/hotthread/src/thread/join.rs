//! Waiting for a thread to end, and taking its result.

use std::error::Error;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::door::{Door, Patience};
use super::handle::Life;
use super::reason::Reason;
use super::{Current, Interrupted, Panic, Thread, Waited, queue};
use crate::sys::Moment;

impl Thread {
    /// Waits until the thread has ended and its thread-local destructors have run. Any number of
    /// threads may do so. It returns at once if the thread hasn't started.
    ///
    /// # Errors
    /// If the caller is interrupted while the thread is alive.
    pub fn join(&self) -> Result<(), Interrupted> {
        self.join_by(Moment::NEVER).map(drop)
    }

    /// [`join`](Self::join) for at most `timeout`.
    ///
    /// # Errors
    /// If the caller is interrupted while the thread is alive.
    pub fn join_timeout(&self, timeout: Duration) -> Result<Waited, Interrupted> {
        self.join_by(Moment::after(timeout))
    }

    /// [`join`](Self::join) until `deadline` at the latest.
    ///
    /// # Errors
    /// If the caller is interrupted while the thread is alive.
    pub fn join_until(&self, deadline: Instant) -> Result<Waited, Interrupted> {
        self.join_by(Moment::at(deadline))
    }

    pub(super) fn join_by(&self, deadline: Moment) -> Result<Waited, Interrupted> {
        if !self.is_alive() {
            return Ok(Waited::IN_TIME);
        }
        let me = Current::get();
        me.check_interrupt()?;
        let door = Door::open(me, Reason::joining(self.id()), Patience::interruptible(deadline));
        me.report(queue::wait_until(&door, self.end_key(), || !self.is_alive()))
    }
}

/// Where a thread leaves its result.
pub(super) struct Outcome<T>(Mutex<Option<Result<T, Panic>>>);

impl<T> Outcome<T> {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(None)))
    }

    pub(super) fn replace(&self, result: Option<Result<T, Panic>>) -> Option<Result<T, Panic>> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), result)
    }
}

/// The right to a thread's result. Dropping it leaves the thread running.
///
/// ```
/// let handle = hotthread::spawn(|| 6 * 7);
/// println!("waiting for {}", handle.thread().name());
/// assert_eq!(handle.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct JoinHandle<T> {
    pub(super) thread: Thread,
    pub(super) outcome: Arc<Outcome<T>>,
}

impl<T> JoinHandle<T> {
    /// The thread.
    #[must_use]
    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    /// Whether the thread has ended, so that a join won't block.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.thread.life() == Life::Ended
    }

    /// Waits as [`Thread::join`] does, and returns the thread's result.
    ///
    /// # Errors
    /// If the thread panicked or hasn't started, or the caller is interrupted.
    pub fn join(self) -> Result<T, JoinError<Self>> {
        self.join_by(Moment::NEVER)
    }

    /// [`join`](Self::join) for at most `timeout`.
    ///
    /// ```
    /// use hotthread::JoinError;
    /// use std::time::Duration;
    ///
    /// let slow = hotthread::spawn(|| hotthread::sleep(Duration::MAX).is_err());
    /// let Err(JoinError::TimedOut(slow)) = slow.join_timeout(Duration::from_millis(1)) else {
    ///     unreachable!()
    /// };
    /// slow.thread().interrupt();
    /// assert!(slow.join().unwrap());
    /// ```
    ///
    /// # Errors
    /// As for `join`, or if the time runs out.
    pub fn join_timeout(self, timeout: Duration) -> Result<T, JoinError<Self>> {
        self.join_by(Moment::after(timeout))
    }

    /// [`join`](Self::join) until `deadline` at the latest.
    ///
    /// # Errors
    /// As for `join`, or if the time runs out.
    pub fn join_until(self, deadline: Instant) -> Result<T, JoinError<Self>> {
        self.join_by(Moment::at(deadline))
    }

    pub(super) fn join_by(self, deadline: Moment) -> Result<T, JoinError<Self>> {
        match self.thread.join_by(deadline) {
            Err(Interrupted) => Err(JoinError::Interrupted(self)),
            Ok(waited) if waited.timed_out() => Err(JoinError::TimedOut(self)),
            Ok(_) if !self.is_finished() => Err(JoinError::NotStarted(self)),
            Ok(_) => {
                let result = self.outcome.replace(None);
                result
                    .unwrap_or_else(|| Err(Panic::of_vanished_thread()))
                    .map_err(JoinError::Panicked)
            }
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JoinHandle").field(&self.thread).finish()
    }
}

/// Why a join gave no result. Where one may still come, the handle `H` is given back.
#[non_exhaustive]
pub enum JoinError<H> {
    /// The thread panicked.
    Panicked(Panic),
    /// The joiner was interrupted, and its flag is clear again.
    Interrupted(H),
    /// The time ran out.
    TimedOut(H),
    /// The thread was built but hasn't been started.
    NotStarted(H),
}

impl<H> JoinError<H> {
    /// The handle, unless the thread panicked.
    pub fn into_handle(self) -> Option<H> {
        match self {
            Self::Panicked(_) => None,
            Self::Interrupted(handle) | Self::TimedOut(handle) | Self::NotStarted(handle) => {
                Some(handle)
            }
        }
    }

    pub(super) fn map_handle<G>(self, map: impl FnOnce(H) -> G) -> JoinError<G> {
        match self {
            Self::Panicked(panic) => JoinError::Panicked(panic),
            Self::Interrupted(handle) => JoinError::Interrupted(map(handle)),
            Self::TimedOut(handle) => JoinError::TimedOut(map(handle)),
            Self::NotStarted(handle) => JoinError::NotStarted(map(handle)),
        }
    }
}

impl<H> fmt::Debug for JoinError<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => f.debug_tuple("Panicked").field(panic).finish(),
            Self::Interrupted(_) => f.write_str("Interrupted(..)"),
            Self::TimedOut(_) => f.write_str("TimedOut(..)"),
            Self::NotStarted(_) => f.write_str("NotStarted(..)"),
        }
    }
}

impl<H> fmt::Display for JoinError<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => match panic.message() {
                Some(message) => write!(f, "the thread panicked: {message}"),
                None => f.write_str("the thread panicked"),
            },
            Self::Interrupted(_) => f.write_str("the join was interrupted"),
            Self::TimedOut(_) => f.write_str("the join timed out"),
            Self::NotStarted(_) => f.write_str("the thread has not been started"),
        }
    }
}

impl<H> Error for JoinError<H> {}
