//! A polite thread's turn at a monitor that others are queued for.
//!
//! The heir normally ends the turn. But the system may leave it waiting for the very core that the
//! owner is using, so the owner minds the clock too.

use std::time::Duration;

use super::compete;
use super::word::Place;
use crate::sys::Moment;
use crate::thread::Current;
use crate::thread::held::{Detour, Slot};
use crate::thread::queue::Queue;

/// How long the heir can be overtaken. Longer turns help a fight's throughput, and hurt its waits.
pub(super) const TURN: Duration = Duration::from_micros(500);
/// How much longer an heir that has a core needs, to end a turn by itself.
const GRACE: Duration = Duration::from_micros(150);
const ENTRIES_PER_LOOK: u16 = 512;

pub(super) fn begin(me: Current, place: Place<'_>, now: Moment) {
    me.local().locking.turn_ends.set(now + TURN + GRACE);
    me.record().held.home(place.key()).set_detour(Detour::Turn(ENTRIES_PER_LOOK));
}

/// Called every so many entries of a turn. Returns whether the caller should queue now.
pub(super) fn is_over(me: Current, home: &Slot, place: Place<'_>) -> bool {
    home.set_detour(Detour::Turn(ENTRIES_PER_LOOK));
    compete::count_pace(me, ENTRIES_PER_LOOK.into());
    if !me.local().locking.turn_ends.get().has_passed() {
        return false;
    }
    home.set_detour(Detour::None);
    let heir = Queue::lock(place.key()).front().filter(|heir| heir.node.due().has_passed());
    // It may be napping.
    heir.inspect(|heir| heir.status.wake()).is_some()
}
