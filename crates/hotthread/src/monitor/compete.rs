//! Spinning for a monitor that is taken.
//!
//! Moving a lock and its data to another core costs more than many short critical sections. So
//! threads that lock all the time are fastest in long turns, and such a thread is *polite*: it
//! takes a monitor only once the last owner has left it alone or has blocked. A thread with enough
//! work between its entries is *eager*, and takes the first chance. Where the line lies depends on
//! the machine, so each thread times its own cache misses. The entry queue bounds how long
//! politeness lasts.

use std::time::Duration;

use super::bias;
use super::tripwire::Tripwire;
use super::word::{Place, State, Word};
use crate::sys::shim::spin_loop;
use crate::sys::{self, Moment};
use crate::thread::Current;
use crate::thread::held::{Detour, Slot};
use crate::thread::queue::Queue;

/// How many collisions an eager thread lets pass before it judges its manners again.
const COLLISIONS_PER_JUDGEMENT: u32 = 64;
/// Tries that an eager thread makes before it reads the clock.
const QUICK_TRIES: u32 = 16;
/// After this many entries with no other owner in between, a monitor no longer counts as shared.
const SHARED_FOR: u16 = 8;
/// A thread that locks this often counts as fast on any machine.
const FAST_PACE: Duration = Duration::from_nanos(20);
/// A thread that moves among monitors, and collides less often than once in so many entries, has
/// met another by chance. It gains nothing by taking turns.
const RARE_COLLISIONS: u32 = 32;
/// A longer delay between two reads of the word is no cache miss, but a pause of the thread.
const SLOWEST_TRANSFER: Duration = Duration::from_nanos(400);
/// A monitor that isn't entered for this long has been left alone.
const ABANDONED: Duration = Duration::from_micros(2);
/// The range of how long a thread spins on a monitor that stays held.
const SHORTEST_SPIN: Duration = Duration::from_micros(1);
const LONGEST_SPIN: Duration = Duration::from_micros(32);
/// A sleep this short was mostly the wake-up of an idle core, and a longer spin might have saved it.
const NEEDLESS_SLEEP: Duration = Duration::from_micros(64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Manners {
    Eager,
    Polite,
}

/// One attempt, which revokes a bias if need be. Like the others here, it gives the displaced word
/// if it takes the monitor.
#[inline]
pub(super) fn try_take(me: Current, place: Place<'_>) -> Option<Word> {
    let mut word = place.load();
    loop {
        let displaced = match word.state() {
            State::Open => place.claim(word, me.record().index),
            State::Biased(_) | State::Revoked(_) => bias::take(me, place, word),
            // An heir that was stopped for a safepoint may have left its reservation to nobody.
            State::Reserved if Queue::lock(place.key()).front().is_none() => {
                place.claim(word, me.record().index)
            }
            State::Held(_) | State::Reserved => return None,
        };
        // Failure counts only against a word that stood still.
        if displaced.is_some() || std::mem::replace(&mut word, place.load()) == word {
            return displaced;
        }
    }
}

/// One attempt at a monitor that another core has probably had last. It guesses the word, as the
/// processor would start a load too early, and take the cache line from the owner.
#[inline]
pub(super) fn take_shared(
    me: Current,
    home: &Slot,
    place: Place<'_>,
    entries_left: u16,
) -> Option<Word> {
    let (index, guess) = (me.record().index, &me.local().locking.last_shared_word);
    let word = match place.exchange(Word::from_bits(guess.get()), Word::held(index)) {
        Ok(()) => Word::from_bits(guess.get()),
        Err(actual) if actual.is_open() && place.replace(actual, Word::held(index)) => actual,
        Err(_) => return None,
    };
    let displaced = word.displaced_by(index);
    if displaced == word {
        home.set_detour(Detour::Shared(entries_left - 1));
    } else {
        home.set_detour(Detour::Shared(SHARED_FOR));
        guess.set(word.to_bits());
    }
    Some(displaced)
}

/// Spins for a monitor that the fast path found taken. Failure gives the manners to go on with.
#[inline]
pub(super) fn on_collision(me: Current, place: Place<'_>) -> Result<Word, Manners> {
    // Only a mark came between the caller's look and its attempt.
    let word = place.load();
    if word.is_open()
        && word.last_owner() == Some(me.record().index)
        && let Some(displaced) = place.claim(word, me.record().index)
    {
        return Ok(displaced);
    }
    let had_turn = matches!(me.record().held.home(place.key()).detour(), Detour::Turn(_));
    let manners = judge_manners(me, place);
    if manners == Manners::Eager {
        return look(me, place).ok_or(manners);
    }
    // The heir that ended our turn may have lost its core to us, and only seem to have left.
    if had_turn {
        return Err(manners);
    }
    let tripwire = Tripwire::lay(place);
    tripwire.stand_back(ABANDONED);
    tripwire.is_left_alone(place).then(|| try_take(me, place)).flatten().ok_or(manners)
}

/// The same for a monitor that is being shared, for as long as the last judgement stands.
#[inline]
pub(super) fn on_shared_collision(me: Current, place: Place<'_>) -> Option<Word> {
    let left = &me.local().locking.eager_collisions;
    left.set(left.get().checked_sub(1)?);
    (0..QUICK_TRIES).find_map(|_| {
        spin_loop();
        let word = Some(place.load()).filter(|word| word.is_open())?;
        place.claim(word, me.record().index)
    })
}

/// A thread is polite if it does less between two entries than it takes to move a cache line,
/// unless it has met another by chance.
fn judge_manners(me: Current, place: Place<'_>) -> Manners {
    if !sys::is_multiprocessor() {
        return Manners::Eager;
    }
    let history = &me.local().locking;
    let home = me.record().held.home(place.key());
    let now = Moment::now();
    let (then, entries_then) = history.pace_mark.replace((now, history.entries()));
    let entries = history.entries().wrapping_sub(entries_then).saturating_add(1);
    // Sharing makes each entry take about twice as long.
    let slowdown = if matches!(home.detour(), Detour::Shared(_)) { 2 } else { 1 };
    let is_fast =
        now.since(then) < (history.transfer_time.get() / 2 + FAST_PACE) * slowdown * entries;
    let is_elsewhere = history.last_collision.replace(place.key()) != place.key();
    if is_elsewhere && entries > RARE_COLLISIONS {
        return Manners::Eager;
    }
    if is_fast {
        home.set_detour(Detour::None);
        return Manners::Polite;
    }
    home.set_detour(Detour::Shared(SHARED_FOR));
    history.eager_collisions.set(COLLISIONS_PER_JUDGEMENT);
    Manners::Eager
}

/// Adds entries that may have been biased, and so weren't counted, to the caller's pace.
pub(super) fn count_pace(me: Current, entries: u32) {
    me.local().locking.pace_mark.update(|(then, before)| (then, before.wrapping_sub(entries)));
}

/// Keeps the time that the caller spent in a queue out of its next judgement.
pub(super) fn restart_pace(me: Current, now: Moment) {
    let history = &me.local().locking;
    history.pace_mark.set((now, history.entries()));
}

/// Watches the word for a moment, and takes the first chance.
pub(super) fn look(me: Current, place: Place<'_>) -> Option<Word> {
    if !sys::is_multiprocessor() {
        return try_take(me, place);
    }
    let history = &me.local().locking;
    let (mut before, mut last) = (Moment::now(), None);
    let give_up = before + history.spin_time.get().max(SHORTEST_SPIN);
    loop {
        let (word, now) = (place.load(), Moment::now());
        if last.replace(word).is_some_and(|last| last != word) {
            let sample = now.since(before).min(SLOWEST_TRANSFER);
            history.transfer_time.update(|time| (time * 7 + sample) / 8);
        }
        let displaced = match word.state() {
            State::Open => place.claim(word, me.record().index),
            State::Biased(_) | State::Revoked(_) => bias::take(me, place, word),
            State::Held(_) => None,
            State::Reserved => return None,
        };
        if displaced.is_some() || now > give_up && !word.is_open() {
            return displaced;
        }
        before = now;
    }
}

/// Spins for the monitor after a wait. A notifier often has a batch of work to do with it, and
/// then waits itself. Each look would slow that down, so the caller learns how long to hold off.
#[inline]
pub(super) fn after_notify(me: Current, place: Place<'_>) -> Option<Word> {
    /// The delay is counted in parts of a spin, so that it can shrink slowly.
    const PARTS: u32 = 8;
    const LONGEST_DELAY: u32 = 100 * PARTS;
    const LOOKS: u32 = 4;

    let learnt = &me.local().locking.reentry_delay;
    let delay = learnt.get();
    for look in (0..LOOKS).take_while(|_| sys::is_multiprocessor()) {
        (0..if look == 0 { delay / PARTS } else { 2 << look }).for_each(|_| spin_loop());
        sys::prefetch_for_write(place.as_ptr());
        let word = place.load();
        if word.is_open()
            && word.is_vacated()
            && let Some(displaced) = place.claim(word, me.record().index)
        {
            let was_late = look == 0;
            let next =
                if was_late { delay.saturating_sub(1 + delay / 32) } else { delay + 4 * PARTS };
            learnt.set(next.min(LONGEST_DELAY));
            return Some(displaced);
        }
    }
    learnt.set(delay / 2);
    try_take(me, place).or_else(|| look(me, place))
}

/// Adapts the caller's spin to a monitor that stayed taken for `extra` after it gave up.
pub(super) fn learn(me: Current, extra: Duration) {
    me.local().locking.spin_time.update(|time| {
        let time = if extra < NEEDLESS_SLEEP { time.max(SHORTEST_SPIN) * 2 } else { time / 2 };
        time.min(LONGEST_SPIN)
    });
}
