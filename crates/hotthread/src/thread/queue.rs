//! The table of wait queues: a first-in-first-out queue of threads for any address.
//!
//! A queue exists only while it has threads, and is made of their records. So what they wait for
//! needs no room for it and no destructor, and nothing is allocated.
//!
//! Each bucket chains the first threads of its queues. All of a [`Node`] is written under the lock
//! of its bucket, or by its own thread while it is in no queue.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::door::{Door, GaveUp};
use super::list::{Link, Links, List};
use super::record::{Index, Record};
use crate::sys::Moment;
use crate::sys::shim::{
    AtomicU32, AtomicU64, AtomicUsize, Lock, LockGuard, global, hashable, scaled,
};

/// Names a queue: the address of what its threads wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(usize);

impl Key {
    #[inline]
    pub(crate) fn of<T>(object: *const T) -> Self {
        Self(object.addr())
    }

    #[inline]
    pub(crate) fn to_bits(self) -> usize {
        self.0
    }

    #[inline]
    pub(crate) const fn from_bits(bits: usize) -> Self {
        Self(bits)
    }

    /// The key of a lock's readers. No lock is at an odd address, so a list of held locks shows
    /// which of them are shared.
    #[inline(always)]
    pub(crate) fn shared(self) -> Self {
        Self(self.0 | 1)
    }

    pub(crate) fn is_shared(self) -> bool {
        self == self.shared()
    }

    pub(crate) fn address(self) -> usize {
        self.0 & !1
    }

    /// Spreads keys over `1 << bits` places, by Fibonacci hashing of their 4-byte units.
    #[inline(always)]
    pub(crate) fn hash(self, bits: u32) -> usize {
        ((hashable(self.0) as u32).wrapping_mul(0x9e37_79b9 >> 2) >> (u32::BITS - bits)) as usize
    }
}

/// A thread's place in the table.
pub(crate) struct Node {
    key: AtomicUsize,
    links: Links,
    /// For the first of a queue, the first of the bucket's next queue.
    next_queue: Link,
    signalled: AtomicU32,
    /// For the first of an entry queue, the owner whose exit will signal it.
    pub(crate) watching: Link,
    /// For the first of an entry queue, when its turn comes.
    due: AtomicU64,
    /// For one that is further back, an [`Invitation`].
    invitation: AtomicU32,
    /// When a safepoint first took it out of its entry queue, if one has. The queue's lock orders
    /// this, so it is std's own atomic.
    stepped_down: std::sync::atomic::AtomicU64,
    /// What the thread leaves for whoever takes it off its queue.
    pub(crate) parcel: AtomicPtr<()>,
}

/// Whether a thread in an entry queue may try for the monitor out of turn.
#[derive(Clone, Copy)]
pub(crate) enum Invitation {
    None,
    /// It is to be invited once it is near the front.
    Promised,
    Sent,
}

impl Node {
    pub(super) fn new() -> Self {
        Self {
            key: AtomicUsize::new(0),
            links: Links::new(),
            next_queue: Link::new(),
            signalled: AtomicU32::new(0),
            watching: Link::new(),
            due: AtomicU64::new(0),
            invitation: AtomicU32::new(Invitation::None as u32),
            stepped_down: Moment::NEVER.to_bits().into(),
            parcel: AtomicPtr::default(),
        }
    }

    /// Tells the thread to go on. The caller wakes it, best after unlocking the queue.
    #[inline]
    pub(crate) fn signal(&self) {
        // Release: pairs with `is_signalled`, and hands the node back to its thread.
        self.signalled.store(1, Release);
    }

    #[inline]
    pub(crate) fn clear_signal(&self) {
        self.signalled.store(0, Relaxed);
    }

    #[inline]
    pub(crate) fn is_signalled(&self) -> bool {
        self.signalled.load(Acquire) != 0
    }

    #[inline]
    pub(crate) fn has_invitation(&self, invitation: Invitation) -> bool {
        self.invitation.load(Relaxed) == invitation as u32
    }

    #[inline]
    pub(crate) fn set_invitation(&self, invitation: Invitation) {
        self.invitation.store(invitation as u32, Relaxed);
    }

    pub(crate) fn due(&self) -> Moment {
        Moment::from_bits(self.due.load(Relaxed))
    }

    pub(crate) fn set_due(&self, due: Moment) {
        self.due.store(due.to_bits(), Relaxed);
    }

    pub(crate) fn stepped_down(&self) -> Moment {
        Moment::from_bits(self.stepped_down.load(Relaxed))
    }

    pub(crate) fn set_stepped_down(&self, when: Moment) {
        self.stepped_down.store(when.to_bits(), Relaxed);
    }
}

const BUCKET_BITS: u32 = scaled(10, 4);

#[repr(align(64))]
struct Bucket(Lock<Option<Index>>);

global! {
    static BUCKETS: [Bucket; 1 << BUCKET_BITS] = [const { Bucket(Lock::new(None)) }; _];
}

global! {
    /// Held while queues follow their objects to new addresses, and by a stopped thread that needs
    /// its queue meanwhile.
    pub(crate) static MOVES: Lock<()> = Lock::new(());
}

/// One queue, locked.
pub(crate) struct Queue {
    key: Key,
    chain: LockGuard<'static, Option<Index>>,
    /// The first thread of the queue that is chained before this one.
    before: Option<&'static Record>,
    front: Option<&'static Record>,
}

impl Queue {
    pub(crate) fn lock(key: Key) -> Self {
        let chain = BUCKETS[key.hash(BUCKET_BITS)].0.lock();
        let (mut before, mut front) = (None, chain.map(Index::record));
        while let Some(other) = front.filter(|front| front.node.key.load(Relaxed) != key.0) {
            (before, front) = (front, other.node.next_queue.get().map(Index::record));
        }
        Self { key, chain, before, front }
    }

    pub(crate) fn front(&self) -> Option<&'static Record> {
        self.front
    }

    /// The threads behind the first, in order.
    pub(crate) fn followers(&self) -> impl Iterator<Item = &'static Record> {
        let next = |thread: &&Record| thread.node.links.next().map(Index::record);
        let ring = std::iter::successors(self.front, next).skip(1);
        ring.take_while(|thread| self.front.is_some_and(|front| front.index != thread.index))
    }

    /// Adds a thread that is in no queue, with its signal cleared.
    pub(crate) fn push_back(&mut self, thread: &'static Record) {
        thread.node.key.store(self.key.0, Relaxed);
        thread.node.clear_signal();
        self.edit(|list| list.push_back(thread.index));
    }

    /// [`push_back`](Self::push_back), but ahead of the others.
    pub(crate) fn push_front(&mut self, thread: &'static Record) {
        self.push_back(thread);
        // The list is circular, so its last thread can be made its first.
        self.edit(|list| *list = List::new(Some(thread.index), |r| &r.node.links));
    }

    /// [`push_back`](Self::push_back), but just ahead of a thread that isn't the first.
    pub(crate) fn insert_before(&mut self, follower: &'static Record, thread: &'static Record) {
        thread.node.key.store(self.key.0, Relaxed);
        thread.node.clear_signal();
        List::new(Some(follower.index), |r| &r.node.links).push_back(thread.index);
    }

    /// Takes out a thread that is in this queue.
    pub(crate) fn remove(&mut self, thread: &'static Record) {
        self.edit(|list| list.remove(thread.index));
    }

    pub(crate) fn pop_front(&mut self) -> Option<&'static Record> {
        self.front.inspect(|front| self.remove(front))
    }

    /// Signals a thread, unlocks the queue, and wakes the thread.
    pub(crate) fn release(self, thread: &Record) {
        thread.node.signal();
        drop(self);
        thread.status.wake();
    }

    /// Takes out every thread, shows it to `prepare`, and releases it. Gives their number.
    pub(crate) fn release_all(mut self, prepare: impl Fn(&Node)) -> usize {
        let (mut few, mut rest) = ([None; 32], Vec::new());
        let mut count = 0;
        while let Some(thread) = self.pop_front() {
            prepare(&thread.node);
            thread.node.signal();
            match few.get_mut(count) {
                Some(place) => *place = Some(thread),
                None => rest.push(thread),
            }
            count += 1;
        }
        drop(self);
        few.into_iter().map_while(|thread| thread).chain(rest).for_each(|t| t.status.wake());
        count
    }

    /// Changes the list, and chains its new first thread in place of the old.
    fn edit(&mut self, change: impl FnOnce(&mut List<fn(&Record) -> &Links>)) {
        let old_front = self.front.map(|front| front.index);
        let mut list: List<fn(&Record) -> &Links> = List::new(old_front, |r| &r.node.links);
        change(&mut list);
        if list.front() == old_front {
            return;
        }
        let next_queue = self.front.and_then(|front| front.node.next_queue.get());
        self.front = list.front().map(Index::record);
        if let Some(front) = self.front {
            front.node.next_queue.set(next_queue);
        }
        let successor = list.front().or(next_queue);
        match self.before {
            Some(before) => before.node.next_queue.set(successor),
            None => *self.chain = successor,
        }
        if self.front.is_none() && next_queue.is_some() {
            // A queue that is filled again goes to the end of the chain.
            let chain = std::iter::successors(next_queue, |at| at.record().node.next_queue.get());
            self.before = chain.last().map(Index::record);
        }
    }
}

/// Blocks until `is_done`. Whoever makes that true then calls [`wake_all`] with the same key.
pub(crate) fn wait_until(door: &Door, key: Key, is_done: impl Fn() -> bool) -> Result<(), GaveUp> {
    let me = door.record();
    loop {
        let mut queue = Queue::lock(key);
        if is_done() {
            return Ok(());
        }
        queue.push_back(me);
        drop(queue);
        let outcome = await_removal(door, key);
        if is_done() {
            return Ok(());
        }
        outcome?;
    }
}

/// Blocks until another thread takes the caller off its queue and signals it. Either way it is in
/// no queue afterwards, and a signal that races its giving up wins.
pub(crate) fn await_removal(door: &Door, key: Key) -> Result<(), GaveUp> {
    let me = door.record();
    door.wait(|| me.node.is_signalled()).or_else(|gave_up| {
        let mut queue = Queue::lock(key);
        if me.node.is_signalled() {
            door.succeed();
            return Ok(());
        }
        queue.remove(me);
        Err(gave_up)
    })
}

/// Empties a queue, and wakes its threads.
pub(crate) fn wake_all(key: Key) {
    Queue::lock(key).release_all(|_| {});
}

/// Empties every queue.
///
/// # Safety
/// The caller is the only thread of the process, and has no queue locked.
pub(super) unsafe fn forget_all() {
    // SAFETY: by the caller's promise.
    BUCKETS.iter().for_each(|bucket| unsafe { bucket.0.reset(None) });
    // SAFETY: the same.
    unsafe { MOVES.reset(()) };
}
