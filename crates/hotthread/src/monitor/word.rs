//! The lock word and its states.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::RawMonitor;
use crate::sys::shim::{AtomicU32, scaled};
use crate::thread::Record;
use crate::thread::queue::Key;
use crate::thread::record::Index;

/// A value of the lock word: 20 bits that name a thread, a streak, and flags.
///
/// | state    | the thread is                  | left by                                        |
/// |----------|--------------------------------|------------------------------------------------|
/// | free     | the last owner, if any         | anyone's compare-and-swap                      |
/// | inflated | the first in the wait set      | the same                                       |
/// | reserved | as in one of those two         | the first in the entry queue                   |
/// | held     | the owner                      | the owner's plain store                        |
/// | biased   | the one that may enter freely  | that thread, to held; a revoker, to revoked    |
/// | revoked  | the one that may still hold it | that thread, to held; anyone, once it has left |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word(u32);

const HELD: u32 = 1;
const BIASED: u32 = 1 << 1;
const REVOKED: u32 = HELD | BIASED;
const INFLATED: u32 = 1 << 2;
const RESERVED: u32 = 1 << 3;
/// The last owner left in order to wait, so it won't be back soon. Only a hint for spinners.
const VACATED: u32 = 1 << 4;
/// A polite thread is waiting to see whether anyone takes it. Only a hint too.
const MARKED: u32 = 1 << 5;
const STREAK_UNIT: u32 = 1 << 8;
const HINTS: u32 = VACATED | MARKED;
const STREAK: u32 = (Word::STREAK_FOR_BIAS - 1) * STREAK_UNIT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// Free or inflated.
    Open,
    Reserved,
    Held(Index),
    Biased(Index),
    Revoked(Index),
}

impl Word {
    /// The number of samples in a row that must find the same owner.
    pub(super) const STREAK_FOR_BIAS: u32 = scaled(16, 4);

    #[inline(always)]
    pub(super) fn free(last_owner: Index) -> Self {
        Self(last_owner.to_bits())
    }

    #[inline(always)]
    pub(super) fn held(owner: Index) -> Self {
        Self(Self::free(owner).0 | HELD)
    }

    #[inline(always)]
    pub(super) fn biased(owner: Index) -> Self {
        Self(Self::free(owner).0 | BIASED)
    }

    pub(super) fn revoked(owner: Index) -> Self {
        Self(Self::free(owner).0 | REVOKED)
    }

    #[inline]
    pub(super) fn inflated(first_waiter: Index) -> Self {
        Self(Self::free(first_waiter).0 | INFLATED)
    }

    pub(super) fn reserved(self) -> Self {
        Self(self.0 | RESERVED)
    }

    #[inline]
    pub(super) fn vacated(self) -> Self {
        Self(self.0 | VACATED)
    }

    pub(super) fn marked(self) -> Self {
        Self(self.0 | MARKED)
    }

    #[inline]
    pub(super) fn state(self) -> State {
        match (self.0 & REVOKED, self.thread()) {
            (HELD, Some(owner)) => State::Held(owner),
            (BIASED, Some(owner)) => State::Biased(owner),
            (REVOKED, Some(owner)) => State::Revoked(owner),
            _ if self.0 & RESERVED != 0 => State::Reserved,
            _ => State::Open,
        }
    }

    #[inline(always)]
    pub(super) fn is_open(self) -> bool {
        self.0 & (REVOKED | RESERVED) == 0
    }

    /// Open, with no waiters and no hints.
    #[inline(always)]
    pub(super) fn is_plain(self) -> bool {
        self.0 & (REVOKED | RESERVED | INFLATED | HINTS) == 0
    }

    #[inline(always)]
    pub(super) fn is_held(self) -> bool {
        self.0 & REVOKED == HELD
    }

    #[inline]
    pub(super) fn is_vacated(self) -> bool {
        self.0 & VACATED != 0
    }

    #[inline(always)]
    pub(super) fn is_inflated(self) -> bool {
        self.0 & INFLATED != 0
    }

    #[inline(always)]
    pub(super) fn first_waiter(self) -> Option<Index> {
        if self.is_inflated() { self.thread() } else { None }
    }

    /// The thread that has the monitor, or had it last, if the word tells.
    pub(super) fn last_owner(self) -> Option<Index> {
        self.thread().filter(|_| !self.is_inflated())
    }

    /// What `owner`, who takes the monitor in this state, will leave behind.
    #[inline(always)]
    pub(super) fn displaced_by(self, owner: Index) -> Self {
        let goes_on = self.is_inflated() || (self.0 ^ owner.to_bits()) >> Index::SPARE_BITS == 0;
        if goes_on { Self(self.0 & !(REVOKED | RESERVED | HINTS)) } else { Self::free(owner) }
    }

    /// A free word with its streak one longer, or `None` if that completes it.
    pub(super) fn with_longer_streak(self) -> Option<Self> {
        (self.0 & STREAK != STREAK).then_some(Self(self.0 + STREAK_UNIT))
    }

    #[inline(always)]
    pub(super) fn to_bits(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub(super) fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    #[inline(always)]
    fn thread(self) -> Option<Index> {
        Index::within(self.0)
    }
}

/// Where a lock word lives. It is no reference, as a collector may move the word from under a
/// blocked thread, which must then go on with [`followed`](Place::followed).
#[derive(Clone, Copy)]
pub(super) struct Place<'a>(NonNull<AtomicU32>, PhantomData<&'a AtomicU32>);

impl<'a> Place<'a> {
    #[inline(always)]
    pub(super) fn of(word: &'a AtomicU32) -> Self {
        Self(word.into(), PhantomData)
    }

    /// # Safety
    /// The monitor is valid for `'a`, except that it may be relocated while the caller is blocked.
    #[inline(always)]
    pub(super) unsafe fn from_raw(monitor: NonNull<RawMonitor>) -> Self {
        Self(monitor.cast(), PhantomData)
    }

    /// Where the word is now, for a thread that is in the door for its sake.
    #[inline]
    pub(super) fn followed(self, blocked: &Record) -> Self {
        Self(NonNull::new(blocked.notice.moved_to().cast()).unwrap_or(self.0), PhantomData)
    }

    #[inline(always)]
    pub(super) fn as_ptr(self) -> *mut AtomicU32 {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub(super) fn key(self) -> Key {
        Key::of(self.as_ptr())
    }

    #[inline(always)]
    fn word(self) -> &'a AtomicU32 {
        // SAFETY: it is valid for `'a`, and each blocking call follows it before it looks again.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub(super) fn load(self) -> Word {
        Word(self.word().load(Relaxed))
    }

    /// For the owner (M2).
    #[inline(always)]
    pub(super) fn store(self, word: Word) {
        // Release: pairs with the next owner's `replace`.
        self.word().store(word.0, Release);
    }

    /// Returns whether the word was `old`.
    #[inline(always)]
    pub(super) fn replace(self, old: Word, new: Word) -> bool {
        self.exchange(old, new).is_ok()
    }

    /// [`replace`](Self::replace), giving the word that was there instead if it fails.
    #[inline(always)]
    pub(super) fn exchange(self, old: Word, new: Word) -> Result<(), Word> {
        self.word().compare_exchange(old.0, new.0, Acquire, Relaxed).map(drop).map_err(Word)
    }

    /// Takes the monitor for `me` if the word is still `seen`, and gives the displaced word.
    #[inline(always)]
    pub(super) fn claim(self, seen: Word, me: Index) -> Option<Word> {
        self.replace(seen, Word::held(me)).then(|| seen.displaced_by(me))
    }
}
