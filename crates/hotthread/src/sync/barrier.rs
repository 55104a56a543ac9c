//! The cyclic barrier. Its state changes only under the lock of its queue.

use std::any::type_name;
use std::error::Error;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fmt, ptr};

use crate::sys::Moment;
use crate::sys::shim::AtomicUsize;
use crate::thread::door::{Door, GaveUp, Patience};
use crate::thread::queue::{Key, Queue};
use crate::thread::reason::Reason;
use crate::thread::status::Activity;
use crate::thread::{Current, Interrupted};

/// In place of the number of parties that have arrived.
const BROKEN: usize = usize::MAX;
/// The parcels of a released party. They outlast a reset, which the barrier's own state wouldn't.
const PASSED: *mut () = ptr::null_mut();
const TURNED_AWAY: *mut () = ptr::dangling_mut();

/// Makes a number of threads wait for each other, round after round: Java's `CyclicBarrier`.
///
/// Either all parties of a round pass, or none does. One that is interrupted or times out *breaks*
/// the barrier, so that the others don't wait for ever. It stays broken until it is
/// [`reset`](Self::reset).
///
/// ```
/// use hotthread::sync::{Barrier, BarrierError};
///
/// static MEETING: Barrier = Barrier::new(3);
///
/// let early = hotthread::spawn(|| MEETING.wait());
/// early.thread().interrupt();
/// assert_eq!(MEETING.wait(), Err(BarrierError::Broken));
/// assert_eq!(early.join().unwrap(), Err(BarrierError::Interrupted));
/// ```
pub struct Barrier {
    parties: usize,
    arrived: AtomicUsize,
}

/// Tells a party that passed a [`Barrier`] whether it was the last to arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BarrierWaitResult {
    is_leader: bool,
}

impl BarrierWaitResult {
    /// True for one party of each round.
    #[must_use]
    pub fn is_leader(&self) -> bool {
        self.is_leader
    }
}

/// Why a party didn't pass a [`Barrier`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BarrierError {
    /// The caller was interrupted, which broke the barrier. Its flag is clear again.
    Interrupted,
    /// The caller's time ran out, which broke the barrier.
    TimedOut,
    /// Another party broke the barrier, or it was reset. An interrupt stays pending.
    Broken,
}

impl Barrier {
    /// A barrier for `parties` threads. With none or one, it never blocks.
    #[must_use]
    pub const fn new(parties: usize) -> Self {
        Self { parties, arrived: AtomicUsize::new(0) }
    }

    /// Blocks until all parties have arrived. An interrupt that comes after that stays pending.
    ///
    /// # Errors
    /// If the barrier is broken, or the caller is interrupted, before or meanwhile.
    pub fn wait(&self) -> Result<BarrierWaitResult, BarrierError> {
        self.wait_by(Moment::NEVER)
    }

    /// [`wait`](Self::wait) for at most `timeout`.
    ///
    /// # Errors
    /// As for `wait`, or if the time runs out.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<BarrierWaitResult, BarrierError> {
        self.wait_by(Moment::after(timeout))
    }

    /// [`wait`](Self::wait) until `deadline` at the latest.
    ///
    /// # Errors
    /// As for `wait`, or if the time runs out.
    pub fn wait_until(&self, deadline: Instant) -> Result<BarrierWaitResult, BarrierError> {
        self.wait_by(Moment::at(deadline))
    }

    /// Completes the round if all other parties are waiting. Otherwise it gives `None`, and neither
    /// arrives nor breaks the barrier.
    ///
    /// # Errors
    /// If the barrier is broken.
    pub fn try_wait(&self) -> Result<Option<BarrierWaitResult>, BarrierError> {
        let queue = self.lock_unbroken()?;
        Ok(self.lacks_only_one().then(|| self.complete(queue)))
    }

    /// Makes the barrier as new. Parties that are waiting fail with [`BarrierError::Broken`].
    pub fn reset(&self) {
        self.end_round(Queue::lock(Key::of(self)), 0, TURNED_AWAY);
    }

    /// Whether it was broken just now.
    pub fn is_broken(&self) -> bool {
        self.arrived.load(Relaxed) == BROKEN
    }

    /// How many threads make a round.
    pub fn parties(&self) -> usize {
        self.parties
    }

    /// How many parties were waiting just now.
    pub fn waiting(&self) -> usize {
        Some(self.arrived.load(Relaxed)).filter(|&arrived| arrived != BROKEN).unwrap_or(0)
    }

    fn wait_by(&self, deadline: Moment) -> Result<BarrierWaitResult, BarrierError> {
        let (me, key) = (Current::get(), Key::of(self));
        let node = &me.record().node;
        let reason = Reason::on(Activity::Awaiting, key, type_name::<Self>);
        let door = Door::open(me, reason, Patience::interruptible(deadline));
        let mut queue = self.lock_unbroken()?;
        if me.must_answer_interrupt() {
            return Err(self.give_up(queue, me, GaveUp::Interrupted));
        }
        if self.lacks_only_one() {
            return Ok(self.complete(queue));
        }
        self.arrived.store(self.arrived.load(Relaxed) + 1, Relaxed);
        queue.push_back(me.record());
        drop(queue);
        if let Err(gave_up) = door.wait(|| node.is_signalled()) {
            let queue = Queue::lock(key);
            if !node.is_signalled() {
                return Err(self.give_up(queue, me, gave_up));
            }
        }
        if node.parcel.load(Relaxed) == TURNED_AWAY {
            return Err(BarrierError::Broken);
        }
        Ok(BarrierWaitResult { is_leader: false })
    }

    fn lock_unbroken(&self) -> Result<Queue, BarrierError> {
        let queue = Queue::lock(Key::of(self));
        if self.is_broken() { Err(BarrierError::Broken) } else { Ok(queue) }
    }

    fn lacks_only_one(&self) -> bool {
        self.arrived.load(Relaxed) + 1 >= self.parties
    }

    fn complete(&self, queue: Queue) -> BarrierWaitResult {
        self.end_round(queue, 0, PASSED);
        BarrierWaitResult { is_leader: true }
    }

    fn give_up(&self, queue: Queue, me: Current, gave_up: GaveUp) -> BarrierError {
        self.end_round(queue, BROKEN, TURNED_AWAY);
        me.report(Err(gave_up)).map_or_else(BarrierError::from, |_| BarrierError::TimedOut)
    }

    fn end_round(&self, queue: Queue, arrived: usize, verdict: *mut ()) {
        self.arrived.store(arrived, Relaxed);
        queue.release_all(|party| party.parcel.store(verdict, Relaxed));
    }
}

impl fmt::Debug for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Barrier")
            .field("parties", &self.parties)
            .field("waiting", &self.waiting())
            .field("broken", &self.is_broken())
            .finish()
    }
}

impl From<Interrupted> for BarrierError {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}

impl fmt::Display for BarrierError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interrupted => Interrupted.fmt(f),
            Self::TimedOut => f.write_str("timed out at the barrier"),
            Self::Broken => f.write_str("the barrier was broken or reset"),
        }
    }
}

impl Error for BarrierError {}
