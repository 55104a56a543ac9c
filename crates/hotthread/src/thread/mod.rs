//! Threads: who they are, how they start and end, and how they block.
//!
//! A thread has two parts. Its [`Thread`] handle is reference-counted, and holds what outlasts a
//! run: name, group, interrupt flag. Its [`Record`] is borrowed from a pool for the length of the
//! run and is never freed, so other threads can reach it by number with no lock. A stale reference
//! to a record can at worst wake its next user for nothing.
//!
//! Every blocking call goes through a [`Door`](door::Door), and every wake-up has one form:
//!
//! ```text
//! sleeper:  mark itself asleep;  full fence;  test the condition;  sleep
//! waker:    make it true;        full fence;  if marked, clear the mark and wake
//! ```
//!
//! Locks inside this layer, outermost first: `queue::MOVES`, a bucket of the [`queue`] table, then the
//! [`registry`]. Neither is ever held while users' code runs.

mod block_on;
mod builder;
mod cancellation;
pub(crate) mod census;
mod current;
pub(crate) mod door;
pub mod events;
pub(crate) mod fork;
mod frames;
pub(crate) mod gate;
mod group;
mod handle;
pub(crate) mod held;
pub(crate) mod hooks;
mod interrupt;
mod join;
mod life;
pub(crate) mod list;
mod on_interrupt;
pub(crate) mod panic;
mod park;
mod priority;
pub(crate) mod queue;
pub(crate) mod reason;
pub(crate) mod record;
pub(crate) mod registry;
mod scope;
mod sleep;
mod spill;
pub(crate) mod spin;
pub(crate) mod status;
mod wakeup;

pub use block_on::{block_on, block_on_timeout, block_on_until};
pub use builder::{Builder, spawn};
pub use cancellation::{CancelOnDrop, Cancellation};
pub use current::current;
pub(crate) use current::{Current, Local};
pub use door::Waited;
pub use group::{ThreadGroup, join_non_daemon};
pub use handle::{Thread, ThreadId};
pub use interrupt::{Interrupted, check_interrupt, interrupted, uninterruptibly};
pub use join::{JoinError, JoinHandle};
pub use life::StartError;
pub use on_interrupt::on_interrupt;
pub use panic::{Panic, clear_default_panic_handler, set_default_panic_handler};
#[expect(deprecated)]
pub use park::{park, park_timeout, park_timeout_ms, park_until};
pub use priority::{InvalidPriority, Priority};
pub(crate) use record::Record;
pub use scope::{Scope, ScopedJoinHandle, scope};
#[expect(deprecated)]
pub use sleep::{sleep, sleep_ms, sleep_until, yield_now};
pub use status::ThreadState;
