//! Keeps the library usable in the child of a fork, where all other threads have vanished.
//!
//! They count as ended. Their records are never reused, so the locks that they held stay locked.

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::life::Launch;
use super::registry::{self, Registry};
use super::status::Activity;
use super::{Current, Record, queue};
use crate::sys::{self, Moment, OsThread};

thread_local! {
    /// Held by the forking thread, so that no other is halfway through a change.
    static LOCKED: Cell<Option<ManuallyDrop<Registry>>> = const { Cell::new(None) };
}

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Tells a process from its ancestors, for what it must not share with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Generation(u32);

impl Generation {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(FORKS.load(Relaxed))
    }
}

pub(super) fn install_handlers() {
    sys::at_fork(before, in_parent, in_child);
}

extern "C" fn before() {
    LOCKED.set(Some(ManuallyDrop::new(registry::lock())));
}

extern "C" fn in_parent() {
    LOCKED.take().map(ManuallyDrop::into_inner);
}

/// # Safety
/// The caller is the only thread of the process.
unsafe extern "C" fn in_child() {
    FORKS.fetch_add(1, Relaxed);
    let Some(mut registry) = LOCKED.take().map(ManuallyDrop::into_inner) else { return };
    // SAFETY: we are alone, and no code that locks a queue forks.
    unsafe { queue::forget_all() };
    let survivor = Current::existing().map(|me| me.record().index);
    for record in Record::all(&registry) {
        record.held.forget_watchers();
        record.node.watching.set(None);
        let user = record.user.get(&registry).clone();
        let Some(thread) = user.filter(|thread| thread.is_alive()) else { continue };
        if Some(record.index) == survivor {
            thread.details().get_mut(&mut registry).launch = Launch::Running(OsThread::current());
            // SAFETY: we are that thread, and alone.
            unsafe { thread.forget_interrupters() };
        } else {
            // SAFETY: we are another thread, and alone.
            unsafe { thread.forget_frames() };
            // A notify now passes over it.
            record.status.publish(Activity::Running, Moment::NEVER);
            // Dropping the group could run users' code, which is no job for a fork handler.
            mem::forget(thread.end(&mut registry));
        }
    }
}
