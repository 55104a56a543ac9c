//! Who is reading. Every reader lists the lock in its own record, and most leave just by clearing
//! that entry. What differs is how a writer finds them:
//!
//! | the reader | came in                                  | is found by                     |
//! |------------|------------------------------------------|---------------------------------|
//! | seated     | through the gate, to one of a few seats  | its seat                        |
//! | counted    | through the gate, with no seat or home   | the count, which it lowers      |
//! | free       | with no shared write, while it was open  | a scan of every thread's record |
//!
//! A long run of reads with no write opens the lock, which repays the scan and the heavy fence:
//!
//! ```text
//! reader:  list the lock;  light fence;  read the mode
//! writer:  close it;       heavy fence;  read the lists
//! ```
//!
//! Sooner than that, once two threads sit, the lock is *shared*: seated threads pass the gate by,
//! in the same handshake with full fences. A writer then needs no scan. A lone reader
//! passes by a gate that is biased to it, as the revocation has the heavy fence.
//!
//! R1. Only the holder of the gate changes the mode or the seats, or raises the count from zero.
//! R2. An entry counts only if the lock bears out its tag, as it may be left over from a forgotten
//!     guard of another lock at this address.
//! R3. A seat is taken away only from a thread that was seen not to list the lock, and never
//!     while the lock is shared.

mod drain;

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use self::drain::Drain;
use crate::monitor::{self, RawMonitor, Refusal};
use crate::sys::fence;
use crate::sys::shim::{AtomicU32, per_thread, scaled};
use crate::thread::door::Patience;
use crate::thread::held::{Hold, Slot};
use crate::thread::queue::{self, Key, Queue};
use crate::thread::reason::Label;
use crate::thread::record::Index;
use crate::thread::status::Activity;
use crate::thread::{Current, Record, registry};

/// The low bits of the mode. Above them is the number of reads since the last write if it is gated
/// or shared, and otherwise a number that no other recent opening of any lock has had.
const PHASE: u32 = 7;
const GATED: u32 = 0;
const OPEN: u32 = 1;
const CLOSING: u32 = 1 << 1;
const SHARED: u32 = 1 << 2;
const UNIT: u32 = PHASE + 1;

/// The tags of list entries. That of a free reader is the open mode that it saw.
const SEATED: u32 = 0;
const COUNTED: u32 = 2;

/// In the count: the last to leave must wake the writer.
const WRITER_WAITS: u32 = 1 << 31;

/// The run of reads that opens the lock. A shorter one helps locks that are written now and then,
/// and hurts those that are written every thousand reads or so.
const READS_TO_OPEN: u32 = scaled(2048, 4);
/// It must also be this long for each record that a writer will scan.
const READS_PER_RECORD: usize = scaled(8, 0);

/// The run of reads after which two seated threads share it. A writer pays one fence for that.
const READS_TO_SHARE: u32 = scaled(4, 1);
/// One in so many reads of a shared lock passes the gate, to count them all.
const SHARED_READS_PER_COUNT: u32 = 256;

per_thread! {
    fn shared_reads() -> &'static Cell<u32> = Cell::new(0);
}

#[repr(C)]
pub(super) struct Readers {
    mode: AtomicU32,
    count: AtomicU32,
    seats: [AtomicU32; 3],
}

/// Proof that the caller holds the gate (R1).
#[derive(Clone, Copy)]
pub(super) struct InGate(pub(super) Current);

impl Readers {
    pub(super) const fn new() -> Self {
        Self {
            mode: AtomicU32::new(GATED),
            count: AtomicU32::new(0),
            seats: [const { AtomicU32::new(0) }; _],
        }
    }

    /// Becomes a reader with no shared write, if the lock is open or the caller has it to itself.
    #[inline(always)]
    pub(super) fn try_join(&self, me: Current, gate: &RawMonitor) -> bool {
        let (mode, home) = (self.mode.load(Relaxed), self.home(me.record()));
        if !home.entry.is_empty() {
            return false;
        }
        if mode & OPEN == 0 {
            return mode != GATED && self.try_sit_again(me, home, gate);
        }
        self.list(home, mode);
        // With no alerts, this thread has seen that the heavy fence is enabled.
        if home.alerts.load(Relaxed) == 0 {
            fence::light()
        } else {
            fence::full()
        }
        // Acquire: pairs with the opening, which came after the last write.
        if self.mode.load(Acquire) == mode {
            return true;
        }
        self.unlist(home);
        false
    }

    /// For a lock that has been read since its last write. While the gate is biased to the caller,
    /// nobody else changes the lock, and whoever revokes the bias will find the caller seated.
    #[inline(always)]
    fn try_sit_again(&self, me: Current, home: &Slot, gate: &RawMonitor) -> bool {
        if !gate.is_biased_to(me) || self.seats[0].load(Relaxed) != me.record().index.to_bits() {
            return false;
        }
        self.list(home, SEATED);
        fence::light();
        let is_in = gate.is_biased_to(me);
        if !is_in {
            self.unlist(home);
        }
        is_in
    }

    /// Becomes a reader without the gate, if the caller is reading already or sits in a shared lock.
    /// One that is reading must not queue behind a writer.
    #[inline(always)]
    pub(super) fn try_pass_by(&self, me: Current) -> bool {
        let is_plain = self.home(me.record()).entry.is_empty()
            && self.count.load(Relaxed) | (self.mode.load(Relaxed) & SHARED) == 0;
        !is_plain && self.pass_by()
    }

    #[inline(never)]
    fn pass_by(&self) -> bool {
        let me = Current::get();
        if let Some(hold) = self.hold(me) {
            return self.nest(me, hold);
        }
        let home = self.home(me.record());
        // Acquire: pairs with the sharing, which came after the last write.
        let sits = || self.mode.load(Acquire) & SHARED != 0 && self.has_seat(me.record().index);
        if !home.entry.is_empty() || !sits() {
            return false;
        }
        shared_reads().update(|reads| (reads + 1) % SHARED_READS_PER_COUNT);
        if shared_reads().get() == 0 {
            return false;
        }
        self.list(home, SEATED);
        fence::full();
        let is_in = sits();
        if !is_in {
            self.unlist(home);
        }
        is_in
    }

    #[cold]
    fn nest(&self, me: Current, hold: Hold) -> bool {
        let depth = hold.depth.checked_add(1).expect("a read lock nests at most 2^32 deep");
        let raise = |count| (count & !WRITER_WAITS != 0).then(|| one_more(count));
        if hold.displaced == COUNTED && self.count.try_update(Acquire, Relaxed, raise).is_err() {
            return false;
        }
        me.set_hold(self.key(), Hold { depth, ..hold });
        true
    }

    /// Makes the caller a reader.
    #[inline(always)]
    pub(super) fn admit(&self, InGate(me): InGate) {
        let (mode, home) = (self.mode.load(Relaxed).wrapping_add(UNIT), self.home(me.record()));
        let is_routine = mode & PHASE == GATED && !mode.is_multiple_of(READS_TO_OPEN * UNIT);
        if is_routine && home.entry.is_empty() && self.sits_alone(me.record().index) {
            self.mode.store(mode, Relaxed);
            self.list(home, SEATED);
        } else {
            self.admit_slow();
        }
    }

    #[inline(never)]
    fn admit_slow(&self) {
        let me = Current::get();
        // A listener may have begun a read, and kept it, while the caller waited for the gate.
        if self.hold(me).is_some_and(|hold| self.nest(me, hold)) {
            return;
        }
        let (home, index) = (self.home(me.record()), me.record().index);
        let mut mode = self.mode.load(Relaxed);
        if mode & OPEN == 0 {
            let stands_for_many = mode & SHARED != 0 && self.has_seat(index);
            mode = count_reads(mode, if stands_for_many { SHARED_READS_PER_COUNT } else { 1 });
        }
        if home.entry.is_empty() && mode & OPEN != 0 {
            self.list(home, mode);
        } else if home.entry.is_empty() && self.take_seat(index, mode) {
            self.list(home, SEATED);
            if mode >= READS_TO_SHARE * UNIT && !self.sits_alone(index) {
                mode |= SHARED;
            }
        } else {
            self.count_in(me);
        }
        self.mode.store(mode, Release);
    }

    fn take_seat(&self, me: Index, mode: u32) -> bool {
        if self.has_seat(me) {
            return true;
        }
        let is_idle = |seat: &&AtomicU32| {
            mode & SHARED == 0 && sitter(seat).is_some_and(|other| !self.is_listed(other))
        };
        let empty = self.seats.iter().find(|seat| seat.load(Relaxed) == 0);
        let seat = empty.or_else(|| self.seats.iter().find(is_idle));
        seat.map(|seat| seat.store(me.to_bits(), Relaxed)).is_some()
    }

    #[cold]
    fn count_in(&self, me: Current) {
        // Release: pairs with `nest`, whose entry may be left over, and shows it the last write.
        let _ = self.count.try_update(Release, Relaxed, |count| Some(one_more(count)));
        me.set_hold(self.key(), Hold { displaced: COUNTED, depth: 0 });
    }

    /// Undoes one read by the caller.
    #[inline(always)]
    pub(super) fn leave(&self, me: Current) {
        let home = self.home(me.record());
        let Hold { displaced: tag, depth } = home.entry.hold();
        if home.entry.is_for(self.key()) && depth == 0 && tag != COUNTED {
            self.unlist(home);
        } else {
            self.leave_slow();
        }
    }

    #[cold]
    fn leave_slow(&self) {
        let me = Current::get();
        let hold = self.listed_hold(me).expect("a reader lists its lock");
        match hold.depth.checked_sub(1) {
            Some(depth) => me.set_hold(self.key(), Hold { depth, ..hold }),
            None => me.remove_hold(self.key()),
        }
        // A counted reader can have a seat too, and so be watched.
        monitor::after_light_exit(self.home(me.record()), self.key());
        let writer = Key::of(&self.count);
        if hold.displaced == COUNTED && self.count.fetch_sub(1, Release) == WRITER_WAITS | 1 {
            queue::wake_all(writer);
        }
    }

    /// Waits until nobody reads. No new reader gets in until the caller leaves the gate.
    #[inline(always)]
    pub(super) fn drain(
        &self,
        InGate(me): InGate,
        label: Label,
        patience: Patience,
    ) -> Result<(), Refusal> {
        // Every way in changes the mode, and every drain that succeeds resets it.
        let mode = self.mode.load(Relaxed);
        if mode == GATED {
            return Ok(());
        }
        if (mode & PHASE) | self.count.load(Acquire) == 0
            && self.sits_alone(me.record().index)
            && self.home(me.record()).entry.is_empty()
        {
            self.mode.store(GATED, Relaxed);
            return Ok(());
        }
        Drain { readers: self, me, label, patience }.run()
    }

    /// Whether some thread was reading just now.
    pub(super) fn any(&self) -> bool {
        let tag = open_tag(self.mode.load(Relaxed));
        let is_free_reader = |thread| self.is_listed(thread) && Some(self.tag(thread)) == tag;
        self.count.load(Relaxed) & !WRITER_WAITS != 0
            || self.seats.iter().filter_map(sitter).any(|thread| self.is_listed(thread))
            || (tag.is_some() && all_records().any(is_free_reader))
    }

    /// Whether the caller is reading.
    pub(super) fn include_caller(&self) -> bool {
        self.hold(Current::get()).is_some()
    }

    /// The caller's entry, if it counts (R2).
    #[inline]
    fn hold(&self, me: Current) -> Option<Hold> {
        let any_counted = self.count.load(Relaxed) & !WRITER_WAITS != 0;
        // Only counted readers are listed away from home.
        if !any_counted && !self.home(me.record()).entry.is_for(self.key()) {
            return None;
        }
        self.listed_hold(me).filter(|&hold| self.bears_out(me.record(), hold, any_counted))
    }

    #[inline]
    fn bears_out(&self, thread: &Record, hold: Hold, any_counted: bool) -> bool {
        match hold.displaced {
            COUNTED => any_counted,
            _ if !self.is_listed(thread) => false,
            // A lone writer keeps its seat. Acquire: a left-over entry didn't come through the gate.
            SEATED => self.mode.load(Acquire) != GATED && self.has_seat(thread.index),
            tag => Some(tag) == open_tag(self.mode.load(Acquire)),
        }
    }

    fn listed_hold(&self, me: Current) -> Option<Hold> {
        let entry = &self.home(me.record()).entry;
        if entry.is_for(self.key()) { Some(entry.hold()) } else { me.spilled_hold(self.key()) }
    }

    #[inline(always)]
    fn list(&self, home: &Slot, tag: u32) {
        home.entry.displaced.store(tag, Relaxed);
        home.entry.fill(self.key());
    }

    #[inline(always)]
    fn unlist(&self, home: &Slot) {
        home.entry.clear();
        monitor::after_light_exit(home, self.key());
    }

    #[inline]
    fn has_seat(&self, thread: Index) -> bool {
        self.seats.iter().any(|seat| seat.load(Relaxed) == thread.to_bits())
    }

    #[inline(always)]
    fn sits_alone(&self, thread: Index) -> bool {
        let [first, second, third] = self.seats.each_ref().map(|seat| seat.load(Relaxed));
        (first ^ thread.to_bits()) | second | third == 0
    }

    /// If not, all that the thread did while it read is visible.
    #[inline]
    fn is_listed(&self, thread: &Record) -> bool {
        self.home(thread).entry.is_seen_to_be_for(self.key())
    }

    fn tag(&self, thread: &Record) -> u32 {
        self.home(thread).entry.displaced.load(Relaxed)
    }

    #[inline(always)]
    fn home<'a>(&self, thread: &'a Record) -> &'a Slot {
        thread.held.home(self.key())
    }

    #[inline(always)]
    fn key(&self) -> Key {
        Key::of(self).shared()
    }
}

/// Tells which of the threads that list `key` do read (R2), for the deadlock search. That is known
/// only while `writer` is queued for them, and if the counted ones add up.
pub(crate) fn confirm_readers(
    key: Key,
    writer: &Record,
    claims: &[(&Record, Hold)],
) -> Option<Vec<bool>> {
    let count_key = Key::from_bits(key.address() + std::mem::offset_of!(Readers, count));
    let has_writer = |queue: &Queue| queue.front().is_some_and(|front| front.index == writer.index);
    let _queue = [key, count_key].into_iter().map(Queue::lock).find(has_writer)?;
    let episode = writer.episode().filter(|seen| seen.status.activity() == Activity::Acquiring);
    episode?.object().filter(|&object| object == key)?;
    // SAFETY: the writer borrows these readers, and can't leave its queue while we have it locked.
    let readers = unsafe { &*std::ptr::with_exposed_provenance::<Readers>(key.address()) };

    let count = u64::from(readers.count.load(Relaxed) & !WRITER_WAITS);
    let counted = claims.iter().filter(|(_, hold)| hold.displaced == COUNTED);
    let claimed: u64 = counted.map(|(_, hold)| u64::from(hold.depth) + 1).sum();
    let confirm = |&(thread, hold): &(&Record, Hold)| readers.bears_out(thread, hold, count != 0);
    (count == 0 || claimed <= count).then(|| claims.iter().map(confirm).collect())
}

/// The mode that follows more reads of a lock that isn't open.
fn count_reads(mode: u32, reads: u32) -> u32 {
    static OPENINGS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);

    let (before, after) = (mode / UNIT, mode / UNIT + reads);
    let records = || all_records().size_hint().1.unwrap_or(0);
    if before / READS_TO_OPEN == after / READS_TO_OPEN
        || (after as usize) < records() * READS_PER_RECORD
    {
        return mode + reads * UNIT;
    }
    OPENINGS.fetch_add(UNIT, Relaxed) | OPEN
}

/// The tag of the free readers in this mode, if it can have any.
fn open_tag(mode: u32) -> Option<u32> {
    (mode & (OPEN | CLOSING) != 0).then_some(mode & !PHASE | OPEN)
}

/// A thread that gets its record after this call sees all that the caller did before it.
fn all_records() -> impl Iterator<Item = &'static Record> {
    Record::all(&registry::lock())
}

#[inline]
fn sitter(seat: &AtomicU32) -> Option<&'static Record> {
    Index::from_bits(seat.load(Relaxed)).map(Index::record)
}

fn one_more(count: u32) -> u32 {
    assert!(count & !WRITER_WAITS < WRITER_WAITS - 1, "an RwLock has fewer than 2^31 read guards");
    count + 1
}
