//! Any Unix: condition variables, real fences, and what POSIX lets us know of a thread.
//!
//! macOS differs only in its threads. Its public futex needs version 14.4, and it has no call that
//! promises a process-wide barrier.

#[cfg_attr(target_vendor = "apple", path = "apple.rs")]
mod threads;

use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

pub(crate) use std::thread::yield_now;
pub(crate) use threads::OsThread;

pub(crate) use super::common::is_multiprocessor;
pub(super) use super::common::monotonic_nanos;
use super::common::sleepers::{Bed, Sleepers};
pub(super) use super::fence::full as light_fence;
#[cfg(feature = "stacks")]
pub(crate) use super::trace::{NoPerch as Perch, NoSampler as Sampler};
pub(super) use super::unix::Key;
pub(crate) use super::unix::{at_fork, at_thread_exit};
use super::{ChildHandler, Moment, Precision};

static SLEEPERS: Sleepers<Roused> = Sleepers::new();

#[derive(Default)]
struct Roused {
    flag: Mutex<bool>,
    change: Condvar,
}

impl Bed for Roused {
    fn new() -> Option<Self> {
        Some(Self::default())
    }

    fn rouse(&self) {
        *self.flag.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.change.notify_one();
    }
}

impl Roused {
    fn sleep(&self, deadline: Moment) -> Option<()> {
        /// Systems differ in the longest timeout that they take.
        const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

        let mut flag = self.flag.lock().ok()?;
        if !*flag && deadline == Moment::NEVER {
            flag = self.change.wait(flag).ok()?;
        } else if !*flag {
            let time = deadline.since(Moment::now()).min(LONGEST);
            flag = self.change.wait_timeout(flag, time).ok()?.0;
        }
        *flag = false;
        Some(())
    }
}

/// Sleeps while `word` is `expected`, until [`wake`] or `deadline`. It may return for no reason.
pub(crate) fn wait(word: &AtomicU32, expected: u32, deadline: Moment, _: Precision) {
    unsafe extern "C" fn in_child() {
        // SAFETY: the child of a fork is alone, and no code that sleeps or wakes forks.
        unsafe { SLEEPERS.forget_all() };
    }
    static IN_CHILD: ChildHandler = ChildHandler::new(in_child);

    IN_CHILD.install();
    SLEEPERS.wait(word, expected, |bed| bed.sleep(deadline));
}

/// Wakes the thread that sleeps on `word`.
pub(crate) fn wake(word: &AtomicU32) {
    SLEEPERS.wake(word);
}

/// Runs `main` on a new, detached thread.
pub(crate) fn spawn(
    name: &str,
    stack_size: Option<usize>,
    main: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    super::spawn_through_std(name, stack_size, main)
}

pub(super) fn heavy_fence() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(super) fn register_heavy_fence() -> io::Result<()> {
    heavy_fence()
}

pub(super) fn heavy_fence_registers_quickly() -> bool {
    true
}

/// POSIX can't list them. Frames still get their names, and show addresses as they are in memory.
#[cfg(feature = "stacks")]
pub(crate) fn loaded_modules() -> Vec<super::trace::Module> {
    Vec::new()
}

impl OsThread {
    /// POSIX leaves it to the system.
    pub(crate) const INHERITS_PRIORITY: bool = false;

    /// Only the threads that have called this library are known.
    pub(crate) fn all() -> Vec<Self> {
        Vec::new()
    }

    pub(crate) fn count() -> Option<usize> {
        None
    }

    /// It is asked only about [`all`](Self::all).
    pub(crate) fn name_and_age(self) -> Option<(String, Duration)> {
        None
    }
}
