//! Makes a blocking call out of one that can't block.

use std::io::{self, ErrorKind};
use std::time::Duration;

use rustix::fd::BorrowedFd;

use super::{await_ready, bells};
use crate::sys::Moment;
use crate::thread::Current;
use crate::thread::door::{Door, GaveUp, Patience};
use crate::thread::reason::Reason;
use crate::thread::status::Activity;

/// What a descriptor must be ready for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Interest {
    Read,
    Write,
}

/// Why a wait for a descriptor returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Readiness {
    /// It is ready, or has an error to report.
    Ready,
    /// The bell, the deadline or a signal.
    Unknown,
}

/// Repeats `attempt`, each time that `fd` is ready, until it no longer says `WouldBlock`.
#[inline]
pub(super) fn until_ready<R>(
    fd: BorrowedFd<'_>,
    interest: Interest,
    timeout: Option<Duration>,
    mut attempt: impl FnMut() -> io::Result<R>,
) -> io::Result<R> {
    // Tested even when the call needn't block, or a stream that never runs dry would be endless.
    Current::get().check_interrupt()?;
    if let Some(result) = unless_blocked(&mut attempt) {
        return result;
    }
    through_door(timeout, |door| {
        let (start, mut result) = (Moment::now(), None);
        // A peer that answers within microseconds is worth more attempts, as a sleep takes longer.
        door.stay_awake(start, || {
            result = unless_blocked(&mut attempt);
            result.is_some()
        });
        let mut false_alarms = FalseAlarms::default();
        let result = loop {
            if let Some(result) = result {
                break result;
            }
            let before = Moment::now();
            let readiness = await_once(door, fd, interest)?;
            result = unless_blocked(&mut attempt);
            if result.is_none() && readiness == Readiness::Ready {
                false_alarms.add(door, Moment::now().since(before))?;
            }
        };
        door.learn(Moment::now().since(start));
        Ok(result?)
    })
}

#[inline]
fn unless_blocked<R>(attempt: &mut impl FnMut() -> io::Result<R>) -> Option<io::Result<R>> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            // A signal, which is not our kind of interrupt.
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return Some(result),
        }
    }
}

/// Waits for `fd`, and may return for no reason.
pub(super) fn await_once(
    door: &Door,
    fd: BorrowedFd<'_>,
    interest: Interest,
) -> Result<Readiness, Failure> {
    let heard = bells::with_mine(|bell| {
        bell.listen(door, |chime, deadline| await_ready(fd, interest, chime, time_left(deadline)))
    })??;
    Ok(heard.unwrap_or(Ok(Readiness::Unknown))?)
}

/// The timeout for a system call. It is cut to what every system takes, so it may end early.
pub(super) fn time_left(deadline: Moment) -> Option<Duration> {
    const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
    (deadline != Moment::NEVER).then(|| deadline.since(Moment::now()).min(LONGEST))
}

/// Why a call inside the door failed.
pub(super) enum Failure {
    GaveUp(GaveUp),
    System(io::Error),
}

impl From<GaveUp> for Failure {
    fn from(gave_up: GaveUp) -> Self {
        Self::GaveUp(gave_up)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

/// Shows the thread as blocked on I/O during `block`, and turns its end into what users are told.
pub(super) fn through_door<R>(
    timeout: Option<Duration>,
    block: impl FnOnce(&Door) -> Result<R, Failure>,
) -> io::Result<R> {
    let me = Current::get();
    let patience = Patience::interruptible(timeout.map_or(Moment::NEVER, Moment::after));
    let outcome = block(&Door::open(me, Reason::plain(Activity::Io), patience));
    outcome.or_else(|failure| match failure {
        Failure::System(error) => Err(error),
        Failure::GaveUp(gave_up) => {
            me.report(Err(gave_up))?;
            Err(ErrorKind::TimedOut.into())
        }
    })
}

/// Counts the times in a row that a descriptor was ready at once, and yet the call would block.
///
/// Linux can't be asked when a full Unix socket that we aren't connected to has room again: it
/// calls ours ready throughout. Only then does this count run high, and pauses replace a busy loop.
#[derive(Default)]
struct FalseAlarms(u32);

impl FalseAlarms {
    /// More than other readers will plausibly win in a row, with no real wait in between.
    const TOLERATED: u32 = 16;
    const REAL_WAIT: Duration = Duration::from_millis(1);
    const PAUSE_STEP: Duration = Duration::from_micros(500);
    const LONGEST_PAUSE: Duration = Duration::from_millis(20);

    fn add(&mut self, door: &Door, waited: Duration) -> Result<(), GaveUp> {
        self.0 = if waited < Self::REAL_WAIT { self.0.saturating_add(1) } else { 0 };
        match self.0.saturating_sub(Self::TOLERATED) {
            0 => Ok(()),
            excess => door.nap((Self::PAUSE_STEP * excess).min(Self::LONGEST_PAUSE)),
        }
    }
}
