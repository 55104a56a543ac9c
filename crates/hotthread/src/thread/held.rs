//! The monitors that a thread holds, by address.
//!
//! Each address has one home [`Slot`], so the fast paths search nothing, and another thread can
//! tell from one load whether a biased monitor is held. A monitor whose home is taken goes to a
//! hash table, the spill, and is never biased while it is there.
//!
//! H1. Only the thread itself adds, changes or removes an entry, except that a collector may
//!     move entries while the thread is safe, or after it has detached.
//! H2. Addresses are compared, never followed: the monitor of a forgotten guard may be gone.
//! H3. An empty slot has a depth of zero.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Current;
use super::queue::Key;
use super::registry::{self, Registry};
use super::spill::{Editor, Spill};
use crate::sys::shim::{AtomicU32, AtomicUsize, scaled};

const SLOT_BITS: u32 = scaled(6, 1);

/// An empty slot, which another thread has marked to see whether the slot is in use.
const TRIPWIRE: usize = 1;

/// What a thread knows about a monitor that it holds.
#[derive(Clone, Copy)]
pub(crate) struct Hold {
    /// The lock word to store on leaving.
    pub(crate) displaced: u32,
    /// How often it was entered, less one.
    pub(crate) depth: u32,
}

pub(crate) struct Entry {
    address: AtomicUsize,
    pub(crate) displaced: AtomicU32,
    pub(crate) depth: AtomicU32,
}

impl Entry {
    pub(super) fn new() -> Self {
        Self {
            address: AtomicUsize::new(0),
            displaced: AtomicU32::new(0),
            depth: AtomicU32::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        // Acquire: a collector may have emptied it while the thread ran native code (H3).
        self.address.load(Acquire) <= TRIPWIRE
    }

    /// For the thread itself.
    #[inline(always)]
    pub(crate) fn is_for(&self, monitor: Key) -> bool {
        self.address.load(Relaxed) == monitor.to_bits()
    }

    /// For another thread. If not, all that the owner did while it held the monitor is visible.
    pub(crate) fn is_seen_to_be_for(&self, monitor: Key) -> bool {
        self.address.load(Acquire) == monitor.to_bits()
    }

    #[inline(always)]
    pub(crate) fn fill(&self, monitor: Key) {
        // Release: a revoker may see this in place of the `clear` before it.
        self.address.store(monitor.to_bits(), Release);
    }

    #[inline(always)]
    pub(crate) fn clear(&self) {
        // Release: pairs with `is_seen_to_be_for`. This is how a biased monitor is unlocked.
        self.address.store(0, Release);
    }

    /// For another thread. Marks the slot if it is empty, until its thread next uses it.
    pub(crate) fn lay_tripwire(&self) {
        let _ = self.address.compare_exchange(0, TRIPWIRE, Relaxed, Relaxed);
    }

    pub(crate) fn has_tripwire(&self) -> bool {
        self.address.load(Relaxed) == TRIPWIRE
    }

    #[inline]
    pub(super) fn key(&self) -> Option<Key> {
        Some(self.address.load(Relaxed)).filter(|&bits| bits > TRIPWIRE).map(Key::from_bits)
    }

    #[inline]
    pub(crate) fn hold(&self) -> Hold {
        Hold { displaced: self.displaced.load(Relaxed), depth: self.depth.load(Relaxed) }
    }

    #[inline]
    fn remove(&self, monitor: Key) -> bool {
        let is_here = self.is_for(monitor);
        if is_here {
            self.depth.store(0, Relaxed);
            self.clear();
        }
        is_here
    }

    #[inline]
    pub(super) fn set(&self, monitor: Key, hold: Hold) {
        self.displaced.store(hold.displaced, Relaxed);
        self.depth.store(hold.depth, Relaxed);
        self.fill(monitor);
    }
}

#[repr(align(32))]
pub(crate) struct Slot {
    pub(crate) entry: Entry,
    /// The reasons for a slow exit from any monitor whose home this is: the number of threads that
    /// sleep until such an exit, plus [`Slot::NEEDS_FENCE`].
    pub(crate) alerts: AtomicU32,
    detour: AtomicU32,
}

/// Why a thread's entries to a monitor leave the fast path. Only speed depends on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detour {
    None,
    /// For this many more entries, another core has probably had the monitor last.
    Shared(u16),
    /// Others are queued, and the thread reads the clock after this many more entries.
    Turn(u16),
}

impl Slot {
    /// Exits need a real fence. Set until the thread has seen that the heavy fence is enabled.
    pub(crate) const NEEDS_FENCE: u32 = 1 << 31;
    const TURN: u32 = 1 << u16::BITS;

    #[inline(always)]
    pub(crate) fn has_detour(&self) -> bool {
        self.detour.load(Relaxed) != 0
    }

    /// Takes one entry off a [`Detour::Turn`]. Returns whether there was one to take.
    #[inline(always)]
    pub(crate) fn count_down_turn(&self) -> bool {
        let bits = self.detour.load(Relaxed);
        if bits > Self::TURN {
            self.detour.store(bits - 1, Relaxed);
        }
        bits > Self::TURN
    }

    #[inline(always)]
    pub(crate) fn detour(&self) -> Detour {
        match self.detour.load(Relaxed) {
            0 => Detour::None,
            bits @ ..Self::TURN => Detour::Shared(bits as u16),
            bits => Detour::Turn(bits as u16),
        }
    }

    #[inline(always)]
    pub(crate) fn set_detour(&self, detour: Detour) {
        let bits = match detour {
            Detour::None => 0,
            Detour::Shared(entries) => entries.into(),
            Detour::Turn(entries) => Self::TURN | u32::from(entries),
        };
        self.detour.store(bits, Relaxed);
    }
}

/// Aligned, so that those who wake the thread don't disturb its locking.
#[repr(C, align(64))]
pub(crate) struct Held {
    slots: [Slot; 1 << SLOT_BITS],
    spill: Spill,
    /// A collector may come though the thread isn't safe. Set under the registry lock, by the
    /// thread or once it is dead.
    stays_movable: AtomicBool,
}

impl Held {
    pub(super) fn new() -> Self {
        let slot = |_| Slot {
            entry: Entry::new(),
            alerts: AtomicU32::new(Slot::NEEDS_FENCE),
            detour: AtomicU32::new(0),
        };
        Self { slots: std::array::from_fn(slot), spill: Spill::new(), stays_movable: false.into() }
    }

    #[inline(always)]
    pub(crate) fn home(&self, monitor: Key) -> &Slot {
        &self.slots[monitor.hash(SLOT_BITS)]
    }

    /// The listed monitors. It is exact only if the thread is the caller, blocked or dead.
    pub(crate) fn list<'a>(&'a self, registry: &'a Registry) -> impl Iterator<Item = (Key, Hold)> {
        let spill = if self.spill.is_empty() { &[] } else { self.spill.entries(registry) };
        let entries = self.slots.iter().map(|slot| &slot.entry).chain(spill);
        entries.filter_map(|entry| Some((entry.key()?, entry.hold())))
    }

    pub(crate) fn has_any(&self, registry: &Registry) -> bool {
        self.list(registry).next().is_some()
    }

    /// From now on a collector may [`rekey`](Self::rekey) this at any time.
    pub(crate) fn stay_movable(&self) {
        self.stays_movable.store(true, Relaxed);
    }

    /// Takes out the entries of `old` and adds those of `new`. They go to the spill, as a thread in
    /// native code may be filling any empty slot.
    ///
    /// # Safety
    /// The thread is the caller, is safe throughout, or stays movable. It doesn't use these
    /// monitors meanwhile.
    pub(crate) unsafe fn rekey(&self, old: &[Key], new: &[(Key, Hold)], registry: &mut Registry) {
        // SAFETY: such a thread edits its spill only under the lock that we hold.
        let mut spill = unsafe { self.spill.edit(Some(registry)) };
        for &old in old {
            if !self.home(old).entry.remove(old) {
                spill.remove(old);
            }
        }
        for &(new, hold) in new {
            // Left by a forgotten guard, it would hide the real entry.
            self.home(new).entry.remove(new);
            spill.set(new, hold);
        }
    }

    /// After a fork, nobody waits for this thread.
    pub(super) fn forget_watchers(&self) {
        for slot in &self.slots {
            slot.alerts.fetch_and(Slot::NEEDS_FENCE, Relaxed);
        }
    }
}

/// The calling thread's own list (H1).
impl Current {
    #[inline]
    pub(crate) fn spilled_hold(self, monitor: Key) -> Option<Hold> {
        if self.record().held.spill.is_empty() { None } else { self.search_spill(monitor) }
    }

    #[inline(never)]
    fn search_spill(self, monitor: Key) -> Option<Hold> {
        self.edit_spill(|spill| spill.get(monitor).map(Entry::hold))
    }

    /// Unlists a monitor that is in the spill and was entered once, and gives its displaced word.
    #[inline(always)]
    pub(crate) fn unspill(self, monitor: Key) -> Option<u32> {
        self.edit_spill(
            #[inline(always)]
            |spill| spill.remove_if(monitor, |hold| hold.depth == 0),
        )
        .map(|hold| hold.displaced)
    }

    /// Lists a monitor whose home is taken by another.
    #[inline(always)]
    pub(crate) fn spill(self, monitor: Key, hold: Hold) {
        self.edit_spill(
            #[inline(always)]
            |spill| spill.set(monitor, hold),
        );
    }

    /// Lists a monitor, or changes its entry.
    #[inline]
    pub(crate) fn set_hold(self, monitor: Key, hold: Hold) {
        let home = &self.record().held.home(monitor).entry;
        if home.is_for(monitor) || home.is_empty() && self.spilled_hold(monitor).is_none() {
            return home.set(monitor, hold);
        }
        self.spill(monitor, hold);
    }

    #[inline]
    pub(crate) fn remove_hold(self, monitor: Key) {
        if !self.record().held.home(monitor).entry.remove(monitor) {
            self.edit_spill(|spill| spill.remove(monitor));
        }
    }

    /// Gives back what deep nesting took, as the thread ends.
    pub(super) fn trim_spill(self) {
        self.edit_spill(|spill| spill.trim());
    }

    #[inline(always)]
    fn edit_spill<R>(self, edit: impl FnOnce(&mut Editor<'_>) -> R) -> R {
        let is_exposed = self.is_native() || self.record().held.stays_movable.load(Relaxed);
        let mut registry = is_exposed.then(registry::lock);
        // SAFETY: the only other editor is a collector, which comes while we are blocked or
        // exposed, and holds that lock. No caller here nests.
        edit(&mut unsafe { self.record().held.spill.edit(registry.as_mut()) })
    }
}
