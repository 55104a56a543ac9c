//! Channels with any number of senders and receivers.
//!
//! Each message goes to one receiver, and the messages of one sender arrive in order. The blocking
//! calls fail if the thread is interrupted, and a call that fails has moved no message.
//!
//! ```
//! use hotthread::sync::channel;
//!
//! let (squares, results) = channel::bounded(2);
//! for number in 1..=3 {
//!     let squares = squares.clone();
//!     hotthread::spawn(move || squares.send(number * number));
//! }
//! drop(squares);
//! assert_eq!(results.iter().sum::<u32>(), 14);
//! ```

// `buffered` has the locking and `line` the waiting of a channel with room, whose messages are in
// a `ring` or a `chain`. A channel with no room is a `rendezvous`.

mod buffered;
mod chain;
mod error;
mod iter;
mod line;
mod rendezvous;
mod ring;

use std::any::type_name;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::{Duration, Instant};

use self::buffered::{Buffered, Store};
use self::error::Failure;
pub use self::error::{
    RecvError, RecvTimeoutError, SendError, SendTimeoutError, TryRecvError, TrySendError,
};
pub use self::iter::{IntoIter, Iter, TryIter};
use self::rendezvous::Rendezvous;
use super::forms::AT_ONCE;
use crate::sys::Moment;
use crate::thread::Current;
use crate::thread::door::Patience;

/// A channel with room for `capacity` messages, which is allocated at once. With no room at all,
/// each send waits for a receive.
///
/// ```
/// let (sender, receiver) = hotthread::sync::channel::bounded(1);
/// sender.send("first").unwrap();
/// assert!(sender.try_send("second").is_err());
/// assert_eq!(receiver.recv(), Ok("first"));
/// ```
///
/// # Panics
/// If that room can't be allocated.
#[must_use]
#[track_caller]
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    if capacity == 0 {
        return ends(Flavour::Rendezvous(Rendezvous::new()));
    }
    let Ok(ring) = ring::Ring::new(capacity) else {
        panic!("no memory for a channel with room for {capacity} messages")
    };
    ends(Flavour::Buffered(Buffered::new(Store::Ring(ring))))
}

/// A channel whose senders never wait for room. Its memory grows and shrinks with its messages.
///
/// ```
/// let (sender, receiver) = hotthread::sync::channel::unbounded();
/// hotthread::spawn(move || (1..=100).try_for_each(|number| sender.send(number)));
/// assert_eq!(receiver.iter().sum::<u32>(), 5050);
/// ```
#[must_use]
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    ends(Flavour::Buffered(Buffered::new(Store::Chain(chain::Chain::new()))))
}

fn ends<T>(flavour: Flavour<T>) -> (Sender<T>, Receiver<T>) {
    let shared = Arc::new(Shared { flavour, senders: 1.into(), receivers: 1.into() });
    (Sender(Arc::clone(&shared)), Receiver(shared))
}

struct Shared<T> {
    flavour: Flavour<T>,
    /// Neither count can overflow before that of the `Arc`, which aborts.
    senders: AtomicUsize,
    receivers: AtomicUsize,
}

// SAFETY: a message is only ever moved, by one thread at a time, and never lent.
unsafe impl<T: Send> Send for Shared<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send> Sync for Shared<T> {}

// No users' code runs while a channel is half changed.
impl<T> std::panic::RefUnwindSafe for Shared<T> {}

#[expect(clippy::large_enum_variant, reason = "it is on the heap, and a box would slow each call")]
enum Flavour<T> {
    Buffered(Buffered<T>),
    Rendezvous(Rendezvous<T>),
}

/// The sending end of a channel. Clone it, or share it, for more senders.
pub struct Sender<T>(Arc<Shared<T>>);

/// The receiving end of a channel. Clone it, or share it, for more receivers. Dropping the last
/// one drops the messages that are left.
pub struct Receiver<T>(Arc<Shared<T>>);

impl<T> Sender<T> {
    /// Sends a message, blocking while the channel is full.
    ///
    /// # Errors
    /// Gives the message back if no receiver is left, or the caller is interrupted, before or
    /// meanwhile.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        self.send_by(message, || Moment::NEVER).map_err(SendError::of)
    }

    /// [`send`](Self::send) for at most `timeout`.
    ///
    /// # Errors
    /// As for `send`, or if the time runs out.
    pub fn send_timeout(&self, message: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        self.send_by(message, || Moment::after(timeout)).map_err(SendTimeoutError::of)
    }

    /// [`send`](Self::send) until `deadline` at the latest.
    ///
    /// # Errors
    /// As for `send`, or if the time runs out.
    pub fn send_until(&self, message: T, deadline: Instant) -> Result<(), SendTimeoutError<T>> {
        self.send_by(message, || Moment::at(deadline)).map_err(SendTimeoutError::of)
    }

    /// Sends a message if there is room for it. An interrupt stays pending.
    ///
    /// # Errors
    /// Gives the message back if the channel is full, or no receiver is left.
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        self.send_with(message, || AT_ONCE).map_err(TrySendError::of)
    }

    #[inline(always)]
    fn send_by(&self, message: T, deadline: impl FnOnce() -> Moment) -> Result<(), (Failure, T)> {
        if Current::get().must_answer_interrupt() {
            return Err((Failure::Interrupted, message));
        }
        self.send_with(message, || Patience::interruptible(deadline()))
    }

    #[inline(always)]
    fn send_with(
        &self,
        message: T,
        patience: impl FnOnce() -> Patience,
    ) -> Result<(), (Failure, T)> {
        match &self.0.flavour {
            Flavour::Buffered(channel) => channel.send(message, type_name::<Self>, patience),
            Flavour::Rendezvous(channel) => channel.send(message, type_name::<Self>, patience()),
        }
    }
}

impl<T> Receiver<T> {
    /// Takes a message, blocking while the channel is empty.
    ///
    /// # Errors
    /// If it is empty and no sender is left; or the caller is interrupted, before or meanwhile,
    /// even though there are messages.
    #[inline]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.recv_by(|| Moment::NEVER).map_err(RecvError::of)
    }

    /// [`recv`](Self::recv) for at most `timeout`.
    ///
    /// # Errors
    /// As for `recv`, or if the time runs out.
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.recv_by(|| Moment::after(timeout)).map_err(RecvTimeoutError::of)
    }

    /// [`recv`](Self::recv) until `deadline` at the latest.
    ///
    /// # Errors
    /// As for `recv`, or if the time runs out.
    pub fn recv_until(&self, deadline: Instant) -> Result<T, RecvTimeoutError> {
        self.recv_by(|| Moment::at(deadline)).map_err(RecvTimeoutError::of)
    }

    /// Takes a message if there is one. An interrupt stays pending.
    ///
    /// # Errors
    /// If the channel is empty.
    #[inline]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.recv_with(|| AT_ONCE).map_err(TryRecvError::of)
    }

    /// Receives until the channel is empty with no sender left, or the caller is interrupted. The
    /// interrupt then stays pending.
    pub fn iter(&self) -> Iter<'_, T> {
        Iter(self)
    }

    /// Receives for as long as that needs no waiting.
    pub fn try_iter(&self) -> TryIter<'_, T> {
        TryIter(self)
    }

    /// Leaves the interrupt flag as it is.
    #[inline(always)]
    fn recv_by(&self, deadline: impl FnOnce() -> Moment) -> Result<T, Failure> {
        if Current::get().must_answer_interrupt() {
            return Err(Failure::Interrupted);
        }
        self.recv_with(|| Patience::interruptible(deadline()))
    }

    #[inline(always)]
    fn recv_with(&self, patience: impl FnOnce() -> Patience) -> Result<T, Failure> {
        match &self.0.flavour {
            Flavour::Buffered(channel) => channel.recv(type_name::<Self>, patience),
            Flavour::Rendezvous(channel) => channel.recv(type_name::<Self>, patience()),
        }
    }
}

/// Implements what both ends have, given the field that counts them and what the last one does.
macro_rules! channel_end {
    ($end:ident, $count:ident, $close:ident) => {
        impl<T> $end<T> {
            /// How many messages were in the channel just now.
            #[must_use]
            pub fn len(&self) -> usize {
                match &self.0.flavour {
                    Flavour::Buffered(channel) => channel.len(),
                    Flavour::Rendezvous(_) => 0,
                }
            }

            /// Whether the channel was empty just now.
            #[must_use]
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Whether the channel was full just now.
            #[must_use]
            pub fn is_full(&self) -> bool {
                self.capacity() == Some(self.len())
            }

            /// How many messages it has room for, if it is bounded.
            #[must_use]
            pub fn capacity(&self) -> Option<usize> {
                match &self.0.flavour {
                    Flavour::Buffered(channel) => channel.capacity(),
                    Flavour::Rendezvous(_) => Some(0),
                }
            }

            /// Whether both belong to one channel.
            #[must_use]
            pub fn same_channel(&self, other: &Self) -> bool {
                Arc::ptr_eq(&self.0, &other.0)
            }
        }

        impl<T> Clone for $end<T> {
            fn clone(&self) -> Self {
                let shared = Arc::clone(&self.0);
                shared.$count.fetch_add(1, Relaxed);
                Self(shared)
            }
        }

        impl<T> Drop for $end<T> {
            fn drop(&mut self) {
                // AcqRel: the one who closes the channel has seen all that the others did.
                if self.0.$count.fetch_sub(1, AcqRel) == 1 {
                    match &self.0.flavour {
                        Flavour::Buffered(channel) => _ = channel.$close(),
                        Flavour::Rendezvous(channel) => channel.close(),
                    }
                }
            }
        }

        impl<T> fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($end))
                    .field("len", &self.len())
                    .field("capacity", &self.capacity())
                    .finish()
            }
        }
    };
}

channel_end!(Sender, senders, close);
channel_end!(Receiver, receivers, close_and_discard);
