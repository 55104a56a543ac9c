//! Gives each thread a bell: its own while descriptors are plentiful, and else a shared one.
//!
//! A bell is closed when its last thread ends, except for the first. That one is kept, so that a
//! process that has run out of descriptors can still wait and be interrupted.

use std::cell::Cell;
use std::io;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use super::bell::Bell;
use super::{OsChime, descriptor_limit};
use crate::thread::Current;
use crate::thread::fork::Generation;
use crate::thread::registry::{self, Guarded};

/// There is at most one bell for this many descriptors that the process may open. With the usual
/// limit of 1,024 that leaves room for 1,000 connections.
const DESCRIPTORS_PER_BELL: u64 = 128;
/// Bounds the search for the least used.
const MOST_BELLS: u64 = 256;

/// A bell of one process. The child of a fork neither rings nor closes its parent's: it may well
/// have closed all descriptors, and opened others under the same numbers.
struct OwnedBell {
    bell: ManuallyDrop<Bell<OsChime>>,
    made_in: Generation,
}

impl OwnedBell {
    fn open() -> io::Result<Arc<Self>> {
        let bell = ManuallyDrop::new(Bell::new(OsChime::open()?));
        Ok(Arc::new(Self { bell, made_in: Generation::current() }))
    }

    fn is_ours(&self) -> bool {
        self.made_in == Generation::current()
    }
}

impl Drop for OwnedBell {
    fn drop(&mut self) {
        if self.is_ours() {
            // SAFETY: it isn't used again.
            unsafe { ManuallyDrop::drop(&mut self.bell) };
        }
    }
}

struct Bells {
    first: Arc<OwnedBell>,
    others: Vec<Weak<OwnedBell>>,
}

static BELLS: Guarded<Option<Bells>> = Guarded::new(None);

thread_local!(static MINE: Cell<Option<Arc<OwnedBell>>> = const { Cell::new(None) });

impl Bells {
    fn with<R>(action: impl FnOnce(&mut Self) -> R) -> io::Result<R> {
        // Forks are counted only once some thread has a record.
        Current::get();
        let mut registry = registry::lock();
        match BELLS.get_mut(&mut registry) {
            Some(bells) if bells.first.is_ours() => Ok(action(bells)),
            none => Ok(action(none.insert(Self { first: OwnedBell::open()?, others: Vec::new() }))),
        }
    }

    fn assign(&mut self) -> Arc<OwnedBell> {
        let users_of_first = Arc::strong_count(&self.first) - 1;
        self.others.retain(|bell| bell.strong_count() > 0);
        let most = (descriptor_limit() / DESCRIPTORS_PER_BELL).min(MOST_BELLS);
        if users_of_first > 0
            && self.others.len() + 1 < most as usize
            && let Ok(bell) = OwnedBell::open()
        {
            self.others.push(Arc::downgrade(&bell));
            return bell;
        }
        let least_used = self.others.iter().min_by_key(|bell| bell.strong_count());
        let better = least_used.filter(|bell| bell.strong_count() < users_of_first);
        better.and_then(Weak::upgrade).unwrap_or_else(|| self.first.clone())
    }
}

/// Opens the first bell, after which no thread can fail to get one.
pub(super) fn prepare() -> io::Result<()> {
    Bells::with(|_| ())
}

/// Lends the calling thread's bell. In a late thread-local destructor it gets one for each call.
pub(super) fn with_mine<R>(action: impl FnOnce(&Bell<OsChime>) -> R) -> io::Result<R> {
    let kept = MINE.try_with(Cell::take).ok().flatten().filter(|mine| mine.is_ours());
    let mine = kept.map_or_else(|| Bells::with(Bells::assign), Ok)?;
    let result = action(&mine.bell);
    let _ = MINE.try_with(|kept| kept.set(Some(mine)));
    Ok(result)
}
