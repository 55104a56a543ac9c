//! A runtime's own interrupt flag for a thread, and its copy of that thread's state.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::interrupt::Signals;
use super::panic::contain;
use super::status::{Activity, Reading};
use super::{Current, Record, Thread};

/// An interrupt flag that a runtime keeps itself, such as a field of its thread object.
///
/// See [`Mutator::use_interrupt_flag`](crate::vm::Mutator::use_interrupt_flag).
pub trait InterruptFlag {
    /// Reads the flag.
    fn is_set(&self) -> bool;
    /// Reads the flag, and clears it if it was set.
    fn take(&self) -> bool;
}

/// Set and read only by its thread.
pub(super) struct FlagHook(Cell<Option<NonNull<dyn InterruptFlag>>>);

impl FlagHook {
    pub(super) const fn new() -> Self {
        Self(Cell::new(None))
    }
}

pub(crate) type StateObserver = Box<dyn Fn(u32) + Send + Sync>;

/// Replaced only by its thread, and called by that thread or by one that notifies it.
pub(super) struct StateHook(AtomicPtr<StateObserver>);

impl StateHook {
    pub(super) fn new() -> Self {
        Self(AtomicPtr::default())
    }
}

impl Current {
    /// # Safety
    /// `flag` doesn't call this library.
    pub(crate) unsafe fn set_flag_hook(self, flag: Option<Box<dyn InterruptFlag>>) {
        match flag {
            Some(_) => self.thread().signals().raise(Signals::HOOKED),
            None => self.thread().signals().take(Signals::HOOKED),
        }
        let old = self.local().flag_hook.0.replace(flag.map(|flag| Box::leak(flag).into()));
        // SAFETY: it came from a box, and isn't running, as it doesn't call this library.
        contain(|| drop(old.map(|old| unsafe { Box::from_raw(old.as_ptr()) })));
    }

    /// Asks the runtime's flag, if there is one.
    #[cold]
    pub(super) fn consult(self, ask: fn(&dyn InterruptFlag) -> bool) -> bool {
        debug_assert!(!self.is_blocked(), "a collector may be moving the flag");
        // Before asking, so that a wake-up which comes after the answer is kept.
        if self.thread().signals().has_any(Signals::POKED) {
            self.take_waking(Signals::POKED);
        }
        let mut answer = false;
        if let Some(flag) = self.local().flag_hook.0.get() {
            // SAFETY: only this thread frees it, and not from within a call of it.
            contain(|| answer = ask(unsafe { flag.as_ref() }));
        }
        answer
    }

    /// # Safety
    /// `observer` doesn't call this library.
    pub(crate) unsafe fn set_state_hook(self, observer: Option<StateObserver>) {
        let new = observer.map_or(ptr::null_mut(), |observer| Box::into_raw(Box::new(observer)));
        let old = self.record().state_hook.0.swap(new, Release);
        // SAFETY: it came from a box. A notifier calls it only while we are in a wait.
        contain(|| drop(NonNull::new(old).map(|old| unsafe { Box::from_raw(old.as_ptr()) })));
        self.record().tell_state();
    }
}

impl Record {
    /// Tells the runtime of a change that the caller has just made to this thread's status. The
    /// caller is that thread, or holds the monitor that it waits on.
    #[inline]
    pub(crate) fn tell_state(&self) {
        if !self.state_hook.0.load(Acquire).is_null() {
            self.tell(jvmti_bits(self.status.read()));
        }
    }

    pub(super) fn tell_end(&self) {
        self.tell(TERMINATED);
    }

    #[cold]
    fn tell(&self, state: u32) {
        // SAFETY: only the thread frees it, and that thread is the caller or is held in its wait.
        if let Some(observer) = unsafe { self.state_hook.0.load(Acquire).as_ref() } {
            contain(|| observer(state));
        }
    }
}

impl Thread {
    /// Has the thread consult its runtime's flag.
    pub(crate) fn poke(&self) {
        self.send(Signals::POKED | Signals::INTERRUPT_PERMIT);
    }
}

// The bits of JVMTI's `GetThreadState`.
const ALIVE: u32 = 0x1;
const TERMINATED: u32 = 0x2;
const RUNNABLE: u32 = 0x4;
const WAITING_INDEFINITELY: u32 = 0x10;
const WAITING_WITH_TIMEOUT: u32 = 0x20;
const SLEEPING: u32 = 0x40;
const WAITING: u32 = 0x80;
const IN_OBJECT_WAIT: u32 = 0x100;
const PARKED: u32 = 0x200;
const BLOCKED_ON_MONITOR_ENTER: u32 = 0x400;

fn jvmti_bits(status: Reading) -> u32 {
    use Activity::*;
    let waiting =
        WAITING | if status.is_timed() { WAITING_WITH_TIMEOUT } else { WAITING_INDEFINITELY };
    ALIVE
        | match status.activity() {
            Running => RUNNABLE,
            Entering | Notified | Requeued | Reentering => BLOCKED_ON_MONITOR_ENTER,
            Sleeping => WAITING | WAITING_WITH_TIMEOUT | SLEEPING,
            Waiting | Joining => waiting | IN_OBJECT_WAIT,
            Parked | Acquiring | Awaiting | Io => waiting | PARKED,
        }
}
