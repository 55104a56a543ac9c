//! Why a send or a receive failed.

use std::error::Error;
use std::fmt;

use crate::thread::door::GaveUp;
use crate::thread::{Current, Interrupted};

/// A failure before users are told of it. The interrupt flag is still set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// The channel is full or empty, and any time to wait has run out.
    Blocked,
    Disconnected,
    Interrupted,
}

impl From<GaveUp> for Failure {
    fn from(gave_up: GaveUp) -> Self {
        match gave_up {
            GaveUp::TimedOut => Self::Blocked,
            GaveUp::Interrupted => Self::Interrupted,
        }
    }
}

impl Failure {
    /// Telling of an interrupt clears the flag.
    #[inline]
    fn tell(self) -> Self {
        if self == Self::Interrupted {
            let _ = Current::get().check_interrupt();
        }
        self
    }
}

/// Defines an error that gives the message back. It is `Debug` whether or not the message is.
macro_rules! send_error {
    ($(#[$doc:meta])* $error:ident { $($variant:ident($failure:pat) => $text:expr, $why:literal;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $error<T> {
            $(#[doc = $why] $variant(T),)*
        }

        impl<T> $error<T> {
            /// The message that wasn't sent.
            pub fn into_inner(self) -> T {
                let ($(Self::$variant(message))|*) = self;
                message
            }

            #[inline]
            pub(super) fn of((failure, message): (Failure, T)) -> Self {
                match failure.tell() {
                    $($failure => Self::$variant(message),)*
                }
            }
        }

        impl<T> fmt::Debug for $error<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant(_) => concat!(stringify!($variant), "(..)"),)*
                })
            }
        }

        impl<T> fmt::Display for $error<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant(_) => fmt::Display::fmt(&$text, f),)*
                }
            }
        }

        impl<T> Error for $error<T> {}
    };
}

macro_rules! recv_error {
    ($(#[$doc:meta])* $error:ident { $($variant:ident($failure:pat) => $text:expr, $why:literal;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $error {
            $(#[doc = $why] $variant,)*
        }

        impl $error {
            #[inline]
            pub(super) fn of(failure: Failure) -> Self {
                match failure.tell() {
                    $($failure => Self::$variant,)*
                }
            }
        }

        impl fmt::Display for $error {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => fmt::Display::fmt(&$text, f),)*
                }
            }
        }

        impl Error for $error {}
    };
}

const NO_RECEIVER: &str = "the channel has no receiver left";
const NO_SENDER: &str = "the channel is empty and has no sender left";

send_error! {
    /// Why [`Sender::send`](super::Sender::send) failed, with the message.
    SendError {
        Interrupted(Failure::Interrupted) => Interrupted, "As [`Interrupted`].";
        Disconnected(_) => NO_RECEIVER, "No receiver is left.";
    }
}

send_error! {
    /// Why a timed send failed, with the message.
    SendTimeoutError {
        Timeout(Failure::Blocked) => "timed out on a full channel", "The time ran out.";
        Interrupted(Failure::Interrupted) => Interrupted, "As [`Interrupted`].";
        Disconnected(Failure::Disconnected) => NO_RECEIVER, "No receiver is left.";
    }
}

send_error! {
    /// Why [`Sender::try_send`](super::Sender::try_send) failed, with the message.
    TrySendError {
        Full(Failure::Blocked) => "the channel is full", "There is no room just now.";
        Disconnected(_) => NO_RECEIVER, "No receiver is left.";
    }
}

recv_error! {
    /// Why [`Receiver::recv`](super::Receiver::recv) failed.
    RecvError {
        Interrupted(Failure::Interrupted) => Interrupted, "As [`Interrupted`].";
        Disconnected(_) => NO_SENDER, "The channel is empty, and no sender is left.";
    }
}

recv_error! {
    /// Why a timed receive failed.
    RecvTimeoutError {
        Timeout(Failure::Blocked) => "timed out on an empty channel", "The time ran out.";
        Interrupted(Failure::Interrupted) => Interrupted, "As [`Interrupted`].";
        Disconnected(Failure::Disconnected) => NO_SENDER,
            "The channel is empty, and no sender is left.";
    }
}

recv_error! {
    /// Why [`Receiver::try_recv`](super::Receiver::try_recv) failed.
    TryRecvError {
        Empty(Failure::Blocked) => "the channel is empty", "There is no message just now.";
        Disconnected(_) => NO_SENDER, "The channel is empty, and no sender is left.";
    }
}

impl From<Interrupted> for RecvError {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}

impl From<Interrupted> for RecvTimeoutError {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}
