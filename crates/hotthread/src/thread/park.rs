//! Parking: one permit for each thread, which nothing else consumes.

use std::time::{Duration, Instant};

use super::door::{Door, Patience};
use super::events::{self, Event};
use super::interrupt::Signals;
use super::reason::Reason;
use super::status::Activity;
use super::{Current, Thread};
use crate::sys::Moment;

/// Blocks until the calling thread has its permit, and takes it.
///
/// It returns at once while the interrupt flag is set, and leaves the flag set. An interrupt also
/// gives the permit, so one park after an interrupt may return early. There is no other spurious
/// return. It also returns at once inside a [`Cancellation`](crate::Cancellation) that was cancelled.
///
/// ```
/// let parked = hotthread::spawn(hotthread::park);
/// parked.thread().unpark();
/// parked.join().unwrap();
/// ```
pub fn park() {
    park_by(Moment::NEVER);
}

/// [`park`] for at most `timeout`. With no time at all it leaves the permit alone, as Java does.
pub fn park_timeout(timeout: Duration) {
    if !timeout.is_zero() {
        park_by(Moment::after(timeout));
    }
}

/// [`park`] until `deadline` at the latest.
pub fn park_until(deadline: Instant) {
    park_by(Moment::at(deadline));
}

/// [`park_timeout`] in milliseconds.
#[deprecated = "use `park_timeout`"]
pub fn park_timeout_ms(ms: u32) {
    park_timeout(Duration::from_millis(ms.into()));
}

pub(super) fn park_by(deadline: Moment) {
    let me = Current::get();
    let thread = me.thread();
    let signals = thread.signals();
    let permits = Signals::PERMIT | if me.is_shielded() { 0 } else { Signals::INTERRUPT_PERMIT };
    let door = Door::open(me, Reason::plain(Activity::Parked), Patience::interruptible(deadline));
    if door.wait(|| signals.has_any(permits)).is_ok() {
        signals.take(permits);
    }
}

impl Thread {
    /// Gives the thread its permit, which ends its [`park`] or else its next one. Permits aren't
    /// counted, and a thread that isn't alive gets none.
    #[inline]
    pub fn unpark(&self) {
        events::emit(Event::Unpark { target: self });
        if let Some(record) = self.record() {
            self.signals().raise(Signals::PERMIT);
            record.status.wake();
        }
    }
}
