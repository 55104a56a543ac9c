//! Locks, latches and channels.

mod channel;
mod compatible;
mod coordination;
mod deadlocks;
mod locks;
#[cfg(feature = "lock_api")]
mod raw;
mod rwlock;

use hotthread::ThreadState;

use crate::support::{finish, spawn_until};

/// Interrupts `work` once it is in `state`, and gives its result. The flag must then be clear.
#[track_caller]
fn interrupt_in<T: Send + 'static>(
    state: ThreadState,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let handle = spawn_until(state, || (work(), hotthread::interrupted()));
    handle.thread().interrupt();
    let (result, is_flagged) = finish(handle);
    assert!(!is_flagged, "the flag outlasted its report");
    result
}

/// Runs `work` with an interrupt pending, which it must leave pending.
#[track_caller]
fn despite_interrupt<T>(work: impl FnOnce() -> T) -> T {
    hotthread::current().interrupt();
    let result = work();
    assert!(hotthread::interrupted(), "the interrupt was lost");
    result
}

/// Runs `work` with an interrupt pending, which it must clear.
#[track_caller]
fn after_interrupt<T>(work: impl FnOnce() -> T) -> T {
    hotthread::current().interrupt();
    let result = work();
    assert!(!hotthread::interrupted(), "the interrupt wasn't answered");
    result
}
