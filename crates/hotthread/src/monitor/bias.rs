//! Earning and revoking a bias.
//!
//! A revocation costs as much as some thousands of biased entries save, so a thread must first
//! enter the monitor that often in a row. The word has no room for such a count. Instead a thread
//! samples one in so many of its entries, and the word counts samples. Each revocation makes the
//! thread that suffered it sample more rarely.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use super::entry;
use super::word::{Place, State, Word};
use crate::counters::Counter;
use crate::options::Options;
use crate::sys::{Moment, fence, shim};
use crate::thread::Current;
use crate::thread::held::Detour;
use crate::thread::queue::Queue;
use crate::thread::record::Index;

/// The entries that earn a bias, at each price. Lower ones help relocking, and hurt monitors that
/// are used in turns.
const PRICES: [u32; 3] = shim::scaled([1 << 12, 1 << 14, 1 << 16], [0; _]);

/// Counts a thin entry whose list entry is at home. Returns whether to [`sample`] it.
#[inline(always)]
pub(super) fn count_entry(me: Current) -> bool {
    let left = &me.local().locking.entries_to_sample;
    left.set(left.get() - 1);
    left.get() == 0
}

#[cold]
#[inline(never)]
pub(super) fn sample(place: Place<'_>) {
    let me = Current::get();
    let (history, record) = (&me.local().locking, me.record());
    if record.revocations.load(Relaxed) > 0 {
        record.revocations.store(0, Relaxed);
        // Two up, as the grant took one off.
        history.bias_price.update(|price| (price + 2).min(PRICES.len() as u32 - 1));
    }
    // Odd, so that a thread that goes round several monitors samples them all.
    let period = PRICES[history.bias_price.get() as usize] / Word::STREAK_FOR_BIAS + 1;
    history.entries_to_sample.set(period);
    history.next_sample.update(|entries| entries.wrapping_add(period));

    let entry = &record.held.home(place.key()).entry;
    let displaced = Word::from_bits(entry.displaced.load(Relaxed));
    if displaced.first_waiter().is_some() {
        return;
    }
    let longer = displaced.with_longer_streak();
    entry.displaced.store(longer.unwrap_or(Word::free(record.index)).to_bits(), Relaxed);
    if longer.is_some() || !fence::is_asymmetric() || !Options::current().biased_locking {
        return;
    }
    // A turn is long enough to pay for a bias.
    if is_in_turn(record.index, place) || Queue::lock(place.key()).front().is_none() {
        Counter::Bias.bump();
        history.bias_price.update(|price| price.saturating_sub(1));
        place.store(Word::biased(record.index));
    }
}

/// Takes a monitor whose word was just seen to be biased or revoked, unless its owner holds it.
/// Gives the displaced word. The caller must not hold the monitor.
#[cold]
pub(super) fn take(me: Current, place: Place<'_>, seen: Word) -> Option<Word> {
    let index = me.record().index;
    match seen.state() {
        State::Biased(owner) if owner == index => return place.claim(seen, index),
        State::Revoked(owner) if is_listed_by(owner, place) => return None,
        _ => {}
    }
    // The lock keeps a stalled revoker from finishing against a bias that was earned again (M6).
    let _queue = Queue::lock(place.key());
    let word = place.load();
    // Pairs with the grant: the list, and the fence's mode, are at least as new as the word.
    shim::fence(Acquire);
    let owner = match word.state() {
        State::Biased(owner) if place.replace(word, Word::revoked(owner)) => {
            Counter::Revocation.bump();
            if !is_in_turn(owner, place) {
                owner.record().revocations.fetch_add(1, Relaxed);
            }
            fence::heavy();
            owner
        }
        State::Revoked(owner) => owner,
        _ => return None,
    };
    if is_listed_by(owner, place) { None } else { place.claim(Word::revoked(owner), index) }
}

fn is_in_turn(owner: Index, place: Place<'_>) -> bool {
    matches!(owner.record().held.home(place.key()).detour(), Detour::Turn(_))
}

/// Gives up the caller's bias, if it has one, to save the next owner a revocation. The caller must
/// not hold the monitor.
pub(super) fn give_up(me: Current, place: Place<'_>) {
    let index = me.record().index;
    if let Some(displaced) = place.claim(Word::biased(index), index) {
        entry::release(me.record().held.home(place.key()), place, displaced);
    }
}

pub(super) fn is_listed_by(owner: Index, place: Place<'_>) -> bool {
    owner.record().held.home(place.key()).entry.is_seen_to_be_for(place.key())
}

/// Enables the heavy fence once a thread is so busy locking that the pause will be repaid.
#[inline]
pub(super) fn count_fenced_exit(me: Current) {
    const EXITS: u32 = 1 << 15;
    const WITHIN: Duration = Duration::from_millis(20);

    let counted = &me.local().locking.fenced_exits;
    let (since, exits) = counted.get();
    if exits < EXITS {
        return counted.set((if exits == 0 { Moment::now() } else { since }, exits + 1));
    }
    counted.set((since, 0));
    if Moment::now().since(since) < WITHIN {
        fence::enable();
    }
}
