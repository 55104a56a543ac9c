//! Work that is done when it is first needed, and for which no thread waits.
//!
//! With std's `Once`, the child of a fork would wait for ever for a thread that vanished halfway.
//! Here threads that come together each do the work.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// A number that is the same whoever works it out.
pub(super) struct Memo(AtomicUsize);

impl Memo {
    const UNKNOWN: usize = usize::MAX;

    pub(super) const fn new() -> Self {
        Self(AtomicUsize::new(Self::UNKNOWN))
    }

    #[inline]
    pub(super) fn get(&self, work_out: fn() -> usize) -> usize {
        match self.0.load(Relaxed) {
            Self::UNKNOWN => self.fill(work_out),
            known => known,
        }
    }

    #[cold]
    fn fill(&self, work_out: fn() -> usize) -> usize {
        let number = work_out();
        self.0.store(number, Relaxed);
        number
    }
}

/// A function for the child of each fork to call, perhaps more than once.
pub(crate) struct ChildHandler {
    handler: unsafe extern "C" fn(),
    is_installed: AtomicBool,
}

impl ChildHandler {
    pub(crate) const fn new(handler: unsafe extern "C" fn()) -> Self {
        Self { handler, is_installed: AtomicBool::new(false) }
    }

    /// Every fork that begins after this call runs the handler.
    #[inline]
    pub(crate) fn install(&self) {
        extern "C" fn nothing() {}

        if !self.is_installed.load(Acquire) {
            super::at_fork(nothing, nothing, self.handler);
            self.is_installed.store(true, Release);
        }
    }
}
