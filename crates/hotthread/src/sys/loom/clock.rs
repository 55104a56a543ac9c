//! A clock that moves only as a model tells it to.

use std::cell::Cell;
use std::time::Duration;

use super::atomic::Conflict;
use super::run::{self, Cause, Global, THREADS};
use crate::sys::Moment;

/// How time passes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// No deadline passes, and no waiter's turn comes.
    Stopped,
    /// A second for each look at the clock, so a waiter's turn has always come.
    Racing,
    /// Stopped until some thread calls [`expire_all`].
    Expiring,
}

struct Clock {
    now: Cell<Moment>,
    pace: Cell<Pace>,
    readers: [Conflict; THREADS],
}

static CLOCK: Global<Clock> = Global(|| Clock {
    now: Cell::new(Moment::PAST + Duration::from_secs(1)),
    pace: Cell::new(Pace::Stopped),
    readers: std::array::from_fn(|_| Conflict::new()),
});

pub(super) fn prepare() {
    set_pace(Pace::Stopped);
}

pub(crate) fn set_pace(pace: Pace) {
    CLOCK.pace.set(pace);
}

/// Jumps to the end of time, so that every timeout, even a later one, has run out.
pub(crate) fn expire_all() {
    CLOCK.readers[0].touch();
    run::in_same_step(|| CLOCK.readers[1..].iter().for_each(Conflict::touch));
    CLOCK.now.update(|now| now + Duration::MAX);
    run::unblock(
        |cause| matches!(cause, Cause::Futex { deadline, .. } if deadline != Moment::NEVER),
    );
}

pub(crate) fn monotonic_nanos() -> u64 {
    consult();
    CLOCK.now.get().to_bits()
}

pub(super) fn consult() {
    match CLOCK.pace.get() {
        Pace::Stopped => {}
        Pace::Racing => CLOCK.now.update(|now| now + Duration::from_secs(1)),
        Pace::Expiring => CLOCK.readers[run::thread_number()].touch(),
    }
}

pub(super) fn has_reached(deadline: Moment) -> bool {
    deadline <= CLOCK.now.get()
}
