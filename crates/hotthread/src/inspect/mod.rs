//! Looking inside a running process: who waits for whom, and where.
//!
//! [`snapshot`] describes every thread, and [`deadlocks`] finds those that can never go on. Neither
//! stops a thread, and the locks do no work for them.
//!
//! ```
//! use hotthread::{Monitor, inspect};
//!
//! static LEDGER: Monitor<u64> = Monitor::new(0);
//!
//! let _ledger = LEDGER.lock();
//! let snapshot = inspect::snapshot();
//! let me = snapshot.thread(hotthread::current().id()).unwrap();
//! assert_eq!(me.holds.len(), 1);
//! assert!(snapshot.deadlocks.is_empty());
//! println!("{snapshot}"); // as jstack prints it
//! ```

// Threads are read one after another while they run, so a reading may mix several instants.
// `survey` picks out what is certain, and `search` looks for deadlocks in only that:
//
// I1. A thread that is seen in one episode before and after all other readings was blocked
//     throughout, so its list of locks was exact.
// I2. A list may have an entry of a forgotten guard. The lock's own waiters must name the holder.
// I3. A wait that has a deadline, or an interrupt to answer, ends by itself.

mod calendar;
mod data;
mod describe;
mod graphviz;
mod hash;
#[cfg(feature = "json")]
mod json;
mod language;
mod search;
#[cfg(feature = "stacks")]
mod stacks;
mod strangers;
mod survey;
mod text;
mod watchdog;

pub use data::{
    DeadOwner, Deadlock, DeadlockKind, Frame, HeldLock, Link, LockKind, Object, Snapshot, Stack,
    ThreadInfo, ThreadName, Wait, WaitKind,
};
pub use language::{Language, add_language};
#[cfg(feature = "stacks")]
pub use stacks::{FrameFilter, StackMethod, StackOptions, snapshot_with_stacks};
pub use text::Listing;
pub use watchdog::Watchdog;

/// Describes every thread of the process, without stacks.
///
/// Threads go on meanwhile, so each is described at an instant of its own. Even so, no exclusive
/// lock is shown with two owners, and every deadlock in it is real.
///
/// ```
/// for thread in hotthread::inspect::snapshot().threads {
///     println!("{} is {} and holds {} locks", thread.name, thread.state, thread.holds.len());
/// }
/// ```
#[must_use]
pub fn snapshot() -> Snapshot {
    describe::process().0
}

/// Finds the threads that can never go on: cycles through locks, joins and notified waiters, and
/// waits for a lock whose owner has ended.
///
/// Each deadlock is reported once, and only if it is certain. A wait with a timeout is never part
/// of one. A wait that an interrupt could end is, unless that interrupt has been sent.
///
/// ```
/// for deadlock in hotthread::inspect::deadlocks() {
///     eprintln!("{deadlock}");
/// }
/// ```
#[must_use]
pub fn deadlocks() -> Vec<Deadlock> {
    describe::deadlocks()
}
