//! The interrupt flag, and the park permit that shares its word.

use std::error::Error;
use std::fmt;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::{Current, Thread};
use crate::sys::shim::AtomicU32;

/// A blocking call was ended by [`Thread::interrupt`]. The thread's flag is clear again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the thread was interrupted")
    }
}

impl Error for Interrupted {}

/// Returns whether the calling thread has been interrupted, and clears its flag.
#[inline]
#[must_use = "this clears the flag, so ignoring the answer loses an interrupt"]
pub fn interrupted() -> bool {
    check_interrupt().is_err()
}

/// [`interrupted`], for `?` in a busy loop.
///
/// ```
/// let worker = hotthread::spawn(|| -> Result<(), hotthread::Interrupted> {
///     loop {
///         hotthread::check_interrupt()?;
///     }
/// });
/// worker.thread().interrupt();
/// assert!(worker.join().unwrap().is_err());
/// ```
///
/// # Errors
/// If the flag was set. It is then cleared.
#[inline]
pub fn check_interrupt() -> Result<(), Interrupted> {
    Current::get().check_interrupt()
}

/// Runs `work` with interrupts held back. An interrupt stays pending until it returns, and only
/// [`Thread::is_interrupted`] shows it meanwhile.
///
/// ```
/// use std::time::Duration;
///
/// hotthread::current().interrupt();
/// hotthread::uninterruptibly(|| hotthread::sleep(Duration::from_millis(1))).unwrap();
/// assert!(hotthread::interrupted());
/// ```
pub fn uninterruptibly<R>(work: impl FnOnce() -> R) -> R {
    struct Shield(Current);

    impl Drop for Shield {
        fn drop(&mut self) {
            self.0.local().shields.update(|shields| shields - 1);
        }
    }

    let shield = Shield(Current::get());
    shield.0.local().shields.update(|shields| shields + 1);
    work()
}

impl Thread {
    /// Sets the thread's interrupt flag. That ends its sleep, wait, join or park, or else its next
    /// one. The flag is kept if the thread hasn't started or has ended.
    pub fn interrupt(&self) {
        // As in HotSpot, a running thread gets a permit too.
        self.send(if self.is_alive() {
            Signals::FLAG | Signals::INTERRUPT_PERMIT
        } else {
            Signals::FLAG
        });
    }

    /// Reads the interrupt flag, and leaves it as it is.
    #[inline]
    #[must_use]
    pub fn is_interrupted(&self) -> bool {
        self.signals().has_any(Signals::FLAG)
    }

    #[inline]
    pub(super) fn send(&self, signals: u32) {
        self.signals().raise(signals);
        // A thread that starts after this load will see the signal before it sleeps.
        crate::sys::fence::full();
        if let Some(record) = self.record() {
            record.status.wake();
        }
    }
}

impl Current {
    #[inline]
    pub(super) fn is_shielded(self) -> bool {
        self.local().shields.get() > 0
    }

    #[inline]
    pub(crate) fn must_answer_interrupt(self) -> bool {
        self.thread().is_interrupted() && !self.is_shielded()
    }

    #[inline]
    pub(crate) fn check_interrupt(self) -> Result<(), Interrupted> {
        if !self.must_answer_interrupt() {
            return Ok(());
        }
        self.thread().signals().take(Signals::FLAG);
        self.local().interrupts_taken.update(|taken| taken + 1);
        Err(Interrupted)
    }
}

/// Bits that any thread sets, and that only their own thread clears.
#[repr(align(64))]
pub(super) struct Signals(AtomicU32);

impl Signals {
    pub(super) const FLAG: u32 = 1;
    pub(super) const PERMIT: u32 = 1 << 1;
    /// The permit, when an interrupt gave it. `uninterruptibly` holds it back with the flag.
    pub(super) const INTERRUPT_PERMIT: u32 = 1 << 2;

    pub(super) fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline]
    pub(super) fn raise(&self, signals: u32) {
        // A write even if the bits are set, so that a racing `take` acquires what came before it.
        self.0.fetch_or(signals, Release);
    }

    #[inline]
    pub(super) fn has_any(&self, signals: u32) -> bool {
        self.0.load(Acquire) & signals != 0
    }

    #[inline]
    pub(super) fn take(&self, signals: u32) {
        self.0.fetch_and(!signals, AcqRel);
    }
}
