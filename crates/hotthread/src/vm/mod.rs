//! For language runtimes: safepoints, handshakes, and monitors in objects that move.
//!
//! A thread that is attached to a [`Runtime`] is a [`Mutator`]. It is *safe*, and a collector may
//! ignore it, while it is stopped at a poll, in native code, or in any blocking call of this
//! library. It can't stop being safe while the world is stopped.
//!
//! ```
//! use hotthread::vm::Runtime;
//!
//! let runtime = Runtime::new();
//! let registration = runtime.register();
//! let interpreter = hotthread::spawn(move || {
//!     let mutator = registration.attach();
//!     while !hotthread::interrupted() {
//!         mutator.poll();
//!     }
//! });
//!
//! let stopped = runtime.stop_the_world();
//! assert_eq!(stopped.members().len(), 1);
//! drop(stopped);
//!
//! interpreter.thread().interrupt();
//! interpreter.join().unwrap();
//! ```

// `thread::gate` has the handshake between one thread and a coordinator. Here:
//
// V1. A runtime has one coordinator at a time, for a stop or a handshake. They take turns in order.
// V2. Gates are armed and disarmed under the registry lock, under which members also come and go.
//     So one that joins during a stop is armed from the start.
// V3. A coordinator that is a member of some other runtime can be stopped by that one. Two such
//     could each hold the other for ever, so they also take turns among themselves.
// V4. A member that is still blocked when a stop ends becomes *dormant*: it stays armed, and later
//     stops pass it over. So their work is in proportion to the threads that have run since. When it
//     wakes it stops at its gate, and rejoins the others under the registry lock.

mod fork;
mod handshake;
mod member;
mod mutator;
mod runtime;
mod stop;
mod turn;

pub use handshake::HandshakeError;
pub use member::{Member, Registration};
pub use mutator::{Mutator, wake_for_interrupt};
pub use runtime::Runtime;
pub use stop::{StopTimedOut, Stopped};

pub use crate::monitor::Caller;
pub use crate::thread::hooks::InterruptFlag;
