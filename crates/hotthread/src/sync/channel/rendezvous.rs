//! A channel with no room, where a message goes straight from one thread's stack to another's.
//!
//! Whoever comes first queues, with the address of an [`Offer`] as its parcel. So the queue has
//! senders or receivers, never both. An offer is touched by others only under the queue's lock,
//! while its thread is in the queue.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::error::Failure;
use crate::sys::shim::AtomicU32;
use crate::thread::Current;
use crate::thread::door::{Door, Patience};
use crate::thread::queue::{self, Key, Queue};
use crate::thread::reason::{Label, Reason};
use crate::thread::status::Activity;

pub(super) struct Rendezvous<T> {
    /// One side has no threads left. Used under the queue's lock.
    is_closed: AtomicU32,
    /// Invariant, or an end could be used at another lifetime than its partner.
    message: PhantomData<Cell<T>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Sender,
    Receiver,
}

/// Partners swap what they have: a message for none.
struct Offer<T> {
    role: Role,
    message: Cell<Option<T>>,
}

impl<T> Rendezvous<T> {
    pub(super) fn new() -> Self {
        Self { is_closed: AtomicU32::new(0), message: PhantomData }
    }

    pub(super) fn send(
        &self,
        message: T,
        label: Label,
        patience: Patience,
    ) -> Result<(), (Failure, T)> {
        let offer = Offer { role: Role::Sender, message: Cell::new(Some(message)) };
        let failure = self.meet(&offer, label, patience).err().unwrap_or(Failure::Disconnected);
        offer.message.take().map_or(Ok(()), |message| Err((failure, message)))
    }

    pub(super) fn recv(&self, label: Label, patience: Patience) -> Result<T, Failure> {
        let offer = Offer { role: Role::Receiver, message: Cell::new(None) };
        self.meet(&offer, label, patience)?;
        offer.message.take().ok_or(Failure::Disconnected)
    }

    pub(super) fn close(&self) {
        let queue = Queue::lock(Key::of(self));
        self.is_closed.store(1, Relaxed);
        queue.release_all(|_| {});
    }

    /// Returns once the offer has been swapped, or the channel is closed.
    fn meet(&self, offer: &Offer<T>, label: Label, patience: Patience) -> Result<(), Failure> {
        let (me, key) = (Current::get(), Key::of(self));
        let Some(queue) = self.swap_with_partner(offer) else { return Ok(()) };
        drop(queue);
        patience.check(me)?;
        // The door isn't opened under the lock, so a partner may have come since.
        let door = Door::open(me, Reason::on(Activity::Awaiting, key, label), patience);
        let Some(mut queue) = self.swap_with_partner(offer) else { return Ok(()) };
        me.record().node.parcel.store(ptr::from_ref(offer).cast_mut().cast(), Relaxed);
        queue.push_back(me.record());
        drop(queue);
        Ok(queue::await_removal(&door, key)?)
    }

    /// Gives the locked queue if the channel is open and has no partner waiting.
    fn swap_with_partner(&self, offer: &Offer<T>) -> Option<Queue> {
        let mut queue = Queue::lock(Key::of(self));
        let Some(first) = queue.front() else {
            return (self.is_closed.load(Relaxed) == 0).then_some(queue);
        };
        // SAFETY: a thread in this queue has left an offer of this type, which it neither uses nor
        // frees before it is signalled or has the lock.
        let theirs = unsafe { &*first.node.parcel.load(Relaxed).cast::<Offer<T>>() };
        if theirs.role == offer.role {
            return Some(queue);
        }
        theirs.message.swap(&offer.message);
        queue.remove(first);
        queue.release(first);
        None
    }
}
