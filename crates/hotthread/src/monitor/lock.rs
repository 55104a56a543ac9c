//! Entering and leaving: the fast paths, and the cases that need no other thread.

use std::sync::atomic::Ordering::Relaxed;

use super::word::{Place, State, Word};
use super::{bias, entry};
use crate::sys::fence;
use crate::thread::Current;
use crate::thread::door::{GaveUp, Patience};
use crate::thread::held::{Hold, Slot};
use crate::thread::reason::Label;

/// Whether the owner may enter again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nesting {
    Allowed,
    Refused,
}

/// The type through which a monitor is used.
#[derive(Clone, Copy)]
pub(crate) struct Face {
    pub(super) nesting: Nesting,
    pub(super) label: Label,
}

impl Face {
    #[inline(always)]
    pub(crate) const fn of<T: ?Sized>(nesting: Nesting) -> Self {
        Self { nesting, label: std::any::type_name::<T> }
    }
}

/// Why an entry failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    AlreadyOwner,
    GaveUp(GaveUp),
}

/// The calling thread, and the home in its list of one monitor.
#[derive(Clone, Copy)]
pub(super) struct Locker {
    pub(super) me: Current,
    home: &'static Slot,
}

impl Locker {
    #[inline(always)]
    pub(super) fn of(place: Place<'_>) -> Self {
        let me = Current::get();
        Self { me, home: me.record().held.home(place.key()) }
    }

    #[inline(always)]
    pub(super) fn enter(
        self,
        place: Place<'_>,
        face: Face,
        patience: impl FnOnce() -> Patience,
    ) -> Result<(), Refusal> {
        if self.enter_fast(place, face.nesting) {
            return Ok(());
        }
        enter_slow(place, face, patience())
    }

    #[inline(always)]
    fn enter_fast(self, place: Place<'_>, nesting: Nesting) -> bool {
        let (entry, index) = (&self.home.entry, self.me.record().index);
        let word = place.load();
        if !entry.is_empty() {
            let is_mine = word == Word::biased(index) || word == Word::held(index);
            if nesting == Nesting::Allowed
                && is_mine
                && entry.is_for(place.key())
                && let Some(depth) = entry.depth.load(Relaxed).checked_add(1)
            {
                entry.depth.store(depth, Relaxed);
                return true;
            }
            return false;
        }
        if word == Word::biased(index) {
            // owner:    list the monitor;  light fence;  read the word
            // revoker:  mark the word;     heavy fence;  read the list
            entry.fill(place.key());
            fence::light();
            if place.load() == word {
                return true;
            }
            back_out(place);
        } else if word.is_open()
            && let Some(displaced) = place.claim(word, index)
        {
            entry.displaced.store(displaced.to_bits(), Relaxed);
            entry.fill(place.key());
            bias::count_entry(self.me, place);
            return true;
        }
        false
    }

    /// Leaves one level. Returns whether the caller held the monitor.
    #[inline(always)]
    pub(super) fn exit(self, place: Place<'_>, nesting: Nesting) -> bool {
        let (entry, index) = (&self.home.entry, self.me.record().index);
        let word = place.load();
        if entry.is_for(place.key()) {
            let depth = if nesting == Nesting::Allowed { entry.depth.load(Relaxed) } else { 0 };
            if depth > 0 {
                if word == Word::biased(index) || word == Word::held(index) {
                    entry.depth.store(depth - 1, Relaxed);
                    return true;
                }
            } else if word == Word::biased(index) {
                entry.clear();
                entry::after_light_exit(self.home, place.key());
                return true;
            } else if word == Word::held(index) && self.home.alerts.load(Relaxed) == 0 {
                let displaced = Word::from_bits(entry.displaced.load(Relaxed));
                entry.clear();
                place.store(displaced);
                entry::after_light_exit(self.home, place.key());
                return true;
            }
        }
        exit_slow(place)
    }

    /// The caller's entry for the monitor, if it holds it (M1), and the word.
    #[inline]
    pub(super) fn hold(self, place: Place<'_>) -> Option<(Hold, Word)> {
        let (word, index) = (place.load(), self.me.record().index);
        let at_home = || self.home.entry.is_for(place.key()).then(|| self.home.entry.hold());
        let hold = if word == Word::held(index) {
            at_home().or_else(|| self.me.spilled_hold(place.key()))
        } else if word == Word::biased(index) || word == Word::revoked(index) {
            // A biased entry doesn't write what it displaces.
            at_home().map(|hold| Hold { displaced: Word::free(index).to_bits(), ..hold })
        } else {
            None
        };
        Some((hold?, word))
    }

    /// Leaves all levels of a monitor that the caller holds with the word `seen`.
    #[inline]
    pub(super) fn release(self, place: Place<'_>, mut seen: Word, displaced: Word) {
        // Give up any bias. A revoker may mark the word meanwhile, but can't take it while listed.
        let held = Word::held(self.me.record().index);
        while seen != held && !place.replace(seen, held) {
            seen = place.load();
        }
        self.me.remove_hold(place.key());
        entry::release(self.me, self.home, place, displaced);
    }
}

/// Undoes a biased entry that met a revocation. The revoker may have seen it, and gone to sleep.
#[cold]
#[inline(never)]
fn back_out(place: Place<'_>) {
    let home = Locker::of(place).home;
    home.entry.clear();
    entry::after_light_exit(home, place.key());
}

#[cold]
#[inline(never)]
fn enter_slow(place: Place<'_>, face: Face, patience: Patience) -> Result<(), Refusal> {
    let locker = Locker::of(place);
    let hold = match locker.hold(place) {
        Some(_) if face.nesting == Nesting::Refused => return Err(Refusal::AlreadyOwner),
        Some((hold, _)) => {
            let depth = hold.depth.checked_add(1).expect("a monitor nests at most 2^32 deep");
            Hold { depth, ..hold }
        }
        None => {
            let displaced =
                entry::acquire(locker.me, place, face.label, patience).map_err(Refusal::GaveUp)?;
            Hold { displaced: displaced.to_bits(), depth: 0 }
        }
    };
    locker.me.set_hold(place.key(), hold);
    Ok(())
}

#[cold]
#[inline(never)]
fn exit_slow(place: Place<'_>) -> bool {
    let locker = Locker::of(place);
    let Some((hold, word)) = locker.hold(place) else { return false };
    match hold.depth.checked_sub(1) {
        Some(depth) => locker.me.set_hold(place.key(), Hold { depth, ..hold }),
        None => locker.release(place, word, Word::from_bits(hold.displaced)),
    }
    true
}

/// Whether any thread holds the monitor just now.
pub(super) fn is_locked(place: Place<'_>) -> bool {
    match place.load().state() {
        State::Open => false,
        State::Reserved | State::Held(_) => true,
        State::Biased(owner) | State::Revoked(owner) => bias::is_listed_by(owner, place),
    }
}
