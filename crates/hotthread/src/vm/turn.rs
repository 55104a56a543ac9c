//! The right to coordinate (V1, V3): a fair lock that any thread can give back.

use std::sync::atomic::Ordering::Relaxed;

use crate::sys::shim::{AtomicU32, AtomicU64};
use crate::thread::door::{GaveUp, Patience};
use crate::thread::queue::{self, Key, Queue};
use crate::thread::{Current, ThreadId};

const NOBODY: u64 = 0;
/// Given to a waiter that has yet to wake.
const PASSED_ON: u64 = u64::MAX;

/// Read and written under the lock of its queue.
pub(super) struct Turn {
    /// The id of the thread that took it.
    holder: AtomicU64,
    /// How often that thread has taken it again.
    repeats: AtomicU32,
}

impl Turn {
    pub(super) const fn new() -> Self {
        Self { holder: AtomicU64::new(NOBODY), repeats: AtomicU32::new(0) }
    }

    /// The holder waits like anybody else, as it may have left the giving back to another thread.
    pub(super) fn take(&self, me: Current, patience: Patience) -> Result<(), GaveUp> {
        let (key, id) = (Key::of(self), me.thread().id().get());
        let unless_taken = || {
            let queue = Queue::lock(key);
            self.holder.compare_exchange(NOBODY, id, Relaxed, Relaxed).is_err().then_some(queue)
        };
        if unless_taken().is_none() {
            return Ok(());
        }
        let door = super::runtime::open_door(me, key, patience);
        let Some(mut queue) = unless_taken() else { return Ok(()) };
        queue.push_back(me.record());
        drop(queue);
        queue::await_removal(&door, key)?;
        let _queue = Queue::lock(key);
        self.holder.store(id, Relaxed);
        Ok(())
    }

    /// [`take`](Self::take), except that the holder has it again at once.
    pub(super) fn take_reentrantly(&self, me: Current, patience: Patience) -> Result<(), GaveUp> {
        let queue = Queue::lock(Key::of(self));
        if self.is_held_by(me.thread().id()) {
            self.repeats.fetch_add(1, Relaxed);
            return Ok(());
        }
        drop(queue);
        self.take(me, patience)
    }

    /// The answer lasts, for a thread that is done with taking it and hasn't given it back.
    pub(super) fn is_held_by(&self, thread: ThreadId) -> bool {
        self.holder.load(Relaxed) == thread.get()
    }

    pub(super) fn give_back(&self) {
        let mut queue = Queue::lock(Key::of(self));
        if let Some(repeats) = self.repeats.load(Relaxed).checked_sub(1) {
            return self.repeats.store(repeats, Relaxed);
        }
        let next = queue.pop_front();
        self.holder.store(next.map_or(NOBODY, |_| PASSED_ON), Relaxed);
        next.inspect(|next| queue.release(next));
    }

    /// In the child of a fork, frees it unless it is the survivor's. Returns whether it is free.
    pub(super) fn reset_after_fork(&self, survivor: Option<ThreadId>) -> bool {
        let is_kept = survivor.is_some_and(|survivor| self.is_held_by(survivor));
        if !is_kept {
            self.holder.store(NOBODY, Relaxed);
            self.repeats.store(0, Relaxed);
        }
        !is_kept
    }
}
