//! Atomics with `const` constructors, on top of loom's.
//!
//! loom's can only be made inside a run, and count that as a write. So the first thread makes a
//! pool of zeros, and each of ours takes one on first use and keeps it XORed with its first value.
//!
//! Two of loom's approximations are corrected here:
//! - It lets a store come between another thread's read-modify-write and the value that was read,
//!   which no machine does. So a store is a swap.
//! - It compares a write with the last access only. After the writer's own load it would never try
//!   the write ahead of another thread's load. So each reader also has a [`Conflict`] with writers.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::Ordering::{self, Relaxed};

use loom::sync::atomic::AtomicU64 as LoomAtomic;

use super::run::{self, Global, THREADS};

const POOL_SIZE: usize = 80;

/// Makes loom try both orders of the threads that touch it, and synchronises nothing.
pub(super) struct Conflict(loom::sync::Mutex<()>);

impl Conflict {
    pub(super) fn new() -> Self {
        let mutex = loom::sync::Mutex::new(());
        std::mem::forget(mutex.lock());
        Self(mutex)
    }

    pub(super) fn touch(&self) {
        assert!(self.0.try_lock().is_err());
    }
}

#[derive(Default)]
struct Location {
    value: LoomAtomic,
    newest: Cell<u64>,
    writers: OnceCell<Conflict>,
    readers: [Reader; THREADS],
}

#[derive(Default)]
struct Reader {
    conflict: OnceCell<Conflict>,
    has_read_since_write: Cell<bool>,
    /// Its last read was stale, and the next may be so for free.
    is_behind: Cell<bool>,
}

impl Location {
    fn read(&self, order: Ordering) -> u64 {
        let reader = &self.readers[run::thread_number()];
        let touch = || reader.conflict.get_or_init(|| run::in_same_step(Conflict::new)).touch();
        let value = if POOL.stale_reads_left.get() == 0 && !reader.is_behind.get() {
            touch();
            run::in_same_step(|| self.read_newest(order))
        } else {
            let value = self.value.load(order);
            run::in_same_step(touch);
            value
        };
        reader.has_read_since_write.set(true);
        let is_stale = value != self.newest.get();
        let stays_behind = is_stale && POOL.rereads.get() == Rereads::Free;
        if !reader.is_behind.replace(stays_behind) && is_stale {
            POOL.stale_reads_left.update(|left| left.saturating_sub(1));
        }
        value
    }

    fn read_newest(&self, order: Ordering) -> u64 {
        let other = !self.newest.get();
        self.value.compare_exchange(other, other, order, order).expect_err("it differs")
    }

    /// Replaces the newest value with `change` of it, if that gives one.
    fn update(
        &self,
        success: Ordering,
        failure: Ordering,
        change: impl Fn(u64) -> Option<u64>,
    ) -> Result<u64, u64> {
        // Other threads can get in only here, ahead of all the rest.
        self.writers.get_or_init(|| run::in_same_step(Conflict::new)).touch();
        run::in_same_step(|| {
            let old = self.newest.get();
            let result = match change(old) {
                Some(new) => {
                    self.newest.set(new);
                    Ok(self.value.swap(new, success))
                }
                None => Err(self.read_newest(failure)),
            };
            let readers = self.readers.iter().filter(|reader| reader.has_read_since_write.take());
            readers.filter_map(|reader| reader.conflict.get()).for_each(Conflict::touch);
            result
        })
    }
}

/// Whether a thread's further stale reads of one location count against the bound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rereads {
    /// Code that reads a flag twice needs this to miss it.
    Free,
    Counted,
}

/// Bounds how often a run may read a value that has been overwritten.
pub(crate) fn allow_stale_reads(count: usize, rereads: Rereads) {
    POOL.rereads.set(rereads);
    POOL.stale_reads_left.set(count);
}

struct Pool {
    locations: Vec<Location>,
    taken: Cell<usize>,
    stale_reads_left: Cell<usize>,
    rereads: Cell<Rereads>,
}

static POOL: Global<Pool> = Global(|| Pool {
    locations: (0..POOL_SIZE).map(|_| Location::default()).collect(),
    taken: Cell::new(0),
    stale_reads_left: Cell::new(0),
    rereads: Cell::new(Rereads::Counted),
});

pub(super) fn prepare() {
    let _ = &*POOL;
}

/// What an [`Atomic`] can hold.
pub(crate) trait Bits: Copy + PartialEq {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

/// It must not outlive the run in which it is first used, so a static one needs `global!`.
#[derive(Debug, Default)]
pub(crate) struct Atomic<T> {
    first: T,
    /// Its place in the pool, plus one, or zero.
    place: std::sync::atomic::AtomicU8,
}

#[allow(dead_code, reason = "these are std's methods, of which the library uses some")]
impl<T: Bits> Atomic<T> {
    pub(crate) const fn new(first: T) -> Self {
        Self { first, place: std::sync::atomic::AtomicU8::new(0) }
    }

    pub(crate) fn load(&self, order: Ordering) -> T {
        self.decode(self.location().read(order))
    }

    pub(crate) fn store(&self, value: T, order: Ordering) {
        self.swap(value, order);
    }

    pub(crate) fn swap(&self, value: T, order: Ordering) -> T {
        self.modify(order, |_| value.to_bits())
    }

    pub(crate) fn compare_exchange(
        &self,
        old: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        let (old, new) = (self.encode(old), self.encode(new));
        let result = self.location().update(success, failure, |bits| (bits == old).then_some(new));
        result.map(|bits| self.decode(bits)).map_err(|bits| self.decode(bits))
    }

    pub(crate) fn compare_exchange_weak(
        &self,
        old: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        self.compare_exchange(old, new, success, failure)
    }

    pub(crate) fn try_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut change: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut old = self.load(fetch);
        while let Some(new) = change(old) {
            match self.compare_exchange(old, new, set, fetch) {
                Ok(old) => return Ok(old),
                Err(actual) => old = actual,
            }
        }
        Err(old)
    }

    pub(crate) fn fetch_add(&self, value: T, order: Ordering) -> T {
        self.modify(order, |old| old.wrapping_add(value.to_bits()))
    }

    pub(crate) fn fetch_sub(&self, value: T, order: Ordering) -> T {
        self.modify(order, |old| old.wrapping_sub(value.to_bits()))
    }

    pub(crate) fn fetch_or(&self, value: T, order: Ordering) -> T {
        self.modify(order, |old| old | value.to_bits())
    }

    pub(crate) fn fetch_and(&self, value: T, order: Ordering) -> T {
        self.modify(order, |old| old & value.to_bits())
    }

    fn modify(&self, order: Ordering, change: impl Fn(u64) -> u64) -> T {
        let change = |bits| Some(self.encode(T::from_bits(change(self.decode(bits).to_bits()))));
        let (Ok(old) | Err(old)) = self.location().update(order, Relaxed, change);
        self.decode(old)
    }

    /// The last value written, as the kernel reads a futex.
    pub(super) fn newest(&self) -> T {
        let (Ok(bits) | Err(bits)) = self.location().update(Relaxed, Relaxed, |_| None);
        self.decode(bits)
    }

    fn location(&self) -> &'static Location {
        let pool = &*POOL;
        if self.place.load(Relaxed) == 0 {
            pool.taken.update(|taken| taken + 1);
            assert!(pool.taken.get() <= POOL_SIZE, "a model uses at most {POOL_SIZE} atomics");
            self.place.store(pool.taken.get() as u8, Relaxed);
        }
        &pool.locations[usize::from(self.place.load(Relaxed)) - 1]
    }

    fn encode(&self, value: T) -> u64 {
        value.to_bits() ^ self.first.to_bits()
    }

    fn decode(&self, bits: u64) -> T {
        T::from_bits(bits ^ self.first.to_bits())
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Bits for $type {
            fn to_bits(self) -> u64 {
                self as u64
            }

            fn from_bits(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}
integers!(u8, u32, u64, usize);
