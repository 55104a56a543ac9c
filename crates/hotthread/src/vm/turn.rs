//! The right to coordinate (V1): a fair lock that any thread can give back.

use std::sync::atomic::Ordering::Relaxed;

use crate::sys::shim::AtomicU32;
use crate::thread::Current;
use crate::thread::door::{GaveUp, Patience};
use crate::thread::queue::{self, Key, Queue};

/// Read and written under the lock of its queue.
pub(super) struct Turn {
    is_taken: AtomicU32,
}

impl Turn {
    pub(super) fn new() -> Self {
        Self { is_taken: AtomicU32::new(0) }
    }

    pub(super) fn take(&self, me: Current, patience: Patience) -> Result<(), GaveUp> {
        let key = Key::of(self);
        let unless_taken =
            || Some(Queue::lock(key)).filter(|_| self.is_taken.swap(1, Relaxed) != 0);
        if unless_taken().is_none() {
            return Ok(());
        }
        let door = super::runtime::open_door(me, key, patience);
        let Some(mut queue) = unless_taken() else { return Ok(()) };
        queue.push_back(me.record());
        drop(queue);
        queue::await_removal(&door, key)
    }

    pub(super) fn give_back(&self) {
        let mut queue = Queue::lock(Key::of(self));
        match queue.pop_front() {
            Some(next) => queue.release(next),
            None => self.is_taken.store(0, Relaxed),
        }
    }
}
