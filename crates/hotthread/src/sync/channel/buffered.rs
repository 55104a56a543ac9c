//! A channel with room for messages.
//!
//! Each side has a monitor, held only while a message is moved. A lone sender or receiver earns its
//! bias and then needs no atomic operation at all, and a crowd takes long turns.

use std::mem::DropGuard;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::chain::Chain;
use super::error::Failure;
use super::line::{Line, Pace, Padded};
use super::ring::Ring;
use super::{Receiver, Sender};
use crate::monitor::RawMonitor;
use crate::sync::forms;
use crate::sync::guards::Entered;
use crate::sys::Moment;
use crate::sys::shim::{AtomicU32, AtomicU64};
use crate::thread::door::Patience;
use crate::thread::reason::Label;

#[expect(clippy::large_enum_variant, reason = "it is on the heap, and a box would slow each call")]
pub(super) enum Store<T> {
    Ring(Ring<T>),
    Chain(Chain<T>),
}

pub(super) struct Buffered<T> {
    store: Store<T>,
    /// One side has no threads left.
    is_closed: AtomicU32,
    senders: Side,
    receivers: Side,
}

struct Side {
    cursor: Padded<Cursor>,
    line: Line,
}

struct Cursor {
    lock: RawMonitor,
    /// Written under the lock.
    position: AtomicU64,
}

impl Side {
    fn new() -> Self {
        let cursor = Padded(Cursor { lock: RawMonitor::new(), position: AtomicU64::new(0) });
        Self { cursor, line: Line::new() }
    }

    #[inline(always)]
    fn lock<L>(&self) -> Entered<'_> {
        forms::granted(Entered::new::<L>(&self.cursor.0.lock, || Patience::ENDLESS))
    }

    #[inline(always)]
    fn position(&self) -> u64 {
        self.cursor.0.position.load(Acquire)
    }

    #[inline(always)]
    fn advance(&self, position: u64) {
        // Release: this is what publishes a message of a chain.
        self.cursor.0.position.store(position, Release);
    }
}

impl<T> Buffered<T> {
    pub(super) fn new(store: Store<T>) -> Self {
        Self { store, is_closed: AtomicU32::new(0), senders: Side::new(), receivers: Side::new() }
    }

    #[inline(always)]
    pub(super) fn send(
        &self,
        message: T,
        label: Label,
        patience: impl FnOnce() -> Patience,
    ) -> Result<(), (Failure, T)> {
        match self.try_send(message) {
            Err((Failure::Blocked, message)) => self.send_slow(message, label, patience()),
            outcome => outcome,
        }
    }

    #[inline(always)]
    pub(super) fn recv(
        &self,
        label: Label,
        patience: impl FnOnce() -> Patience,
    ) -> Result<T, Failure> {
        self.take().map_or_else(|| self.recv_slow(label, patience()), Ok)
    }

    #[inline(never)]
    fn send_slow(&self, message: T, label: Label, patience: Patience) -> Result<(), (Failure, T)> {
        if patience.deadline == Moment::PAST {
            return Err((Failure::Blocked, message));
        }
        let mut unsent = Some(message);
        let attempt = || {
            let Some(message) = unsent.take() else { return Ok(()) };
            self.try_send(message).map_err(|(failure, message)| {
                unsent = Some(message);
                failure
            })
        };
        let is_ready = || self.has_room() || self.is_closed();
        let outcome =
            self.senders.line.wait(label, patience, self.pace(&self.senders), is_ready, attempt);
        outcome.map_err(|failure| (failure, unsent.expect("a failed send keeps its message")))
    }

    #[inline(never)]
    fn recv_slow(&self, label: Label, patience: Patience) -> Result<T, Failure> {
        let attempt = || {
            // Read first: a channel that was closed by then has all its messages.
            let failure = if self.is_closed() { Failure::Disconnected } else { Failure::Blocked };
            self.take().ok_or(failure)
        };
        if patience.deadline == Moment::PAST {
            return if self.is_closed() { attempt() } else { Err(Failure::Blocked) };
        }
        let is_ready = || self.has_message() || self.is_closed();
        self.receivers.line.wait(label, patience, self.pace(&self.receivers), is_ready, attempt)
    }

    fn pace(&self, side: &Side) -> Pace {
        Pace { position: side.position(), capacity: self.capacity().unwrap_or(usize::MAX) }
    }

    #[inline(always)]
    fn try_send(&self, message: T) -> Result<(), (Failure, T)> {
        // Looking first keeps those who poll a full channel off the lock.
        if !self.has_room() && !self.is_closed() {
            return Err((Failure::Blocked, message));
        }
        let lock = self.senders.lock::<Sender<T>>();
        if self.is_closed() {
            return Err((Failure::Disconnected, message));
        }
        let tail = self.senders.position();
        let next = match &self.store {
            Store::Ring(ring) if !ring.has_room(tail) => return Err((Failure::Blocked, message)),
            // SAFETY: we hold the senders' lock, have read their position, and there is room.
            Store::Ring(ring) => unsafe { ring.put(tail, message) },
            // SAFETY: we hold the senders' lock, and have read their position.
            Store::Chain(chain) => unsafe { chain.put(tail, message) },
        };
        self.senders.advance(next);
        drop(lock);
        self.receivers.line.notify(next);
        Ok(())
    }

    #[inline(always)]
    fn take(&self) -> Option<T> {
        // Looking first keeps those who poll an empty ring off the lock.
        if matches!(self.store, Store::Ring(_)) && !self.has_message() {
            return None;
        }
        let lock = self.receivers.lock::<Receiver<T>>();
        let head = self.receivers.position();
        let (next, message) = match &self.store {
            Store::Ring(ring) if !ring.has_message(head) => return None,
            // SAFETY: we hold the receivers' lock, have read their position, and there is a message.
            Store::Ring(ring) => unsafe { ring.take(head) },
            // SAFETY: we hold the receivers' lock, and have read their position.
            Store::Chain(chain) => unsafe { chain.take(head, || self.senders.position())? },
        };
        self.receivers.advance(next);
        drop(lock);
        if matches!(self.store, Store::Ring(_)) {
            self.senders.line.notify(next);
        }
        Some(message)
    }

    /// Without the lock, this and the next may be true wrongly, but never false wrongly.
    #[inline(always)]
    fn has_room(&self) -> bool {
        match &self.store {
            Store::Ring(ring) => ring.has_room(self.senders.position()),
            Store::Chain(_) => true,
        }
    }

    #[inline(always)]
    fn has_message(&self) -> bool {
        match &self.store {
            Store::Ring(ring) => ring.has_message(self.receivers.position()),
            Store::Chain(_) => self.receivers.position() < self.senders.position(),
        }
    }

    #[inline(always)]
    fn is_closed(&self) -> bool {
        self.is_closed.load(Acquire) != 0
    }

    pub(super) fn len(&self) -> usize {
        let (head, tail) = (self.receivers.position(), self.senders.position());
        let count = match &self.store {
            Store::Ring(ring) => ring.count(tail).saturating_sub(ring.count(head)),
            Store::Chain(_) => tail.saturating_sub(head),
        };
        (count as usize).min(self.capacity().unwrap_or(usize::MAX))
    }

    pub(super) fn capacity(&self) -> Option<usize> {
        match &self.store {
            Store::Ring(ring) => Some(ring.capacity()),
            Store::Chain(_) => None,
        }
    }

    /// Returns whether the other side is still there.
    pub(super) fn close(&self) -> bool {
        let was_open = self.is_closed.swap(1, AcqRel) == 0;
        if was_open {
            self.senders.line.wake_all();
            self.receivers.line.wake_all();
        }
        was_open
    }

    /// A message may hold the sender of a reply, whose receiver must not wait for ever.
    pub(super) fn close_and_discard(&self) {
        if self.close() {
            // A send that found the channel open has ended by the time we get its lock.
            drop(self.senders.lock::<Sender<T>>());
        }
        let discard = |()| while self.has_message() && self.take().is_some() {};
        // The other messages are dropped even if a destructor panics.
        let _after_a_panic = DropGuard::new((), discard);
        discard(());
    }
}
