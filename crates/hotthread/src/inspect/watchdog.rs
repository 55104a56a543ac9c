//! A thread that looks for deadlocks from time to time.

use std::collections::HashSet;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{Deadlock, DeadlockKind, deadlocks};
use crate::{Builder, Thread, ThreadGroup, ThreadId};

/// Calls back when a deadlock appears, until it is dropped.
///
/// ```
/// use hotthread::inspect::Watchdog;
/// use std::time::Duration;
///
/// Watchdog::start(Duration::from_secs(1), |deadlock| eprintln!("{deadlock}"))?.detach();
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// Dropping it interrupts a callback that is under way, and waits for that to return.
#[derive(Debug)]
#[must_use = "a watchdog stops when it is dropped, unless it is detached"]
pub struct Watchdog {
    /// `None` once detached.
    thread: Option<Thread>,
    /// An interrupt alone won't do: a callback may take it, or a whole group may be sent one.
    is_stopped: Arc<AtomicBool>,
}

impl Watchdog {
    /// Starts a daemon thread that searches once every `period`, and calls `on_deadlock` once for
    /// each deadlock that it finds. It goes on if a callback panics.
    ///
    /// # Errors
    /// If `period` is zero, or the system refuses the thread.
    pub fn start(
        period: Duration,
        on_deadlock: impl FnMut(&Deadlock) + Send + 'static,
    ) -> io::Result<Self> {
        if period.is_zero() {
            let cause = "a watchdog's period must be longer than zero";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        let is_stopped = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_stopped);
        let builder = Builder::new().name("Deadlock Watchdog").daemon(true);
        let handle =
            builder.group(ThreadGroup::root()).spawn(move || watch(period, &flag, on_deadlock))?;
        Ok(Self { thread: Some(handle.thread().clone()), is_stopped })
    }

    /// Leaves it running for as long as the process does.
    pub fn detach(mut self) {
        self.thread = None;
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        // The interrupt publishes this.
        self.is_stopped.store(true, Relaxed);
        thread.interrupt();
        if thread != crate::current() {
            let _ = crate::uninterruptibly(|| thread.join());
        }
    }
}

fn watch(period: Duration, is_stopped: &AtomicBool, mut on_deadlock: impl FnMut(&Deadlock)) {
    let mut told = HashSet::new();
    while !is_stopped.load(Relaxed) {
        let found = deadlocks();
        for deadlock in found.iter().filter(|deadlock| !told.contains(&identity(deadlock))) {
            // The panic hook has reported it.
            let _ = panic::catch_unwind(AssertUnwindSafe(|| on_deadlock(deadlock)));
        }
        told = found.iter().map(identity).collect();
        if !is_stopped.load(Relaxed) {
            let _ = crate::sleep(period);
        }
    }
}

/// What stays the same while more threads get stuck in a deadlock.
fn identity(deadlock: &Deadlock) -> Vec<ThreadId> {
    let links = if deadlock.kind == DeadlockKind::Cycle { deadlock.links.len() } else { 1 };
    deadlock.links.iter().take(links).map(|link| link.blocker.id).collect()
}
