//! The monitors that a thread holds, by address.
//!
//! Each address has one home [`Slot`], so the fast paths search nothing, and another thread can
//! tell from one load whether a biased monitor is held. A monitor whose home is taken goes to a
//! hash table, the spill, and is never biased while it is there.
//!
//! H1. Only the thread itself adds, changes or removes an entry.
//! H2. Addresses are compared, never followed: the monitor of a forgotten guard may be gone.
//! H3. An empty slot has a depth of zero.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Current;
use super::queue::Key;
use super::registry::{self, Registry};
use crate::sys::shim::{AtomicU32, AtomicUsize, scaled};

const SLOT_BITS: u32 = scaled(6, 1);
/// Room for 16 monitors away from home, before anything is allocated.
const FIRST_SPILL: usize = scaled(32, 2);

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
    fn new() -> Self {
        Self {
            address: AtomicUsize::new(0),
            displaced: AtomicU32::new(0),
            depth: AtomicU32::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.address.load(Relaxed) == 0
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

    #[inline]
    fn key(&self) -> Option<Key> {
        Some(self.address.load(Relaxed)).filter(|&bits| bits != 0).map(Key::from_bits)
    }

    #[inline]
    pub(crate) fn hold(&self) -> Hold {
        Hold { displaced: self.displaced.load(Relaxed), depth: self.depth.load(Relaxed) }
    }

    #[inline]
    fn set(&self, monitor: Key, hold: Hold) {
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
    /// For how many more entries the thread expects another core to have had the monitor last.
    pub(crate) shared_for: AtomicU32,
}

impl Slot {
    /// Exits need a real fence. Set until the thread has seen that the heavy fence is enabled.
    pub(crate) const NEEDS_FENCE: u32 = 1 << 31;
}

/// Aligned, so that those who wake the thread don't disturb its locking.
#[repr(align(64))]
pub(crate) struct Held {
    slots: [Slot; 1 << SLOT_BITS],
    /// Open addressing, at most half full. Replaced only by the thread, under the registry lock.
    spill: UnsafeCell<Box<[Entry]>>,
    spilled: AtomicUsize,
}

// SAFETY: the cell is read by its own thread or under the registry lock, and is written by its own
// thread under that lock.
unsafe impl Sync for Held {}

impl Held {
    pub(super) fn new() -> Self {
        let slot = |_| Slot {
            entry: Entry::new(),
            alerts: AtomicU32::new(Slot::NEEDS_FENCE),
            shared_for: AtomicU32::new(0),
        };
        Self {
            slots: std::array::from_fn(slot),
            spill: UnsafeCell::new(empty_table(FIRST_SPILL)),
            spilled: AtomicUsize::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn home(&self, monitor: Key) -> &Slot {
        &self.slots[monitor.hash(SLOT_BITS)]
    }

    /// The listed monitors. It is exact only if the thread is the caller, blocked or dead.
    pub(crate) fn list<'a>(&'a self, _: &'a Registry) -> impl Iterator<Item = (Key, Hold)> {
        // SAFETY: the table isn't replaced while the registry lock is borrowed.
        let spill = unsafe { &*self.spill.get() };
        let spill = if self.spilled.load(Relaxed) == 0 { &[] } else { &spill[..] };
        let entries = self.slots.iter().map(|slot| &slot.entry).chain(spill);
        entries.filter_map(|entry| Some((entry.key()?, entry.hold())))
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
        self.with_spill(|table| probe(table, monitor).ok().map(|at| table[at].hold()))
    }

    /// Lists a monitor, or changes its entry.
    #[inline]
    pub(crate) fn set_hold(self, monitor: Key, hold: Hold) {
        let held = &self.record().held;
        let home = &held.home(monitor).entry;
        if home.is_for(monitor) {
            return home.set(monitor, hold);
        }
        let capacity = self.with_spill(|table| {
            match probe(table, monitor) {
                Ok(at) => table[at].set(monitor, hold),
                Err(_) if home.is_empty() => home.set(monitor, hold),
                Err(at) => {
                    table[at].set(monitor, hold);
                    held.spilled.store(held.spilled.load(Relaxed) + 1, Relaxed);
                }
            }
            table.len()
        });
        if held.spilled.load(Relaxed) > capacity / 2 {
            self.resize_spill(capacity * 2);
        }
    }

    #[inline]
    pub(crate) fn remove_hold(self, monitor: Key) {
        let held = &self.record().held;
        let home = &held.home(monitor).entry;
        if home.is_for(monitor) {
            home.depth.store(0, Relaxed);
            return home.clear();
        }
        self.with_spill(|table| {
            if let Ok(at) = probe(table, monitor) {
                close_gap(table, at);
                held.spilled.store(held.spilled.load(Relaxed) - 1, Relaxed);
            }
        });
    }

    /// Gives back what deep nesting took, as the thread ends.
    pub(super) fn trim_spill(self) {
        let is_unused = self.record().held.spilled.load(Relaxed) == 0;
        if is_unused && self.with_spill(|table| table.len()) > FIRST_SPILL {
            self.resize_spill(FIRST_SPILL);
        }
    }

    #[inline]
    fn with_spill<R>(self, read: impl FnOnce(&[Entry]) -> R) -> R {
        // SAFETY: only this thread replaces the table, and no caller here does so within `read`.
        read(unsafe { &*self.record().held.spill.get() })
    }

    #[cold]
    fn resize_spill(self, capacity: usize) {
        let resized = empty_table(capacity);
        self.with_spill(|table| {
            for (monitor, entry) in table.iter().filter_map(|entry| Some((entry.key()?, entry))) {
                let (Ok(at) | Err(at)) = probe(&resized, monitor);
                resized[at].set(monitor, entry.hold());
            }
        });
        let _registry = registry::lock();
        // SAFETY: other threads read the table under this lock, and we are outside `with_spill`.
        unsafe { *self.record().held.spill.get() = resized };
    }
}

fn empty_table(capacity: usize) -> Box<[Entry]> {
    (0..capacity).map(|_| Entry::new()).collect()
}

#[inline]
fn first_choice(table: &[Entry], monitor: Key) -> usize {
    // Those who spill have the same high bits of the plain hash, so mix again.
    Key::from_bits(monitor.hash(u32::BITS - 2) << 2).hash(table.len().trailing_zeros())
}

/// Where `monitor` is, or else where it belongs.
#[inline]
fn probe(table: &[Entry], monitor: Key) -> Result<usize, usize> {
    let mut at = first_choice(table, monitor);
    while let Some(other) = table[at].key() {
        if other == monitor {
            return Ok(at);
        }
        at = (at + 1) & (table.len() - 1);
    }
    Err(at)
}

/// Removes an entry, and moves up those that had to pass over it.
#[inline]
fn close_gap(table: &[Entry], mut gap: usize) {
    let mask = table.len() - 1;
    let mut at = (gap + 1) & mask;
    while let Some(monitor) = table[at].key() {
        let strayed = at.wrapping_sub(first_choice(table, monitor)) & mask;
        if strayed >= at.wrapping_sub(gap) & mask {
            table[gap].set(monitor, table[at].hold());
            gap = at;
        }
        at = (at + 1) & mask;
    }
    table[gap].clear();
}
