//! Tells whether a monitor's last owner is still using it, at next to no cost to that thread. The
//! answer is only a hint, for a polite thread.

use std::time::Duration;

use super::word::{Place, State, Word};
use crate::sys::Moment;
use crate::sys::shim::spin_loop;
use crate::thread::Record;
use crate::thread::held::Entry;
use crate::thread::record::Index;
use crate::thread::status::Activity;

/// How many looks it takes for a moment at which the monitor is free.
const TRIES: u32 = 16;

pub(super) struct Tripwire {
    owner: Option<&'static Record>,
    wire: Wire,
}

enum Wire {
    /// The word, with a mark that the next entry wipes.
    InWord(Word),
    /// The owner's list entry, as a biased entry leaves the word alone.
    InList(&'static Entry),
    /// The monitor stayed held.
    Tripped,
}

impl Tripwire {
    pub(super) fn lay(place: Place<'_>) -> Self {
        let mut owner = None;
        let wire = (0..TRIES).find_map(|_| {
            let word = place.load();
            // An inflated word names its owner only while it is held.
            owner = word.last_owner().map(Index::record).or(owner);
            match word.state() {
                State::Held(_) => None,
                State::Reserved => Some(Wire::InWord(word)),
                State::Open => {
                    place.replace(word, word.marked()).then(|| Wire::InWord(word.marked()))
                }
                State::Biased(owner) | State::Revoked(owner) => {
                    let entry = &owner.record().held.home(place.key()).entry;
                    entry.lay_tripwire();
                    Some(Wire::InList(entry))
                }
            }
        });
        Self { owner, wire: wire.unwrap_or(Wire::Tripped) }
    }

    /// Spins for `time`, or until the owner blocks, and touches nothing that the owner is using.
    pub(super) fn stand_back(&self, time: Duration) {
        let until = Moment::after(time);
        while !until.has_passed() && !self.is_owner_blocked() {
            spin_loop();
        }
    }

    pub(super) fn is_left_alone(&self, place: Place<'_>) -> bool {
        let is_intact = || match self.wire {
            Wire::InWord(word) => place.load() == word,
            Wire::InList(entry) => entry.has_tripwire(),
            Wire::Tripped => false,
        };
        self.is_owner_blocked() || is_intact()
    }

    fn is_owner_blocked(&self) -> bool {
        self.owner.is_some_and(|owner| owner.status.activity() != Activity::Running)
    }
}
