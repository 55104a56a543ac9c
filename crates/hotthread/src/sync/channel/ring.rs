//! The messages of a bounded channel, for one sender and one receiver at a time.
//!
//! A position is a lap in its high bits and a slot's number in its low ones. A slot's stamp is
//! twice the lap that it is in, plus one while it is full. So the two sides share nothing but the
//! slots, and a position that is out of date looks ready rather than blocked.

use std::cell::UnsafeCell;
use std::collections::TryReserveError;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::sys::shim::AtomicU64;

/// It doesn't drop the messages that are left in it.
pub(super) struct Ring<T> {
    slots: Box<[Slot<T>]>,
    lap_shift: u32,
}

struct Slot<T> {
    stamp: AtomicU64,
    message: UnsafeCell<MaybeUninit<T>>,
}

impl<T> Ring<T> {
    pub(super) fn new(capacity: usize) -> Result<Self, TryReserveError> {
        let mut slots = Vec::new();
        slots.try_reserve_exact(capacity)?;
        slots.resize_with(capacity, || Slot {
            stamp: AtomicU64::new(0),
            message: UnsafeCell::new(MaybeUninit::uninit()),
        });
        Ok(Self { slots: slots.into(), lap_shift: capacity.next_power_of_two().trailing_zeros() })
    }

    #[inline(always)]
    pub(super) fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// How many messages come before a position.
    pub(super) fn count(&self, position: u64) -> u64 {
        (position >> self.lap_shift) * self.capacity() as u64 + self.number(position) as u64
    }

    #[inline(always)]
    pub(super) fn has_room(&self, tail: u64) -> bool {
        // Acquire: pairs with `take`, which has finished with the slot.
        self.slots[self.number(tail)].stamp.load(Acquire) >= self.empty_stamp(tail)
    }

    #[inline(always)]
    pub(super) fn has_message(&self, head: u64) -> bool {
        // Acquire: pairs with `put`, and shows the message.
        self.slots[self.number(head)].stamp.load(Acquire) > self.empty_stamp(head)
    }

    /// Gives the next position.
    ///
    /// # Safety
    /// The caller is the only sender for now, `tail` is the senders' position, and there is room.
    #[inline(always)]
    pub(super) unsafe fn put(&self, tail: u64, message: T) -> u64 {
        let slot = &self.slots[self.number(tail)];
        // SAFETY: an empty slot belongs to the sender until its stamp changes.
        unsafe { (*slot.message.get()).write(message) };
        slot.stamp.store(self.empty_stamp(tail) + 1, Release);
        self.after(tail)
    }

    /// Gives the next position too.
    ///
    /// # Safety
    /// The caller is the only receiver for now, `head` is the receivers' position, and there is a
    /// message.
    #[inline(always)]
    pub(super) unsafe fn take(&self, head: u64) -> (u64, T) {
        let slot = &self.slots[self.number(head)];
        // SAFETY: a full slot has a message, and belongs to the receiver until its stamp changes.
        let message = unsafe { (*slot.message.get()).assume_init_read() };
        slot.stamp.store(self.empty_stamp(head) + 2, Release);
        (self.after(head), message)
    }

    #[inline(always)]
    fn number(&self, position: u64) -> usize {
        (position & ((1 << self.lap_shift) - 1)) as usize
    }

    #[inline(always)]
    fn empty_stamp(&self, position: u64) -> u64 {
        (position >> self.lap_shift) * 2
    }

    #[inline(always)]
    fn after(&self, position: u64) -> u64 {
        if self.number(position) + 1 < self.capacity() {
            position + 1
        } else {
            ((position >> self.lap_shift) + 1) << self.lap_shift
        }
    }
}
