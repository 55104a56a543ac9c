//! The events themselves.

use std::time::Duration;
use std::{fmt, io};

use crate::sys::Moment;
use crate::thread::door::GaveUp;
use crate::thread::queue::Key;
use crate::thread::reason::{Label, Reason};
use crate::thread::status::Activity;
use crate::thread::{Thread, ThreadId};

/// Something that a thread does. Each event that begins a blocking call is followed by its end.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A thread that this library started is about to run its work.
    ThreadStart,
    /// Its work has returned or panicked. Its handlers and destructors are still to run.
    ThreadEnd,
    /// The system refused to start a thread.
    StartFailed {
        /// The thread, which is still new.
        thread: &'a Thread,
        /// The refusal.
        error: &'a io::Error,
    },
    /// A sleep begins.
    SleepBegin {
        /// How long it is to last.
        time: Duration,
    },
    /// A sleep has ended.
    SleepEnd {
        /// Whether an interrupt ended it.
        interrupted: bool,
    },
    /// The thread yields.
    Yield,
    /// A park begins, even if the permit is there.
    ParkBegin {
        /// How long it may last.
        timeout: Option<Duration>,
    },
    /// A park has ended.
    ParkEnd,
    /// The thread is about to unpark another.
    Unpark {
        /// The other.
        target: &'a Thread,
    },
    /// The thread is about to interrupt another.
    Interrupt {
        /// The other.
        target: &'a Thread,
    },
    /// Spinning didn't get the thread a lock, and it is about to queue for it.
    ContendedEnter {
        /// The lock.
        lock: Lock,
    },
    /// It has stopped queueing.
    ContendedEntered {
        /// The lock.
        lock: Lock,
        /// Whether it timed out or was interrupted, and so doesn't have the lock.
        gave_up: bool,
    },
    /// It left a lock, and woke a thread that was queued for that.
    ContendedExit {
        /// The lock, which may be gone by now.
        lock: Lock,
    },
    /// A wait on a monitor begins.
    Wait {
        /// The monitor.
        lock: Lock,
        /// How long it may last.
        timeout: Option<Duration>,
    },
    /// A wait has ended, and the thread has the monitor again.
    Waited {
        /// The monitor.
        lock: Lock,
        /// Whether the time ran out.
        timed_out: bool,
    },
    /// The thread notified a monitor that had a waiter.
    Notify {
        /// The monitor.
        lock: Lock,
    },
    /// The same, for all waiters.
    NotifyAll {
        /// The monitor.
        lock: Lock,
    },
    /// Any other blocking call begins.
    Block {
        /// What it waits for.
        on: Obstacle,
        /// How long it may last.
        timeout: Option<Duration>,
    },
    /// That call has ended.
    Unblock {
        /// What it waited for.
        on: Obstacle,
    },
}

/// What a thread waits for in [`Event::Block`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Obstacle {
    /// The end of a thread.
    Join(ThreadId),
    /// Something that nobody owns, such as a channel or a condition variable.
    Object(Lock),
    /// A descriptor or a child process.
    Io,
    /// A future, or another thread's action.
    Wakeup,
}

/// A lock, or another object that threads wait for.
#[derive(Clone, Copy)]
pub struct Lock {
    key: Key,
    label: Label,
}

impl Lock {
    pub(crate) fn new(key: Key, label: Label) -> Self {
        Self { key, label }
    }

    /// The address by which dumps know it.
    #[must_use]
    pub fn address(self) -> usize {
        self.key.address()
    }

    /// Its Rust type.
    #[must_use]
    pub fn type_name(self) -> &'static str {
        (self.label)()
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{:#x}> (a {})", self.address(), self.type_name())
    }
}

impl Event<'static> {
    /// The event that begins a blocking call.
    #[cold]
    pub(crate) fn opening(reason: Reason, deadline: Moment) -> Option<Self> {
        // Rounded up, so that a timeout in whole microseconds usually comes out as it was given.
        let micros = || deadline.since(Moment::now()).as_nanos().div_ceil(1000) as u64;
        let timeout = (deadline != Moment::NEVER).then(|| Duration::from_micros(micros()));
        Some(match reason.activity() {
            Activity::Sleeping => Self::SleepBegin { time: timeout? },
            Activity::Parked => Self::ParkBegin { timeout },
            Activity::Entering | Activity::Acquiring => {
                Self::ContendedEnter { lock: reason.lock()? }
            }
            Activity::Waiting => Self::Wait { lock: reason.lock()?, timeout },
            _ => Self::Block { on: obstacle(reason)?, timeout },
        })
    }

    /// The event that ends it.
    #[cold]
    pub(crate) fn closing(reason: Reason, gave_up: Option<GaveUp>) -> Option<Self> {
        Some(match reason.activity() {
            Activity::Sleeping => {
                Self::SleepEnd { interrupted: gave_up == Some(GaveUp::Interrupted) }
            }
            Activity::Parked => Self::ParkEnd,
            Activity::Entering | Activity::Acquiring => {
                Self::ContendedEntered { lock: reason.lock()?, gave_up: gave_up.is_some() }
            }
            Activity::Waiting => {
                Self::Waited { lock: reason.lock()?, timed_out: gave_up == Some(GaveUp::TimedOut) }
            }
            _ => Self::Unblock { on: obstacle(reason)? },
        })
    }
}

fn obstacle(reason: Reason) -> Option<Obstacle> {
    match reason.activity() {
        Activity::Joining => reason.joined().map(Obstacle::Join),
        Activity::Awaiting => Some(reason.lock().map_or(Obstacle::Wakeup, Obstacle::Object)),
        Activity::Io => Some(Obstacle::Io),
        _ => None,
    }
}
