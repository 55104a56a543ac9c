//! The counting semaphore.
//!
//! Permits are never handed to a sleeper: the first thread of the queue is woken, and takes them
//! for itself. So one that gives up can't lose any. It passes the duty on as it leaves the queue.

use std::any::type_name;
use std::fmt;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::{Duration, Instant};

use super::forms;
use crate::sys::Moment;
use crate::sys::shim::AtomicUsize;
use crate::thread::door::{Door, GaveUp, Patience};
use crate::thread::gate::StandIn;
use crate::thread::queue::{Key, Queue};
use crate::thread::reason::Reason;
use crate::thread::status::Activity;
use crate::thread::{Current, Interrupted, Record};

/// The next release must signal the first of the queue. Set needlessly, it costs one slow release.
const WAKE: usize = 1;
/// The first of the queue has been overtaken for a whole [`TURN`], so newcomers queue behind it.
const RESERVED: usize = 1 << 1;
const PERMIT: usize = 1 << 2;
const TURN: Duration = Duration::from_micros(500);

/// A number of permits, for which threads wait. Any thread may release them.
///
/// Waiters are served in order. Newcomers may overtake them, but only for about a millisecond, so
/// a request for many permits isn't starved by requests for few.
///
/// ```
/// use hotthread::sync::Semaphore;
///
/// static CONNECTIONS: Semaphore = Semaphore::new(2);
///
/// let first = CONNECTIONS.acquire()?;
/// let _second = CONNECTIONS.acquire()?;
/// assert!(CONNECTIONS.try_acquire().is_none());
/// drop(first);
/// assert_eq!(CONNECTIONS.available_permits(), 1);
/// # Ok::<(), hotthread::Interrupted>(())
/// ```
///
/// # Panics
/// If it is given, or asked for, more than [`MAX_PERMITS`](Self::MAX_PERMITS).
#[derive(Default)]
pub struct Semaphore {
    state: AtomicUsize,
}

/// Permits of a [`Semaphore`], which are released when this is dropped.
#[must_use = "the permits are released as soon as this is dropped"]
#[derive(Debug)]
pub struct SemaphorePermit<'a> {
    semaphore: &'a Semaphore,
    count: usize,
}

type Acquired<'a> = Result<Option<SemaphorePermit<'a>>, Interrupted>;

impl Semaphore {
    /// The most permits that a semaphore can have.
    pub const MAX_PERMITS: usize = usize::MAX / PERMIT;

    /// A semaphore with this many permits.
    #[must_use]
    #[track_caller]
    pub const fn new(permits: usize) -> Self {
        Self { state: AtomicUsize::new(scaled(permits)) }
    }

    /// How many permits were free just now.
    pub fn available_permits(&self) -> usize {
        self.state.load(Acquire) / PERMIT
    }

    /// Takes a permit, blocking until there is one.
    ///
    /// # Errors
    /// If the caller is interrupted, before or meanwhile. It has then taken nothing.
    #[inline]
    pub fn acquire(&self) -> Result<SemaphorePermit<'_>, Interrupted> {
        self.acquire_many(1)
    }

    /// [`acquire`](Self::acquire) for at most `timeout`.
    ///
    /// # Errors
    /// As for `acquire`.
    pub fn acquire_timeout(
        &self,
        timeout: Duration,
    ) -> Result<Option<SemaphorePermit<'_>>, Interrupted> {
        self.acquire_many_timeout(1, timeout)
    }

    /// [`acquire`](Self::acquire) until `deadline` at the latest.
    ///
    /// # Errors
    /// As for `acquire`.
    pub fn acquire_until(
        &self,
        deadline: Instant,
    ) -> Result<Option<SemaphorePermit<'_>>, Interrupted> {
        self.acquire_many_until(1, deadline)
    }

    /// Takes a permit if that needs no waiting.
    #[inline]
    pub fn try_acquire(&self) -> Option<SemaphorePermit<'_>> {
        self.try_acquire_many(1)
    }

    /// Takes `count` permits at once, blocking until there are so many.
    ///
    /// # Errors
    /// As for [`acquire`](Self::acquire).
    #[inline]
    #[track_caller]
    pub fn acquire_many(&self, count: usize) -> Result<SemaphorePermit<'_>, Interrupted> {
        self.acquire_by(count, || Moment::NEVER).map(forms::untimed)
    }

    /// [`acquire_many`](Self::acquire_many) for at most `timeout`.
    ///
    /// # Errors
    /// As for [`acquire`](Self::acquire).
    #[track_caller]
    pub fn acquire_many_timeout(
        &self,
        count: usize,
        timeout: Duration,
    ) -> Result<Option<SemaphorePermit<'_>>, Interrupted> {
        self.acquire_by(count, || Moment::after(timeout))
    }

    /// [`acquire_many`](Self::acquire_many) until `deadline` at the latest.
    ///
    /// # Errors
    /// As for [`acquire`](Self::acquire).
    #[track_caller]
    pub fn acquire_many_until(
        &self,
        count: usize,
        deadline: Instant,
    ) -> Result<Option<SemaphorePermit<'_>>, Interrupted> {
        self.acquire_by(count, || Moment::at(deadline))
    }

    /// Takes `count` permits if they are free, even ahead of a thread that waits for more.
    #[inline]
    #[track_caller]
    pub fn try_acquire_many(&self, count: usize) -> Option<SemaphorePermit<'_>> {
        self.take(scaled(count), 0).then(|| SemaphorePermit { semaphore: self, count })
    }

    /// Adds permits, whether or not they were ever taken.
    #[inline]
    #[track_caller]
    pub fn release(&self, count: usize) {
        let amount = scaled(count);
        let add = |state: usize| Some(state.checked_add(amount)? & !WAKE);
        if self.state.try_update(AcqRel, Relaxed, add).expect(TOO_MANY) & WAKE != 0 {
            self.wake_first();
        }
    }

    #[inline]
    #[track_caller]
    fn acquire_by(&self, count: usize, deadline: impl FnOnce() -> Moment) -> Acquired<'_> {
        let (me, amount) = (Current::get(), scaled(count));
        me.check_interrupt()?;
        let is_taken = count == 0
            || self.take(amount, RESERVED)
            || !me.report(self.wait(me, amount, deadline()))?.timed_out();
        Ok(is_taken.then(|| SemaphorePermit { semaphore: self, count }))
    }

    /// Takes `amount` off the state if it is there, and no flag of `unless` is set.
    #[inline]
    fn take(&self, amount: usize, unless: usize) -> bool {
        let take = |state: usize| state.checked_sub(amount).filter(|_| state & unless == 0);
        self.state.try_update(Acquire, Relaxed, take).is_ok()
    }

    #[cold]
    fn wait(&self, me: Current, amount: usize, deadline: Moment) -> Result<(), GaveUp> {
        let (record, key) = (me.record(), Key::of(self));
        let reason = Reason::on(Activity::Awaiting, key, type_name::<Self>);
        // For `STAND_IN`, which has only the key.
        std::ptr::from_ref(self).expose_provenance();
        let door =
            Door::open(me, reason, Patience::interruptible(deadline)).with_stand_in(&STAND_IN);
        let mut queue = join_queue(record, key);
        let mut outcome = Ok(());
        // Signals are sent under the lock, so none is lost between two turns of this loop.
        while !(is_first(&queue, record) && self.take_or_ask(amount, record.node.due())) {
            if let Err(gave_up) = outcome {
                self.leave(queue, record);
                return Err(gave_up);
            }
            record.node.clear_signal();
            drop(queue);
            outcome = door.wait(|| record.node.is_signalled()).and_then(|()| door.check());
            queue = Queue::lock(key);
        }
        self.leave(queue, record);
        door.succeed();
        Ok(())
    }

    fn leave(&self, mut queue: Queue, thread: &'static Record) {
        let was_first = is_first(&queue, thread);
        queue.remove(thread);
        if was_first {
            self.pass_on(queue);
        }
    }

    /// For the first of the queue: takes `amount`, or else asks to be woken.
    fn take_or_ask(&self, amount: usize, due: Moment) -> bool {
        let flags = if due.has_passed() { WAKE | RESERVED } else { WAKE };
        let change = |state: usize| Some(state.checked_sub(amount).unwrap_or(state | flags));
        self.state.try_update(AcqRel, Relaxed, change).is_ok_and(|state| state >= amount)
    }

    /// Starts the turn of the queue's new first thread, which sleeps on if there are no permits.
    fn pass_on(&self, queue: Queue) {
        let next = queue.front();
        let flags = if next.is_some() { WAKE } else { 0 };
        let change = |state| Some(state & !(WAKE | RESERVED) | flags);
        let (Ok(state) | Err(state)) = self.state.try_update(AcqRel, Relaxed, change);
        if let Some(next) = next {
            next.node.set_due(Moment::after(TURN));
            if state >= PERMIT {
                queue.release(next);
            }
        }
    }

    #[cold]
    fn wake_first(&self) {
        let queue = Queue::lock(Key::of(self));
        if let Some(first) = queue.front() {
            queue.release(first);
        }
    }
}

/// A woken thread that a safepoint stops leaves the queue until it runs again, since those behind
/// it may be what the stop is waiting for.
static STAND_IN: StandIn = StandIn {
    step_down: |me| {
        let key = me.record().notice.object();
        // SAFETY: the caller is in `wait`, which borrows the semaphore and has exposed its address.
        let semaphore = unsafe { &*std::ptr::with_exposed_provenance::<Semaphore>(key.address()) };
        semaphore.leave(Queue::lock(key), me.record());
    },
    rejoin: |me| {
        let _queue = join_queue(me.record(), me.record().notice.object());
        me.record().node.signal();
    },
};

fn join_queue(thread: &'static Record, key: Key) -> Queue {
    let mut queue = Queue::lock(key);
    if queue.front().is_none() {
        thread.node.set_due(Moment::after(TURN));
    }
    queue.push_back(thread);
    queue
}

fn is_first(queue: &Queue, thread: &Record) -> bool {
    queue.front().is_some_and(|first| first.index == thread.index)
}

const TOO_MANY: &str = "more permits than Semaphore::MAX_PERMITS";

#[inline]
#[track_caller]
const fn scaled(permits: usize) -> usize {
    permits.checked_mul(PERMIT).expect(TOO_MANY)
}

impl SemaphorePermit<'_> {
    /// Keeps the permits taken, until somebody calls [`Semaphore::release`].
    pub fn forget(self) {
        std::mem::forget(self);
    }

    /// How many permits this stands for.
    #[must_use]
    pub fn count(&self) -> usize {
        self.count
    }
}

impl Drop for SemaphorePermit<'_> {
    #[inline]
    fn drop(&mut self) {
        self.semaphore.release(self.count);
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore").field("permits", &self.available_permits()).finish()
    }
}
