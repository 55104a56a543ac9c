//! The entry queue: blocking for a monitor, and waking a successor.
//!
//! Only the first thread of the queue, the *heir*, looks at the lock word; the others sleep until
//! they are first. The word says nothing of the queue, so a thread that has the monitor to itself
//! runs on the fast path however many are queued. Before the heir sleeps, it *watches* the owner:
//!
//! ```text
//! owner:  store the word;  light fence;  read its alerts, and wake the heir if raised
//! heir:   raise an alert;  heavy fence;  read the word, and sleep if still that owner's
//! ```
//!
//! An owner that makes a new heir raises the alert for it, and needs no fence. A watch is begun
//! and ended under the queue's lock, so each alert is lowered exactly once.
//!
//! Newcomers may overtake the heir for one [`TURN`]. The first exit after that reserves the
//! monitor for it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::bias;
use super::compete::{self, Manners};
use super::stand_in::{self, STAND_IN};
use super::tripwire::Tripwire;
use super::turn::{self, TURN};
use super::word::{Place, State, Word};
use crate::counters::Counter;
use crate::sys::{Moment, fence};
use crate::thread::door::{Door, GaveUp, Patience};
use crate::thread::events::{self, Event};
use crate::thread::held::{Hold, Slot};
use crate::thread::queue::{Invitation, Key, Queue};
use crate::thread::reason::{Label, Reason};
use crate::thread::record::Index;
use crate::thread::spin::{self, Kind};
use crate::thread::status::Activity;
use crate::thread::{Current, Record};

/// A polite heir stands back for longer each time that it finds the monitor in use, and beyond the
/// longest pause it naps. Watching would only make each exit wake it.
const FIRST_PAUSE: Duration = Duration::from_micros(8);
const LONGEST_PAUSE: Duration = Duration::from_micros(16);
const NAP: Duration = Duration::from_micros(50);

/// How many threads of a `notify_all` are woken along with an heir. One after another, each would
/// wait for an idle core to wake up. More hurt where each holds the monitor for long.
const INVITED_AT_ONCE: usize = 15;
/// The same when no core is idle. More would only take the owner's core, and go back to sleep.
const INVITED_WHEN_BUSY: usize = 3;

/// Takes a monitor that the caller doesn't hold, and lists it.
#[inline]
pub(super) fn acquire(
    me: Current,
    place: Place<'_>,
    label: Label,
    patience: Patience,
) -> Result<(), GaveUp> {
    let may_wait = patience.deadline != Moment::PAST;
    // With its home taken, the fast path didn't try.
    if (!may_wait || !me.record().held.home(place.key()).entry.is_empty())
        && let Some(displaced) = compete::try_take(me, place)
    {
        list(me, place, displaced);
        return Ok(());
    }
    if !may_wait {
        return Err(GaveUp::TimedOut);
    }
    compete::on_collision(me, place)
        .map(|displaced| list(me, place, displaced))
        .or_else(|manners| queue_for(me, place, label, patience, manners))
}

/// [`acquire`] with no attempt to overtake the queue.
pub(super) fn queue_for(
    me: Current,
    place: Place<'_>,
    label: Label,
    patience: Patience,
    manners: Manners,
) -> Result<(), GaveUp> {
    let reason = Reason::on(Activity::Entering, place.key(), label);
    let door = Door::open(me, reason, patience).with_stand_in(&STAND_IN);
    let displaced = Entrant { me, place, door: &door, manners }.queue_up()?;
    list(me, place.followed(me.record()), displaced);
    door.succeed();
    Ok(())
}

#[inline]
fn list(me: Current, place: Place<'_>, displaced: Word) {
    me.set_hold(place.key(), Hold { displaced: displaced.to_bits(), depth: 0 });
}

/// A thread that is blocked on a monitor.
pub(super) struct Entrant<'a> {
    pub(super) me: Current,
    pub(super) place: Place<'a>,
    pub(super) door: &'a Door,
    pub(super) manners: Manners,
}

impl<'a> Entrant<'a> {
    /// The monitor may have moved during any wait.
    fn place(&self) -> Place<'a> {
        self.place.followed(self.me.record())
    }

    /// Joins the queue, and waits for the monitor.
    pub(super) fn queue_up(self) -> Result<Word, GaveUp> {
        join_queue(&mut Queue::lock(self.place().key()), self.me.record());
        self.wait_in_queue()
    }

    /// Waits for the monitor in the queue, and leaves the queue.
    pub(super) fn wait_in_queue(self) -> Result<Word, GaveUp> {
        let outcome = self.lead();
        self.leave(outcome)
    }

    /// Tries for the monitor out of turn, and then waits in the queue.
    pub(super) fn accept_invitation(self) -> Result<Word, GaveUp> {
        match compete::try_take(self.me, self.place())
            .or_else(|| compete::look(self.me, self.place()))
        {
            Some(displaced) => self.leave(Ok(displaced)),
            None => self.wait_in_queue(),
        }
    }

    fn await_signal(&self) -> Result<(), GaveUp> {
        self.door.wait(|| self.me.record().node.is_signalled())
    }

    /// Waits to be the heir, and acts as that (M4).
    fn lead(&self) -> Result<Word, GaveUp> {
        let me = self.me;
        let mut pause = FIRST_PAUSE;
        loop {
            // After a safepoint the thread may be at the back again.
            self.await_signal()?;
            if let Some(displaced) = self.take_if_reserved() {
                return Ok(displaced);
            }
            let is_eager = self.manners == Manners::Eager || me.record().node.due().has_passed();
            let won = if is_eager { self.take_or_sleep()? } else { self.take_if_abandoned(pause)? };
            if let Some(displaced) = won {
                return Ok(displaced);
            }
            pause = pause.saturating_mul(2);
            self.door.check()?;
        }
    }

    fn take_or_sleep(&self) -> Result<Option<Word>, GaveUp> {
        let won = compete::look(self.me, self.place());
        if won.is_none() {
            self.sleep_until_exit()?;
        }
        Ok(won)
    }

    fn take_if_abandoned(&self, pause: Duration) -> Result<Option<Word>, GaveUp> {
        let tripwire = Tripwire::lay(self.place());
        if pause <= LONGEST_PAUSE {
            tripwire.stand_back(pause);
        } else {
            self.door.nap(NAP)?;
        }
        let place = self.place();
        Ok(tripwire.is_left_alone(place).then(|| compete::try_take(self.me, place)).flatten())
    }

    fn take_if_reserved(&self) -> Option<Word> {
        let word = Some(self.place().load()).filter(|word| word.state() == State::Reserved)?;
        self.place().claim(word, self.me.record().index)
    }

    fn sleep_until_exit(&self) -> Result<(), GaveUp> {
        let (record, key) = (self.me.record(), self.place().key());
        let Some(owner) = self.owner() else { return Ok(()) };
        let start = Moment::now();
        watch(&Queue::lock(key), record, owner, key);
        fence::heavy();
        if self.owner() == Some(owner) {
            self.door.wait_as(Kind::OwnersExit, || record.node.is_signalled())?;
        } else {
            let queue = Queue::lock(key);
            unwatch(&queue, record, key);
            record.node.signal();
        }
        compete::learn(self.me, Moment::now().since(start));
        Ok(())
    }

    /// The thread whose exit we need, if there is one.
    fn owner(&self) -> Option<Index> {
        match self.place().load().state() {
            State::Held(owner) => Some(owner),
            State::Revoked(owner) if bias::is_listed_by(owner, self.place()) => Some(owner),
            _ => None,
        }
    }

    /// Leaves the queue, and passes on the duty of the heir.
    fn leave(&self, mut outcome: Result<Word, GaveUp>) -> Result<Word, GaveUp> {
        let (record, key) = (self.me.record(), self.place().key());
        let mut queue = Queue::lock(key);
        let was_heir = queue.front().is_some_and(|heir| heir.index == record.index);
        queue.remove(record);
        record.node.set_invitation(Invitation::None);
        record.node.set_stepped_down(Moment::NEVER);
        if !was_heir {
            return outcome;
        }
        unwatch(&queue, record, key);
        // A reservation is made under this lock, and nobody else may take it.
        outcome = outcome.or_else(|gave_up| self.take_if_reserved().ok_or(gave_up));
        let now = Moment::now();
        compete::restart_pace(self.me, now);
        if outcome.is_ok() && self.manners == Manners::Polite {
            turn::begin(self.me, self.place(), now);
        }
        if let Some(heir) = queue.front() {
            begin_wait_for_turn(heir, now);
            match outcome {
                Ok(_) if self.manners == Manners::Eager => watch(&queue, heir, record.index, key),
                // A polite thread's turn would look abandoned while its exit woke the heir.
                _ => rouse(queue, heir, key),
            }
        }
        outcome
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    First,
    Behind,
}

pub(super) fn join_queue(queue: &mut Queue, me: &'static Record) {
    if enqueue(queue, me) == Position::First {
        me.node.signal();
    }
}

pub(super) fn begin_wait_for_turn(heir: &Record, now: Moment) {
    heir.node.set_due((now + TURN).min(heir.node.stepped_down() + stand_in::OWED_AFTER));
}

/// The threads of a queue that is being moved, and what the first of them was waiting for.
pub(super) struct MovingQueue {
    threads: Vec<&'static Record>,
    watching: Option<Index>,
}

pub(super) fn take_queue(mut queue: Queue, key: Key) -> MovingQueue {
    let watching = queue.front().and_then(|heir| heir.node.watching.get());
    if let Some(heir) = queue.front() {
        Counter::QueueMove.bump();
        unwatch(&queue, heir, key);
    }
    MovingQueue { threads: std::iter::from_fn(|| queue.pop_front()).collect(), watching }
}

pub(super) fn restore_queue(mut queue: Queue, key: Key, moving: MovingQueue) {
    moving.threads.iter().for_each(|thread| queue.push_back(thread));
    match (moving.threads.first(), moving.watching) {
        (Some(heir), Some(owner)) => watch(&queue, heir, owner, key),
        (Some(heir), None) => rouse(queue, heir, key),
        (None, _) => {}
    }
}

fn enqueue(queue: &mut Queue, thread: &'static Record) -> Position {
    Counter::Queued.bump();
    let position = if queue.front().is_none() { Position::First } else { Position::Behind };
    if position == Position::First {
        begin_wait_for_turn(thread, Moment::now());
    }
    queue.push_back(thread);
    position
}

/// Queues a sleeping thread, on behalf of the monitor's owner.
pub(super) fn requeue(queue: &mut Queue, thread: &'static Record, owner: Index, key: Key) {
    if enqueue(queue, thread) == Position::First {
        watch(queue, thread, owner, key);
    }
}

pub(crate) fn watch(_: &Queue, heir: &Record, owner: Index, key: Key) {
    heir.node.clear_signal();
    heir.node.watching.set(Some(owner));
    owner.record().held.home(key).alerts.fetch_add(1, Relaxed);
}

pub(crate) fn unwatch(_: &Queue, heir: &Record, key: Key) {
    if let Some(owner) = heir.node.watching.get() {
        heir.node.watching.set(None);
        owner.record().held.home(key).alerts.fetch_sub(1, Relaxed);
    }
}

pub(super) fn rouse(queue: Queue, heir: &Record, key: Key) {
    unwatch(&queue, heir, key);
    heir.node.signal();
    let mut invited = [None; INVITED_AT_ONCE];
    let places = if spin::are_cores_busy() { INVITED_WHEN_BUSY } else { INVITED_AT_ONCE };
    let promised = queue
        .followers()
        .take(2 * INVITED_AT_ONCE)
        .filter(|thread| thread.node.has_invitation(Invitation::Promised));
    for (place, thread) in invited[..places].iter_mut().zip(promised) {
        thread.node.set_invitation(Invitation::Sent);
        *place = Some(thread);
    }
    drop(queue);
    heir.status.wake();
    invited.into_iter().flatten().for_each(|thread| thread.status.wake());
}

fn rouse_on_exit(queue: Queue, heir: &Record, key: Key) {
    let lock = heir.notice.lock();
    rouse(queue, heir, key);
    lock.inspect(|&lock| events::emit(Event::ContendedExit { lock }));
}

/// The owner of a monitor, if its heir sleeps until that thread leaves. The heir had this from the
/// word, so it tells an owner from a forgotten guard's entry (M1), and touches no word to do so.
pub(crate) fn watched_owner(key: Key) -> Option<Index> {
    let queue = Queue::lock(key);
    // An heir that is awake may not have checked its watch yet.
    queue.front().filter(|heir| heir.status.read().is_asleep())?.node.watching.get()
}

fn heir_watching(queue: &Queue, me: Current) -> Option<&'static Record> {
    queue.front().filter(|heir| heir.node.watching.get() == Some(me.record().index))
}

/// Unlocks a word that the caller holds, and has already taken off its list.
#[inline]
pub(super) fn release(home: &Slot, place: Place<'_>, displaced: Word) {
    match home.alerts.load(Relaxed) {
        0 => {
            place.store(displaced);
            after_light_exit(home, place.key());
        }
        Slot::NEEDS_FENCE => {
            place.store(displaced);
            after_fenced_exit(home, place.key());
        }
        _ => release_watched(Current::get(), place, displaced),
    }
}

#[cold]
#[inline(never)]
fn release_watched(me: Current, place: Place<'_>, displaced: Word) {
    // The lock does the work of the fences: an heir that watches later will see the word.
    let queue = Queue::lock(place.key());
    let Some(heir) = heir_watching(&queue, me) else { return place.store(displaced) };
    if heir.node.due().has_passed() {
        Counter::Handoff.bump();
        place.store(displaced.reserved());
    } else {
        place.store(displaced);
    }
    rouse_on_exit(queue, heir, place.key());
}

/// The owner's side of the handshake, after it has let go. Only the address is left to it (M3).
#[inline(always)]
pub(crate) fn after_light_exit(home: &Slot, key: Key) {
    fence::light();
    if home.alerts.load(Relaxed) != 0 {
        answer_alerts(home, key);
    }
}

#[cold]
#[inline(never)]
fn answer_alerts(home: &Slot, key: Key) {
    match home.alerts.load(Relaxed) & Slot::NEEDS_FENCE {
        0 => rouse_watcher(key),
        _ => after_fenced_exit(home, key),
    }
}

/// The owner's side of the handshake while fences are real.
#[inline(always)]
fn after_fenced_exit(home: &Slot, key: Key) {
    let is_last = fence::is_asymmetric();
    fence::full();
    if is_last {
        home.alerts.fetch_and(!Slot::NEEDS_FENCE, Relaxed);
    }
    if home.alerts.load(Relaxed) & !Slot::NEEDS_FENCE != 0 {
        rouse_watcher(key);
    }
    if fence::is_untried() {
        bias::count_fenced_exit(Current::get());
    }
}

#[cold]
#[inline(never)]
fn rouse_watcher(key: Key) {
    let queue = Queue::lock(key);
    if let Some(heir) = heir_watching(&queue, Current::get()) {
        rouse_on_exit(queue, heir, key);
    }
}
