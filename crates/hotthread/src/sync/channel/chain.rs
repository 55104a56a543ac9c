//! The messages of an unbounded channel, for one sender and one receiver at a time.
//!
//! They are in a list of blocks. A position counts messages, and the senders' position is what
//! shows them to receivers. The sender links the next block as it fills the last place of one, so
//! the receiver that empties a block can free it.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use super::line::Padded;
use crate::sys::shim::scaled;

/// It doesn't drop the messages that are left in it.
pub(super) struct Chain<T> {
    back: Padded<Cell<NonNull<Block<T>>>>,
    front: Padded<Front<T>>,
}

struct Front<T> {
    block: Cell<NonNull<Block<T>>>,
    /// A position that the senders have reached, which saves reading theirs for each message.
    known_tail: Cell<u64>,
}

struct Block<T> {
    next: Cell<Option<NonNull<Self>>>,
    messages: Box<[UnsafeCell<MaybeUninit<T>>]>,
}

impl<T> Block<T> {
    /// About 2 kB of messages, and a power of two.
    const LENGTH: usize = match size_of::<T>() {
        0..=8 => scaled(256, 2),
        size => (2048 / size).next_power_of_two(),
    };

    #[cold]
    fn allocate() -> NonNull<Self> {
        let messages = (0..Self::LENGTH).map(|_| UnsafeCell::new(MaybeUninit::uninit())).collect();
        NonNull::from(Box::leak(Box::new(Self { next: Cell::new(None), messages })))
    }

    #[inline(always)]
    fn place(&self, position: u64) -> *mut T {
        self.messages[position as usize % Self::LENGTH].get().cast()
    }

    #[inline(always)]
    fn ends_at(position: u64) -> bool {
        position as usize % Self::LENGTH == Self::LENGTH - 1
    }
}

impl<T> Chain<T> {
    pub(super) fn new() -> Self {
        let block = Cell::new(Block::allocate());
        Self { back: Padded(block.clone()), front: Padded(Front { block, known_tail: 0.into() }) }
    }

    /// Gives the next position, which the caller must publish with `Release`.
    ///
    /// # Safety
    /// The caller is the only sender for now, and `tail` is the senders' position.
    #[inline(always)]
    pub(super) unsafe fn put(&self, tail: u64, message: T) -> u64 {
        // SAFETY: the last block isn't freed before its last message is published.
        let block = unsafe { self.back.0.get().as_ref() };
        // SAFETY: the place is the sender's until then.
        unsafe { ptr::write(block.place(tail), message) };
        if Block::<T>::ends_at(tail) {
            let next = Block::allocate();
            block.next.set(Some(next));
            self.back.0.set(next);
        }
        tail + 1
    }

    /// Takes a message if there is one, and gives the next position too.
    ///
    /// # Safety
    /// The caller is the only receiver for now, `head` is the receivers' position, and `tail` reads
    /// that of the senders with `Acquire`.
    #[inline(always)]
    pub(super) unsafe fn take(&self, head: u64, tail: impl FnOnce() -> u64) -> Option<(u64, T)> {
        let front = &self.front.0;
        if head == front.known_tail.get() {
            front.known_tail.set(tail());
            if head == front.known_tail.get() {
                return None;
            }
        }
        let first = front.block.get();
        // SAFETY: only the receiver frees a block, and this message is published.
        let message = unsafe { ptr::read(first.as_ref().place(head)) };
        if Block::<T>::ends_at(head) {
            // SAFETY: it came from a box, and the sender left it before publishing this message.
            let emptied = unsafe { Box::from_raw(first.as_ptr()) };
            front.block.set(emptied.next.get().expect("a full block has a successor"));
        }
        Some((head + 1, message))
    }
}

impl<T> Drop for Chain<T> {
    fn drop(&mut self) {
        let mut next = Some(self.front.0.block.get());
        while let Some(block) = next {
            // SAFETY: each block came from a box, and nobody else refers to the list now.
            next = unsafe { Box::from_raw(block.as_ptr()) }.next.get();
        }
    }
}
