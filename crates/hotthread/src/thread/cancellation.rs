//! Interrupts that are aimed at a closure, whichever thread runs it.
//!
//! Cancelling writes nothing into a thread. A thread finds out by looking at the cancellations in
//! its [`frames`](super::frames), and the canceller only wakes it. So nothing is left to clear when
//! the closure ends, and nothing can reach the thread's next task.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use super::frames::Kind;
use super::{Current, Thread};
use crate::sys::Moment;
use crate::sys::shim::{AtomicU32, Lock};

/// Interrupts closures instead of threads, for work on a pool whose threads aren't yours.
///
/// Once it is cancelled, every interruptible call inside [`run`](Self::run) fails with
/// [`Interrupted`](crate::Interrupted), again and again, so a swallowed error loses nothing. The
/// thread's own flag is never touched. Clones refer to the same cancellation, and any number of
/// closures may run in it at once.
///
/// ```
/// use std::time::Duration;
/// use hotthread::{Cancellation, Interrupted, sleep};
///
/// let cancellation = Cancellation::new();
/// let for_task = cancellation.clone();
/// let pool_thread = std::thread::spawn(move || {
///     let task = for_task.run(|| sleep(Duration::MAX));
///     let next_task = sleep(Duration::from_millis(1));
///     (task, next_task)
/// });
/// cancellation.cancel();
/// assert_eq!(pool_thread.join().unwrap(), (Err(Interrupted), Ok(())));
/// ```
#[derive(Clone)]
pub struct Cancellation(Arc<Shared>);

struct Shared {
    is_cancelled: AtomicU32,
    deadline: Moment,
    /// A thread that isn't listed when `cancel` looks sees `is_cancelled`, by this lock.
    runners: Lock<Runners>,
}

/// The thread of each `run` that is under way.
#[derive(Default)]
struct Runners {
    slots: Vec<Option<Thread>>,
    vacant: Vec<usize>,
}

impl Cancellation {
    /// One that lasts until [`cancel`](Self::cancel) is called.
    #[must_use]
    pub fn new() -> Self {
        Self::ending_at(Moment::NEVER)
    }

    /// One that also cancels itself, `timeout` from now.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let limit = hotthread::Cancellation::with_timeout(Duration::from_millis(1));
    /// assert!(limit.run(|| hotthread::sleep(Duration::MAX)).is_err());
    /// ```
    #[must_use]
    pub fn with_timeout(timeout: Duration) -> Self {
        Self::ending_at(Moment::after(timeout))
    }

    /// One that also cancels itself at `deadline`.
    #[must_use]
    pub fn with_deadline(deadline: Instant) -> Self {
        Self::ending_at(Moment::at(deadline))
    }

    fn ending_at(deadline: Moment) -> Self {
        let runners = Lock::new(Runners::default());
        Self(Arc::new(Shared { is_cancelled: AtomicU32::new(0), deadline, runners }))
    }

    /// Runs `work` on the calling thread, even if this is cancelled already.
    ///
    /// Calls nest: `work` is also interrupted by the cancellations around it, and by
    /// [`Thread::interrupt`]. Inside [`uninterruptibly`](crate::uninterruptibly) only this one
    /// applies, which puts a time limit on cleaning up.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        let me = Current::get();
        let _listed = Listed::new(&self.0, me.thread().clone());
        me.in_frame(Kind::Cancellable(self), work)
    }

    /// [`run`](Self::run), out of reach of the cancellations around it.
    ///
    /// Use it on a work-stealing pool, where a thread that waits inside one task, as in
    /// `rayon::join`, may run an unrelated one meanwhile.
    pub fn run_isolated<R>(&self, work: impl FnOnce() -> R) -> R {
        Current::get().in_frame(Kind::Partition, || self.run(work))
    }

    /// Interrupts each closure that runs in this cancellation, now or later. Their
    /// [`on_interrupt`](crate::on_interrupt) actions run on the calling thread.
    pub fn cancel(&self) {
        // Release: who finds it cancelled also sees what the canceller did before.
        if self.0.is_cancelled.swap(1, Release) != 0 {
            return;
        }
        let runners: Vec<_> = self.0.runners.lock().slots.iter().flatten().cloned().collect();
        // All are woken first, as an action may wait for any of them.
        runners.iter().for_each(Thread::wake_from_own_calls);
        runners.iter().for_each(Thread::fire_due_frames);
    }

    /// Whether it has been cancelled, or its deadline has passed.
    #[inline]
    #[must_use]
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Acquire) != 0 || self.0.deadline.has_passed()
    }

    /// Returns a guard that cancels when it is dropped. Held by a future, it stops the blocking
    /// task that the future waits for.
    pub fn cancel_on_drop(&self) -> CancelOnDrop {
        CancelOnDrop(Some(self.clone()))
    }

    pub(super) fn deadline(&self) -> Moment {
        self.0.deadline
    }
}

impl Default for Cancellation {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Cancellation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cancellation")
            .field("is_cancelled", &self.is_cancelled())
            .finish_non_exhaustive()
    }
}

/// A thread's slot among the runners.
struct Listed<'a> {
    shared: &'a Shared,
    slot: usize,
}

impl<'a> Listed<'a> {
    fn new(shared: &'a Shared, thread: Thread) -> Self {
        let mut runners = shared.runners.lock();
        let slot = runners.vacant.pop().unwrap_or_else(|| {
            runners.slots.push(None);
            runners.slots.len() - 1
        });
        runners.slots[slot] = Some(thread);
        Self { shared, slot }
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let mut runners = self.shared.runners.lock();
        runners.slots[self.slot] = None;
        runners.vacant.push(self.slot);
    }
}

/// Cancels a [`Cancellation`] when it is dropped.
#[derive(Debug)]
#[must_use = "dropping this cancels at once"]
pub struct CancelOnDrop(Option<Cancellation>);

impl CancelOnDrop {
    /// Drops the guard without cancelling.
    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(cancellation) = &self.0 {
            cancellation.cancel();
        }
    }
}
