//! The one door through which every blocking call goes.
//!
//! It emits the call's events, publishes why the thread is blocked, counts it as safe for
//! safepoints, spins or sleeps, and notices deadlines and interrupts.
//! It doesn't clear the interrupt flag, as the caller may yet find that it got what it waited for.

use std::cell::Cell;
use std::time::Duration;

use super::events;
use super::gate::StandIn;
use super::queue::Key;
use super::reason::{Escape, Reason};
use super::spin::Kind;
use super::status::Activity;
use super::{Current, Interrupted, Record};
use crate::sys::{Moment, Precision};

/// How a timed wait ended, if no interrupt ended it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waited {
    timed_out: bool,
}

impl Waited {
    pub(crate) const IN_TIME: Self = Self { timed_out: false };
    pub(crate) const TIMED_OUT: Self = Self { timed_out: true };

    /// Whether the time ran out before what was waited for happened.
    #[must_use]
    pub fn timed_out(self) -> bool {
        self.timed_out
    }
}

/// Why a wait ended without what it waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GaveUp {
    TimedOut,
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interrupts {
    Answer,
    Ignore,
}

/// What may end a wait early.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    pub(crate) deadline: Moment,
    pub(crate) interrupts: Interrupts,
}

impl Patience {
    pub(crate) const ENDLESS: Self = Self::uninterruptible(Moment::NEVER);

    pub(crate) const fn interruptible(deadline: Moment) -> Self {
        Self { deadline, interrupts: Interrupts::Answer }
    }

    pub(crate) const fn uninterruptible(deadline: Moment) -> Self {
        Self { deadline, interrupts: Interrupts::Ignore }
    }
}

/// One blocking call. The thread is shown as blocked until this is dropped.
pub(crate) struct Door {
    me: Current,
    reason: Reason,
    kind: Kind,
    patience: Patience,
    /// Why its last wait failed.
    gave_up: Cell<Option<GaveUp>>,
    stand_in: Option<&'static StandIn>,
}

impl Door {
    #[inline]
    pub(crate) fn open(me: Current, reason: Reason, patience: Patience) -> Self {
        events::opening(reason, patience.deadline);
        Self::open_announced(me, reason, patience)
    }

    /// [`open`](Self::open), for a caller that had to emit the opening event earlier.
    #[inline]
    pub(crate) fn open_announced(me: Current, reason: Reason, patience: Patience) -> Self {
        let activity = reason.activity;
        me.record().notice.post(reason);
        me.record().status.publish(activity, patience.deadline);
        me.record().tell_state();
        Self {
            me,
            reason,
            kind: activity.into(),
            patience,
            gave_up: Cell::new(None),
            stand_in: None,
        }
    }

    /// For a call during which a signal to the thread's node gives it a duty to other waiters.
    #[inline]
    pub(crate) fn with_stand_in(mut self, stand_in: &'static StandIn) -> Self {
        self.stand_in = Some(stand_in);
        self
    }

    /// Notes that the caller got what it waited for, though a wait had failed.
    #[inline]
    pub(crate) fn succeed(&self) {
        self.gave_up.set(None);
    }

    /// Before a wait in a monitor's wait set, which may go as those of its other waiters have.
    #[inline]
    pub(crate) fn compare_notes(&self, monitor: Key) {
        self.me.local().spins.compare_notes(monitor);
    }

    /// Goes on from a monitor's wait set to its entry, which nothing ends early.
    #[inline]
    pub(crate) fn begin_reentry(&mut self) {
        self.kind = Kind::Other;
        self.patience = Patience::ENDLESS;
    }

    pub(crate) fn record(&self) -> &'static Record {
        self.me.record()
    }

    /// Blocks until `is_ready`. Whoever makes that true then wakes this thread's status.
    #[inline]
    pub(crate) fn wait(&self, is_ready: impl Fn() -> bool) -> Result<(), GaveUp> {
        self.wait_as(self.kind, is_ready)
    }

    /// [`wait`](Self::wait), for a stage of the call that is unlike the rest.
    #[inline]
    pub(crate) fn wait_as(&self, kind: Kind, is_ready: impl Fn() -> bool) -> Result<(), GaveUp> {
        if is_ready() {
            return Ok(());
        }
        let is_over = || is_ready() || self.is_alerted();
        loop {
            if self.patience.deadline != Moment::PAST && !self.is_interrupted() {
                let _safe = self.become_safe();
                if !self.me.local().spins.spin(kind, is_over) {
                    self.wait_long(kind, &is_over);
                }
            }
            if is_ready() {
                return Ok(());
            }
            self.check()?;
        }
    }

    /// The part of [`wait`](Self::wait) that stays awake, and so needs no waker.
    #[inline]
    pub(crate) fn linger(&self, is_ready: impl Fn() -> bool) {
        let spins = &self.me.local().spins;
        let is_over = || is_ready() || self.is_alerted();
        let _safe = self.become_safe();
        if is_over() || spins.spin(self.kind, is_over) {
            return;
        }
        let (start, wake_by) = (Moment::now(), self.wake_by());
        if start < wake_by && spins.yield_from(self.kind, start, wake_by, is_over) {
            spins.learn(self.kind, Moment::now().since(start));
        }
    }

    /// The part of [`wait`](Self::wait) that sleeps, for a wait that is known to be long. It may
    /// end early, so a `wait` must follow.
    pub(crate) fn doze(&self, is_ready: impl Fn() -> bool) {
        let is_over = || is_ready() || self.is_alerted();
        let (wake_by, _safe) = (self.wake_by(), self.become_safe());
        self.record().notice.stamp(Moment::now());
        while !is_over() && !self.patience.deadline.has_passed() {
            let _asleep = self.record().notice.before_sleep(self.escape(wake_by));
            self.record().status.sleep(wake_by, Precision::Exact, is_over);
        }
    }

    /// Counts the thread as safe while the caller waits in a way of its own.
    #[inline]
    pub(crate) fn safely<R>(&self, wait: impl FnOnce() -> R) -> R {
        let _safe = self.become_safe();
        wait()
    }

    /// Sleeps for about `time`, with nobody to wake the thread but an interrupter.
    pub(crate) fn nap(&self, time: Duration) -> Result<(), GaveUp> {
        let until = Moment::after(time).min(self.wake_by());
        let safe = self.become_safe();
        self.record().status.sleep(until, Precision::Loose, || self.is_alerted());
        drop(safe);
        self.check()
    }

    /// Before a wait outside that began at `start`: yields for a while, if that has lately paid,
    /// until `is_ready`. The caller later tells [`learn`](Self::learn) how long the wait was.
    pub(crate) fn stay_awake(&self, start: Moment, mut is_ready: impl FnMut() -> bool) {
        let (wake_by, is_over) = (self.wake_by(), || is_ready() || self.is_alerted());
        if start < wake_by {
            self.me.local().spins.yield_from(self.kind, start, wake_by, is_over);
        }
    }

    pub(crate) fn learn(&self, length: Duration) {
        self.me.local().spins.learn(self.kind, length);
    }

    /// Blocks in a system call of the caller's, which is given the deadline. The caller arranges
    /// for an interrupt to end that call.
    pub(crate) fn wait_outside<R>(&self, call: impl FnOnce(Moment) -> R) -> R {
        let wake_by = self.wake_by();
        self.record().notice.stamp(Moment::now());
        let _asleep = self.record().notice.before_sleep(self.escape(wake_by));
        let _safe = self.become_safe();
        call(wake_by)
    }

    /// Fails if the wait should end now.
    pub(crate) fn check(&self) -> Result<(), GaveUp> {
        let timed_out = || self.patience.deadline.has_passed().then_some(GaveUp::TimedOut);
        let gave_up = self.is_interrupted().then_some(GaveUp::Interrupted).or_else(timed_out);
        gave_up.inspect(|&gave_up| self.gave_up.set(Some(gave_up))).map_or(Ok(()), Err)
    }

    fn wait_long(&self, kind: Kind, is_over: &dyn Fn() -> bool) {
        let (spins, deadline) = (&self.me.local().spins, self.patience.deadline);
        let start = Moment::now();
        self.record().notice.stamp(start);
        if start >= deadline {
            return;
        }
        let wake_by = self.wake_by();
        if !spins.yield_from(kind, start, wake_by, is_over) {
            while !is_over() {
                if deadline.has_passed() {
                    return spins.learn(kind, Duration::MAX);
                }
                let _asleep = self.record().notice.before_sleep(self.escape(wake_by));
                self.record().status.sleep(wake_by, Precision::Exact, is_over);
            }
        }
        spins.learn(kind, Moment::now().since(start));
    }

    /// The deadline, or that of a cancellation, for which nobody else will wake the thread.
    fn wake_by(&self) -> Moment {
        match self.patience.interrupts {
            Interrupts::Answer => self.patience.deadline.min(self.me.cancellation_deadline()),
            Interrupts::Ignore => self.patience.deadline,
        }
    }

    #[inline]
    fn is_interrupted(&self) -> bool {
        self.patience.interrupts == Interrupts::Answer && self.me.must_answer_interrupt()
    }

    fn escape(&self, wake_by: Moment) -> Escape {
        match self.patience.interrupts {
            _ if wake_by != Moment::NEVER => Escape::Deadline,
            Interrupts::Answer if !self.me.is_shielded() || self.me.is_cancellable() => {
                Escape::Interrupt
            }
            _ => Escape::None,
        }
    }

    /// Whether [`check`](Self::check) may find an interrupt. This can be asked while waiting outside.
    #[inline]
    pub(crate) fn is_alerted(&self) -> bool {
        self.patience.interrupts == Interrupts::Answer && self.me.is_alerted()
    }

    /// Whether [`check`](Self::check) may fail. Unlike that, it can be asked while the thread is safe.
    pub(crate) fn may_give_up(&self) -> bool {
        self.is_alerted() || self.patience.deadline.has_passed()
    }

    #[inline]
    fn become_safe(&self) -> Option<Safe<'_>> {
        (!self.me.attachments().is_empty()).then(|| {
            self.me.block();
            Safe(self)
        })
    }
}

impl Drop for Door {
    #[inline]
    fn drop(&mut self) {
        self.record().status.publish(Activity::Running, Moment::NEVER);
        self.record().tell_state();
        events::closing(self.reason, self.gave_up.get());
    }
}

/// The thread counts as safe until this is dropped, and then waits for any stop to end.
struct Safe<'a>(&'a Door);

impl Drop for Safe<'_> {
    fn drop(&mut self) {
        self.0.me.unblock(self.0.stand_in);
    }
}

impl Current {
    /// Turns the end of a wait into what users are told. Telling of an interrupt clears the flag.
    #[inline]
    pub(crate) fn report(self, outcome: Result<(), GaveUp>) -> Result<Waited, Interrupted> {
        match outcome {
            Ok(()) => Ok(Waited::IN_TIME),
            Err(GaveUp::TimedOut) => Ok(Waited::TIMED_OUT),
            Err(GaveUp::Interrupted) => self.check_interrupt().and(Err(Interrupted)),
        }
    }
}
