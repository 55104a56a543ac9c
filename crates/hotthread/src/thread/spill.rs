//! The hash table for held monitors whose home slot is taken.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::Relaxed;

use super::held::{Entry, Hold};
use super::queue::Key;
use super::registry::{self, Registry};
use crate::sys::shim::{AtomicUsize, scaled};

/// Room for 16 monitors, before anything is allocated.
const FIRST_CAPACITY: usize = scaled(64, 4);

pub(super) struct Spill {
    /// Open addressing, at most a quarter full, as each step of a search is a mispredicted branch.
    table: UnsafeCell<Box<[Entry]>>,
    length: AtomicUsize,
}

// SAFETY: the cell is read by its one editor or under the registry lock, and is written by that
// editor under that lock.
unsafe impl Sync for Spill {}

impl Spill {
    pub(super) fn new() -> Self {
        Self { table: UnsafeCell::new(empty_table(FIRST_CAPACITY)), length: AtomicUsize::new(0) }
    }

    pub(super) fn entries<'a>(&'a self, _: &'a Registry) -> &'a [Entry] {
        // SAFETY: the table isn't replaced while the registry lock is borrowed.
        unsafe { &*self.table.get() }
    }

    /// Exact for the editor. A collector changes it only if the thread holds a monitor that moves.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.length.load(Relaxed) == 0
    }

    /// # Safety
    /// There is no other editor meanwhile. `registry` is the lock, if the caller holds that.
    #[inline]
    pub(super) unsafe fn edit<'a>(&'a self, registry: Option<&'a mut Registry>) -> Editor<'a> {
        Editor { spill: self, registry }
    }
}

pub(super) struct Editor<'a> {
    spill: &'a Spill,
    registry: Option<&'a mut Registry>,
}

impl Editor<'_> {
    #[inline(always)]
    pub(super) fn get(&self, monitor: Key) -> Option<&Entry> {
        let table = self.table();
        probe(table, monitor).ok().map(|at| &table[at])
    }

    #[inline(always)]
    pub(super) fn set(&mut self, monitor: Key, hold: Hold) {
        let table = self.table();
        let found = probe(table, monitor);
        let (Ok(at) | Err(at)) = found;
        table[at].set(monitor, hold);
        let length = self.spill.length.load(Relaxed) + usize::from(found.is_err());
        self.spill.length.store(length, Relaxed);
        if length > table.len() / 4 {
            self.resize(table.len() * 2);
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, monitor: Key) {
        self.remove_if(monitor, |_| true);
    }

    #[inline(always)]
    pub(super) fn remove_if(&mut self, monitor: Key, test: impl Fn(&Hold) -> bool) -> Option<Hold> {
        let table = self.table();
        let at = probe(table, monitor).ok()?;
        let hold = Some(table[at].hold()).filter(test)?;
        close_gap(table, at);
        self.spill.length.store(self.spill.length.load(Relaxed) - 1, Relaxed);
        Some(hold)
    }

    /// Gives back what deep nesting took.
    pub(super) fn trim(&mut self) {
        if self.spill.is_empty() && self.table().len() > FIRST_CAPACITY {
            self.resize(FIRST_CAPACITY);
        }
    }

    #[inline]
    fn table(&self) -> &[Entry] {
        // SAFETY: only `resize` replaces the table, and it borrows the one editor mutably.
        unsafe { &*self.spill.table.get() }
    }

    #[cold]
    fn resize(&mut self, capacity: usize) {
        let resized = empty_table(capacity);
        for (monitor, entry) in self.table().iter().filter_map(|entry| Some((entry.key()?, entry)))
        {
            let (Ok(at) | Err(at)) = probe(&resized, monitor);
            resized[at].set(monitor, entry.hold());
        }
        let _registry = self.registry.is_none().then(registry::lock);
        // SAFETY: all other readers borrow the registry lock, which we have to ourselves.
        unsafe { *self.spill.table.get() = resized };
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
#[inline(always)]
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
#[inline(always)]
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
