//! The count-down latch.

use std::any::type_name;
use std::fmt;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::{Duration, Instant};

use crate::sys::Moment;
use crate::sys::shim::AtomicUsize;
use crate::thread::door::{Door, Patience};
use crate::thread::queue::{self, Key};
use crate::thread::reason::Reason;
use crate::thread::status::Activity;
use crate::thread::{Current, Interrupted, Waited};

/// A gate that opens for good once it has been counted down to zero: Java's `CountDownLatch`.
/// Those who pass it see all that was done before each count.
///
/// ```
/// use hotthread::sync::Latch;
///
/// static STARTED: Latch = Latch::new(3);
///
/// for _ in 0..3 {
///     hotthread::spawn(|| STARTED.count_down());
/// }
/// STARTED.wait()?;
/// # Ok::<(), hotthread::Interrupted>(())
/// ```
pub struct Latch {
    count: AtomicUsize,
}

impl Latch {
    /// A latch that opens after `count` calls of [`count_down`](Self::count_down).
    #[must_use]
    pub const fn new(count: usize) -> Self {
        Self { count: AtomicUsize::new(count) }
    }

    /// Takes one off the count, unless that is zero.
    pub fn count_down(&self) {
        if self.count.try_update(AcqRel, Acquire, |count| count.checked_sub(1)) == Ok(1) {
            queue::wake_all(Key::of(self));
        }
    }

    /// The count just now.
    #[inline]
    pub fn count(&self) -> usize {
        self.count.load(Acquire)
    }

    /// Whether the latch is open.
    #[inline]
    pub fn try_wait(&self) -> bool {
        self.count() == 0
    }

    /// Blocks until the latch is open.
    ///
    /// # Errors
    /// If the caller is interrupted, before or meanwhile.
    pub fn wait(&self) -> Result<(), Interrupted> {
        self.wait_by(Moment::NEVER).map(drop)
    }

    /// [`wait`](Self::wait) for at most `timeout`.
    ///
    /// # Errors
    /// As for `wait`.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<Waited, Interrupted> {
        self.wait_by(Moment::after(timeout))
    }

    /// [`wait`](Self::wait) until `deadline` at the latest.
    ///
    /// # Errors
    /// As for `wait`.
    pub fn wait_until(&self, deadline: Instant) -> Result<Waited, Interrupted> {
        self.wait_by(Moment::at(deadline))
    }

    fn wait_by(&self, deadline: Moment) -> Result<Waited, Interrupted> {
        let (me, key) = (Current::get(), Key::of(self));
        me.check_interrupt()?;
        if self.try_wait() {
            return Ok(Waited::IN_TIME);
        }
        let reason = Reason::on(Activity::Awaiting, key, type_name::<Self>);
        let door = Door::open(me, reason, Patience::interruptible(deadline));
        let outcome = queue::wait_until(&door, key, || self.try_wait());
        drop(door);
        me.report(outcome)
    }
}

impl fmt::Debug for Latch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Latch").field("count", &self.count()).finish()
    }
}
