//! Entering and leaving: the fast paths, and the cases that need no other thread.

use std::hint::cold_path;
use std::sync::atomic::Ordering::Relaxed;

use super::compete::Manners;
use super::word::{Place, State, Word};
use super::{bias, compete, entry, turn};
use crate::sys::{self, Moment, fence};
use crate::thread::Current;
use crate::thread::door::{GaveUp, Patience};
use crate::thread::held::{Detour, Hold, Slot};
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
pub(crate) enum Refusal {
    AlreadyOwner,
    GaveUp(GaveUp),
}

/// How a monitor was entered: its home and a tag in one word, so that a guard fits in two registers.
#[derive(Clone, Copy)]
pub(crate) struct Entered(*const Slot);

impl Entered {
    /// In some way that the exit has to look into.
    pub(super) const OTHERWISE: Self = Self(std::ptr::without_provenance(Self::NO_HOME));
    /// By writing its entry at home, and nothing else: it is biased, or was held already.
    const LISTED: usize = 0;
    /// By listing it at home, and displacing a word with no waiters.
    const THIN: usize = 1;
    const NO_HOME: usize = 2;

    #[inline(always)]
    fn at(home: &'static Slot, tag: usize) -> Self {
        Self(std::ptr::from_ref(home).wrapping_byte_add(tag))
    }

    #[inline(always)]
    fn tag(self) -> usize {
        self.0.addr() & (Self::THIN | Self::NO_HOME)
    }

    /// For a monitor that doesn't nest.
    #[inline(always)]
    pub(super) fn may_have_waiters(self) -> bool {
        self.0.addr() == Self::NO_HOME
    }

    /// Leaves one level. Kept small, or a guard's destructor wouldn't be inlined.
    #[inline(always)]
    pub(super) fn undo(self, place: Place<'_>, nesting: Nesting) {
        // SAFETY: with either tag it came from a `&'static Slot`.
        let home = |tag| unsafe { &*self.0.byte_sub(tag) };
        match (nesting, self.tag()) {
            (Nesting::Refused, Self::LISTED) => exit_biased(home(Self::LISTED), place),
            (Nesting::Refused, Self::THIN) => exit_thin(home(Self::THIN), place),
            (Nesting::Allowed, tag @ (Self::LISTED | Self::THIN)) => exit_nested(home(tag), place),
            _ => {
                cold_path();
                exit_otherwise(place);
            }
        }
    }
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
        Self::by(Current::get(), place)
    }

    #[inline(always)]
    pub(super) fn by(me: Current, place: Place<'_>) -> Self {
        Self { me, home: me.record().held.home(place.key()) }
    }

    #[inline(always)]
    pub(super) fn enter(
        self,
        place: Place<'_>,
        face: Face,
        patience: impl FnOnce() -> Patience,
    ) -> Result<Entered, Refusal> {
        let otherwise = |()| Entered::OTHERWISE;
        if self.home.has_detour() {
            cold_path();
            if !self.home.count_down_turn() {
                return match self.home.detour() {
                    Detour::Shared(left) => enter_shared(place, face, patience(), left),
                    _ => mind_turn(place, face, patience()).map(otherwise),
                };
            }
        }
        match self.enter_fast(place, face.nesting) {
            Some(entered) => Ok(entered),
            None => enter_slow(place, face, patience()).map(otherwise),
        }
    }

    #[inline(always)]
    fn enter_fast(self, place: Place<'_>, nesting: Nesting) -> Option<Entered> {
        let (entry, index) = (&self.home.entry, self.me.record().index);
        let listed = Entered::at(self.home, Entered::LISTED);
        if !entry.is_empty() {
            return (nesting == Nesting::Allowed && self.nest(place)).then_some(listed);
        }
        sys::prefetch_for_write(place.as_ptr());
        let word = place.load();
        if word == Word::biased(index) {
            self.list_biased(place, word).then_some(listed)
        } else if word.is_plain() {
            Some(self.list_at_home(place, place.claim(word, index)?))
        } else {
            (word.is_open() && enter_flagged(place, word)).then_some(Entered::OTHERWISE)
        }
    }

    /// Lists a monitor whose word was `biased` to the caller, unless that has changed.
    #[inline(always)]
    fn list_biased(self, place: Place<'_>, biased: Word) -> bool {
        // owner:    list the monitor;  light fence;  read the word
        // revoker:  mark the word;     heavy fence;  read the list
        self.home.entry.fill(place.key());
        fence::light();
        let is_still_biased = place.load() == biased;
        if !is_still_biased {
            back_out(self.home, place);
        }
        is_still_biased
    }

    /// Only the cheapest case of [`enter`](Self::enter), so that it compiles to a straight line.
    #[inline(always)]
    pub(super) fn enter_if_biased(self, place: Place<'_>) -> bool {
        let biased = Word::biased(self.me.record().index);
        !self.home.has_detour()
            && self.home.entry.is_empty()
            && place.load() == biased
            && self.list_biased(place, biased)
    }

    /// The same for [`exit`](Self::exit).
    #[inline(always)]
    pub(super) fn exit_if_biased(self, place: Place<'_>) -> bool {
        let is_cheapest = self.home.entry.is_for(place.key())
            && self.home.entry.depth.load(Relaxed) == 0
            && place.load() == Word::biased(self.me.record().index);
        if is_cheapest {
            exit_biased(self.home, place);
        }
        is_cheapest
    }

    #[inline(always)]
    fn nest(self, place: Place<'_>) -> bool {
        let (entry, index) = (&self.home.entry, self.me.record().index);
        if entry.is_for(place.key())
            && [Word::biased(index), Word::held(index)].contains(&place.load())
            && let Some(depth) = entry.depth.load(Relaxed).checked_add(1)
        {
            entry.depth.store(depth, Relaxed);
            return true;
        }
        false
    }

    /// The result is good for a monitor with no waiters.
    #[inline(always)]
    fn list_at_home(self, place: Place<'_>, displaced: Word) -> Entered {
        self.home.entry.displaced.store(displaced.to_bits(), Relaxed);
        self.home.entry.fill(place.key());
        if bias::count_entry(self.me) {
            bias::sample(place);
            return Entered::OTHERWISE;
        }
        Entered::at(self.home, Entered::THIN)
    }

    /// Leaves one level. Returns whether the caller held the monitor.
    #[inline(always)]
    pub(super) fn exit(self, place: Place<'_>) -> bool {
        let (entry, index) = (&self.home.entry, self.me.record().index);
        let word = place.load();
        if entry.is_for(place.key()) {
            let depth = entry.depth.load(Relaxed);
            if depth > 0 {
                if word == Word::biased(index) || word == Word::held(index) {
                    entry.depth.store(depth - 1, Relaxed);
                    return true;
                }
            } else if word == Word::biased(index) {
                exit_biased(self.home, place);
                return true;
            } else if word == Word::held(index) {
                exit_thin(self.home, place);
                return true;
            }
        }
        exit_slow(place)
    }

    /// The caller's entry for the monitor, if it holds it (M1), and the word.
    #[inline(always)]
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
    #[inline(always)]
    pub(super) fn release(self, place: Place<'_>, mut seen: Word, displaced: Word) {
        // Give up any bias. A revoker may mark the word meanwhile, but can't take it while listed.
        let held = Word::held(self.me.record().index);
        while seen != held && !place.replace(seen, held) {
            seen = place.load();
        }
        self.me.remove_hold(place.key());
        entry::release(self.home, place, displaced);
    }
}

/// Undoes a biased entry, even if the bias has been revoked since.
#[inline(always)]
fn exit_biased(home: &Slot, place: Place<'_>) {
    home.entry.clear();
    entry::after_light_exit(home, place.key());
}

#[inline(always)]
fn exit_thin(home: &Slot, place: Place<'_>) {
    let displaced = Word::from_bits(home.entry.displaced.load(Relaxed));
    home.entry.clear();
    if home.alerts.load(Relaxed) != 0 {
        return exit_alerted(home, place, displaced);
    }
    place.store(displaced);
    entry::after_light_exit(home, place.key());
}

/// For a caller that holds the monitor. Since its entry, another level may have been left, or may
/// have waited.
#[inline(always)]
fn exit_nested(home: &Slot, place: Place<'_>) {
    if !home.entry.is_for(place.key()) {
        cold_path();
        return exit_otherwise(place);
    }
    match home.entry.depth.load(Relaxed).checked_sub(1) {
        Some(depth) => home.entry.depth.store(depth, Relaxed),
        None if place.load().is_held() => exit_thin(home, place),
        None => exit_biased(home, place),
    }
}

#[inline(never)]
fn exit_otherwise(place: Place<'_>) {
    Locker::of(place).exit(place);
}

#[cold]
#[inline(never)]
fn exit_alerted(home: &Slot, place: Place<'_>, displaced: Word) {
    entry::release(home, place, displaced);
}

/// Undoes a biased entry that met a revocation. The revoker may have seen it, and gone to sleep.
#[cold]
#[inline(never)]
fn back_out(home: &Slot, place: Place<'_>) {
    exit_biased(home, place);
}

/// Tries for a monitor whose home is empty, and whose word was `seen` open with waiters or hints.
/// Out of line, so that other entries needn't mind those flags.
#[cold]
#[inline(never)]
fn enter_flagged(place: Place<'_>, seen: Word) -> bool {
    let locker = Locker::of(place);
    let displaced = place.claim(seen, locker.me.record().index);
    displaced.map(|displaced| locker.list_at_home(place, displaced)).is_some()
}

/// Enters a monitor that threads on several cores keep passing around.
#[inline(never)]
fn enter_shared(
    place: Place<'_>,
    face: Face,
    patience: Patience,
    left: u16,
) -> Result<Entered, Refusal> {
    let locker @ Locker { me, home } = Locker::of(place);
    let may_wait = patience.deadline != Moment::PAST;
    if home.entry.is_empty()
        && let Some(displaced) = compete::take_shared(me, home, place, left)
            .or_else(|| may_wait.then(|| compete::on_shared_collision(me, place))?)
    {
        let entered = locker.list_at_home(place, displaced);
        return Ok(if displaced.is_inflated() { Entered::OTHERWISE } else { entered });
    }
    enter_slow(place, face, patience).map(|()| Entered::OTHERWISE)
}

/// Enters a monitor in the caller's turn, or queues for it if that is over.
#[cold]
#[inline(never)]
fn mind_turn(place: Place<'_>, face: Face, patience: Patience) -> Result<(), Refusal> {
    let locker @ Locker { me, home } = Locker::of(place);
    if turn::is_over(me, home, place)
        && patience.deadline != Moment::PAST
        && locker.hold(place).is_none()
    {
        bias::give_up(me, place);
        return entry::queue_for(me, place, face.label, patience, Manners::Polite)
            .map_err(Refusal::GaveUp);
    }
    locker.enter(place, face, || patience).map(drop)
}

#[cold]
#[inline(never)]
fn enter_slow(place: Place<'_>, face: Face, patience: Patience) -> Result<(), Refusal> {
    let Locker { me, home } = Locker::of(place);
    let word = place.load();
    // Deep nesting comes here for most entries.
    if word.is_open()
        && !home.entry.is_empty()
        && !home.entry.is_for(place.key())
        && let Some(displaced) = place.claim(word, me.record().index)
    {
        me.spill(place.key(), Hold { displaced: displaced.to_bits(), depth: 0 });
        return Ok(());
    }
    nest_or_acquire(place, face, patience)
}

#[inline(never)]
fn nest_or_acquire(place: Place<'_>, face: Face, patience: Patience) -> Result<(), Refusal> {
    let locker = Locker::of(place);
    match locker.hold(place) {
        Some(_) if face.nesting == Nesting::Refused => Err(Refusal::AlreadyOwner),
        Some((hold, _)) => {
            let depth = hold.depth.checked_add(1).expect("a monitor nests at most 2^32 deep");
            locker.me.set_hold(place.key(), Hold { depth, ..hold });
            Ok(())
        }
        None => entry::acquire(locker.me, place, face.label, patience).map_err(Refusal::GaveUp),
    }
}

#[cold]
#[inline(never)]
fn exit_slow(place: Place<'_>) -> bool {
    let Locker { me, home } = Locker::of(place);
    // Deep nesting comes here for most exits.
    if place.load() == Word::held(me.record().index)
        && !home.entry.is_for(place.key())
        && let Some(displaced) = me.unspill(place.key())
    {
        entry::release(home, place, Word::from_bits(displaced));
        return true;
    }
    unnest_or_release(place)
}

#[inline(never)]
fn unnest_or_release(place: Place<'_>) -> bool {
    let locker = Locker::of(place);
    let Some((hold, word)) = locker.hold(place) else { return false };
    match hold.depth.checked_sub(1) {
        Some(depth) => locker.me.set_hold(place.key(), Hold { depth, ..hold }),
        None => locker.release(place, word, Word::from_bits(hold.displaced)),
    }
    true
}

/// Whether any thread holds the monitor just now.
#[inline]
pub(super) fn is_locked(place: Place<'_>) -> bool {
    match place.load().state() {
        State::Open => false,
        State::Reserved | State::Held(_) => true,
        State::Biased(owner) | State::Revoked(owner) => bias::is_listed_by(owner, place),
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::sys::shim::AtomicU32;

    /// A guard that thought otherwise would skip its notifies.
    #[test]
    fn each_way_in_notices_waiters() {
        for detour in [Detour::None, Detour::Shared(8), Detour::Turn(8)] {
            let waited_on = Word::inflated(Current::get().record().index);
            let word = AtomicU32::new(waited_on.to_bits());
            let (place, face) = (Place::of(&word), Face::of::<()>(Nesting::Refused));
            let locker = Locker::of(place);
            // A sampled entry always assumes waiters, so there must be another.
            for _ in 0..2 {
                locker.home.set_detour(detour);
                let entered = locker.enter(place, face, || Patience::ENDLESS).unwrap();
                assert!(entered.may_have_waiters());
                entered.undo(place, face.nesting);
                assert_eq!(place.load(), waited_on);
            }
        }
    }
}
