//! The interrupt flag, and the park permit that shares its word.

use std::error::Error;
use std::mem::DropGuard;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::{fmt, io, iter};

use super::events::{self, Event};
use super::frames::{Frames, Kind};
use super::{Current, Thread};
use crate::sys::shim::AtomicU32;

/// A blocking call was ended by [`Thread::interrupt`], and the thread's flag is clear again. Or it
/// was ended by a [`Cancellation`](crate::Cancellation), which stays in force.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the thread was interrupted")
    }
}

impl Error for Interrupted {}

impl Interrupted {
    /// Whether `error` was made from `Interrupted`, or was caused by such an error.
    ///
    /// ```
    /// use hotthread::Interrupted;
    ///
    /// assert!(Interrupted::is(&Interrupted.into()));
    /// assert!(!Interrupted::is(&std::io::ErrorKind::Interrupted.into()));
    /// ```
    #[must_use]
    pub fn is(error: &io::Error) -> bool {
        // The `source` of an `io::Error` skips the error that it wraps.
        let mut causes = iter::successors(Some(error as &(dyn Error + 'static)), |&cause| {
            match cause.downcast_ref::<io::Error>() {
                Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
                None => cause.source(),
            }
        });
        causes.any(<dyn Error>::is::<Self>)
    }
}

/// The kind is `Other`. std takes the kind `Interrupted` for a signal, and tries again.
impl From<Interrupted> for io::Error {
    fn from(interrupted: Interrupted) -> Self {
        Self::other(interrupted)
    }
}

/// Returns whether the calling thread has been interrupted, and clears its flag. Inside a
/// [`Cancellation`](crate::Cancellation) that was cancelled it is true every time.
///
/// ```
/// hotthread::current().interrupt();
/// assert!(hotthread::interrupted());
/// assert!(!hotthread::interrupted());
/// ```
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
/// If the flag was set, which is then cleared. Or if the caller runs in a cancellation that was
/// cancelled: the flag is then left for the code outside.
#[inline]
pub fn check_interrupt() -> Result<(), Interrupted> {
    Current::get().check_interrupt()
}

/// Runs `work` with interrupts, and the cancellations around it, held back. An interrupt stays
/// pending until it returns, and only [`Thread::is_interrupted`] shows it meanwhile.
///
/// ```
/// use std::time::Duration;
///
/// hotthread::current().interrupt();
/// hotthread::uninterruptibly(|| hotthread::sleep(Duration::from_millis(1))).unwrap();
/// assert!(hotthread::interrupted());
/// ```
pub fn uninterruptibly<R>(work: impl FnOnce() -> R) -> R {
    let me = Current::get();
    me.local().shields.update(|shields| shields + 1);
    let _shield = DropGuard::new(me, |me| {
        me.local().shields.update(|shields| shields - 1);
        if me.thread().signals().has_any(Signals::FRAMED) {
            me.thread().fire_due_frames();
        }
    });
    let is_framed = me.thread().signals().has_any(Signals::FRAMED);
    if is_framed { me.in_frame(Kind::Shield, work) } else { work() }
}

impl Thread {
    /// Sets the thread's interrupt flag. That ends its interruptible call, or else its next one.
    /// The flag is kept if the thread hasn't started or has ended.
    ///
    /// If the thread is inside [`on_interrupt`](crate::on_interrupt), the caller runs the action.
    pub fn interrupt(&self) {
        events::emit(Event::Interrupt { target: self });
        // As in HotSpot, a running thread gets a permit too.
        self.send(if self.is_alive() {
            Signals::FLAG | Signals::INTERRUPT_PERMIT
        } else {
            Signals::FLAG
        });
    }

    /// Reads the interrupt flag, and leaves it as it is. It is also true while the thread runs in
    /// a [`Cancellation`](crate::Cancellation) that was cancelled.
    #[inline]
    #[must_use]
    pub fn is_interrupted(&self) -> bool {
        let signals = self.signals();
        signals.has_any(Signals::FLAG | Signals::FRAMED)
            && (signals.has_any(Signals::FLAG) || self.is_in_cancelled_closure())
    }

    #[inline]
    pub(super) fn send(&self, signals: u32) {
        self.signals().raise(signals);
        // A thread that starts after this load will see the signal before it sleeps.
        crate::sys::fence::full();
        if let Some(record) = self.record() {
            record.status.wake();
        }
        if self.signals().has_any(Signals::FRAMED) {
            self.fire_due_frames();
        }
    }
}

impl Current {
    #[inline]
    pub(super) fn is_shielded(self) -> bool {
        self.local().shields.get() > 0
    }

    /// False if there is surely no interrupt to answer.
    #[inline]
    fn may_be_interrupted(self) -> bool {
        self.thread().signals().has_any(Signals::WAKING | Signals::FRAMED | Signals::HOOKED)
    }

    /// Whether to stop sleeping and ask `must_answer_interrupt`. It runs no code of a runtime's.
    #[inline]
    pub(super) fn is_alerted(self) -> bool {
        let is_woken = || self.thread().signals().has_any(Signals::WAKING) && !self.is_shielded();
        self.may_be_interrupted() && (is_woken() || self.is_cancelled())
    }

    fn may_consult(self) -> bool {
        self.thread().signals().has_any(Signals::POKED | Signals::HOOKED) && !self.is_shielded()
    }

    fn must_answer_runtime(self) -> bool {
        let is_set = self.may_consult() && self.consult(|flag| flag.is_set());
        if is_set {
            // Frames go by this.
            self.thread().signals().raise(Signals::POKED);
        }
        is_set
    }

    #[inline]
    fn must_answer_flag(self) -> bool {
        self.thread().signals().has_any(Signals::FLAG) && !self.is_shielded()
    }

    #[inline]
    pub(crate) fn must_answer_interrupt(self) -> bool {
        self.may_be_interrupted()
            && (self.must_answer_flag() || self.is_cancelled() || self.must_answer_runtime())
    }

    #[inline]
    pub(crate) fn check_interrupt(self) -> Result<(), Interrupted> {
        if self.may_be_interrupted() { self.take_interrupt() } else { Ok(()) }
    }

    fn take_interrupt(self) -> Result<(), Interrupted> {
        // The flag stays, or a caller that expects its own time limit would swallow a shutdown.
        if self.is_cancelled() {
            return Err(Interrupted);
        }
        if self.must_answer_flag() {
            self.take_waking(Signals::FLAG);
        } else if !(self.may_consult() && self.consult(|flag| flag.take())) {
            return Ok(());
        }
        self.local().interrupts_taken.update(|taken| taken + 1);
        Err(Interrupted)
    }
}

/// Bits that any thread sets, and that only their own thread clears.
#[repr(align(64))]
pub(super) struct Signals {
    bits: AtomicU32,
    pub(super) frames: Frames,
}

impl Signals {
    pub(super) const FLAG: u32 = 1;
    pub(super) const PERMIT: u32 = 1 << 1;
    /// The permit, when an interrupt gave it. `uninterruptibly` holds it back with the flag.
    pub(super) const INTERRUPT_PERMIT: u32 = 1 << 2;
    /// The thread has frames. Only the thread itself sets this.
    pub(super) const FRAMED: u32 = 1 << 3;
    /// A runtime keeps a flag of its own for the thread. Only the thread itself sets this.
    pub(super) const HOOKED: u32 = 1 << 4;
    /// That flag may be set.
    pub(super) const POKED: u32 = 1 << 5;
    pub(super) const WAKING: u32 = Self::FLAG | Self::POKED;

    pub(super) fn new() -> Self {
        Self { bits: AtomicU32::new(0), frames: Frames::new() }
    }

    #[inline]
    pub(super) fn raise(&self, signals: u32) {
        // A write even if the bits are set, so that a racing `take` acquires what came before it.
        self.bits.fetch_or(signals, Release);
    }

    #[inline]
    pub(super) fn has_any(&self, signals: u32) -> bool {
        self.bits.load(Acquire) & signals != 0
    }

    #[inline]
    pub(super) fn take(&self, signals: u32) {
        self.bits.fetch_and(!signals, AcqRel);
    }
}
