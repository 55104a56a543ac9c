//! Threads that may borrow from their starter, because it waits for them.

use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::frames::Kind;
use super::group::prune_when_full;
use super::handle::Life;
use super::interrupt::Signals;
use super::registry::{self, Guarded};
use super::{Builder, Current, Interrupted, JoinError, JoinHandle, Thread};
use crate::sys::Moment;

/// Runs `body`, which can spawn threads that borrow from the caller, and then joins them all.
///
/// If `body` panicked or was interrupted, even if it has cleared the flag since, the threads are
/// interrupted first. So they are if the caller is interrupted while it joins them, and that
/// interrupt is still pending when `scope` returns. A [`Cancellation`](crate::Cancellation) around
/// the scope counts as such an interrupt.
///
/// ```
/// let mut halves = [0, 0];
/// hotthread::scope(|scope| {
///     for (half, range) in halves.iter_mut().zip([1..51, 51..101]) {
///         scope.spawn(move || *half = range.sum());
///     }
/// });
/// assert_eq!(halves[0] + halves[1], 5050);
/// ```
///
/// # Panics
/// If `body` panicked, or one of the threads did and no join reported that.
#[track_caller]
pub fn scope<'env, F, T>(body: F) -> T
where
    F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T,
{
    let me = Current::get();
    let interrupts_taken = me.local().interrupts_taken.get();
    let shared = Shared {
        children: Guarded::new(Children { threads: Vec::new(), orders: Orders::Work }),
        unreported_panics: 0.into(),
    };
    let scope = Scope { shared, scope: PhantomData, env: PhantomData };
    let result = panic::catch_unwind(AssertUnwindSafe(|| body(&scope)));
    if result.is_err() || me.local().interrupts_taken.get() != interrupts_taken {
        scope.shared.interrupt_children();
    }
    scope.shared.join_children(me);
    match result {
        Err(payload) => panic::resume_unwind(payload),
        Ok(_) if scope.shared.unreported_panics.load(Relaxed) > 0 => {
            panic!("a scoped thread panicked")
        }
        Ok(value) => value,
    }
}

/// Spawns the threads of a [`scope`].
pub struct Scope<'scope, 'env: 'scope> {
    shared: Shared,
    /// Invariant, so that neither lifetime can be shortened to let a thread borrow too little.
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

struct Shared {
    children: Guarded<Children>,
    unreported_panics: std::sync::atomic::AtomicUsize,
}

struct Children {
    /// Each child that may not have ended. It is listed before its spawner can end.
    threads: Vec<Thread>,
    orders: Orders,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Orders {
    Work,
    /// The children were interrupted, and so are any that they spawn.
    Stop,
}

impl Shared {
    fn add(&self, child: &Thread) {
        let mut registry = registry::lock();
        let children = self.children.get_mut(&mut registry);
        // An ended thread owns nothing of the user's, so it can be dropped under the lock.
        prune_when_full(&mut children.threads, |thread| thread.life() != Life::Ended);
        children.threads.push(child.clone());
        let orders = children.orders;
        // An interrupt can run users' code.
        drop(registry);
        if orders == Orders::Stop {
            child.interrupt();
        }
    }

    fn interrupt_children(&self) {
        let mut registry = registry::lock();
        let children = self.children.get_mut(&mut registry);
        children.orders = Orders::Stop;
        let threads = children.threads.clone();
        drop(registry);
        threads.iter().filter(|thread| thread.is_alive()).for_each(Thread::interrupt);
    }

    fn join_children(&self, me: Current) {
        let interrupts_taken = me.local().interrupts_taken.get();
        if self.try_join_children().is_ok() {
            return;
        }
        // A cancellation would fail every join, so it is passed on once and then hidden.
        me.in_frame(Kind::Partition, || {
            self.interrupt_children();
            while self.try_join_children().is_err() {
                self.interrupt_children();
            }
        });
        if me.local().interrupts_taken.get() != interrupts_taken {
            me.thread().send(Signals::FLAG);
        }
    }

    fn try_join_children(&self) -> Result<(), Interrupted> {
        let next_child = || self.children.get_mut(&mut registry::lock()).threads.pop();
        while let Some(child) = next_child() {
            if child.join().is_err() {
                self.children.get_mut(&mut registry::lock()).threads.push(child);
                return Err(Interrupted);
            }
        }
        Ok(())
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Runs `work` on a new thread of this scope.
    ///
    /// # Panics
    /// If the system refuses. [`Builder::spawn_scoped`] returns that as an error.
    #[track_caller]
    pub fn spawn<F, T>(&'scope self, work: F) -> ScopedJoinHandle<'scope, T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        Builder::new().spawn_scoped(self, work).expect("failed to spawn thread")
    }
}

impl Builder {
    /// Makes a thread in `scope` and starts it.
    ///
    /// # Errors
    /// If the system refuses the thread or its priority.
    pub fn spawn_scoped<'scope, F, T>(
        self,
        scope: &'scope Scope<'scope, '_>,
        work: F,
    ) -> io::Result<ScopedJoinHandle<'scope, T>>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        let shared = &scope.shared;
        let note_panic = || {
            shared.unreported_panics.fetch_add(1, Relaxed);
        };
        // SAFETY: the scope joins each listed child, and finds this one listed because its spawner
        // is the body or a child that is joined first. A refused thread's work is dropped at once.
        let handle = unsafe { self.build_unchecked(work, note_panic) };
        // The child runs before it is listed, so nothing may unwind in between. A refusal can, from
        // the work's destructor, but then there is no child.
        let handle = handle.launched()?;
        shared.add(handle.thread());
        Ok(ScopedJoinHandle { handle, shared })
    }
}

/// The right to a scoped thread's result.
pub struct ScopedJoinHandle<'scope, T> {
    handle: JoinHandle<T>,
    shared: &'scope Shared,
}

impl<T> ScopedJoinHandle<'_, T> {
    /// The thread.
    #[must_use]
    pub fn thread(&self) -> &Thread {
        self.handle.thread()
    }

    /// Whether the thread has ended, so that a join won't block.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }

    /// As [`JoinHandle::join`].
    ///
    /// # Errors
    /// If the thread panicked, or the caller is interrupted.
    pub fn join(self) -> Result<T, JoinError<Self>> {
        self.join_by(Moment::NEVER)
    }

    /// As [`JoinHandle::join_timeout`].
    ///
    /// # Errors
    /// As for `join`, or if the time runs out.
    pub fn join_timeout(self, timeout: Duration) -> Result<T, JoinError<Self>> {
        self.join_by(Moment::after(timeout))
    }

    /// As [`JoinHandle::join_until`].
    ///
    /// # Errors
    /// As for `join`, or if the time runs out.
    pub fn join_until(self, deadline: Instant) -> Result<T, JoinError<Self>> {
        self.join_by(Moment::at(deadline))
    }

    fn join_by(self, deadline: Moment) -> Result<T, JoinError<Self>> {
        let Self { handle, shared } = self;
        handle.join_by(deadline).map_err(|error| {
            if matches!(error, JoinError::Panicked(_)) {
                shared.unreported_panics.fetch_sub(1, Relaxed);
            }
            error.map_handle(|handle| Self { handle, shared })
        })
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for ScopedJoinHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ScopedJoinHandle").field(self.thread()).finish()
    }
}
