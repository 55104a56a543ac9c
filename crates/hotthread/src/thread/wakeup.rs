//! A flag that any thread sets, and that one thread waits for.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::Wake;

use super::door::{Door, GaveUp, Patience};
use super::reason::Reason;
use super::status::Activity;
use super::{Current, Record};
use crate::sys::shim::AtomicU32;

/// It may outlive its thread, and then at worst wakes the record's next user for nothing.
pub(super) struct Wakeup {
    is_set: AtomicU32,
    waiter: &'static Record,
}

impl Wakeup {
    pub(super) fn new(waiter: Current) -> Arc<Self> {
        Arc::new(Self { is_set: AtomicU32::new(0), waiter: waiter.record() })
    }

    pub(super) fn set(&self) {
        // Release: pairs with `take`. Whoever set it first also wakes the thread.
        if self.is_set.swap(1, Release) == 0 {
            self.waiter.status.wake();
        }
    }

    /// Waits until the flag is set, and clears it.
    pub(super) fn take(&self, waiter: Current, patience: Patience) -> Result<(), GaveUp> {
        let is_set = || self.is_set.load(Acquire) != 0;
        if !is_set() {
            Door::open(waiter, Reason::plain(Activity::Awaiting), patience).wait(is_set)?;
        }
        // A swap, to acquire from every setter whose wake-up this one stands for.
        self.is_set.swap(0, AcqRel);
        Ok(())
    }
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.set();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.set();
    }
}
