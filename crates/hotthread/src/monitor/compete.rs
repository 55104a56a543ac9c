//! Spinning for a monitor that is taken.
//!
//! Moving a lock and its data to another core costs more than many short critical sections. So
//! two threads that both lock all the time are fastest in long turns, and such a thread is polite:
//! it takes a monitor only if its last owner doesn't come straight back. A thread that locks
//! rarely is eager, and takes the first chance. The entry queue bounds how long politeness lasts.

use std::time::Duration;

use super::bias;
use super::word::{Place, State, Word};
use crate::sys::shim::spin_loop;
use crate::sys::{self, Moment};
use crate::thread::Current;

/// A thread that enters monitors this often is polite.
const BUSY_PERIOD: Duration = Duration::from_nanos(250);
/// A monitor that stays open this long isn't being relocked in a loop.
const IDLE: Duration = Duration::from_nanos(200);
/// The range of how long a thread spins on a monitor that stays held.
const SHORTEST_SPIN: Duration = Duration::from_micros(1);
const LONGEST_SPIN: Duration = Duration::from_micros(16);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Manners {
    Eager,
    Polite,
}

/// What a spinner saw.
pub(super) enum Sighting {
    /// It has the monitor, and displaced this word.
    Won(Word),
    /// Others keep entering and leaving.
    Turnover,
    /// The monitor stayed taken.
    Taken,
}

impl Manners {
    /// Judges by how fast the caller has been locking since it last had to compete.
    pub(super) fn of(me: Current) -> Self {
        let history = &me.local().locking;
        let (then, entries_then) = history.last_collision.get();
        let entries = history.entries.get().wrapping_sub(entries_then).saturating_add(2);
        if Moment::now().since(then) < BUSY_PERIOD * entries { Self::Polite } else { Self::Eager }
    }
}

/// One attempt, which revokes a bias if need be. Gives the displaced word.
#[inline]
pub(super) fn try_take(me: Current, place: Place<'_>) -> Option<Word> {
    let mut word = place.load();
    loop {
        let displaced = match word.state() {
            State::Open => place.claim(word, me.record().index),
            State::Biased(_) | State::Revoked(_) => bias::take(me, place, word),
            State::Held(_) | State::Reserved => return None,
        };
        // Failure counts only against a word that stood still.
        if displaced.is_some() || std::mem::replace(&mut word, place.load()) == word {
            return displaced;
        }
    }
}

/// Watches the word for a moment, and takes the monitor if manners allow.
pub(super) fn look(me: Current, place: Place<'_>, manners: Manners) -> Sighting {
    if !sys::is_multiprocessor() {
        return try_take(me, place).map_or(Sighting::Taken, Sighting::Won);
    }
    let history = &me.local().locking;
    let start = Moment::now();
    let give_up = start + history.spin_time.get().max(SHORTEST_SPIN);
    let (mut now, mut open_since) = (start, None);
    loop {
        let word = place.load();
        let displaced = match word.state() {
            State::Open if manners == Manners::Eager || word.is_vacated() => {
                place.claim(word, me.record().index)
            }
            State::Open if now.since(*open_since.get_or_insert(now)) < IDLE => None,
            State::Open => place.claim(word, me.record().index),
            State::Reserved => return Sighting::Taken,
            State::Held(_) if open_since.is_some() => return Sighting::Turnover,
            State::Held(_) => None,
            State::Biased(_) | State::Revoked(_) => bias::take(me, place, word),
        };
        if let Some(displaced) = displaced {
            history.last_collision.set((now, history.entries.get()));
            return Sighting::Won(displaced);
        }
        if now > give_up && !word.is_open() {
            return Sighting::Taken;
        }
        spin_loop();
        now = Moment::now();
    }
}

/// Adapts the caller's spin to a monitor that stayed taken for `extra` after it gave up.
pub(super) fn learn(me: Current, extra: Duration) {
    me.local().locking.spin_time.update(|time| {
        let time = if extra < LONGEST_SPIN { time.max(SHORTEST_SPIN) * 2 } else { time / 2 };
        time.min(LONGEST_SPIN)
    });
}

/// Spins without touching any shared memory.
pub(super) fn stand_back(time: Duration) {
    let until = Moment::after(time);
    while !until.has_passed() {
        spin_loop();
    }
}
