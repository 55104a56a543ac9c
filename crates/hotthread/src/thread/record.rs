//! The part of a running thread that other threads reach by number, and the pool of them.

use std::num::NonZeroU32;

use super::Thread;
use super::events::Lease;
use super::held::Held;
use super::hooks::StateHook;
use super::list::Links;
use super::queue::Node;
use super::reason::Notice;
use super::registry::{Guarded, Registry};
use super::status::Status;
use crate::sys::shim::{AtomicU32, OnceLock, global, scaled};

/// Numbers a [`Record`], in few enough bits for a lock word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Index(NonZeroU32);

impl Index {
    pub(crate) const BITS: u32 = scaled(20, 6);
    /// It is kept in the high bits, where a lock word wants it. So many below are zero.
    pub(crate) const SPARE_BITS: u32 = u32::BITS - Self::BITS;

    #[inline]
    pub(crate) fn from_bits(bits: u32) -> Option<Self> {
        NonZeroU32::new(bits).map(Self)
    }

    /// The index in the high bits of `word`.
    #[inline]
    pub(crate) fn within(word: u32) -> Option<Self> {
        Self::from_bits(word >> Self::SPARE_BITS << Self::SPARE_BITS)
    }

    fn numbered(number: u32) -> Option<Self> {
        Self::from_bits(number << Self::SPARE_BITS)
    }

    #[inline]
    pub(crate) fn to_bits(self) -> u32 {
        self.0.get()
    }

    #[inline]
    pub(crate) fn record(self) -> &'static Record {
        let (chunk, place) = self.position();
        // An index that was read without ordering may outrun its record for an instant.
        CHUNKS[chunk].wait()[place].wait()
    }

    fn position(self) -> (usize, usize) {
        let number = (self.to_bits() >> Self::SPARE_BITS) as usize;
        (number / CHUNK % CHUNK, number % CHUNK)
    }
}

/// What others see of a running thread. The cache line after `held` has all that a waker touches.
#[repr(C, align(64))]
pub(crate) struct Record {
    /// First, which saves the fast paths an addition.
    pub(crate) held: Held,
    pub(crate) status: Status,
    /// Its place in a monitor's wait set, which that monitor protects.
    pub(crate) wait_set: Links,
    /// Its place in the queue table.
    pub(crate) node: Node,
    /// How many of its biases others have revoked since it last looked.
    pub(crate) revocations: AtomicU32,
    pub(super) state_hook: StateHook,
    pub(crate) notice: Notice,
    pub(crate) index: Index,
    pub(super) listeners: Lease,
    /// Who uses it, or who ended while holding a lock.
    pub(super) user: Guarded<Option<Thread>>,
}

const CHUNK: usize = 1 << (Index::BITS / 2);
type Chunk = Box<[OnceLock<Box<Record>>; CHUNK]>;

global! {
    static CHUNKS: [OnceLock<Chunk>; CHUNK] = [const { OnceLock::new() }; CHUNK];
}
global! {
    static POOL: Guarded<Pool> = Guarded::new(Pool { created: 0, idle: Vec::new() });
}

struct Pool {
    created: u32,
    idle: Vec<&'static Record>,
}

/// Every record is in use, or stands for a thread that ended while holding a lock.
#[derive(Debug)]
pub(super) struct OutOfRecords;

impl std::fmt::Display for OutOfRecords {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let limit = (1 << Index::BITS) - 1;
        write!(f, "{limit} threads are alive or have ended while holding a lock")
    }
}

impl std::error::Error for OutOfRecords {}

impl Record {
    pub(super) fn take(registry: &mut Registry) -> Result<&'static Self, OutOfRecords> {
        let pool = POOL.get_mut(registry);
        if let Some(record) = pool.idle.pop() {
            return Ok(record);
        }
        let index = Index::numbered((pool.created + 1) % (1 << Index::BITS)).ok_or(OutOfRecords)?;
        pool.created += 1;
        let (chunk, place) = index.position();
        let chunk = CHUNKS[chunk].get_or_init(|| Box::new([const { OnceLock::new() }; CHUNK]));
        Ok(chunk[place].get_or_init(|| Box::new(Self::new(index))))
    }

    /// Returns a record that holds no lock to the pool.
    pub(super) fn give_back(&'static self, registry: &mut Registry) {
        // The caller has a handle of its own, so this isn't the last.
        *self.user.get_mut(registry) = None;
        POOL.get_mut(registry).idle.push(self);
    }

    /// Every record that was ever made.
    pub(crate) fn all(registry: &Registry) -> impl Iterator<Item = &'static Self> + use<> {
        (1..=POOL.get(registry).created).filter_map(Index::numbered).map(Index::record)
    }

    fn new(index: Index) -> Self {
        Self {
            status: Status::new(),
            wait_set: Links::new(),
            node: Node::new(),
            revocations: AtomicU32::new(0),
            state_hook: StateHook::new(),
            notice: Notice::new(),
            held: Held::new(),
            index,
            listeners: Lease::default(),
            user: Guarded::new(None),
        }
    }
}
