//! Monitors: a lock and a wait set in one 32-bit word.
//!
//! [`word`] tabulates the states. [`lock`] has the fast paths, [`bias`] grants and revokes biases,
//! [`compete`] spins, [`tripwire`] finds a monitor left alone, [`entry`] queues and wakes, [`turn`]
//! shares out a busy monitor, and [`wait_set`] waits and notifies. [`stand_in`] keeps a queue
//! moving in a safepoint, and [`relocate`] follows monitors that a collector has moved.
//!
//! M1. A thread holds a monitor if the word names it *and* its own list has the address. Either
//!     alone can be left over from a forgotten guard.
//! M2. Only the owner writes a held word, so it can leave with a plain store. What the word must
//!     say after that is *displaced* into the owner's list meanwhile.
//! M3. After that store the owner never touches the word again, as it may have been freed.
//! M4. While the entry queue isn't empty, its first thread is either awake, or has raised an alert
//!     in the owner's list that makes the owner's exit wake it.
//! M5. The monitor itself protects its wait set.
//! M6. Others change a biased or revoked word only under the lock of the entry queue.

mod bias;
mod caller;
mod compete;
mod entry;
mod faces;
mod lock;
mod moving;
mod raw;
mod reentrant;
mod relocate;
mod stand_in;
mod tripwire;
mod turn;
mod typed;
mod wait_set;
mod word;

pub use caller::Caller;
pub(crate) use entry::watched_owner;
pub(crate) use entry::{after_light_exit, unwatch, watch};
pub(crate) use lock::{Entered, Face, Nesting, Refusal};
pub(crate) use raw::Ownership;
pub use raw::{NotOwner, RawMonitor, WaitError};
pub use reentrant::{ReentrantMonitor, ReentrantMonitorGuard};
pub(crate) use relocate::relocate;
pub use typed::{Monitor, MonitorGuard};
