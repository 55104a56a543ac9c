//! Waiting and notifying.
//!
//! A monitor with waiters is *inflated*: its word names the record of the longest waiter, and the
//! others are linked from there. The monitor protects that list (M5), and deflates when the last
//! waiter is taken off it. So an idle monitor owns nothing beyond its word.
//!
//! A notify races a waiter's timeout or interrupt for one change of that waiter's status. If the
//! notifier loses, it goes on to the next waiter. A waiter that won stays listed until a notifier
//! passes over it or it has the monitor again.

use super::compete::{self, Manners};
use super::entry::{self, Entrant};
use super::lock::Locker;
use super::stand_in::STAND_IN;
use super::word::{Place, Word};
use super::{NotOwner, WaitError};
use crate::counters::Counter;
use crate::sys::shim::scaled;
use crate::sys::{self, Moment};
use crate::thread::door::{Door, GaveUp, Patience};
use crate::thread::events::{self, Event, Lock};
use crate::thread::held::Hold;
use crate::thread::list::{Links, List};
use crate::thread::queue::{Invitation, Queue};
use crate::thread::reason::{Label, Reason};
use crate::thread::record::Index;
use crate::thread::status::Activity;
use crate::thread::{Current, Record, Waited, spin};

/// A sleeping waiter is moved to the entry queue, and woken by an exit. But an heir that is waiting
/// for a core holds up all behind it, so `notify_all` wakes this many at once, unless the cores
/// are busy. More help fairness in a busy buffer, and hurt where the notifier keeps the monitor.
const WOKEN_AT_ONCE: usize = scaled(8, 1);

/// How many waiters a notify is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    One,
    All,
}

#[inline]
fn waiters(displaced: Word) -> List<impl Fn(&Record) -> &Links> {
    List::new(displaced.first_waiter(), |record| &record.wait_set)
}

/// The displaced word of a monitor whose wait set has shrunk.
#[inline]
fn after_removal(first_waiter: Option<Index>, owner: Index) -> Word {
    if first_waiter.is_none() {
        Counter::Deflation.bump();
    }
    first_waiter.map_or(Word::free(owner), Word::inflated)
}

impl Locker {
    /// `check` runs last before the monitor is left, after any listener.
    pub(super) fn wait(
        place: Place<'_>,
        label: Label,
        deadline: Moment,
        check: impl FnOnce(),
    ) -> Result<Waited, WaitError> {
        let locker = Self::of(place);
        locker.hold(place).ok_or(NotOwner)?;
        let reason = Reason::on(Activity::Waiting, place.key(), label);
        events::opening(reason, deadline);
        check();
        if let Err(interrupted) = locker.me.check_interrupt() {
            events::closing(reason, Some(GaveUp::Interrupted));
            return Err(interrupted.into());
        }
        if deadline == Moment::PAST {
            events::closing(reason, Some(GaveUp::TimedOut));
            return Ok(Waited::TIMED_OUT);
        }
        locker.leave_and_wait(place, reason, deadline)
    }

    fn leave_and_wait(
        self,
        place: Place<'_>,
        reason: Reason,
        deadline: Moment,
    ) -> Result<Waited, WaitError> {
        let (me, record) = (self.me, self.me.record());
        let (hold, word) = self.hold(place).ok_or(NotOwner)?;
        let mut waiting = waiters(Word::from_bits(hold.displaced));
        if waiting.front().is_none() {
            Counter::Inflation.bump();
        }
        waiting.push_back(record.index);
        record.node.clear_signal();
        let mut door = Door::open_announced(me, reason, Patience::interruptible(deadline))
            .with_stand_in(&STAND_IN);
        self.release(
            place,
            word,
            Word::inflated(waiting.front().unwrap_or(record.index)).vacated(),
        );

        door.compare_notes(place.key());
        let is_invited = || record.node.has_invitation(Invitation::Sent);
        let woken = door.wait(|| {
            record.status.activity() == Activity::Notified
                || record.node.is_signalled()
                || is_invited()
        });
        // Leaving the door writes it.
        sys::prefetch_for_write(&record.status);
        let ending = record.status.stop_waiting();
        match ending {
            Activity::Reentering => record.tell_state(),
            _ => door.succeed(),
        }
        door.begin_reentry();
        let place = place.followed(record);
        let entrant = Entrant { me, place, door: &door, manners: Manners::Eager };
        let reentered = match ending {
            Activity::Requeued if is_invited() => entrant.accept_invitation(),
            Activity::Requeued => entrant.wait_in_queue(),
            _ => compete::after_notify(me, place).map_or_else(|| entrant.queue_up(), Ok),
        };
        let mut displaced = reentered.expect("nothing ends a re-entry early");
        if ending == Activity::Reentering && !record.wait_set.is_marked_removed() {
            let mut waiting = waiters(displaced);
            waiting.remove(record.index);
            displaced = after_removal(waiting.front(), record.index);
        }
        me.set_hold(place.followed(record).key(), Hold { displaced: displaced.to_bits(), ..hold });
        drop(door);

        match (ending, woken) {
            (Activity::Reentering, _) => {
                return Ok(me.check_interrupt().map(|()| Waited::TIMED_OUT)?);
            }
            (_, Err(GaveUp::TimedOut)) => Counter::TimeoutRace.bump(),
            (_, Err(GaveUp::Interrupted)) => Counter::InterruptRace.bump(),
            (_, Ok(())) => {}
        }
        Ok(Waited::IN_TIME)
    }

    #[inline]
    pub(super) fn notify(
        self,
        place: Place<'_>,
        label: Label,
        audience: Audience,
    ) -> Result<(), NotOwner> {
        let (hold, _) = self.hold(place).ok_or(NotOwner)?;
        if Word::from_bits(hold.displaced).first_waiter().is_some() {
            notify_waiters(self.me, place, label, hold, audience);
        }
        Ok(())
    }
}

#[inline(never)]
fn notify_waiters(me: Current, place: Place<'_>, label: Label, hold: Hold, audience: Audience) {
    let (owner, key) = (me.record().index, place.key());
    let mut waiting = waiters(Word::from_bits(hold.displaced));
    let mut queue = None;
    let wakes_in_waves = audience == Audience::All && scaled(sys::is_multiprocessor(), true);
    let mut wakes_left = if wakes_in_waves { WOKEN_AT_ONCE } else { 0 };
    while let Some(first) = waiting.front() {
        let waiter = first.record();
        let ending = waiter.status.notify(|| {
            // With no core to spare, a woken waiter would take ours and spin for our monitor.
            let wakes_now = wakes_left > 0 && !spin::are_cores_busy();
            if wakes_now { Activity::Notified } else { Activity::Requeued }
        });
        waiting.remove(first);
        ending.inspect(|_| waiter.tell_state());
        match ending {
            None => waiter.wait_set.mark_removed(),
            Some(Activity::Requeued) => {
                // Nobody is woken while the queue is locked.
                wakes_left = 0;
                entry::requeue(queue.get_or_insert_with(|| Queue::lock(key)), waiter, owner, key);
                if wakes_in_waves {
                    waiter.node.set_invitation(Invitation::Promised);
                }
            }
            Some(_) if wakes_left > 0 => wakes_left -= usize::from(waiter.status.wake_if_marked()),
            Some(_) => {}
        }
        if ending.is_some() && audience == Audience::One {
            break;
        }
    }
    drop(queue);
    me.set_hold(key, Hold { displaced: after_removal(waiting.front(), owner).to_bits(), ..hold });
    let lock = Lock::new(key, label);
    events::emit(match audience {
        Audience::One => Event::Notify { lock },
        Audience::All => Event::NotifyAll { lock },
    });
}
