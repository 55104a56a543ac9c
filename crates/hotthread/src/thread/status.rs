//! One word that says what a thread is doing, and on which it sleeps.

use std::fmt;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::counters::Counter;
use crate::sys::shim::AtomicU32;
use crate::sys::{self, Moment, Precision, fence};

/// What a thread is doing, as `java.lang.Thread.State` tells it.
///
/// ```
/// use hotthread::ThreadState;
///
/// assert_eq!(hotthread::current().state(), ThreadState::Runnable);
/// assert_eq!(ThreadState::TimedWaiting.to_string(), "TIMED_WAITING");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "SCREAMING_SNAKE_CASE"))]
pub enum ThreadState {
    /// Built, but not started.
    New,
    /// Running, ready to run, or blocked in something that this library doesn't see.
    Runnable,
    /// Waiting to enter a monitor, or to enter it again after a wait.
    Blocked,
    /// In a wait, join or park with no timeout.
    Waiting,
    /// Asleep, or in a wait, join or park with a timeout.
    TimedWaiting,
    /// Ended.
    Terminated,
}

/// Java's spelling, such as `TIMED_WAITING`.
impl fmt::Display for ThreadState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::New => "NEW",
            Self::Runnable => "RUNNABLE",
            Self::Blocked => "BLOCKED",
            Self::Waiting => "WAITING",
            Self::TimedWaiting => "TIMED_WAITING",
            Self::Terminated => "TERMINATED",
        })
    }
}

/// Why a thread isn't running. Only the thread itself changes this, except that a notifier takes
/// it from `Waiting` to `Notified` or `Requeued`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Running,
    Sleeping,
    Parked,
    Joining,
    /// In a monitor's wait set.
    Waiting,
    /// Blocked on a monitor's entry.
    Entering,
    /// Notified, and it competes for the monitor by itself.
    Notified,
    /// Notified, and the notifier puts it on the entry queue.
    Requeued,
    /// Its wait timed out or was interrupted, and it needs the monitor back.
    Reentering,
    /// Blocked on a lock that isn't a monitor, until those who list it have let go.
    Acquiring,
    /// Blocked on something that nobody owns, such as a channel.
    Awaiting,
    /// Blocked on a descriptor or a child process.
    Io,
}

impl Activity {
    /// In the order of their discriminants.
    const ALL: [Self; 12] = [
        Self::Running,
        Self::Sleeping,
        Self::Parked,
        Self::Joining,
        Self::Waiting,
        Self::Entering,
        Self::Notified,
        Self::Requeued,
        Self::Reentering,
        Self::Acquiring,
        Self::Awaiting,
        Self::Io,
    ];

    #[inline]
    fn of(word: u32) -> Self {
        Self::ALL[(word & ACTIVITY) as usize]
    }
}

const ACTIVITY: u32 = 0xff;
/// The activity has a deadline.
const TIMED: u32 = 1 << 8;
/// Set by the thread and cleared by anyone. Set needlessly, it costs a system call. Cleared with
/// no wake-up to follow, it hangs the thread.
const ASLEEP: u32 = 1 << 9;

/// A status at one instant.
#[derive(Clone, Copy)]
pub(crate) struct Reading(u32);

impl Reading {
    pub(crate) fn activity(self) -> Activity {
        Activity::of(self.0)
    }

    pub(crate) fn is_timed(self) -> bool {
        self.0 & TIMED != 0
    }

    pub(crate) fn is_asleep(self) -> bool {
        self.0 & ASLEEP != 0
    }

    pub(crate) fn state(self) -> ThreadState {
        use Activity::*;
        match self.activity() {
            Running => ThreadState::Runnable,
            Entering | Notified | Requeued | Reentering => ThreadState::Blocked,
            Sleeping => ThreadState::TimedWaiting,
            _ if self.is_timed() => ThreadState::TimedWaiting,
            Parked | Joining | Waiting | Acquiring | Awaiting | Io => ThreadState::Waiting,
        }
    }
}

pub(crate) struct Status(AtomicU32);

impl Status {
    pub(super) fn new() -> Self {
        Self(AtomicU32::new(Activity::Running as u32))
    }

    #[inline]
    pub(crate) fn activity(&self) -> Activity {
        Activity::of(self.0.load(Acquire))
    }

    pub(super) fn state(&self) -> ThreadState {
        self.read().state()
    }

    pub(crate) fn read(&self) -> Reading {
        Reading(self.0.load(Acquire))
    }

    /// Called by the thread itself, while no notifier can reach it.
    #[inline]
    pub(super) fn publish(&self, activity: Activity, deadline: Moment) {
        let timed = if deadline == Moment::NEVER { 0 } else { TIMED };
        // Release: who sees the state also sees what the thread did before it blocked.
        self.0.store(activity as u32 | timed, Release);
    }

    /// Ends another thread's `Waiting`, unless that thread got there first. Gives the new activity.
    #[inline]
    pub(crate) fn notify(&self, if_asleep: impl Fn() -> Activity) -> Option<Activity> {
        // Guessing, not loading, fetches the waiter's cache line once.
        let mut word = Activity::Waiting as u32;
        while Activity::of(word) == Activity::Waiting {
            // A thread that isn't marked yet will see this change when it marks itself.
            let next = if word & ASLEEP == 0 { Activity::Notified } else { if_asleep() };
            match self.0.compare_exchange(word, word & ASLEEP | next as u32, AcqRel, Acquire) {
                Ok(_) => return Some(next),
                Err(actual) => word = actual,
            }
        }
        None
    }

    /// Ends the caller's own `Waiting`, unless a notifier got there first. Gives the new activity.
    pub(crate) fn stop_waiting(&self) -> Activity {
        let word = self.0.load(Acquire);
        if Activity::of(word) != Activity::Waiting {
            return Activity::of(word);
        }
        let result = self.0.compare_exchange(word, Activity::Reentering as u32, AcqRel, Acquire);
        result.map_or_else(Activity::of, |_| Activity::Reentering)
    }

    /// Puts the caller to sleep, unless `is_over` holds once a waker is sure to see the mark.
    pub(super) fn sleep(
        &self,
        until: Moment,
        precision: Precision,
        is_over: impl FnOnce() -> bool,
    ) {
        let marked = self.0.fetch_or(ASLEEP, Relaxed) | ASLEEP;
        fence::full();
        if !is_over() {
            Counter::Sleep.bump();
            sys::wait(&self.0, marked, until, precision);
        }
        self.0.fetch_and(!ASLEEP, Relaxed);
    }

    /// Makes the thread test again what it waits for, which the caller has just changed.
    #[inline]
    pub(crate) fn wake(&self) {
        fence::full();
        self.wake_if_marked();
    }

    /// [`wake`](Self::wake) after a change to this very word, which needs no fence. Returns whether
    /// the thread was asleep.
    #[inline]
    pub(crate) fn wake_if_marked(&self) -> bool {
        let was_marked =
            self.0.load(Relaxed) & ASLEEP != 0 && self.0.fetch_and(!ASLEEP, Relaxed) & ASLEEP != 0;
        if was_marked {
            sys::wake(&self.0);
        }
        was_marked
    }
}
